"""The one way that the user's real files change: for Write and Edit, the shell, and a worktree's apply."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from flowrun.core.disk import is_folder, open_folder, status_of

T = TypeVar("T")
_SKIPPED = "an earlier part of the change could not be saved"


@dataclass(frozen=True, slots=True, kw_only=True)
class Update:
    """What one path is to become. No folder on the way to it may be a symlink."""

    path: Path
    kind: Literal["file", "link", "folder", "nothing"] = "file"
    content: Iterable[bytes] = ()
    """A file's blocks, or a link's target."""
    mode: int | None = None
    """None keeps the old one."""
    times: tuple[int, int] | None = None
    stage: int = 0
    """Files of a lower stage are written first."""


def replace_file(update: Update, *, draft: str | None = None, durable: bool = False) -> None:
    """Whoever reads the file meanwhile finds all of the old content or all of the new. It keeps its owner.

    `draft` is its name while it is written. With `durable`, the same holds after a power cut.
    """
    # Among its refs, git passes over a name that ends in .lock.
    draft, name = draft or f".flowrun-{os.urandom(6).hex()}.lock", update.path.name
    with open_folder(update.path.parent, create=True) as folder:
        old = status_of(update.path)
        try:
            if update.kind == "link":
                os.symlink(b"".join(update.content), draft, dir_fd=folder)
                _keep_owner(old, draft, folder)
            else:
                _write(update, old, draft, folder, durable=durable)
            if old and stat.S_ISDIR(old.st_mode):
                os.rmdir(name, dir_fd=folder)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
            raise


def _write(update: Update, old: os.stat_result | None, draft: str, folder: int, *, durable: bool) -> None:
    mode = stat.S_IMODE(old.st_mode) if old and update.mode is None else update.mode
    opener = partial(os.open, mode=0o666 if mode is None else 0o600, dir_fd=folder)
    with open(draft, "xb", opener=opener) as file:
        file.writelines(update.content)
        file.flush()
        _keep_owner(old, draft, folder)
        if mode is not None:
            # Not every file system has modes.
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), mode)
        if update.times:
            os.utime(file.fileno(), ns=update.times)
        if durable:
            os.fsync(file.fileno())


def _keep_owner(old: os.stat_result | None, draft: str, folder: int) -> None:
    if old:
        # Only root may give a file away.
        with contextlib.suppress(OSError):
            os.chown(draft, old.st_uid, old.st_gid, dir_fd=folder, follow_symlinks=False)


def update_files(updates: Sequence[Update], *, draft: str | None = None) -> dict[Path, OSError]:
    """Gives the reason for each path that could not be changed. Slow.

    Deletions come last, and a stage starts only once all before it are written, so that neither a failure
    nor a kill loses what was moved.
    """
    folders = sorted((one for one in updates if one.kind == "folder"), key=lambda one: one.path)
    gone = sorted((one for one in updates if one.kind == "nothing"), key=lambda one: one.path)
    by_stage: dict[int, list[Update]] = {}
    over_folders: list[Update] = []
    for one in updates:
        if one.kind in ("file", "link"):
            (over_folders if is_folder(one.path) else by_stage.setdefault(one.stage, [])).append(one)
    put = partial(replace_file, draft=draft)
    stages: list[tuple[Sequence[Update], Callable[[Update], None]]] = [
        (folders, _make_folder),
        *((by_stage[stage], put) for stage in sorted(by_stage)),
        (gone[::-1], _delete),
        (over_folders, put),
        (folders[::-1], _set_mode),
    ]
    failed: dict[Path, OSError] = {}
    for members, action in stages:
        if failed:
            failed |= {one.path: OSError(None, _SKIPPED) for one in members if one.kind != "folder"}
            continue
        for one in members:
            try:
                action(one)
            except OSError as error:
                failed[one.path] = error
    return failed


def _make_folder(update: Update) -> None:
    with open_folder(update.path.parent, create=True) as folder:
        if not is_folder(update.path):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(update.path.name, dir_fd=folder)
            os.mkdir(update.path.name, dir_fd=folder)


def _set_mode(update: Update) -> None:
    if update.mode is not None:
        update.path.chmod(update.mode)


def _delete(update: Update) -> None:
    with contextlib.suppress(FileNotFoundError), open_folder(update.path.parent) as folder:
        if not is_folder(update.path):
            os.unlink(update.path.name, dir_fd=folder)
        elif not os.listdir(update.path):
            # Otherwise it holds something that the change does not know of.
            os.rmdir(update.path.name, dir_fd=folder)


async def to_the_end(work: Callable[[], T]) -> T:
    """Runs `work` off the loop. A thread cannot be stopped, so a cancelled caller waits, with its locks."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


class Writer:
    """Changes real files for one run."""

    def __init__(self, folder: Path, workspace: Path) -> None:
        self._folder = folder
        self._workspace = workspace
