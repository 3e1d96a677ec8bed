"""A running sandbox, seen from outside. It lasts for an agent, so that background processes do too."""

import ast
import asyncio
import contextlib
import marshal
import socket
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Any

from flowrun.core.errors import FlowrunError, SandboxError, ToolError
from flowrun.core.processes.child import socket_pair
from flowrun.sandbox.base import TEMP, Spec
from flowrun.sandbox.output import Capture, Pipe, feeding
from flowrun.sandbox.ports import ports_under
from flowrun.sandbox.processes import CommandLimits, descendants, kill_groups

SUPERVISOR = Path(__file__).resolve().with_name("supervisor.py")
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
"""Outside any venv, so that a sandbox needs to show no more than the standard library."""
_PATIENCE_SECONDS = 60
_KILL_SECONDS = 10
_WATCH_SECONDS = 0.05
_KILLED = {"code": 137, "busy": False}


def python(script: Path) -> list[str]:
    """The command for one of this package's scripts that need the standard library alone."""
    return [str(PYTHON), "-I", "-S", "-B", "-X", "utf8", str(script)]


@dataclass(frozen=True, slots=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    environment: Mapping[str, str]
    stdin: bytes
    timeout: float
    stdout: Capture
    stderr: Capture
    limits: CommandLimits = field(default_factory=CommandLimits)
    open_files: int = 0
    """Its soft limit on descriptors, if not the engine's own."""


class Session:
    """Runs commands through a supervisor. A back end subclasses it for what differs."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.cleared = spec.cleared
        """For the next refresh."""
        self.temp = TEMP
        """The temp folder, as commands know it."""
        self.variables: dict[str, str] = {}
        """What the back end adds to their environment."""
        self.renamed: dict[bytes, bytes] = {}
        """Paths that only they know, with the real ones to show in their output instead."""
        self.direct: tuple[Path, ...] = ()
        """Real folders that they change as they run."""
        self.busy = False
        """Whether a command has left processes running."""
        self.exceeded: str | None = None
        """The limit for which its processes were killed. That is the end of the sandbox."""
        self._own: set[int] = set()
        """The supervisor, and the back end's processes around it."""
        self._watcher: asyncio.Task[None] | None = None
        self._running = False
        self._process: asyncio.subprocess.Process | None = None
        self._control: socket.socket | None = None
        self._pipes: list[Pipe] = []

    async def launch(
        self,
        argv: Sequence[str],
        *,
        pass_fds: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Starts `argv`, which ends in the supervisor, and waits until that is ready."""
        self._control, theirs = socket_pair()
        log = self.spec.private / "sandbox.log"
        try:
            async with self.closing_on_failure():
                with theirs, log.open("wb") as errors:
                    self._process = await asyncio.create_subprocess_exec(
                        *argv,
                        stdin=theirs.fileno(),
                        stdout=errors,
                        stderr=errors,
                        env=environment or {},
                        cwd="/",
                        pass_fds=pass_fds,
                        start_new_session=True,
                    )
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    ready = await asyncio.get_running_loop().sock_recv(self._control, 1)
        except OSError as error:
            raise SandboxError(f"the sandbox did not start: {str(error) or 'it hung'}") from None
        if not ready:
            await self.close()
            said = log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"]
            raise SandboxError(f"the sandbox did not start: {said[-1]}")
        self._own = {self._process.pid, *descendants(self._process.pid)}

    @contextlib.asynccontextmanager
    async def closing_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            await self.close()
            raise

    @property
    def alive(self) -> bool:
        is_up = self._control is not None and self._process is not None and self._process.returncode is None
        return is_up and not self.exceeded

    def place_of(self, path: Path) -> Path:
        """Where commands find the layer's side of a real path."""
        return path

    async def refresh(self) -> bool:
        """Lets commands see the real files as they are now. False if that takes a new sandbox."""
        return True

    async def was_kept_offline(self) -> bool | None:
        """Whether, since this was last asked, a command tried a connection that takes the `network` grant.

        None if the back end cannot see that.
        """
        return None

    async def run(self, command: Command) -> tuple[int, bool]:
        """The exit code, and whether the time ran out."""
        request = {
            "argv": list(command.argv),
            "cwd": str(self.place_of(command.cwd)),
            "environment": dict(command.environment),
            "open_files": command.open_files,
        }
        async with feeding(command.stdin) as stdin:
            pipes = [Pipe(one, self.renamed) for one in (command.stdout, command.stderr)]
            self._pipes = [*(pipe for pipe in self._pipes if not pipe.closed), *pipes]
            self._running = True
            if self._watcher is None or self._watcher.done():
                self._watcher = asyncio.create_task(self._watch(command.limits))
            try:
                with await self._send(request, stdin, *(pipe.writing for pipe in pipes)) as channel:
                    reply, timed_out = await self._wait(channel, command.timeout)
            finally:
                self._running = False
                for pipe in pipes:
                    pipe.finish()
        if self.exceeded:
            await self.close()
            reply = _KILLED
        if "error" in reply:
            raise SandboxError(f"the command did not start: {reply['error']}")
        self.busy = bool(reply["busy"])
        return int(reply["code"]), timed_out

    async def _watch(self, limits: CommandLimits) -> None:
        """Ends all commands once they are over a limit. Takes a twentieth of a core at most."""
        cost = 0.0
        while self._running or self.busy:
            await asyncio.sleep(min(max(_WATCH_SECONDS, 20 * cost), 1))
            cost = await asyncio.to_thread(self._enforce, limits)
            if self.exceeded and self._control is not None:
                # The supervisor takes this for the sandbox's end, and kills whatever is left.
                with contextlib.suppress(OSError):
                    self._control.shutdown(socket.SHUT_WR)
                return

    def _enforce(self, limits: CommandLimits) -> float:
        """Gives the processor time that it took."""
        began = time.thread_time()
        if self.alive and self._process:
            family = set(descendants(self._process.pid)) - self._own
            if exceeded := limits.exceeded_by(family):
                self.exceeded = exceeded
                kill_groups(family, self._own)
        return time.thread_time() - began

    async def _lost(self) -> FlowrunError:
        """A command can kill no more than the supervisor. A process around that then ends in good order."""
        await self.close()
        code = self._process.returncode if self._process else None
        if self.exceeded:
            return ToolError(f"the shell's processes were killed for going over {self.exceeded}")
        if code == 0 or len(self._own) == 1:
            return ToolError("the command ended its own shell, and with it any background processes")
        return SandboxError(f"the sandbox ended unexpectedly, with code {code}")

    async def _wait(self, channel: socket.socket, seconds: float) -> tuple[dict[str, Any], bool]:
        """The reply to a command, and whether it had to be killed."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return (await self._receive(channel))[0], False
        try:
            channel.shutdown(socket.SHUT_WR)
            async with asyncio.timeout(_KILL_SECONDS):
                return (await self._receive(channel))[0], True
        except OSError:
            await self.close()
            return _KILLED, True

    async def serves(self, port: int) -> bool:
        """Whether a process that a command left running listens on `port`."""
        if not (self.alive and self.busy and self._process):
            return False
        return port in await asyncio.to_thread(ports_under, self._process.pid)

    async def open_socket(self, **request: int) -> socket.socket:
        """A socket from inside: a new one of `family`, or one connected to `port` on its loopback."""
        with await self._send(request) as channel:
            reply, descriptors = await self._receive(channel)
        if not descriptors:
            raise ToolError(str(reply.get("error")))
        made = socket.socket(fileno=descriptors[0])
        made.setblocking(False)
        return made

    async def _send(self, request: Mapping[str, Any], *streams: FileIO) -> socket.socket:
        """Gives `streams` away."""
        channel, theirs = socket_pair()
        given: list[socket.socket | FileIO] = [theirs, *streams]
        try:
            try:
                if self._control is None:
                    raise ConnectionError
                socket.send_fds(self._control, [b"!"], [one.fileno() for one in given])
            finally:
                for one in given:
                    one.close()
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await asyncio.get_running_loop().sock_sendall(channel, marshal.dumps(dict(request)))
        except OSError:
            channel.close()
            raise await self._lost() from None
        return channel

    async def _receive(self, channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(channel, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(channel)
        try:
            message, descriptors, _, _ = socket.recv_fds(channel, 4096, 1)
            return ast.literal_eval(message.decode()), descriptors
        except (OSError, ValueError, SyntaxError):
            if self.exceeded:
                return _KILLED, []
            raise await self._lost() from None

    async def close(self) -> None:
        """Ends every process in the sandbox."""
        control, self._control = self._control, None
        self.busy = False
        if self._watcher is not None:
            self._watcher.cancel()
        if control is not None:
            control.close()
        for pipe in self._pipes:
            pipe.close()
        if self._process is not None:
            try:
                await asyncio.wait_for(self._process.wait(), _KILL_SECONDS)
            except TimeoutError:
                with contextlib.suppress(ProcessLookupError):
                    self._process.kill()
                await self._process.wait()
