"""The listing and the texts that a run keeps are never behind what the user has just done."""

import mmap
import os

import pytest

from tests.meanwhile import before_and_after


def in_place(flow):
    status = (path := flow.workspace / "src/a.txt").stat()
    path.write_text("new\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def by_renaming(flow):
    flow.write("../draft", "new\n").rename(flow.workspace / "src/a.txt")


def through_a_hard_link(flow):
    os.link(flow.workspace / "src/a.txt", flow.home / "link")
    (flow.home / "link").write_text("new\n")


def through_a_map_that_stays_open(flow):
    with open(flow.workspace / "src/a.txt", "r+b") as file:
        flow.map = mmap.mmap(file.fileno(), 0)
    flow.map[:3] = b"new"


def by_swapping_the_folder(flow):
    (flow.workspace / "src").rename(flow.home / "src")
    flow.write("src/a.txt", "new\n")


@pytest.mark.parametrize(
    "save",
    [in_place, by_renaming, through_a_hard_link, through_a_map_that_stays_open, by_swapping_the_folder],
)
def test_grep_sees_a_file_that_was_just_saved(flow, save):
    flow.write("src/a.txt", "old\n")
    told = before_and_after(flow, ("Grep", {"pattern": "new"}), lambda: save(flow))
    assert told == ["No matches found.", "src/a.txt"]


def test_glob_sees_a_file_in_a_folder_that_was_just_made(flow):
    flow.write("src/a.txt", "")
    told = before_and_after(flow, ("Glob", {"pattern": "**/*"}), lambda: flow.write("src/new/deep/b.txt", ""))
    assert told == ["src/a.txt", "src/a.txt\nsrc/new/deep/b.txt"]
