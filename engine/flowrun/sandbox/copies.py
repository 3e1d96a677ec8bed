"""A private copy of a folder, however a back end keeps it."""

import contextlib
import errno
import functools
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

Mark = tuple[int, ...] | None
"""Differs whenever a file was touched. None for no file."""


@dataclass(frozen=True, slots=True)
class Copied:
    """What a copy holds in place of a real path."""

    source: Path | None
    """None if the path was deleted, with all that is under it."""
    status: os.stat_result | None = None

    @property
    def is_folder(self) -> bool:
        return self.status is not None and stat.S_ISDIR(self.status.st_mode)


class Copy(Protocol):
    """Paths are relative to the folder. No method follows a symlink that a command made."""

    @property
    def real(self) -> Path: ...

    def locate(self, relative: Path) -> Path | None:
        """The copy's file, the real path if untouched, or None if deleted."""

    def own_folder(self, relative: Path) -> Path | None:
        """The copy's side of a folder, where it has one that the real files may not show through."""

    def scan(self) -> dict[Path, Copied]:
        """Whatever commands touched, parents first. Slow."""

    def drop(self, relative: Path) -> None:
        """Lets the real path show again."""

    def catch_up(self) -> None:
        """Lets changes to the real folder show, before a command. Slow."""


def status_of(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def is_folder(path: Path) -> bool:
    """A folder itself, not a symlink to one."""
    status = status_of(path)
    return status is not None and stat.S_ISDIR(status.st_mode)


def mark_of(status: os.stat_result | None) -> Mark:
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def walk(top: Path, enters: Callable[[Path], bool] | None = None) -> Iterator[tuple[Path, os.stat_result]]:
    """All that is under `top`, parents first. A folder that is swapped for a symlink is never entered."""
    waiting = [(Path(), status_of(top))]
    while waiting:
        folder, expected = waiting.pop()
        for name, status in _listing(top / folder, expected):
            yield folder / name, status
            if stat.S_ISDIR(status.st_mode) and (enters is None or enters(top / folder / name)):
                waiting.append((folder / name, status))


def walk_own(top: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """As `walk`, in a tree of flowrun's own, where it opens the folders that a command has locked."""
    _allow(top, status_of(top), 0o700)
    for relative, status in walk(top):
        if stat.S_ISDIR(status.st_mode):
            _allow(top / relative, status, 0o700)
        yield relative, status


def _allow(path: Path, status: os.stat_result | None, bits: int) -> None:
    if status is not None and ~status.st_mode & bits:
        with contextlib.suppress(OSError, NotImplementedError, ValueError):
            os.chmod(path, stat.S_IMODE(status.st_mode) | bits, follow_symlinks=False)


def _listing(folder: Path, expected: os.stat_result | None) -> list[tuple[str, os.stat_result]]:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return []
    found = []
    try:
        if expected is not None and os.path.samestat(expected, os.fstat(descriptor)):
            for name in os.listdir(descriptor):
                with contextlib.suppress(OSError):
                    found.append((name, os.lstat(name, dir_fd=descriptor)))
    finally:
        os.close(descriptor)
    return found


def open_entry(entry: Copied) -> BinaryIO:
    """The very file that was scanned, whatever a background process has put in its place since."""
    assert entry.source is not None and entry.status is not None
    _allow(entry.source, entry.status, 0o400)
    file = os.fdopen(os.open(entry.source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    if not os.path.samestat(entry.status, os.fstat(file.fileno())):
        file.close()
        raise OSError(errno.ESTALE, "a process is still changing it")
    if ~entry.status.st_mode & 0o400:
        os.fchmod(file.fileno(), stat.S_IMODE(entry.status.st_mode))
    return file


def make_like(folder: Path, real: Path) -> None:
    """An overlay shows the mode of the topmost folder, so each must have the real one's."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(stat.S_IMODE(real.stat().st_mode) | 0o700)


def remove(path: Path) -> None:
    """Removes a file or a tree of flowrun's own, whatever modes a command left in it."""
    if not is_folder(path):
        with contextlib.suppress(OSError):
            path.unlink()
        return
    for _ in walk_own(path):
        pass
    shutil.rmtree(path, ignore_errors=True)


@functools.lru_cache(maxsize=4096)
def ancestry(path: Path) -> tuple[Path, ...]:
    """`path` and its parents, nearest first. pathlib would build each anew for every question."""
    return (path, *path.parents)


def outermost(paths: Sequence[Path]) -> list[Path]:
    """Those that lie in no other, in their order."""
    every = set(paths)
    return [path for path in dict.fromkeys(paths) if every.isdisjoint(ancestry(path)[1:])]
