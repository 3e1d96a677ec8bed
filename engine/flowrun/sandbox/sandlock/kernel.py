"""System calls that Python has no function for."""

import ctypes
import errno
import os
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.syscall.restype = ctypes.c_long
IS_X86 = os.uname().machine == "x86_64"
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000

_OPENAT2, _PIDFD_GETFD, _RESOLVE_NO_SYMLINKS, _PIDFD_THREAD = 437, 438, 4, os.O_EXCL
_PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 38, 0x20080522, 1


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def system_call(*arguments: object) -> int:
    result: int = LIBC.syscall(*[ctypes.c_long(one) if isinstance(one, int) else one for one in arguments])
    if result < 0:
        raise failure(ctypes.get_errno())
    return result


def checked(result: int) -> int:
    """What a function of LIBC returned, unless it failed."""
    if result < 0:
        raise failure(ctypes.get_errno())
    return result


def signed(argument: int) -> int:
    return (argument & 0xFFFFFFFF ^ 0x80000000) - 0x80000000


def open_exactly(path: str, flags: int, mode: int = 0) -> int:
    """Follows no symlink anywhere in the path, so that what was judged by its path is what is opened."""
    how = struct.pack("QQQ", flags | os.O_CLOEXEC, mode, _RESOLVE_NO_SYMLINKS)
    return system_call(_OPENAT2, AT_FDCWD, os.fsencode(path), how, len(how))


def borrow(thread: int, descriptor: int) -> int:
    """A duplicate of another process's descriptor."""
    process = os.pidfd_open(thread, _PIDFD_THREAD)
    try:
        return system_call(_PIDFD_GETFD, process, signed(descriptor), 0)
    finally:
        os.close(process)


def status_field(thread: int | str, name: bytes) -> bytes:
    """The first word of a line in /proc/N/status."""
    descriptor = os.open(f"/proc/{thread}/status", os.O_RDONLY)
    try:
        words = os.read(descriptor, 512).partition(b"\n%s:" % name)[2].split(None, 1)
    finally:
        os.close(descriptor)
    if not words:
        raise failure(errno.ESRCH)
    return words[0]


def give_up_privileges(*, but_file_modes: bool) -> None:
    """With `but_file_modes`, root stays able to open other users' files, as a workspace's are in Docker."""
    header, held = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    checked(LIBC.capget(header, held))
    kept = int.from_bytes(held.raw[:4], sys.byteorder) & but_file_modes << _CAP_DAC_OVERRIDE
    checked(LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(LIBC.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))
