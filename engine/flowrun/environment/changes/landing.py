"""Turns changes in the layer into updates of the real files."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowrun.core.disk import is_folder, open_checked
from flowrun.environment.changes.git_state import GitPath
from flowrun.environment.changes.review import JudgedChange
from flowrun.environment.layer import Change
from flowrun.sandbox.copies import Copied, open_copied
from flowrun.sandbox.output import rename
from flowrun.workspace.updates import Update, Written

_BLOCK = 1 << 20


def updates_for(
    changes: Sequence[JudgedChange], bases: Written, aliases: Mapping[Path, Path], *, spare: Collection[Path]
) -> list[Update]:
    """For each path in `bases`. The others can land without those that are `spare`. Slow."""
    renamed = {bytes(clone): bytes(real) for clone, real in aliases.items()}
    cut_logs = {one.path for one in changes if _cuts_log(one)}
    updates = {path: Update(path=path, base=base, kind="same") for path, base in bases.items()}
    for change in (one for one in changes if one.path in bases):
        status, git = change.entry.status, change.git
        update = partial(replace, updates[change.path], optional=change.path in spare)
        if status is None:
            updates[change.path] = update(kind="nothing")
        elif change.entry.is_folder:
            updates[change.path] = update(kind="folder", mode=stat.S_IMODE(status.st_mode) | 0o700)
        else:
            updates[change.path] = update(
                kind="link" if stat.S_ISLNK(status.st_mode) else "file",
                content=_content(change.entry, renamed),
                mode=status.st_mode & 0o777,
                times=(status.st_atime_ns, status.st_mtime_ns),
                stage=_stage(change, git, cut_logs),
                permanent=git is not None and git.is_object,
            )
    return list(updates.values())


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
    """What keeps work comes before what overwrites it, so that work is always somewhere in sight.

    Objects; the refs that name them; new files; changed files; the index and the rest of git's state.
    """
    if git is None:
        return 3 if change.existed else 2
    if git.is_object:
        return 0
    names_work = git.inside.startswith(("refs/", "logs/", "reftable/"))
    return 1 if names_work and cut_logs.isdisjoint((change.path, git.folder / "logs" / git.inside)) else 4


def locks_for(changes: Sequence[JudgedChange], relied_on: Collection[Path]) -> set[Path]:
    """Those by which git itself keeps two writers apart."""
    files = (one.git for one in changes if one.git and not one.entry.is_folder and not _was_folder(one))
    return {lock for git in files for lock in git.locks} | {Path(f"{path}.lock") for path in relied_on}


def _was_folder(change: JudgedChange) -> bool:
    return change.entry.source is None and is_folder(change.path)


def _cuts_log(change: JudgedChange) -> bool:
    """Whether a ref's log loses entries, as the list of stashes does in `git stash pop`."""
    is_log = change.git is not None and change.git.inside.startswith("logs/")
    return is_log and change.existed and change.entry.source is not None and not only_appends(change)


def only_appends(change: Change) -> bool:
    if change.entry.source is None or change.entry.is_folder:
        return False
    try:
        with open_checked(change.path) as before, open_copied(change.entry) as after:
            return all(block == after.read(len(block)) for block in iter(lambda: before.read(_BLOCK), b""))
    except OSError:
        return False
