"""Linux namespaces through bubblewrap, with overlays as the layer."""

import asyncio
import contextlib
import ctypes
import json
import os
import shutil
import socket
from pathlib import Path
from typing import Final, cast

from flowrun.core.errors import SandboxError
from flowrun.core.processes.child import Child
from flowrun.sandbox.base import TEMP, Spec
from flowrun.sandbox.bubblewrap import handles
from flowrun.sandbox.bubblewrap.attempts import Attempts
from flowrun.sandbox.bubblewrap.forwarding import Forwarder
from flowrun.sandbox.bubblewrap.mounts import Mounts
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.relay import Relay
from flowrun.sandbox.session import SUPERVISOR, Session, python

_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1"),
)
_FSCONFIG, _SET_FLAG, _RECONFIGURE = 431, 0, 7
_PATIENCE_SECONDS = 60


class Bubblewrap:
    name: Final = "bubblewrap"

    async def start(self, spec: Spec, copies: Copies) -> Session:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bwrap is not on PATH")
        session = _Session(spec)
        session.temp = TEMP if spec.behind_tmp != TEMP else spec.temp
        session.direct = tuple(filter(Path.is_file, spec.direct))
        mounts = await asyncio.to_thread(Mounts, spec, copies)
        services = Forwarder(() if spec.network else spec.services)
        if not spec.network and (hosts := services.hosts_file()):
            mounts.replace(Path("/etc/hosts"), hosts)
        options = [*_ISOLATION, *([] if spec.network else ["--unshare-net"]), *mounts.arguments()]
        # In a file, since there may be more than a command line holds.
        listed, info = spec.private / "bwrap.args", spec.private / "bwrap.json"
        listed.write_bytes(os.fsencode("".join(f"{option}\0" for option in options)))
        with listed.open("rb") as arguments, info.open("wb") as told:
            given = ["--args", str(arguments.fileno()), "--info-fd", str(told.fileno())]
            await session.launch(
                [program, *given, *python(SUPERVISOR)], pass_fds=[arguments.fileno(), told.fileno()]
            )
        async with session.closing_on_failure():
            overlays = {spec.seen(at): read_only for at, read_only in mounts.overlays.items()}
            await session.look_inside(_child_pid(info), overlays)
            await services.open(session, session.relays)
        return session


def _child_pid(info: Path) -> int:
    try:
        return int(json.loads(info.read_text())["child-pid"])
    except (ValueError, LookupError, TypeError):
        raise SandboxError("bwrap did not say which process it started") from None


async def _fetch_handles(pid: int, overlays: dict[Path, bool], *, tapped: bool) -> list[int]:
    """One for each overlay, then if `tapped` a raw TCP socket for each family, as far as is allowed."""
    helper = await Child.start(handles.__name__, pid, tapped, *map(str, overlays))
    try:
        # The stream would read the message, and drop its descriptors.
        transport = cast(asyncio.Transport, helper.stdin.transport)
        transport.pause_reading()
        with transport.get_extra_info("socket").dup() as channel:
            channel.send(b"!")
            await asyncio.wait_for(helper.ending(), _PATIENCE_SECONDS)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                return socket.recv_fds(
                    channel, 1, len(overlays) + len(handles.TAPS), socket.MSG_CMSG_CLOEXEC
                )[1]
        return []
    finally:
        await helper.close()


class _Session(Session):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.relays: list[Relay] = []
        self._overlays: dict[Path, bool] = {}
        self._handles: list[int] = []
        self._attempts: Attempts | None = None

    async def look_inside(self, pid: int, overlays: dict[Path, bool]) -> None:
        found = await _fetch_handles(pid, overlays, tapped=not self.spec.network)
        self._overlays, self._handles = overlays, found[: len(overlays)]
        if not self.spec.network:
            self._attempts = Attempts(pid, found[len(overlays) :])

    async def was_kept_offline(self) -> bool:
        return self._attempts is not None and self.alive and self._attempts.any_new()

    async def refresh(self) -> bool:
        """An overlay remembers what it found in the real folder. Reconfiguring it makes it look again."""
        return len(self._handles) == len(self._overlays) and await asyncio.to_thread(self._reconfigure)

    def _reconfigure(self) -> bool:
        syscall = ctypes.CDLL(None).syscall
        for handle, read_only in zip(self._handles, self._overlays.values(), strict=True):
            if read_only:
                syscall(_FSCONFIG, handle, _SET_FLAG, b"ro", None, 0)
            if syscall(_FSCONFIG, handle, _RECONFIGURE, None, None, 0):
                return False
        return True

    async def close(self) -> None:
        await super().close()
        if self._attempts is not None:
            self._attempts.close()
        while self.relays:
            await self.relays.pop().close()
        while self._handles:
            # The last handle unmounts its overlay, which waits for the disk.
            await asyncio.to_thread(os.close, self._handles.pop())
