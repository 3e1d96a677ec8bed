"""One agent's shell: each command runs in a throwaway layer, and what the policy allows then becomes real."""

import asyncio
import contextlib
import itertools
import os
import shlex
import socket
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.errors import Refused, Suspend, ToolError
from flowrun.core.text import shorten, well_formed
from flowrun.environment.changes.lander import Lander, Landing, Turn
from flowrun.environment.changes.layer import Layer
from flowrun.environment.files.helpers import FileHelpers
from flowrun.environment.shell.hints import NOT_STASHED, hints, tried_stash, wanted_commit
from flowrun.environment.shell.keeper import Machine, SandboxKeeper
from flowrun.environment.shell.network import may_use_network, wanted_network
from flowrun.environment.shell.spec import NETWORK
from flowrun.policy.grants import COMMIT, Grant
from flowrun.policy.policy import Policy
from flowrun.sandbox.base import SandboxError
from flowrun.sandbox.choice import is_likely
from flowrun.sandbox.output import Capture
from flowrun.sandbox.relay import Relay, Streams
from flowrun.sandbox.session import Command, Session
from flowrun.tools.base import Host, require

DEFAULT_SECONDS = 120
_SCRIPT_BYTES = 8 << 20
_LONGEST_ARGUMENT = 100_000


@dataclass(frozen=True, slots=True)
class CommandResult:
    code: int
    output: Capture
    errors: Capture
    timed_out: bool
    unsaved: bool
    """Changes that should have become real did not. Unless all are ignored files, the code is never 0."""
    discarded: int
    tainted: bool
    sandbox: str
    refusal: Refused | None
    notes: list[str]
    """What became of the command's changes, for an agent."""

    @property
    def stdout(self) -> str:
        return self.output.text()

    @property
    def stderr(self) -> str:
        """A script is told why a command failed that did not fail by itself."""
        return self.errors.text() + "".join(f"flowrun: {note}\n" for note in self.notes if self.unsaved)

    @property
    def truncated(self) -> bool:
        return self.output.truncated or self.errors.truncated


@dataclass(frozen=True, slots=True)
class _Request:
    command: str | list[str]
    stdin: bytes
    cwd: Path
    timeout: float
    limit: int

    @property
    def text(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)


class Shells:
    """One for each run. `secrets` names further variables that hold model keys."""

    def __init__(self, index: FileHelpers, *, no_sandbox: bool, secrets: Collection[str]) -> None:
        self._machine = Machine(index, no_sandbox=no_sandbox, secrets=secrets)
        self._open: set[Shell] = set()

    async def problem(self) -> str | None:
        """Why there is no shell, as far as is known. No command ever runs before a trial has passed."""
        try:
            if self._machine.tried or not is_likely():
                await self._machine.sandbox()
        except SandboxError as error:
            return str(error)
        return None

    def open(self, policy: Policy, host: Host) -> "Shell":
        return Shell(self._machine, policy, host, self._open)

    async def close(self) -> None:
        await asyncio.gather(*(shell.close() for shell in list(self._open)))


class Shell:
    def __init__(self, machine: Machine, policy: Policy, host: Host, among: "set[Shell]") -> None:
        self.layer = Layer(policy.places, policy.readable_roots, maps_temp=not machine.no_sandbox)
        self._machine = machine
        self._policy = policy
        self._host = host
        self._among = among
        self._keeper = SandboxKeeper(machine, policy, self.layer)
        self._lander = Lander(policy, host, self.layer, machine.index)
        self._one_at_a_time = asyncio.Lock()
        self._numbers = itertools.count(1)

    async def run(
        self,
        command: str | list[str],
        *,
        stdin: str | None = None,
        cwd: str | None = None,
        timeout: float | None = None,
        limit: int = _SCRIPT_BYTES,
    ) -> CommandResult:
        """`limit` is how many bytes of each stream to keep. Raises ToolError, Refused or Suspend."""
        command = well_formed(command) if isinstance(command, str) else list(map(well_formed, command))
        folder = Path(os.path.normpath(self._policy.places.root / (cwd or "")))
        request = _Request(
            command, well_formed(stdin or "").encode(), folder, timeout or DEFAULT_SECONDS, limit
        )
        if not request.text.strip():
            raise ToolError("the command is empty")
        if "\0" in f"{request.text}{folder}":
            raise ToolError("a command cannot hold a NUL character. Pass such text on standard input")
        self._policy.check_command(command)
        try:
            await self._machine.sandbox()
        except SandboxError as error:
            self._host.warn(str(error))
            raise
        self._among.add(self)
        self._warn()
        async with self._one_at_a_time, self._machine.slots.take(command):
            try:
                result, again = await self._run_once(request, self._machine.landing)
                if again:
                    # No other shell lands anything meanwhile, so this time it holds.
                    async with self._machine.landing:
                        result, _ = await self._run_once(request, contextlib.nullcontext())
            except OSError as error:
                raise SandboxError(f"the sandbox failed: {error}") from None
        return result

    async def _run_once(self, request: _Request, turn: Turn) -> tuple[CommandResult, bool]:
        """Also tells whether the command lost a race for its files, and can safely run again."""
        notes: list[str] = []
        since = time.time_ns()
        await self._lander.begin(since, busy=self._keeper.session is not None and self._keeper.session.busy)
        session = await self._keeper.ready(notes)
        spec, was_busy, sandbox = session.spec, session.busy, await self._machine.sandbox()
        reaches_out = spec.network or bool(spec.services or session.direct)
        command = self._command(request, session)
        async with contextlib.AsyncExitStack() as stack:
            if reaches_out:
                await stack.enter_async_context(self._host.effect(None if session.direct else []))
            code, timed_out = await session.run(command)

        landing, refusal = Landing(), None
        if not self._machine.no_sandbox:
            said = [capture.tail() for capture in (command.stdout, command.stderr)]
            stashes = bool(spec.frozen) and tried_stash(request.text, said[1])
            if not spec.network and wanted_network(request.text, code, *said):
                refusal = await self._need(NETWORK, f"reach the network with `{shorten(request.text, 120)}`")
                if refusal is None:
                    await self._lander.undo(since)
                    return await self._run_once(request, turn)
            elif stashes or (spec.frozen and wanted_commit(request.text, *said)):
                refusal = await self._need(COMMIT, "change git's state")
            notes += [f"Refused: {refusal}."] if refusal else []
            if stashes:
                await self._lander.undo(since)
                notes.append(NOT_STASHED)
            try:
                landing = await self._lander.conclude(request.text, since, self._keeper.review(session), turn)
            except Suspend:
                if reaches_out and may_use_network(request.text):
                    # A resume runs a command that asked once more, unless an effect came after the question.
                    async with self._host.effect([]):
                        pass
                raise
            landing.failed |= stashes
            notes += hints(request.text, code, said[0], said[1], session)
        is_repeatable = landing.repeatable and not reaches_out and not timed_out and session.busy == was_busy
        return CommandResult(
            code=code or int(landing.failed),
            output=command.stdout,
            errors=command.stderr,
            timed_out=timed_out,
            unsaved=landing.failed or landing.skipped,
            discarded=landing.discarded,
            tainted=landing.tainted,
            sandbox=sandbox.name,
            refusal=refusal or landing.refusal,
            notes=notes + landing.notes,
        ), landing.conflict and is_repeatable

    def _warn(self) -> None:
        if self._machine.no_sandbox:
            self._host.warn("--no-sandbox: commands run unconfined, also those of read-only agents")
        for grant in self._policy.held("env"):
            if grant.target in self._machine.secrets:
                self._host.warn(f"{grant} has no effect: no command gets a key of the run's own models")

    async def _need(self, grant: Grant, reason: str) -> Refused | None:
        try:
            await require(self._policy, self._host, grant, reason)
        except Refused as refusal:
            return refusal
        return None

    def _command(self, request: _Request, session: Session) -> Command:
        held = self.layer.locate(self.layer.resolve(request.cwd))
        if held is None or not held.is_dir():
            raise ToolError(f"cannot run a command in {request.cwd}: there is no such folder")
        stem = session.spec.output / str(next(self._numbers))
        argv = (
            [self._keeper.shell, "-c", request.command]
            if isinstance(request.command, str)
            else request.command
        )
        if isinstance(request.command, str) and len(request.command.encode()) > _LONGEST_ARGUMENT:
            stem.with_suffix(".sh").write_text(request.command, encoding="utf-8")
            argv = [self._keeper.shell, str(stem.with_suffix(".sh"))]
        output, errors = (Capture(request.limit, stem.with_suffix(end)) for end in (".stdout", ".stderr"))
        environment = self._keeper.environment(session, request.cwd)
        return Command(argv, request.cwd, environment, request.stdin, request.timeout, output, errors)

    @contextlib.asynccontextmanager
    async def tunnel(self, port: int) -> AsyncIterator[int]:
        """A port on the host's loopback that leads to a server which this agent left running."""
        session = self._keeper.session
        if session is None or not await session.serves(port):
            raise ToolError(f"no process of this agent listens on port {port}")
        async with self._one_at_a_time:
            await self._keeper.catch_up(session)

        async def connect() -> Streams:
            return await asyncio.open_connection(sock=await session.open_socket(port=port))

        relay, door = Relay(connect), socket.create_server(("127.0.0.1", 0))
        try:
            await relay.listen(door)
            yield door.getsockname()[1]
        finally:
            await relay.close()

    async def close(self) -> None:
        self._among.discard(self)
        await self._keeper.close()
