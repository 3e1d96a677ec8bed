"""Makes changes from the layer real. This is the only way that a command reaches the user's files."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from flowrun.sandbox.copies import is_folder, open_entry, status_of, walk
from flowrun.sandbox.layer import Change
from flowrun.sandbox.output import rename

_BLOCK = 1 << 20


def steps_of(change: Change) -> list[Change]:
    """A change as steps that each touch one path: a real folder in its way is emptied file by file."""
    if not change.existed or change.entry.is_folder or not is_folder(change.path):
        return [change]
    inside = [change.path / relative for relative, _ in walk(change.path)]
    return [*(change.deleting(path) for path in inside), change]


def is_outdated(change: Change) -> bool:
    """Whether someone else changed the real file after the command began."""
    real = status_of(change.path)
    if real is None or stat.S_ISDIR(real.st_mode):
        return False
    return change.since < real.st_ctime_ns <= time.time_ns()


def land(steps: Sequence[Change], aliases: Mapping[Path, Path]) -> dict[Path, str]:
    """Gives the reason for each path that could not be changed. Slow.

    New content comes first and deletions last, so that a failure or a kill in between loses nothing.
    """
    failed: dict[Path, str] = {}
    put = partial(_put, {bytes(clone): bytes(real) for clone, real in aliases.items()})

    def attempt(changes: Iterable[Change], action: Callable[[Change], None]) -> None:
        for change in changes:
            try:
                action(change)
            except OSError as error:
                failed[change.path] = error.strerror or str(error)

    files = [step for step in steps if step.entry.source is not None and not step.entry.is_folder]
    replacing = {step.path for step in files if is_folder(step.path)}
    folders = [step for step in steps if step.entry.is_folder]
    attempt(folders, _make_folder)
    attempt(sorted((step for step in files if step.path not in replacing), key=_objects_first), put)
    if not failed:
        gone = [step for step in steps if step.entry.source is None]
        attempt(sorted(gone, key=lambda step: step.path, reverse=True), _delete)
    attempt((step for step in files if step.path in replacing), put)
    attempt((step for step in reversed(folders) if step.path not in failed), _set_mode)
    return failed


def _objects_first(change: Change) -> tuple[bool, bool]:
    """A ref must never name an object that is not there yet."""
    return "objects" not in change.path.parts, "refs" in change.path.parts


def _check_parent(path: Path) -> None:
    if os.path.realpath(path.parent) != str(path.parent):
        raise OSError(errno.ELOOP, "its folder is a symlink")


def _make_folder(change: Change) -> None:
    _check_parent(change.path)
    if not is_folder(change.path):
        change.path.unlink(missing_ok=True)
        change.path.mkdir(parents=True, exist_ok=True)


def _set_mode(change: Change) -> None:
    assert change.entry.status is not None
    change.path.chmod(stat.S_IMODE(change.entry.status.st_mode) | 0o700)


def _put(renamed: Mapping[bytes, bytes], change: Change) -> None:
    """A clone's path in a link or a small text file, as in a new venv, becomes the real one."""
    path, source, status = change.path, change.entry.source, change.entry.status
    assert source is not None and status is not None
    _check_parent(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    before, draft = status_of(path), path.with_name(f".flowrun-{secrets.token_hex(6)}.lock")
    try:
        if stat.S_ISLNK(status.st_mode):
            os.symlink(rename(os.readlink(bytes(source)), renamed), draft)
        else:
            with open_entry(change.entry) as content, draft.open("xb") as file:
                os.fchmod(file.fileno(), status.st_mode & 0o777)
                head = content.read(_BLOCK)
                file.write(head if len(head) == _BLOCK or b"\0" in head else rename(head, renamed))
                shutil.copyfileobj(content, file, _BLOCK)
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        if before is not None:
            with contextlib.suppress(PermissionError):
                os.lchown(draft, before.st_uid, before.st_gid)
            if stat.S_ISDIR(before.st_mode):
                path.rmdir()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _delete(change: Change) -> None:
    _check_parent(change.path)
    if not is_folder(change.path):
        change.path.unlink(missing_ok=True)
    elif not os.listdir(change.path):
        # Otherwise it holds something that the shell did not see.
        change.path.rmdir()
