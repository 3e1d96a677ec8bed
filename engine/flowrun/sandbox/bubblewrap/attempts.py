"""Sees the connections that commands try in a sandbox's own network, which leads nowhere."""

import contextlib
import ctypes
import socket
import struct
from collections.abc import Sequence
from pathlib import Path

from flowrun.sandbox.ports import listening_ports

_SO_ATTACH_FILTER = 26
_LOAD_WORD, _JUMP_IF_EQUAL, _KEEP = 0x20, 0x15, 0x06
_TCP_HEADER = {socket.AF_INET: 20, socket.AF_INET6: 0}
"""Where it starts in what a raw socket receives."""
_SEQUENCE_NUMBER = 4


class Attempts:
    def __init__(self, pid: int, taps: Sequence[int]) -> None:
        """`taps` are raw TCP sockets of that network, which this now owns."""
        self._tables = Path(f"/proc/{pid}/net")
        self._counted = (0, 0)
        self._taps = [socket.socket(fileno=one) for one in taps]
        for tap in self._taps:
            _keep_refusals_alone(tap)

    def any_new(self) -> bool:
        """Whether one would have got further outside. A server of the agent's own that is down would not."""
        before, self._counted = self._counted, self._count()
        unrouted, undelivered = (now > then for now, then in zip(self._counted, before, strict=True))
        refused = self._refused_ports()
        is_the_host_s = bool(refused) and not refused.isdisjoint(listening_ports())
        return unrouted or (undelivered and _resolves_on_loopback()) or is_the_host_s

    def _count(self) -> tuple[int, int]:
        """The packets that had no route, and the datagrams that found nobody at their port."""
        found: dict[str, str] = {}
        with contextlib.suppress(OSError):
            rows = [line.split() for line in (self._tables / "snmp").read_text().splitlines()]
            for names, values in zip(rows[::2], rows[1::2], strict=True):
                found |= {names[0] + name: value for name, value in zip(names, values, strict=True)}
            words = (self._tables / "snmp6").read_text().split()
            found |= dict(zip(words[::2], words[1::2], strict=True))
        return (
            int(found.get("Ip:OutNoRoutes", 0)) + int(found.get("Ip6OutNoRoutes", 0)),
            int(found.get("Udp:NoPorts", 0)) + int(found.get("Udp6NoPorts", 0)),
        )

    def _refused_ports(self) -> set[int]:
        ports = set()
        for tap in self._taps:
            with contextlib.suppress(OSError):
                while True:
                    ports.add(int.from_bytes(tap.recv(64)[_TCP_HEADER[tap.family] :][:2]))
        return ports

    def close(self) -> None:
        for tap in self._taps:
            tap.close()


def _keep_refusals_alone(tap: socket.socket) -> None:
    """The packet that refuses a connection has the sequence number 0."""
    steps = [
        (_LOAD_WORD, 0, 0, _TCP_HEADER[tap.family] + _SEQUENCE_NUMBER),
        (_JUMP_IF_EQUAL, 0, 1, 0),
        (_KEEP, 0, 0, 64),
        (_KEEP, 0, 0, 0),
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    tap.setsockopt(
        socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(steps), ctypes.addressof(program))
    )
    tap.setblocking(False)


def _resolves_on_loopback() -> bool:
    """As with systemd-resolved, or with no name server given. A look-up then has a route."""
    lines = []
    with contextlib.suppress(OSError):
        lines = [line.split() for line in Path("/etc/resolv.conf").read_text(errors="replace").splitlines()]
    servers = [words[1] for words in lines if len(words) > 1 and words[0] == "nameserver"]
    return all(server.startswith("127.") or server == "::1" for server in servers)
