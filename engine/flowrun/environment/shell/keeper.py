"""Keeps one agent's sandbox running, and true to its policy and to the real files."""

import asyncio
import os
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from flowrun.core import folders
from flowrun.core.data import Repository
from flowrun.core.disk import remove_tree
from flowrun.core.errors import SandboxError, ToolError
from flowrun.definitions.settings import Settings
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.layer import Layer
from flowrun.environment.shell.descriptors import Descriptors
from flowrun.environment.shell.hidden_in_git import mark_hidden
from flowrun.environment.shell.home import furnish, git_settings, ignore_in_git
from flowrun.environment.shell.spec import build_spec
from flowrun.policy.policy import Policy
from flowrun.sandbox.base import Cleared, Sandbox, Spec
from flowrun.sandbox.choice import choose, forget_trials, is_likely
from flowrun.sandbox.processes import CommandLimits
from flowrun.sandbox.session import Session
from flowrun.sandbox.toolchain import Toolchain, find_toolchain
from flowrun.sandbox.unconfined import Unconfined
from flowrun.workspace.borrowed import borrowed_objects
from flowrun.workspace.writing import Writer

_GO_WITHOUT = "To let agents work with no shell, set FLOWRUN_REQUIRE_SHELL=false"


class Machine:
    """What the shells of one run share. Each part is found out once, when first needed.

    `secrets` names further variables that hold model keys.
    """

    def __init__(
        self, *, no_sandbox: bool, secrets: Collection[str], writer: Writer, settings: Settings | None = None
    ) -> None:
        settings = settings or Settings()
        self.limits = CommandLimits(
            memory_mb=settings.command_memory_mb, processes=settings.command_processes
        )
        self.descriptors = Descriptors()
        self._requires_shell = settings.require_shell
        self.shared = SharedFiles()
        self.writer = writer
        self.no_sandbox = no_sandbox
        self.variables: Mapping[str, str] = os.environ
        """Those of which commands get a few."""
        self.secrets = {*secrets, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.heavy = asyncio.Semaphore(max(2, cores or 1))
        self.landing = asyncio.Lock()
        self._finding = asyncio.Lock()
        self._sandbox: Sandbox | str | None = Unconfined() if no_sandbox else None
        self._toolchain: tuple[Toolchain, dict[str, str]] | None = None

    async def shell_problem(self, workspace: Path) -> str | None:
        """Why agents go without a shell. Raises SandboxError instead, if the user requires one.

        Where one is likely, the trial waits. No command ever runs before a trial has passed.
        """
        try:
            if self._sandbox is not None or not is_likely():
                await self.sandbox(workspace)
        except SandboxError as error:
            if self._requires_shell:
                raise SandboxError(f"{error}. {_GO_WITHOUT}") from None
            return str(error)
        return None

    async def sandbox(self, workspace: Path) -> Sandbox:
        """Raises SandboxError if none works."""
        async with self._finding:
            if self._sandbox is None:
                try:
                    self._sandbox = await choose(folders.state_home(), workspace)
                except SandboxError as error:
                    self._sandbox = str(error)
        if isinstance(self._sandbox, str):
            raise SandboxError(self._sandbox)
        return self._sandbox

    async def toolchain(self, home: Path, workspace: Path) -> tuple[Toolchain, dict[str, str]]:
        """The toolchain, and the user's settings of git."""
        async with self._finding:
            if self._toolchain is None:
                borrowed, settings = await asyncio.gather(
                    borrowed_objects(workspace), git_settings(workspace)
                )
                found = await asyncio.to_thread(find_toolchain, home, workspace, dict(os.environ), *borrowed)
                self._toolchain = found, settings
            return self._toolchain


def _folder_outside(roots: list[Path]) -> Path:
    """A layer cannot be kept inside a folder that it covers."""
    temps = [Path(one).resolve() for one in (tempfile.gettempdir(), "/var/tmp")]
    outside = next((one for one in temps if not any(map(one.is_relative_to, roots))), temps[0])
    return Path(tempfile.mkdtemp(prefix="flowrun-", dir=outside))


class SandboxKeeper:
    def __init__(self, machine: Machine, policy: Policy, layer: Layer) -> None:
        self._machine = machine
        self._policy = policy
        self._layer = layer
        self._furnished = False
        self._repository: Repository | None = None
        self.session: Session | None = None

    async def sandbox(self) -> Sandbox:
        return await self._machine.sandbox(self._policy.places.workspace)

    async def ready(self, notes: list[str]) -> Session:
        """A sandbox for the next command. One that no longer fits the policy is replaced."""
        try:
            sandbox, spec = await self.sandbox(), await self._spec()
        except ToolError as error:
            raise SandboxError(f"the sandbox cannot be set up: {error}") from None
        if (session := self.session) is not None:
            fits = session.spec == spec or (session.busy and session.spec.covers(spec))
            if fits:
                session.cleared = spec.cleared
            if session.alive and fits and await self.catch_up(session):
                return session
            if session.busy and session.exceeded:
                notes.append(f"The background processes were killed for going over {session.exceeded}.")
            elif session.busy:
                notes.append("The sandbox had to start anew, which ended the background processes.")
            await self._stop()
            await asyncio.to_thread(self._layer.catch_up, busy=False)
        self._layer.show([*spec.shown, *map(spec.seen, spec.shown)])
        try:
            self.session = await sandbox.start(spec, self._layer.copies)
        except SandboxError:
            forget_trials()
            raise
        self._machine.descriptors.sandboxes.add(self.session)
        return self.session

    async def rest(self) -> None:
        """After a command. A sandbox in which nothing runs can be started again, since the layer stays."""
        if self._machine.descriptors.are_scarce and self.session is not None and not self.session.busy:
            await self._stop()

    async def _stop(self) -> None:
        if self.session is not None:
            self._machine.descriptors.sandboxes.discard(self.session)
            await self.session.close()

    async def catch_up(self, session: Session) -> bool:
        await asyncio.to_thread(self._layer.catch_up, busy=session.busy)
        return await session.refresh()

    async def _spec(self) -> Spec:
        policy, places = self._policy, self._policy.places
        toolchain, settings = await self._machine.toolchain(places.home, places.workspace)
        if is_new := not self._furnished:
            self._repository = await self._machine.shared.repository(policy)
            if any(map(places.private.is_relative_to, roots := policy.readable_roots())):
                self._layer.private = _folder_outside(roots)
            await asyncio.to_thread(furnish, self._layer.private, places.home, toolchain.links, settings)
            if self._repository and self._repository.top in places.state.parents:
                records = places.state.relative_to(self._repository.top)
                await asyncio.to_thread(ignore_in_git, self._layer.private, records)
            self._furnished = True
        hidden, cleared = ([], []) if self._machine.no_sandbox else await self._machine.shared.hidden(policy)
        spec = await build_spec(
            policy, self._layer.private, toolchain, self._repository, hidden, self._machine.shared
        )
        if is_new:
            await asyncio.to_thread(mark_hidden, policy, spec)
        return replace(spec, cleared=Cleared(policy.visibility.roots, tuple(cleared)))

    async def close(self) -> None:
        await self._stop()
        if self._layer.private != self._policy.places.private:
            await asyncio.to_thread(remove_tree, self._layer.private, ignore_errors=True)
