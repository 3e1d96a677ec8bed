"""The shared listing, however it learns of changes: by inotify, with too few watches, or with none."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from flowrun.environment.files.listing import folders
from flowrun.environment.files.listing.folders import Listing
from flowrun.environment.files.listing.hiding import Hider
from flowrun.environment.files.listing.walking import Walker
from flowrun.environment.files.listing.watching import FolderWatcher
from flowrun.environment.files.tree import GitFacts, Tree
from flowrun.policy.visibility import Visibility


class Project:
    def __init__(self, root, watches):
        self.root, self.listing = root, Listing(FolderWatcher(watches))
        self._hider, self._walker = Hider(self.listing), Walker(self.listing)
        visibility = Visibility((str(root),), "/none", (), (str(root),), {}, (), ())
        self._tree = Tree(visibility, GitFacts(), frozenset())
        self.write(".gitignore", ".env\n")

    def write(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def hidden(self):
        self.listing.refresh()
        return self._names(self._hider.hidden(self._tree)[0])

    def files(self):
        self.listing.refresh()
        return self._names(self._walker.walk(self._tree, str(self.root), None, {}).files)

    def begin_command(self):
        since = time.time_ns()
        self.hidden()
        return since

    def departed(self, since):
        self.listing.refresh()
        return self._names(self.listing.departed(since))

    def _names(self, paths):
        return None if paths is None else {os.path.relpath(path, self.root) for path in paths}


@pytest.fixture(params=[None, 2, 0], ids=["watched", "watches-run-out", "no-inotify"])
def project(request, tmp_path):
    return Project(tmp_path.resolve() / "project", request.param)


@pytest.mark.slow(but=["[watched]"])
def test_it_follows_random_changes(project):
    chance, root = random.Random(1), project.root

    def anywhere():
        return root.joinpath(*chance.choices("ab", k=chance.randint(1, 3)))

    changes = [
        *[lambda: project.write(anywhere() / chance.choice([".env", "x", "y"]))] * 4,
        lambda: (anywhere() / chance.choice([".env", "x"])).unlink(),
        lambda: anywhere().rename(anywhere()),
        lambda: shutil.rmtree(anywhere()),
    ]
    for _ in range(300):
        for change in chance.choices(changes, k=chance.randint(1, 5)):
            try:
                change()
            except OSError:
                continue
        real = {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
        secrets = {name for name in real if name.endswith(".env")}
        assert (project.hidden(), project.files()) == (secrets, real - secrets)


def test_it_lists_only_the_folder_that_changed(project, monkeypatch):
    for name in "abcdef":
        project.write(f"{name}/inner/file")
    # Long enough for any clock of a file system that tests run on.
    monkeypatch.setattr(folders, "_FRESH_NS", 20_000_000)
    time.sleep(0.05)
    project.hidden()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    project.write("c/inner/.env")
    assert (project.hidden(), listed) == ({"c/inner/.env"}, [f"{project.root}/c/inner"])


def test_an_ignore_file_that_is_written_in_place_counts_at_once(project):
    project.write("src/.env.local")
    project.write("src/deep/a.log")
    assert (project.hidden(), project.files()) == (set(), {".gitignore", "src/.env.local", "src/deep/a.log"})
    project.write(".gitignore", ".env.*\n*.log\n")
    assert (project.hidden(), project.files()) == ({"src/.env.local"}, {".gitignore"})


def test_nothing_is_missed_when_events_overflow(project):
    for name in ("busy/0", "quiet/old"):
        project.write(name)
    since = project.begin_command()
    limit = Path("/proc/sys/fs/inotify/max_queued_events")
    for number in range(int(limit.read_text()) // 2 + 1 if limit.exists() else 0):
        os.rename(f"{project.root}/busy/{number}", f"{project.root}/busy/{number + 1}")
    project.write("quiet/.env")
    (project.root / "quiet/old").unlink()
    assert project.hidden() == {"quiet/.env"}
    assert "quiet/old" in project.departed(since)


def test_a_project_that_is_swapped_whole_is_listed_anew(project):
    project.write("src/a")
    since = project.begin_command()
    project.root.rename(project.root.with_name("old"))
    project.write("src/b")
    assert (project.files(), project.departed(since)) == ({"src/b"}, {"."})


def test_departures_are_those_since_the_command_began(project):
    for name in ("before", "deleted", "src/renamed", "swapped/file", "stays"):
        project.write(name)
    project.hidden()
    (project.root / "before").unlink()
    since = project.begin_command()
    (project.root / "src/renamed").rename(project.root / "new")
    later = project.begin_command()
    (project.root / "swapped").rename(project.root / "away")
    project.write("swapped/file")
    project.write("stays", "changed")
    (project.root / "deleted").unlink()
    assert project.departed(since) == {"src/renamed", "swapped", "deleted", "away/*"}
    assert project.departed(later) == {"swapped", "deleted", "away/*"}


def test_of_very_many_departures_their_folders_are_remembered(project, monkeypatch):
    monkeypatch.setattr(folders, "_MOST_DEPARTURES", 4)
    for name in "abcdef":
        project.write(f"big/{name}")
    since = project.begin_command()
    for name in "abcde":
        (project.root / "big" / name).unlink()
    later = project.begin_command()
    (project.root / "big/f").unlink()
    assert "big" in project.departed(since) and project.departed(later) == {"big/f"}
    assert len(project.departed(since)) <= 4 and "." not in project.departed(since)
