"""Under sandlock the loopback is the host's. Commands reach their own servers and granted services only."""

import errno
import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path

from flowrun.sandbox.ports import ports_under
from flowrun.sandbox.sandlock.system_calls import LIBC, SystemCall, checked, read, signed

_PIDFD_GETFD = 438
_ADDRESS_BYTES: dict[int, slice] = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}


class Network:
    def __init__(self, services: Sequence[tuple[str, int]]) -> None:
        self._services = {
            (one, port)
            for host, port in services
            for one in (("127.0.0.1", "::1") if host == "localhost" else (host,))
        }

    def connect(self, call: SystemCall) -> int | None:
        """Landlock refuses every TCP connection, so an allowed one is made here, on the caller's socket."""
        target = read(call, call.args[1], min(signed(call.args[2]), 128))
        span = _ADDRESS_BYTES.get(int.from_bytes(target[:2], "little"))
        if span is None:
            return None
        address, port = ipaddress.ip_address(target[span]), int.from_bytes(target[2:4])
        address = getattr(address, "ipv4_mapped", None) or address
        if (str(address), port) not in self._services:
            if not (address.is_loopback or address.is_unspecified):
                raise OSError(errno.ENETUNREACH, "")
            if port not in ports_under(os.getpid()):
                raise OSError(errno.ECONNREFUSED, "")
        theirs = _borrow(call.pid, signed(call.args[0]))
        try:
            return checked(LIBC.connect(theirs, target, len(target)))
        finally:
            os.close(theirs)


def _borrow(thread: int, descriptor: int) -> int:
    group = re.findall(rb"\nTgid:\s*(\d+)", Path(f"/proc/{thread}/status").read_bytes())[0]
    process = os.pidfd_open(int(group))
    try:
        return checked(LIBC.syscall(_PIDFD_GETFD, process, descriptor, 0))
    finally:
        os.close(process)
