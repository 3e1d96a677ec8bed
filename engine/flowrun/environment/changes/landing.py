"""Makes changes from the layer real, in an order that never loses work."""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from flowrun.core.disk import is_folder, open_folder, status_of, walk
from flowrun.environment.changes.git_state import GitPath
from flowrun.environment.layer import Change
from flowrun.sandbox.copies import Copied, open_copied
from flowrun.sandbox.output import rename
from flowrun.workspace.writing import Update, update_files

_BLOCK = 1 << 20


def by_path(change: Change) -> list[Change]:
    """A change as parts that each touch one path: a real folder in its way is emptied file by file."""
    if not change.existed or change.entry.is_folder or not is_folder(change.path):
        return [change]
    inside = [change.path / relative for relative, _ in walk(change.path)]
    return [*(replace(change, path=path, entry=Copied(None)) for path in inside), change]


def is_outdated(change: Change) -> bool:
    """Whether someone else changed the real file after the shell last saw it."""
    real = status_of(change.path)
    if real is None or stat.S_ISDIR(real.st_mode):
        return False
    return change.seen < real.st_ctime_ns <= time.time_ns()


def land(
    parts: Sequence[Change], aliases: Mapping[Path, Path], git: Mapping[Path, GitPath]
) -> dict[Path, str]:
    """Gives the reason for each path that could not be changed. Slow."""
    renamed = {bytes(clone): bytes(real) for clone, real in aliases.items()}
    cut_logs = {one.path for one in parts if one.path in git and _cuts_log(one, git[one.path])}
    failed = update_files([_update(one, _stage(one, git.get(one.path), cut_logs), renamed) for one in parts])
    return {path: error.strerror or str(error) for path, error in failed.items()}


def land_times(changes: Sequence[Change]) -> None:
    """For files whose content is the same, since `make` and its like go by times."""
    for change in changes:
        assert change.entry.status is not None
        times = (change.entry.status.st_atime_ns, change.entry.status.st_mtime_ns)
        with contextlib.suppress(OSError), open_folder(change.path.parent) as folder:
            os.utime(change.path.name, ns=times, dir_fd=folder, follow_symlinks=False)


def _update(change: Change, stage: int, renamed: Mapping[bytes, bytes]) -> Update:
    path, status = change.path, change.entry.status
    if status is None:
        return Update(path=path, kind="nothing")
    if change.entry.is_folder:
        return Update(path=path, kind="folder", mode=stat.S_IMODE(status.st_mode) | 0o700)
    return Update(
        path=path,
        kind="link" if stat.S_ISLNK(status.st_mode) else "file",
        content=_content(change.entry, renamed),
        mode=status.st_mode & 0o777,
        times=(status.st_atime_ns, status.st_mtime_ns),
        stage=stage,
    )


def _content(entry: Copied, renamed: Mapping[bytes, bytes]) -> Iterator[bytes]:
    """A clone's path in a link or a small text file, as in a new venv, becomes the real one."""
    assert entry.source is not None and entry.status is not None
    if stat.S_ISLNK(entry.status.st_mode):
        yield rename(os.readlink(bytes(entry.source)), renamed)
        return
    with open_copied(entry) as file:
        head = file.read(_BLOCK)
        yield head if len(head) == _BLOCK or b"\0" in head else rename(head, renamed)
        yield from iter(lambda: file.read(_BLOCK), b"")


def _stage(change: Change, git: GitPath | None, cut_logs: set[Path]) -> int:
    """What keeps work comes before what overwrites it, so that a kill loses nothing stashed or popped.

    Objects; the refs that name them; new files; changed files; the index and the rest of git's state.
    """
    if git is None:
        return 3 if change.existed else 2
    if git.inside.startswith(("objects/", "lfs/")):
        return 0
    names_work = git.inside.startswith(("refs/", "logs/", "reftable/"))
    return 1 if names_work and cut_logs.isdisjoint((change.path, git.folder / "logs" / git.inside)) else 4


def _cuts_log(change: Change, git: GitPath) -> bool:
    """Whether a ref's log loses entries, as the list of stashes does in `git stash pop`."""
    if not change.existed or change.entry.source is None or not git.inside.startswith("logs/"):
        return False
    try:
        before = change.path.read_bytes()
        with open_copied(change.entry) as after:
            return after.read(len(before)) != before
    except OSError:
        return False
