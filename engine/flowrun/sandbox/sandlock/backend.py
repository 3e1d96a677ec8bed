"""Starts the launcher, and reads what it noted."""

import asyncio
import contextlib
import ctypes
import importlib.util
import json
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from flowrun.core.errors import SandboxError
from flowrun.sandbox.base import TEMP, Spec
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.ports import is_name
from flowrun.sandbox.sandlock.layout import Layout
from flowrun.sandbox.session import SUPERVISOR, Session, python

_START = f"import sys; sys.path += sys.argv[2:]; from {__package__}.launcher import main; main(sys.argv[1])"
_HOSTS = "/etc/hosts"
_CREATE_RULESET, _ASK_VERSION, _NEEDED_VERSION = 444, 1, 6


def kernel_supports() -> bool:
    return bool(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, _ASK_VERSION) >= _NEEDED_VERSION)


class Sandlock:
    name: Final = "sandlock"

    async def start(self, spec: Spec, copies: Copies) -> Session:
        if (package := importlib.util.find_spec("sandlock")) is None or package.origin is None:
            raise SandboxError("the sandlock package is not installed")
        if not kernel_supports():
            raise SandboxError("the kernel has no Landlock, or an older one than that of Linux 6.12")
        session = _Session(spec)
        settings = await asyncio.to_thread(session.write_settings, copies)
        packages = (SUPERVISOR.parents[2], Path(package.origin).parents[1])
        await session.launch([*python(SUPERVISOR)[:-1], "-c", _START, *map(str, (settings, *packages))])
        return session


class _Session(Session):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.temp = TEMP if spec.behind_tmp != TEMP else spec.temp
        self.direct = tuple(filter(Path.is_file, spec.direct))
        if spec.root.stat().st_dev != spec.private.stat().st_dev:
            # A folder that a command makes is then on another disk than the repository around it.
            self.variables = {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
        self._folder = spec.private / "launcher"
        self._stale, self._offline = self._folder / "stale", self._folder / "offline"

    def write_settings(self, copies: Copies) -> Path:
        spec, layout = self.spec, Layout(self.spec, copies, self._folder)
        services = [] if spec.network else [*_addresses(spec)]
        if not spec.network:
            # No name can be looked up. Servers ask for the machine's own, which is no wish for the network.
            named = "".join(f"{address} {host}\n" for host, address, _ in services if is_name(host))
            with contextlib.suppress(OSError):
                known = Path(_HOSTS).read_text(errors="surrogateescape")
                own = "" if socket.gethostname() in known.split() else f"127.0.0.1 {socket.gethostname()}\n"
                layout.replace(_HOSTS, f"{known}\n{named}{own}")
        settings = layout.settings() | {
            "network": spec.network,
            "services": [(address, port) for _, address, port in services],
            "stale": str(self._stale),
            "offline": str(self._offline),
        }
        self._mark_stale()
        file = self._folder / "settings.json"
        file.write_text(json.dumps(settings))
        return file

    async def refresh(self) -> bool:
        self._mark_stale()
        return True

    def _mark_stale(self) -> None:
        (draft := self._stale.with_suffix(".new")).write_text(json.dumps(self.cleared))
        draft.rename(self._stale)

    async def was_kept_offline(self) -> bool:
        try:
            self._offline.unlink()
        except FileNotFoundError:
            return False
        return True


def _addresses(spec: Spec) -> Iterator[tuple[str, str, int]]:
    """Each service's host, with each address that it has, and its port."""
    for host, port in spec.services:
        if host == "localhost":
            yield from ((host, address, port) for address in ("127.0.0.1", "::1"))
            continue
        with contextlib.suppress(OSError, UnicodeError):
            for *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
                yield host, str(address[0]), port
