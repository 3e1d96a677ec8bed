"""Compare-and-swap for one file. What it displaces is never deleted here."""

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from flowrun.core.disk import READING, open_folder, status_of

Identity = tuple[int, ...] | None
"""Differs once a file is written or replaced, but not when it is renamed. None for no file."""

_LIBC = ctypes.CDLL(None, use_errno=True)
_RENAME, _EXCLUSIVE = ("renameatx_np", 4) if sys.platform == "darwin" else ("renameat2", 1)
_EXCHANGE = 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)

_Name = tuple[int, str]
"""A folder's descriptor, and a name in it."""


class InUse(Exception):
    """A program has the file open for writing. What it writes next would go to the displaced one."""


def identity_of(status: os.stat_result | None) -> Identity:
    return status and (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)


def identity_at(path: Path) -> Identity:
    return identity_of(status_of(path))


def swap(path: Path, slot: Path, expected: Identity) -> bool:
    """Trades what is at `path` for what is at `slot`, if the first is `expected`. Either may be nothing.

    No file system compares and renames in one step. So the displaced file is looked at afterwards, and put
    back if it is another. Raises InUse.
    """
    with contextlib.ExitStack() as stack:
        try:
            real = (stack.enter_context(open_folder(path.parent)), path.name)
            held = (stack.enter_context(open_folder(slot.parent)), slot.name)
            is_undisturbed = stack.enter_context(holding_off_writers(path))
            if identity_at(path) != expected:
                return False
            brought = os.path.lexists(slot)
            _trade(real, held, first_exists=expected is not None, second_exists=brought)
        except (FileExistsError, FileNotFoundError, NotADirectoryError):
            return False
        if is_undisturbed() and identity_at(slot) == expected:
            return True
        # If yet another file has come meanwhile, the displaced one stays in the slot.
        with contextlib.suppress(FileExistsError):
            _trade(real, held, first_exists=brought and os.path.lexists(path), second_exists=True)
        return False


@contextlib.contextmanager
def holding_off_writers(path: Path) -> Iterator[Callable[[], bool]]:
    """Makes whoever opens the file for writing wait, and tells whether nobody does. Raises InUse.

    Only Linux can do this, and only for the user's own files.
    """
    with contextlib.ExitStack() as stack:
        leased = False
        status = status_of(path)
        if sys.platform == "linux" and status and stat.S_ISREG(status.st_mode):
            try:
                file = os.open(path, READING)
                stack.callback(os.close, file)
                # A waiting writer is announced by SIGIO, which would end this process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                # Closing would not end the lease while a newly forked child shares the descriptor.
                stack.callback(_end_lease, file)
                leased = True
            except BlockingIOError:
                if _has_leases(path):
                    raise InUse from None
            except OSError:
                pass
        yield lambda: not leased or fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_RDLCK


def _end_lease(file: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def _has_leases(path: Path) -> bool:
    """NFS and SMB refuse a lease with the same error whenever their server has not given one."""
    facts = ctypes.create_string_buffer(256)
    _LIBC.statfs(bytes(path), facts)
    return int.from_bytes(facts.raw[:4], sys.byteorder) not in (0x6969, 0xFF534D42, 0xFE534D42)


def _trade(first: _Name, second: _Name, *, first_exists: bool, second_exists: bool) -> None:
    if first_exists and second_exists:
        _exchange(first, second)
    elif first_exists:
        _move(first, second)
    elif second_exists:
        _move(second, first)


def _exchange(real: _Name, held: _Name) -> None:
    if not _rename(real, held, _EXCHANGE):
        aside = (held[0], f"{held[1]}.aside")
        _move(real, aside)
        _move(held, real)
        _move(aside, held)


def _move(source: _Name, target: _Name) -> None:
    """Never replaces a file."""
    if _rename(source, target, _EXCLUSIVE):
        return
    with contextlib.suppress(FileNotFoundError):
        os.lstat(target[1], dir_fd=target[0])
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    os.rename(source[1], target[1], src_dir_fd=source[0], dst_dir_fd=target[0])


def _rename(source: _Name, target: _Name, flags: int) -> bool:
    """False where the system or the file system lacks these flags, as NFS does."""
    if not hasattr(_LIBC, _RENAME):
        return False
    names = (source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]))
    if getattr(_LIBC, _RENAME)(*names, flags) == 0:
        return True
    if (number := ctypes.get_errno()) in _UNSUPPORTED:
        return False
    raise OSError(number, os.strerror(number))
