"""One agent's shell: each command runs in a throwaway layer, and what the policy allows then becomes real."""

import asyncio
import contextlib
import itertools
import os
import shlex
import socket
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowrun.core.errors import FlowrunError, SandboxError, Suspend, ToolError, shortage_behind
from flowrun.core.text import shorten, well_formed
from flowrun.core.tool_results import Refusal
from flowrun.environment.base import Host, NoLayer, ShellRequest, ShellResult, Stream, seek_grant
from flowrun.environment.changes.lander import Lander, LandingLock
from flowrun.environment.changes.outcome import Landing
from flowrun.environment.changes.review import Review
from flowrun.environment.layer import Layer
from flowrun.environment.shell.failing_parts import a_part_failed, report_failing_parts
from flowrun.environment.shell.hidden_in_git import check_revisions, taken_as_unchanged
from flowrun.environment.shell.hints import hints
from flowrun.environment.shell.home import find_shell, variables_for
from flowrun.environment.shell.keeper import Machine, SandboxKeeper
from flowrun.environment.shell.spec import NETWORK
from flowrun.environment.shell.weight import is_light
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.policy.shell import outline
from flowrun.sandbox.base import Spec
from flowrun.sandbox.output import SAVED_BYTES, Capture
from flowrun.sandbox.relay import Relay, Streams
from flowrun.sandbox.session import Command, Session

_LONGEST_ARGUMENT = 100_000
_LONGEST_PARSED = 20_000
_PREPARED_BYTES = 20_000
_SECOND_TURN = "Another call of this run changed the same files, so the command ran again after it."
_NOW_ONLINE = "The command lacked the network, and the user has now granted that."
_STILL_OFFLINE = "A connection was tried, but this shell has no network."


class _SlotFreeingHost:
    """A person may take hours to answer, so a command that asks gives its place at the cores to the next."""

    def __init__(self, host: Host, slot: contextlib.AsyncExitStack) -> None:
        self.effect, self.warn = host.effect, host.warn
        self._host = host
        self._slot = slot

    async def ask(self, grant: Grant, reason: str) -> bool:
        await self._slot.aclose()
        return await self._host.ask(grant, reason)


class Shell:
    def __init__(self, machine: Machine, policy: Policy, host: Host) -> None:
        self.layer = Layer(policy.places, policy.readable_roots, maps_temp=not machine.no_sandbox)
        self._machine = machine
        self._policy = policy
        self._slot = contextlib.AsyncExitStack()
        self._host = host = _SlotFreeingHost(host, self._slot)
        self._keeper = SandboxKeeper(machine, policy, self.layer)
        self._lander = Lander(policy, host, self.layer, machine.shared, machine.writer)
        self._seek = partial(seek_grant, policy, host)
        self.close = self._keeper.close
        self._one_at_a_time = asyncio.Lock()
        self._numbers = itertools.count(1)

    async def run(self, request: ShellRequest) -> ShellResult:
        given = request.command
        command = well_formed(given) if isinstance(given, str) else list(map(well_formed, given))
        request = replace(request, command=command, stdin=well_formed(request.stdin))
        if not _text(request).strip():
            raise ToolError("the command is empty")
        if "\0" in _text(request) + request.cwd:
            raise ToolError("a command cannot hold a NUL character. Pass such text on standard input")
        self._policy.check_command(command)
        check_revisions(self._policy, _text(request))
        await self._keeper.sandbox()
        self._warn()
        async with self._one_at_a_time, self._place_for(command), self._turn():
            result, again = await self._run_once(request, self._machine.landing)
            if again and request.takes_turns:
                # No other shell lands anything meanwhile, so this time it holds.
                async with self._machine.landing:
                    self._lander.take_second_turn()
                    result, _ = await self._run_once(request, contextlib.nullcontext())
                result = replace(result, repeated=True, notes=[_SECOND_TURN, *result.notes])
        return result

    @contextlib.asynccontextmanager
    async def _place_for(self, command: str | list[str]) -> AsyncIterator[None]:
        async with self._slot:
            if not is_light(command):
                await self._slot.enter_async_context(self._machine.heavy)
            yield

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Waits until there are descriptors for a command. What then breaks is the engine's own failure."""
        async with self._machine.descriptors.turn:
            try:
                yield
            except FlowrunError:
                raise
            except Exception as error:
                raise shortage_behind(error) or SandboxError(f"the shell failed: {error!r}") from None
            await self._keeper.rest()

    async def prepare(self, script: str, *arguments: str, stdin: bytes = b"") -> str:
        """Runs a script of the engine's own, whose changes must stay in the layer. Gives its output."""
        assert not self._policy.writes_for_real
        if self._machine.no_sandbox:
            raise NoLayer("--no-sandbox leaves no throwaway layer to run an experiment in")
        request = ShellRequest(
            command=["/bin/sh", "-c", script, "sh", *arguments],
            stdin=stdin.decode(errors="surrogateescape"),
            limit=_PREPARED_BYTES,
        )
        async with self._one_at_a_time, self._turn():
            ran, _ = await self._run_once(request, self._machine.landing)
        if ran.code:
            raise ToolError(shorten(ran.errors.text, 300) or f"it exited with {ran.code}")
        return ran.output.text

    async def _run_once(self, request: ShellRequest, lock: LandingLock) -> tuple[ShellResult, bool]:
        """Also tells whether the command lost a race to other calls of the run, and can safely run again."""
        notes: list[str] = []
        text = _text(request)
        since = await self._lander.begin(busy=self._keeper.session is not None and self._keeper.session.busy)
        session = await self._keeper.ready(notes)
        spec, was_busy, sandbox = session.spec, session.busy, await self._keeper.sandbox()
        reaches_out = spec.network or bool(spec.services or session.direct)
        command = self._command(request, session)
        self._warn_of_history(spec)
        if was_busy:
            # What background processes have tried so far is not this command's doing.
            await session.was_kept_offline()
        async with (
            taken_as_unchanged(text, spec, self.layer, partial(self._run_aside, session)),
            self._host.effect(None if session.direct else []) if reaches_out else contextlib.nullcontext(),
        ):
            code, timed_out = await session.run(command)
            exceeded = session.exceeded
        if self._machine.no_sandbox:
            self.layer.knowledge.unconfined.append(range(since, time.time_ns()))
        if exceeded:
            command.stderr.add(f"flowrun: the command was killed for going over {exceeded}.\n".encode())
            command.stderr.close()

        landing, refusal = Landing(), None
        if not self._machine.no_sandbox:
            failed = a_part_failed(spec) or bool(code)
            try:
                if not spec.network and await session.was_kept_offline():
                    if not failed:
                        notes.append(_STILL_OFFLINE)
                    elif refusal := await self._seek(
                        NETWORK, f"reach the network with `{shorten(text, 120)}`"
                    ):
                        notes.append(f"Refused: {refusal}.")
                    elif reaches_out:
                        notes.append(
                            f"{_NOW_ONLINE} It may have had effects already, so it was not run again."
                        )
                    else:
                        await self._lander.undo(since)
                        result, again = await self._run_once(request, lock)
                        notes.append(f"{_NOW_ONLINE} Its changes were taken back, and it ran again.")
                        return replace(result, repeated=True, notes=notes + result.notes), again
                landing = await self._lander.conclude(text, since, Review(self._policy, spec), lock)
            except Suspend:
                if reaches_out:
                    # A resume runs a command that asked once more, unless an effect came after the question.
                    async with self._host.effect([]):
                        pass
                raise
            notes += hints(text, command.stdout.tail(), command.stderr.tail(), session)
        is_repeatable = landing.repeatable and not reaches_out and not timed_out and session.busy == was_busy
        return ShellResult(
            code=code or int(landing.failed),
            output=_stream(command.stdout),
            errors=_stream(command.stderr),
            timed_out=timed_out,
            exceeded=exceeded,
            unsaved=landing.failed or landing.skipped,
            repeated=False,
            discarded=landing.discarded,
            tainted=landing.tainted,
            changed=await self._lander.describe(landing) if request.describes else "",
            sandbox=sandbox.name,
            refusal=Refusal.of(refusal or landing.refusal),
            notes=notes + landing.notes,
        ), is_repeatable

    async def _run_aside(self, session: Session, words: list[str], stdin: bytes) -> None:
        if session.alive:
            request = ShellRequest(command=words, stdin=stdin.decode(errors="surrogateescape"))
            await session.run(self._command(request, session))

    def _warn_of_history(self, spec: Spec) -> None:
        top = self._policy.places.checkout and self._policy.places.seen(self._policy.places.checkout)
        if denied := [one for one in spec.masked[:20] if top and self._policy.denials.why_unread(top / one)]:
            self._host.warn(
                f"{denied[0]} is denied, but git tracks it: a command could still dig it out of the history"
            )

    @property
    def masked(self) -> list[str]:
        """The tracked files that its sandbox hides, as git names them. Known once a command has run."""
        return self._keeper.session.spec.masked if self._keeper.session else []

    def _warn(self) -> None:
        if self._machine.no_sandbox:
            self._host.warn("--no-sandbox: commands run unconfined, also those of read-only agents")
        for grant in self._policy.held("env"):
            if grant.target in self._machine.secrets:
                self._host.warn(f"{grant} has no effect: no command gets a key of the run's own models")

    def _command(self, request: ShellRequest, session: Session) -> Command:
        cwd = self._policy.places.held(Path(os.path.normpath(self._policy.places.root / request.cwd)))
        if request.cwd and not self._is_folder(cwd):
            raise ToolError(f"cannot run a command in {cwd}: there is no such folder")
        stem = session.spec.output / str(next(self._numbers))
        if not isinstance(request.command, str):
            argv = request.command
        elif len(request.command.encode()) <= _LONGEST_ARGUMENT:
            argv = [find_shell(), "-c", request.command]
        else:
            stem.with_suffix(".sh").write_text(request.command, encoding="utf-8")
            argv = [find_shell(), str(stem.with_suffix(".sh"))]
        output, errors = (Capture(request.limit, stem.with_suffix(end)) for end in (".stdout", ".stderr"))
        variables = variables_for(self._policy, session, cwd, self._machine.secrets, self._machine.variables)
        if self._may_ask_for_network(session) and _has_parts(request) and argv[0].endswith("bash"):
            variables = report_failing_parts(session.spec) | variables
        stdin = request.stdin.encode(errors="surrogateescape")
        return Command(
            argv,
            cwd,
            variables,
            stdin,
            request.timeout,
            output,
            errors,
            self._machine.limits,
            self._machine.descriptors.users_limit,
        )

    def _is_folder(self, path: Path) -> bool:
        try:
            held = self.layer.locate(self.layer.resolve(path))
            return held is not None and held.is_dir()
        except OSError:
            return False

    def _may_ask_for_network(self, session: Session) -> bool:
        return not (self._machine.no_sandbox or session.spec.network or self._policy.gave_up(NETWORK))

    @contextlib.asynccontextmanager
    async def tunnel(self, port: int) -> AsyncIterator[int]:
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


def _text(request: ShellRequest) -> str:
    return request.command if isinstance(request.command, str) else shlex.join(request.command)


def _has_parts(request: ShellRequest) -> bool:
    command = request.command
    return isinstance(command, str) and (len(command) > _LONGEST_PARSED or len(outline(command).parts) > 1)


def _stream(capture: Capture) -> Stream:
    saved, mib = str(capture.saved or "") or None, SAVED_BYTES >> 20 if capture.size > SAVED_BYTES else None
    return Stream(text=capture.text(), parts=capture.parts(), saved=saved, saved_mib=mib)
