"""The network is the host's. Without the grant, commands reach their own servers and the services only."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterable

from flowrun.sandbox.sandlock.calls import Call
from flowrun.sandbox.sandlock.kernel import failure, signed
from flowrun.sandbox.sandlock.view import link_to

_DNS, _LISTENING = 53, "0A"
_MAPPED = bytes(10) + b"\xff\xff"
_LOOPBACK = (bytes(4), bytes(16), bytes(15) + b"\1")
_PROTOCOLS = (0, socket.IPPROTO_TCP, socket.IPPROTO_UDP, socket.IPPROTO_ICMP, socket.IPPROTO_ICMPV6)


class Network:
    def __init__(self, granted: bool, services: Iterable[tuple[str, int]], offline: str) -> None:
        """The file `offline` is made when a connection is refused that the grant would have allowed."""
        self._granted = granted
        self._services = {
            (socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host), port)
            for host, port in services
        }
        self._offline = offline
        self._own: set[str] = set()

    def socket(self, call: Call) -> None:
        """Only the kinds whose every address passes through `check`."""
        family, kind, protocol = signed(call.args[0]), call.args[1] & 0xF, signed(call.args[2])
        if family in (socket.AF_INET, socket.AF_INET6):
            if kind not in (socket.SOCK_STREAM, socket.SOCK_DGRAM) or protocol not in _PROTOCOLS:
                raise failure(errno.EPERM if kind == socket.SOCK_RAW else errno.EPROTONOSUPPORT)
        elif family != socket.AF_UNIX and (family, protocol) != (socket.AF_NETLINK, socket.NETLINK_ROUTE):
            raise failure(errno.EAFNOSUPPORT)

    def note_own(self, call: Call) -> None:
        """The call's socket may get a port, which commands can then reach."""
        with contextlib.suppress(OSError):
            self._own.add(os.readlink(link_to(call.thread, call.args[0])))

    def check(self, address: bytes, *, is_stream: bool, lasting: bool) -> None:
        """Raises unless a command may reach this IP address. A `lasting` leave is not asked for again."""
        is_long = int.from_bytes(address[:2], "little") == socket.AF_INET6
        host = address[8:24].removeprefix(_MAPPED) if is_long else address[4:8]
        port = int.from_bytes(address[2:4])
        if self._granted or (is_stream and (host, port) in self._services):
            return
        is_local = host in _LOOPBACK or (len(host) == 4 and host[0] == 127)
        holders = _holders(port, is_stream) if is_local else set()
        if holders and holders <= self._own:
            return
        # Docker's resolver has no socket on its port.
        if holders or not is_local or port == _DNS:
            os.close(os.open(self._offline, os.O_CREAT, 0o600))
        elif not (is_stream or lasting):
            return
        raise failure(errno.ECONNREFUSED if is_local else errno.ENETUNREACH)


def _holders(port: int, is_stream: bool) -> set[str]:
    """The sockets that wait on a port, on whichever address."""
    found = set()
    for table in ("tcp", "tcp6") if is_stream else ("udp", "udp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            next(rows)
            for row in map(str.split, rows):
                if is_stream and row[3] != _LISTENING:
                    break  # The kernel lists listeners first.
                if row[1].endswith(f":{port:04X}"):
                    found.add(f"socket:[{row[9]}]")
    return found
