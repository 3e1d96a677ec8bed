"""`service=HOST:PORT` in a network namespace: the same address inside leads out to that one port."""

import asyncio
import contextlib
import fcntl
import ipaddress
import socket
import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flowrun.core.errors import SandboxError, ToolError
from flowrun.sandbox.ports import is_name
from flowrun.sandbox.relay import Relay
from flowrun.sandbox.session import Session

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_SIOCSIFADDR = 0x8916
_LOOPBACK = (ipaddress.ip_address("127.0.0.1"), ipaddress.ip_address("::1"))
_FIRST_NAMED = ipaddress.ip_address("127.77.0.1")


class Forwarder:
    def __init__(self, services: Sequence[tuple[str, int]]) -> None:
        self._services = services
        names = [host for host, _ in services if is_name(host)]
        self._named = {name: _FIRST_NAMED + number for number, name in enumerate(dict.fromkeys(names))}

    def hosts_file(self) -> str | None:
        """An /etc/hosts that gives each named host an address of the sandbox's own.

        It names this machine too: servers look that up, which is no wish for the network.
        """
        try:
            known = Path("/etc/hosts").read_text(errors="replace")
        except OSError:
            return None
        named = "".join(f"{address} {name}\n" for name, address in self._named.items())
        own = "" if socket.gethostname() in known.split() else f"\n127.0.0.1 {socket.gethostname()}\n"
        return named + known + own if named or own else None

    async def open(self, session: Session, relays: list[Relay]) -> None:
        taken: set[tuple[Address, int]] = set()
        for number, (host, port) in enumerate(self._services):
            relays.append(relay := Relay(partial(asyncio.open_connection, host, port)))
            is_local = host == "localhost"
            for one in _LOOPBACK if is_local else [self._named.get(host) or ipaddress.ip_address(host)]:
                if (one, port) in taken:
                    continue
                try:
                    await relay.listen(await _bind(session, one, port, number))
                    taken.add((one, port))
                except (OSError, ToolError) as error:
                    # localhost needs no IPv6.
                    if not is_local or one.version == 4:
                        raise SandboxError(f"cannot provide service={host}:{port}: {error}") from None


async def _bind(session: Session, address: Address, port: int, number: int) -> socket.socket:
    inside = await session.open_socket(
        family=int(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    )
    try:
        if not address.is_loopback:
            # The socket belongs to the sandbox's network, so it is that loopback which gets the address.
            if address.version == 4:
                request = struct.pack("16sHH4s16x", b"lo:%d" % number, socket.AF_INET, 0, address.packed)
            else:
                request = struct.pack("16sIi", address.packed, 128, 1)
            with contextlib.suppress(FileExistsError):
                fcntl.ioctl(inside, _SIOCSIFADDR, request)
        inside.bind((str(address), port))
    except OSError:
        inside.close()
        raise
    return inside
