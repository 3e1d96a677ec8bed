"""Descriptors from inside a sandbox's namespaces, which only a process with one thread may enter."""

import asyncio
import contextlib
import ctypes
import fcntl
import os
import socket
from collections.abc import Collection
from pathlib import Path
from typing import cast

from flowrun.core.processes.child import Child

TAPS = (socket.AF_INET, socket.AF_INET6)
_NS_GET_USERNS, _FSPICK, _AT_FDCWD, _FSPICK_SYMLINK_NOFOLLOW = 0xB701, 433, -100, 2
_LIBC = ctypes.CDLL(None, use_errno=True)
_PATIENCE_SECONDS = 60


async def fetch_handles(pid: int, overlays: Collection[Path], *, tapped: bool) -> list[int]:
    """One for each overlay, then if `tapped` a raw TCP socket for each family, as far as is allowed."""
    helper = await Child.start(__name__, pid, tapped, *map(str, overlays))
    try:
        # The stream would read the message, and drop its descriptors.
        transport = cast(asyncio.Transport, helper.stdin.transport)
        transport.pause_reading()
        with transport.get_extra_info("socket").dup() as channel:
            channel.send(b"!")
            await asyncio.wait_for(helper.ending(), _PATIENCE_SECONDS)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                return socket.recv_fds(channel, 1, len(overlays) + len(TAPS), socket.MSG_CMSG_CLOEXEC)[1]
        return []
    finally:
        await helper.close()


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
