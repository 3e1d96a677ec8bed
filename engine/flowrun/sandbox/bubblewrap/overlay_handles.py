"""Sends flowrun a handle on each overlay of a sandbox. Usage: overlay_handles.py PID MOUNT...

An overlay remembers what it found in the real folder. Reconfiguring it through such a handle makes it
look again. Only a process of its own, with one thread, may enter the namespace where handles are had.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS, _FSPICK, _AT_FDCWD, _FSPICK_SYMLINK_NOFOLLOW = 0xB701, 433, -100, 2


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def main(pid: str, *mounts: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    channel = socket.socket(fileno=0)
    namespace = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
    _checked(libc.setns(fcntl.ioctl(namespace, _NS_GET_USERNS), 0))
    _checked(libc.setns(namespace, 0))
    handles = [
        _checked(libc.syscall(_FSPICK, _AT_FDCWD, os.fsencode(mount), _FSPICK_SYMLINK_NOFOLLOW))
        for mount in mounts
    ]
    socket.send_fds(channel, [b"!"], handles)


if __name__ == "__main__":
    main(*sys.argv[1:])
