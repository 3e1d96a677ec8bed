"""Looks at, opens and removes files that others may be changing. No symlink is ever followed."""

import contextlib
import errno
import functools
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_MOST_LEVELS = 128
_LONGEST_PATH = os.pathconf("/", "PC_PATH_MAX") * 3 // 4

Mark = tuple[int, ...] | None
"""Differs whenever a file was touched. None for no file."""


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


def is_too_deep(path: Path) -> bool:
    """Whether changes are not followed this far. Each level costs more, and past PATH_MAX no path works."""
    return len(path.parts) > _MOST_LEVELS or len(bytes(path)) > _LONGEST_PATH


def walk(top: Path, enters: Callable[[Path], bool] | None = None) -> Iterator[tuple[Path, os.stat_result]]:
    """All that is under `top`, parents first. A folder that is swapped for a symlink is never entered."""
    waiting = [(Path(), status_of(top))]
    while waiting:
        folder, expected = waiting.pop()
        for name, status in _listing(top / folder, expected):
            yield folder / name, status
            if stat.S_ISDIR(status.st_mode) and (enters is None or enters(top / folder / name)):
                waiting.append((folder / name, status))


def walk_own(
    top: Path, enters: Callable[[Path], bool] | None = None
) -> Iterator[tuple[Path, os.stat_result]]:
    """As `walk`, in a tree of flowrun's own, where it opens the folders that a command has locked."""
    unlock(top, status_of(top), 0o700)
    for relative, status in walk(top, enters):
        if stat.S_ISDIR(status.st_mode):
            unlock(top / relative, status, 0o700)
        yield relative, status


def unlock(path: Path, status: os.stat_result | None, bits: int) -> None:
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


@functools.lru_cache(maxsize=4096)
def ancestry(path: Path) -> tuple[Path, ...]:
    """`path` and its parents, nearest first. pathlib would build each anew for every question."""
    found = [path]
    while (parent := _parent(found[-1])) is not None:
        found.append(parent)
    return tuple(found)


@functools.lru_cache(maxsize=8192)
def _parent(path: Path) -> Path | None:
    """Paths share their parents, or those of a deep folder would take memory by the cube of its depth."""
    return None if (parent := path.parent) == path else parent


def outermost(paths: Sequence[Path]) -> list[Path]:
    """Those that lie in no other, in their order."""
    every = set(paths)
    return [path for path in dict.fromkeys(paths) if every.isdisjoint(ancestry(path)[1:])]


def unbased(path: str, bases: Sequence[Path]) -> str:
    """The path that this one stands for, if it lies in one of `bases`, each of which stands for `/`."""
    base = next((one for one in map(str, bases) if path.startswith(f"{one}/")), "")
    return path[len(base) :]


class Based:
    """For data whose paths may lie in `bases`."""

    __slots__ = ()
    bases: tuple[Path, ...]

    def seen(self, path: Path) -> Path:
        """What the run, its rules and its commands call it."""
        return Path(unbased(str(path), self.bases)) if self.bases else path


def open_regular(path: str, folder: int | None = None) -> BinaryIO:
    """Never waits, as opening a FIFO would. Only the last name of the path is guarded against symlinks."""
    descriptor = os.open(path, READING, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file")
    return open(descriptor, "rb")


def open_checked(path: Path) -> BinaryIO:
    with open_folder(path.parent) as folder:
        return open_regular(path.name, folder)


@contextlib.contextmanager
def open_folder(folder: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder, reached through no symlink."""
    descriptor = os.open("/", _FOLDER)
    try:
        for name in folder.parts[1:]:
            try:
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            except FileNotFoundError:
                if not create:
                    raise
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = below
        yield descriptor
    finally:
        os.close(descriptor)


def remove_tree(path: Path, *, ignore_errors: bool = False) -> None:
    """Removes a file or a tree of flowrun's own, however deep, and whatever modes a command left in it."""
    with contextlib.suppress(OSError if ignore_errors else FileNotFoundError):
        if is_folder(path):
            _empty(path)
            path.rmdir()
        else:
            path.unlink()


def _empty(top: Path) -> None:
    """Goes down and up by descriptor, with one open, so that neither a path nor a stack grows too long.

    It goes on past what it cannot remove, which the removal of `top` then reports.
    """
    here = _enter(str(top), None)
    try:
        trail = [("", os.fstat(here), _remove_files(here))]
        while len(trail) > 1 or trail[0][2]:
            name, _, waiting = trail[-1]
            if waiting:
                try:
                    below = _enter(name := waiting.pop(), here)
                except OSError:
                    continue
                os.close(here)
                here = below
                trail.append((name, os.fstat(here), _remove_files(here)))
                continue
            trail.pop()
            above = os.open("..", os.O_RDONLY, dir_fd=here)
            os.close(here)
            here = above
            if not os.path.samestat(os.fstat(here), trail[-1][1]):
                raise OSError(errno.ESTALE, "a folder was moved while it was being removed", str(top))
            with contextlib.suppress(OSError):
                os.rmdir(name, dir_fd=here)
    finally:
        os.close(here)


def _enter(name: str, folder: int | None) -> int:
    status = os.lstat(name, dir_fd=folder)
    if ~status.st_mode & 0o700:
        with contextlib.suppress(NotImplementedError, ValueError):
            os.chmod(name, 0o700, dir_fd=folder, follow_symlinks=False)
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)


def _remove_files(folder: int) -> list[str]:
    """Gives the names of the folders, which are left."""
    folders = []
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(OSError):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.name)
            else:
                os.unlink(entry.name, dir_fd=folder)
    return folders
