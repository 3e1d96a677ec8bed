"""Linux namespaces through bubblewrap, with overlays as the layer."""

import asyncio
import contextlib
import ctypes
import json
import os
import shutil
import socket
from pathlib import Path
from typing import Final

from flowrun.core.errors import SandboxError
from flowrun.core.processes.child import socket_pair
from flowrun.sandbox.base import TEMP, Spec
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
        if hosts := services.hosts_file():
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
            session.pid, session.overlays = _child_pid(info), mounts.overlays
            await services.open(session, session.relays)
        return session


def _child_pid(info: Path) -> int:
    try:
        return int(json.loads(info.read_text())["child-pid"])
    except (ValueError, LookupError, TypeError):
        raise SandboxError("bwrap did not say which process it started") from None


class _Session(Session):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.pid = 0
        self.overlays: dict[Path, bool] = {}
        self.relays: list[Relay] = []
        self._handles: list[int] = []

    async def refresh(self) -> bool:
        self._handles = self._handles or await self._fetch_handles()
        return bool(self._handles) and await asyncio.to_thread(self._reconfigure)

    async def _fetch_handles(self) -> list[int]:
        ours, theirs = socket_pair()
        with ours, theirs, contextlib.suppress(OSError):
            helper = await asyncio.create_subprocess_exec(
                *python(Path(__file__).resolve().with_name("overlay_handles.py")),
                *map(str, (self.pid, *self.overlays)),
                stdin=theirs.fileno(),
                stderr=asyncio.subprocess.DEVNULL,
                env={},
            )
            await helper.wait()
            return socket.recv_fds(ours, 1, len(self.overlays), socket.MSG_CMSG_CLOEXEC)[1]
        return []

    def _reconfigure(self) -> bool:
        syscall = ctypes.CDLL(None).syscall
        for handle, read_only in zip(self._handles, self.overlays.values(), strict=True):
            if read_only:
                syscall(_FSCONFIG, handle, _SET_FLAG, b"ro", None, 0)
            if syscall(_FSCONFIG, handle, _RECONFIGURE, None, None, 0):
                return False
        return True

    async def close(self) -> None:
        await super().close()
        while self.relays:
            await self.relays.pop().close()
        while self._handles:
            # The last handle unmounts its overlay, which waits for the disk.
            await asyncio.to_thread(os.close, self._handles.pop())
