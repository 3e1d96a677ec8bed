"""Opens and replaces files by paths that were checked. No symlink is followed, so none can be swapped in."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def open_regular(path: str, folder: int | None = None) -> BinaryIO:
    """Never waits, as opening a FIFO would. Only the last name of the path is guarded against symlinks."""
    descriptor = os.open(path, READING, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file")
    return open(descriptor, "rb")


def open_checked(path: Path) -> BinaryIO:
    with _opened(path.parent, create=False) as folder:
        return open_regular(path.name, folder)


def replace_file(path: Path, data: bytes) -> None:
    """Whoever reads the file meanwhile, or after a crash, finds all of the old content or all of the new."""
    with _opened(path.parent, create=True) as folder:
        try:
            old = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            old = None
        if old and not stat.S_ISREG(old.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if old and not os.access(path.name, os.W_OK, dir_fd=folder):
            raise OSError(errno.EACCES, "its mode does not allow writing")
        draft = f".flowrun-{os.urandom(6).hex()}.tmp"
        descriptor = os.open(
            draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder
        )
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if old:
                    # Only root may give a file away.
                    with contextlib.suppress(OSError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                os.fsync(descriptor)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(draft, dir_fd=folder)
            raise


@contextlib.contextmanager
def _opened(folder: Path, *, create: bool) -> Iterator[int]:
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
