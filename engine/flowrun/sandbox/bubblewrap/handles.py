"""Sends descriptors from inside a sandbox's namespaces, which only a process with one thread may enter."""

import contextlib
import ctypes
import fcntl
import os
import socket

TAPS = (socket.AF_INET, socket.AF_INET6)
_NS_GET_USERNS, _FSPICK, _AT_FDCWD, _FSPICK_SYMLINK_NOFOLLOW = 0xB701, 433, -100, 2
_LIBC = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def main(_: object, pid: int, tapped: bool, *overlays: str) -> None:
    channel = socket.socket(fileno=os.dup(0))
    channel.recv(1)
    files, network = (os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("mnt", "net"))
    _checked(_LIBC.setns(fcntl.ioctl(files, _NS_GET_USERNS), 0))
    _checked(_LIBC.setns(files, 0))
    handles = [
        _checked(_LIBC.syscall(_FSPICK, _AT_FDCWD, os.fsencode(mount), _FSPICK_SYMLINK_NOFOLLOW))
        for mount in overlays
    ]
    # The machine may have no IPv6.
    with contextlib.suppress(OSError):
        for family in TAPS if tapped and _LIBC.setns(network, 0) == 0 else ():
            handles.append(socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_TCP).detach())
    socket.send_fds(channel, [b"!"], handles)
