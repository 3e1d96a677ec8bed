"""macOS: Seatbelt confines the commands, and a clone of the tree is the layer."""

import asyncio
import json
from collections.abc import Collection
from pathlib import Path
from typing import Final

from flowrun.core.errors import SandboxError
from flowrun.sandbox.base import Spec
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.ports import listening_ports
from flowrun.sandbox.seatbelt.session import ClonedSession
from flowrun.sandbox.session import SUPERVISOR, Session, python

_BASE = Path(__file__).with_name("seatbelt.sb")
_FOR_NETWORK = (
    "trustd",
    "trustd.agent",
    "ocspd",
    "networkd",
    "SystemConfiguration.configd",
    "SystemConfiguration.DNSConfiguration",
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Seatbelt:
    name: Final = "seatbelt"

    def __init__(self, program: str = "/usr/bin/sandbox-exec") -> None:
        self._program = program

    async def start(self, spec: Spec, copies: Copies) -> Session:
        for host, port in () if spec.network else spec.services:
            if host not in _LOOPBACK:
                raise SandboxError(
                    f"Seatbelt cannot open service={host}:{port} and no other host. Forward it to localhost"
                )
        session = await asyncio.to_thread(ClonedSession, spec, copies)
        async with session.closing_on_failure():
            file = await asyncio.to_thread(_write_profile, session)
            await session.launch([self._program, "-f", str(file), *python(SUPERVISOR)])
        return session


def _write_profile(session: ClonedSession) -> Path:
    spec = session.spec
    file = spec.private / "seatbelt.sb"
    file.write_text(profile(spec, session.writable, listening_ports()))
    return file


def profile(spec: Spec, writable: Collection[Path], busy_ports: Collection[int]) -> str:
    """The last rule that matches decides, so folders come in order of depth."""
    readable = [one for one in spec.shown if one != spec.private]
    files = [
        *((path, "allow file-read*") for path in (*readable, spec.output)),
        *((path, "deny file-read* file-write*") for path in spec.hidden),
        *((path, "allow file-read* file-write*") for path in writable),
    ]
    files.sort(key=lambda rule: len(rule[0].parts))
    rules = [f"({rule} (subpath {_quoted(path)}))" for path, rule in files]
    for path in writable:
        rules.append(f"(allow network-bind network-inbound (local unix-socket (subpath {_quoted(path)})))")
        rules.append(f"(allow network-outbound (remote unix-socket (subpath {_quoted(path)})))")
    if spec.network:
        rules.append('(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))')
        rules.append("(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))")
        rules += [f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in _FOR_NETWORK]
    else:
        # The loopback is the host's: whatever already listens there is shut off, but for the services.
        closed = set(busy_ports) - {port for _, port in spec.services}
        rules.append('(allow network-outbound (remote tcp "localhost:*"))')
        rules += [f'(deny network-outbound (remote tcp "localhost:{port}"))' for port in sorted(closed)]
    return _BASE.read_text() + "\n".join(rules) + "\n"


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
