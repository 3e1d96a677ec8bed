"""Builds the parts of one attempt at a run."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from flowrun.core import VERSION
from flowrun.core.disk import remove_tree, status_of
from flowrun.core.errors import RecordError, UsageError
from flowrun.core.importing import import_late
from flowrun.definitions.agent_types import AgentTypes
from flowrun.definitions.settings import Settings
from flowrun.environment.files.listing.watching import MountTable
from flowrun.environment.local import open_local
from flowrun.environment.shell.home import inherited_by_shells
from flowrun.environment.shell.keeper import Machine
from flowrun.models.installed.sessions import ProgramSessions
from flowrun.models.pool import ModelPool
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.run.calls.agents import Agents
from flowrun.run.calls.contexts import Contexts, OpenEnvironment
from flowrun.run.calls.effects import Effects
from flowrun.run.calls.plans import Planner, digest_of
from flowrun.run.calls.prefixes import Prefixes
from flowrun.run.calls.preflight import Preflight
from flowrun.run.calls.reach import Reach
from flowrun.run.calls.steps import Steps
from flowrun.run.calls.worktrees import RunWorktrees
from flowrun.run.control import Control
from flowrun.run.hooks import Hooks
from flowrun.run.replay.driver import Driver
from flowrun.run.replay.history import History
from flowrun.run.replay.lineage import Corrections
from flowrun.run.replay.matching import CallMatcher
from flowrun.run.reuse.earlier import EarlierRun
from flowrun.run.reuse.reuse import Reuse
from flowrun.run.reuse.whole_tree import WholeTree, seen_by_shells
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.limits import Limits
from flowrun.run.schedule.questions import Questions
from flowrun.run.schedule.quotas import Quotas
from flowrun.run.schedule.scheduler import Scheduler
from flowrun.run.schedule.time_limits import TimeLimits
from flowrun.run.steering.notices import Notifier
from flowrun.run.steering.server import serving
from flowrun.script.interpreter import Interpreter
from flowrun.script.loader import Workflow
from flowrun.tools.mcp.servers import McpServers
from flowrun.tools.supply import ToolSupply
from flowrun.workspace.writing import Writer

_OF_SHELLS = {
    *("allow", "deny", "read_only", "no_project", "no_sandbox", "temporal"),
    *("command_memory_mb", "command_processes"),
}


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What the user asked of this attempt."""

    workflow: Workflow
    args: Any
    settings: Settings
    hooks: Hooks
    redone: Sequence[int] = ()
    skipped: Sequence[int] = ()
    stale: Literal["keep", "rerun"] | None = None
    answers: Mapping[str, str] = field(default_factory=dict)
    pinned: Mapping[str, str] = field(default_factory=dict)
    reuse: str | None = None
    """The id of a run whose answers may serve."""
    flags: Sequence[str] = ()
    """As typed, to be repeated if a resume stops before it has saved them."""


class RunParts:
    """The one place that knows all of a run's parts, and gives each the others that it needs."""

    def __init__(self, files: RunFiles, recorder: Recorder, launch: Launch) -> None:
        settings, hooks = launch.settings, launch.hooks
        self._warnings = list(settings.warnings)
        self._files = files
        self._recorder = recorder
        self._launch = launch
        self._settings = settings
        self._workspace = workspace = Path(recorder.state.created.workspace)
        self._scripts = list(launch.workflow.files)
        self._preflight = Preflight(workspace, settings)
        earlier = recorder.state.attempts[-1].settings["allow"] if recorder.state.attempts else []
        self._preflight.check_grants(set(settings.allow) - set(earlier), files.home, self._scripts)
        # Neither a dry run nor a workflow's test is the user's run.
        self.has_workers = settings.has_workers() and not (settings.dry_run or hooks.skip_waits)
        if self.has_workers and settings.no_sandbox:
            raise UsageError(
                "workers run every command in a sandbox. Leave out --no-sandbox, or add --temporal ''"
            )
        self._models = ModelPool(settings, hooks.models)
        self._halt = Halt(self._models.stop)
        self._limits = Limits(settings, recorder, self._models, self._halt, hooks.caps)
        self._scheduler = Scheduler(
            recorder,
            self._halt,
            self._limits,
            concurrency=settings.concurrency,
            steps=settings.concurrency if self.has_workers else 0,
            rehearsal=settings.dry_run or hooks.skip_waits,
        )
        self._ceiling = Ceiling(
            settings.allow,
            settings.deny,
            read_only=settings.read_only,
            assume=settings.dry_run,
            workspace=workspace,
        )
        for grant in self._recorder.state.declined:
            self._ceiling.answer(Grant.parse(grant), False)
        self._time_limits = TimeLimits()
        self._quotas = Quotas(
            waits=settings.wait_for_quota,
            recorder=recorder,
            models=self._models,
            halt=self._halt,
            time_limits=self._time_limits,
        )
        # A test case is not the user's run.
        self.notices = Notifier(None if hooks.skip_waits else settings.notify, files, recorder.state)
        self._questions = Questions(
            ceiling=self._ceiling,
            recorder=recorder,
            halt=self._halt,
            time_limits=self._time_limits,
            person=hooks.person,
            waits=hooks.waits,
            on_asked=self.notices.question,
            asks_grants=hooks.asks_grants,
            answers=launch.answers,
        )
        self.writer = Writer(files.work, workspace)
        self.effects = Effects(workspace, files, recorder, launch.workflow.files)
        self.worktrees = RunWorktrees(workspace, files, recorder, self.writer)
        self._machine = machine = Machine(
            no_sandbox=settings.no_sandbox,
            secrets=settings.key_variables,
            writer=self.writer,
            settings=settings,
        )
        self._opener_for: Callable[..., OpenEnvironment] = lambda *_: partial(open_local, machine)
        self._helpers = machine.shared.helpers
        self._supply = ToolSupply(McpServers(workspace, settings), hooks.tools, machine.shell_problem)
        self._reuse: Reuse | None = None
        self.control = Control(recorder, self._scheduler, self._questions)
        recorder.on_failure = self.control.suspend

    async def enter(self, stack: AsyncExitStack) -> None:
        """Lets other processes steer the run, and has the stack close what its calls will open."""
        if problem := await stack.enter_async_context(serving(self.control, self._files)):
            self._warnings.append(f"this run cannot be steered: {problem}")
            self._questions.reachable = False
        # Throwaway layers, those that a killed attempt left included.
        stack.push_async_callback(asyncio.to_thread, remove_tree, self._files.calls)
        for close in (self._models.close, self._helpers.close, self._supply.close):
            stack.push_async_callback(close)

    def prepare_reuse(self, stack: AsyncExitStack) -> None:
        """Of an earlier run by this one, and of this one by a later."""
        setup = self._shell_setup()
        stack.callback(self._note_shells, setup)
        self._reuse = self._open_earlier_run(stack, setup)

    def warnings(self) -> list[str]:
        return [*self._warnings, *self._preflight.warnings(self._launch.workflow)]

    def _shell_setup(self) -> str:
        """A digest of all that shapes what a command prints, but for the files and the machine."""
        settings = self._settings.model_dump(include=_OF_SHELLS)
        script, denials = self._launch.workflow.path, self._preflight.denials
        places = (self._workspace, script, Path.home())
        granted = [one.target for one in self._ceiling.allowed if one.kind in ("read", "write")]
        # If a folder above one of these is moved, no time within it changes.
        shown = map(status_of, [self._workspace, script.parent, *(Path(one) for one in granted if one)])
        folders = [one and (one.st_dev, one.st_ino) for one in shown]
        return digest_of(VERSION, places, folders, settings, denials.lists, inherited_by_shells())

    def _note_shells(self, setup: str) -> None:
        if any(call.ran_commands and not call.acted for call in self._recorder.state.current):
            self._recorder.add(seen_by_shells(self._workspace, setup))

    def _open_earlier_run(self, stack: AsyncExitStack, setup: str) -> Reuse | None:
        if self._launch.reuse is None:
            return None
        if self._settings.dry_run:
            self._warnings.append("a dry run reuses nothing, so it shows the work of a run without --reuse")
            return None
        files = RunFiles(self._files.home, self._launch.reuse)
        try:
            earlier = stack.enter_context(
                EarlierRun(files, {one.spec.name for one in self._launch.hooks.tools})
            )
        except RecordError as error:
            cause = error if files.record.exists() else "it has been removed"
            self._warnings.append(f"nothing more is reused from run {files.id}: {cause}")
            return None
        tree = WholeTree(earlier, self._files, self._recorder, setup=setup, is_local=MountTable().is_local)
        return Reuse(earlier=earlier, tree=tree, files=self._files, recorder=self._recorder)

    async def use_workers(self, stack: AsyncExitStack) -> None:
        await import_late("flowrun.run.placement")
        from flowrun.run.placement import Placement

        placement = Placement(
            self._settings,
            files=self._files,
            recorder=self._recorder,
            machine=self._machine,
            time_limits=self._time_limits,
            carry_on=self._halt.check,
        )
        stack.push_async_callback(placement.close)
        self._opener_for = placement.opener_for

    def driver(self, interpreter: Interpreter, history: History, corrections: Corrections) -> Driver:
        launch, recorder, workspace = self._launch, self._recorder, self._workspace
        no_project, dry_run = self._settings.no_project, self._settings.dry_run
        contexts = Contexts(
            files=self._files,
            recorder=recorder,
            ceiling=self._ceiling,
            denials=self._preflight.denials,
            questions=self._questions,
            effects=self.effects,
            opener_for=self._opener_for,
            scripts=self._scripts,
            helpers=self._helpers,
            pages=launch.hooks.pages,
            sealed=self._settings.sealed,
        )
        types = AgentTypes(workspace, no_project=no_project)
        reach = Reach(
            main=launch.workflow,
            args=launch.args,
            types=types,
            models=self._models,
            pinned=launch.pinned,
            warn=recorder.warn,
        )
        agents = Agents(
            recorder=recorder,
            contexts=contexts,
            executor=launch.hooks.executor,
            prefixes=Prefixes(
                workspace, recorder, no_project=no_project, confined=not self._settings.no_sandbox
            ),
            supply=self._supply,
            worktrees=self.worktrees,
            models=self._models,
            reach=reach,
            programs=ProgramSessions(self._models, self._files.calls / "programs"),
            limits=self._limits,
            quotas=self._quotas,
            time_limits=self._time_limits,
            halt=self._halt,
            reuse=self._reuse,
            dry_run=dry_run,
        )
        steps = Steps(
            recorder=recorder,
            contexts=contexts,
            worktrees=self.worktrees,
            questions=self._questions,
            halt=self._halt,
            dry_run=dry_run,
        )
        calls = CallMatcher(
            workflow=launch.workflow,
            recorder=recorder,
            history=history,
            planner=Planner(types, self._models.names, launch.pinned, recorder.warn),
            catalog=self._launch.hooks.catalog(workspace, no_project=no_project),
            ceiling=self._ceiling,
            worktrees=self.worktrees,
            scripts=self._scripts,
            corrections=corrections,
        )
        return Driver(
            interpreter=interpreter,
            calls=calls,
            recorder=recorder,
            scheduler=self._scheduler,
            agents=agents,
            steps=steps,
            settings=self._settings,
            skip_waits=launch.hooks.skip_waits or dry_run,
        )
