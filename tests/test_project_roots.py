"""Which folders count as the project's, and which as the user's."""

from pathlib import Path

import pytest

from flowrun.core.folders import claude_home, project_roots


@pytest.fixture
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "code/repo/pkg").mkdir(parents=True)
    return tmp_path


def test_the_project_ends_at_the_root_of_its_repository(home: Path) -> None:
    (home / "code/repo/.git").write_text("gitdir: elsewhere\n")
    assert project_roots(home / "code/repo/pkg") == [home / "code/repo/pkg", home / "code/repo"]


def test_outside_a_repository_the_project_ends_below_the_home_folder(home: Path) -> None:
    assert project_roots(home / "code/repo") == [home / "code/repo", home / "code"]


def test_a_folder_that_all_users_share_is_no_part_of_the_project(home: Path) -> None:
    (home / "code").chmod(0o1777)
    assert project_roots(home / "code/repo") == [home / "code/repo"]


def test_the_users_claude_folder_can_be_moved(home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work-claude")
    assert claude_home() == home / "work-claude"
