import asyncio
import os

import pytest

from flowrun.workspace.snapshot import Snapshots
from tests.workspace.trees import commit, fill, git, new_repository

ODD = {
    "sp ace.txt": "1",
    "new\nline": "2",
    ":(top)colon": "3",
    "é☃*.txt": "4",
    os.fsdecode(b"\xff"): "5",
    "-x": "6",
}
# Enough files that git's index is asked, in place of reading them all.
MANY = {f"many/{number}.txt": str(number) for number in range(250)}


def take(root, paths=None, exclude=()):
    return asyncio.run(Snapshots(root, exclude).take(paths))


def differing(before, after):
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def test_a_token_is_the_same_whether_a_file_is_untracked_staged_committed_or_touched(flow):
    root = flow.workspace
    git(root, "init", "-q")
    fill(root, {**MANY, **ODD, ".gitattributes": "*.bat text eol=crlf\n", "run.bat": "one\r\ntwo\r\n"})
    (root / "link").symlink_to("nowhere")
    untracked = take(root)
    assert untracked.keys() == {*MANY, *ODD, ".gitattributes", "run.bat", "link", ".git/HEAD"}
    git(root, "add", "-A")
    assert take(root) == untracked
    head = commit(root, {})
    assert take(root) == untracked | {".git/HEAD": head}
    for name in ("run.bat", "many/1.txt"):
        os.utime(root / name, (1, 1))
    assert take(root) == untracked | {".git/HEAD": head}
    assert take(root, [*ODD, "absent", "many"]) == {name: untracked[name] for name in ODD}


def test_every_kind_of_change_shows_even_where_git_was_told_not_to_look(flow):
    root = flow.workspace
    new_repository(root, {**MANY, ".gitignore": "*.log\n"})
    git(root, "update-index", "--assume-unchanged", "many/4.txt")
    git(root, "config", "core.fileMode", "false")
    snapshots = Snapshots(root, [])
    before = asyncio.run(snapshots.take())
    fill(root, {"many/1.txt": "x", "many/4.txt": "y", "new.txt": "", "build.log": ""})
    (root / "many/2.txt").unlink()
    (root / "many/3.txt").chmod(0o755)
    expected = {"many/1.txt", "many/2.txt", "many/3.txt", "many/4.txt", "new.txt"}
    assert differing(before, asyncio.run(snapshots.take())) == expected
    assert differing(before, take(root)) == expected
    assert list(take(root, ["build.log", "new.txt"])) == ["new.txt"]


def test_a_subfolder_has_its_own_files_those_of_its_submodules_and_none_that_are_excluded(flow, tmp_path):
    new_repository(tmp_path / "library", {"inner.txt": "1", ".gitignore": "*.o\n"})
    new_repository(
        flow.workspace, {"outside.txt": "", **{f"app/{name}": text for name, text in MANY.items()}}
    )
    root = flow.workspace / "app"
    git(root, "submodule", "add", "-q", str(tmp_path / "library"), "sub")
    fill(root, {"state/runs/record": "", "sub/inner.o": ""})
    before = take(root, exclude=[root / "state"])
    assert before.keys() == {*MANY, "sub/inner.txt", "sub/.gitignore", ".git/HEAD"}
    assert take(root, ["sub/inner.o", "sub/inner.txt"]) == {"sub/inner.txt": before["sub/inner.txt"]}
    fill(flow.workspace, {"outside.txt": "x", "app/sub/inner.txt": "2", "app/many/1.txt": "x"})
    assert differing(before, take(root, exclude=[root / "state"])) == {"sub/inner.txt", "many/1.txt"}


@pytest.mark.parametrize("ignored_by_an_outer_repository", [False, True])
def test_outside_git_the_folder_is_walked(flow, ignored_by_an_outer_repository):
    if ignored_by_an_outer_repository:
        new_repository(flow.workspace, {".gitignore": "*\n"})
    root = flow.workspace / "project"
    fill(
        root,
        {"a/b.txt": "1", ".gitignore": "\ufeffout/\r\n", "out/x": "", "node_modules/y": "", "state/z": ""},
    )
    os.mkfifo(root / "pipe")
    before = take(root, exclude=[root / "state"])
    assert before.keys() == {"a/b.txt", ".gitignore"}
    assert take(root, ["a/b.txt", "out/x"]) == {"a/b.txt": before["a/b.txt"]}
    fill(root, {"a/b.txt": "2"})
    assert differing(before, take(root, exclude=[root / "state"])) == {"a/b.txt"}


def test_a_huge_folder_outside_git_is_cut_off_at_a_whole_level(flow):
    fill(flow.workspace, {"top.txt": "", "deep/seed": ""})
    for number in range(20_001):
        os.link(flow.workspace / "deep/seed", flow.workspace / f"deep/{number}")
    assert list(take(flow.workspace)) == ["top.txt"]
