"""Makes changes from the layer real. This is the only way that a command reaches the user's files."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from flowrun.environment.changes.git_state import GitPath
from flowrun.environment.changes.layer import Change
from flowrun.sandbox.copies import is_folder, open_entry, status_of, walk
from flowrun.sandbox.output import rename

_BLOCK = 1 << 20
_SKIPPED = "an earlier part of the change could not be saved"


def by_path(change: Change) -> list[Change]:
    """A change as parts that each touch one path: a real folder in its way is emptied file by file."""
    if not change.existed or change.entry.is_folder or not is_folder(change.path):
        return [change]
    inside = [change.path / relative for relative, _ in walk(change.path)]
    return [*(change.deleting(path) for path in inside), change]


def is_outdated(change: Change) -> bool:
    """Whether someone else changed the real file after the shell last saw it."""
    real = status_of(change.path)
    if real is None or stat.S_ISDIR(real.st_mode):
        return False
    return change.seen < real.st_ctime_ns <= time.time_ns()


def land(
    parts: Sequence[Change], aliases: Mapping[Path, Path], git: Mapping[Path, GitPath]
) -> dict[Path, str]:
    """Gives the reason for each path that could not be changed. Slow.

    What keeps work comes before what overwrites it, and deletions come last. A stage starts only once all
    before it have landed, so that neither a failure nor a kill loses what was moved, stashed or popped.
    """
    put = partial(_put, {bytes(clone): bytes(real) for clone, real in aliases.items()})
    folders = [change for change in parts if change.entry.is_folder]
    gone = sorted((change for change in parts if change.entry.source is None), key=lambda change: change.path)
    files = [change for change in parts if change.entry.source is not None and not change.entry.is_folder]
    replacing = {change.path: change for change in files if is_folder(change.path)}
    cut_logs = {change.path for change in files if change.path in git and _cuts_log(change, git[change.path])}
    by_stage: dict[int, list[Change]] = {}
    for change in files:
        if change.path not in replacing:
            by_stage.setdefault(_stage(change, git.get(change.path), cut_logs), []).append(change)
    stages: list[tuple[Sequence[Change], Callable[[Change], None]]] = [
        (folders, _make_folder),
        *((by_stage[stage], put) for stage in sorted(by_stage)),
        (gone[::-1], _delete),
        (list(replacing.values()), put),
        (folders[::-1], _set_mode),
    ]
    failed: dict[Path, str] = {}
    for changes, action in stages:
        if failed:
            failed |= {one.path: _SKIPPED for one in changes if not one.entry.is_folder}
            continue
        for change in changes:
            try:
                action(change)
            except OSError as error:
                failed[change.path] = error.strerror or str(error)
    return failed


def land_times(changes: Sequence[Change]) -> None:
    """For files whose content is the same, since `make` and its like go by times."""
    for change in changes:
        assert change.entry.status is not None
        times = (change.entry.status.st_atime_ns, change.entry.status.st_mtime_ns)
        with contextlib.suppress(OSError):
            _check_parent(change.path)
            os.utime(change.path, ns=times, follow_symlinks=False)


def _stage(change: Change, git: GitPath | None, cut_logs: set[Path]) -> int:
    """Objects; the refs that name them; new files; changed files; the index and the rest of git's state."""
    if git is None:
        return 3 if change.existed else 2
    if git.inside.startswith(("objects/", "lfs/")):
        return 0
    names_work = git.inside.startswith(("refs/", "logs/", "reftable/"))
    return 1 if names_work and cut_logs.isdisjoint((change.path, git.folder / "logs" / git.inside)) else 4


def _cuts_log(change: Change, git: GitPath) -> bool:
    """Whether a ref's log loses entries, as the list of stashes does in `git stash pop`."""
    if not change.existed or not git.inside.startswith("logs/"):
        return False
    try:
        before = change.path.read_bytes()
        with open_entry(change.entry) as after:
            return after.read(len(before)) != before
    except OSError:
        return False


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
