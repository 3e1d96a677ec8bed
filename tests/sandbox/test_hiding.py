"""What is hidden from a command follows the real files, however they are laid out."""

import os
import subprocess

import pytest

from tests.meanwhile import before_and_after
from tests.sandbox.probes import bash

pytestmark = pytest.mark.usefixtures("back_end")


@pytest.mark.slow(but=["src/.env]"])
@pytest.mark.parametrize("name", ["src/.env", "src/new/deep/.env", "node_modules/dep/.env", "src/new/a.key"])
def test_a_secret_that_has_just_appeared_is_hidden(flow, name):
    flow.repo({".gitignore": ".env\nnode_modules/\n", "src/a.txt": "a\n"})
    flow.write("node_modules/dep/index.js", "")
    beside = f"{os.path.dirname(name)}/plain"

    def save():
        flow.write(name, "hush\n")
        flow.write(beside, "shown\n")

    use = ("Bash", {"command": f"cat {name} {beside}"})
    _, after = before_and_after(flow, use, save, disallowedTools=["Read(**/*.key)"])
    assert "shown" in after and "hush" not in after


def test_beside_the_workspace_a_file_is_shown_only_once_git_tracks_it(flow, monkeypatch):
    flow.repo({"app/a.txt": "a\n", "lib/b.txt": "b\n"})
    flow.write("lib/added.txt", "added\n")
    monkeypatch.chdir(flow.workspace / "app")

    def change():
        flow.git("add", "lib/added.txt")
        flow.write("lib/notes.txt", "hush\n")
        flow.write("new/notes.txt", "hush\n")

    told = before_and_after(flow, ("Bash", {"command": "cat ../*/*.txt"}), change)
    assert told == ["a\nb", "a\nadded\nb"]


@pytest.fixture
def dig(flow):
    """Puts files at the bottom of 1,200 folders."""

    def make(name, files):
        here = os.open(flow.workspace, os.O_RDONLY)
        for _ in range(1200):
            os.mkdir(name, dir_fd=here)
            here, above = os.open(name, os.O_RDONLY, dir_fd=here), here
            os.close(above)
        for file, content in files.items():
            with open(os.open(file, os.O_CREAT | os.O_WRONLY, 0o644, dir_fd=here), "w") as opened:
                opened.write(content)
        os.close(here)

    yield make
    # pytest cannot remove such a tree itself.
    subprocess.run(["rm", "-rf", flow.workspace], cwd="/", check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["d", "folder"], ids=["within-PATH_MAX", "past-PATH_MAX"])
def test_a_secret_in_a_very_deep_folder_is_hidden(flow, dig, name):
    flow.repo({".gitignore": ".env\n", "a.txt": "shown\n"})
    dig(name, {".env": "hush\n"})

    [told] = bash(flow, ["cat a.txt; find . -name .env -execdir cat .env ';'"])

    assert "shown" in told.text and "hush" not in told.text


@pytest.mark.slow
def test_a_very_deep_folder_with_no_secret_is_open(flow, dig):
    flow.repo({"a.txt": "a\n"})
    dig("d", {"leaf.txt": "found\n"})
    leaf = "d/" * 1200 + "leaf.txt"

    told = bash(flow, [f"cat {leaf}", ("Grep", {"pattern": "found"}), ("Glob", {"pattern": "**/leaf.*"})])

    assert [one.text for one in told] == ["found", leaf, leaf]


def test_grep_says_that_it_could_not_search_past_the_longest_path(flow, dig):
    flow.repo({"a.txt": "a\n"})
    dig("folder", {"leaf.txt": "found\n"})

    [told] = bash(flow, [("Grep", {"pattern": "found"})])

    assert "Could not search 1 file, such as folder/folder/" in told.text
