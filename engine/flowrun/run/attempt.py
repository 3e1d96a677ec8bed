"""One go at a run, the first or a resume: from its opening event to its status and exit code."""

import asyncio
import os
import shlex
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from flowrun.core import VERSION
from flowrun.core.disk import remove_tree, status_of
from flowrun.core.errors import FlowrunError, RecordError, ScriptError, Suspend, UsageError
from flowrun.core.importing import import_late
from flowrun.core.prices import URL_VARIABLES
from flowrun.core.text import count
from flowrun.definitions.agent_types import AgentTypes
from flowrun.definitions.settings import Settings
from flowrun.environment.files.listing.watching import MountTable
from flowrun.environment.local import open_local
from flowrun.environment.shell.home import inherited_by_shells
from flowrun.environment.shell.keeper import Machine
from flowrun.models.installed.sessions import ProgramSessions
from flowrun.models.pool import ModelPool
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import ENDED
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
from flowrun.run.replay.lineage import Corrections, Misplaced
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
from flowrun.workspace.writing import Writer, to_the_end

EXIT_CODES = {
    "completed": 0,
    "failed": 1,
    "partial": 3,
    "suspended": 4,
    "rejected": 5,
    "unverified": 6,
    "interrupted": 128 + signal.SIGINT.value,
}
STOPPED = "stopped by the user"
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


class Attempt:
    """The one place that knows all of a run's parts, and gives each the others that it needs."""

    def __init__(self, files: RunFiles, lock: int, recorder: Recorder, launch: Launch) -> None:
        settings, hooks = launch.settings, launch.hooks
        self.result: Any = None
        self.begun = False
        self._kept: list[tuple[str, Path]] = []
        self._warnings = list(settings.warnings)
        self.state = recorder.state
        self._files = files
        self._lock = lock
        self._recorder = recorder
        self._launch = launch
        self._settings = settings
        self._workspace = workspace = Path(recorder.state.created.workspace)
        self._scripts = list(launch.workflow.files)
        self._preflight = Preflight(workspace, settings)
        earlier = recorder.state.attempts[-1].settings["allow"] if recorder.state.attempts else []
        self._preflight.check_grants(set(settings.allow) - set(earlier), files.home, self._scripts)
        # Neither a dry run nor a workflow's test is the user's run.
        self._has_workers = settings.has_workers() and not (settings.dry_run or hooks.skip_waits)
        if self._has_workers and settings.no_sandbox:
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
            steps=settings.concurrency if self._has_workers else 0,
            rehearsal=settings.dry_run or hooks.skip_waits,
        )
        self._ceiling = Ceiling(
            settings.allow,
            settings.deny,
            read_only=settings.read_only,
            assume=settings.dry_run,
            workspace=workspace,
        )
        for grant in self.state.declined:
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
        self._notices = Notifier(None if hooks.skip_waits else settings.notify, files, recorder.state)
        self._questions = Questions(
            ceiling=self._ceiling,
            recorder=recorder,
            halt=self._halt,
            time_limits=self._time_limits,
            person=hooks.person,
            waits=hooks.waits,
            on_asked=self._notices.question,
            asks_grants=hooks.asks_grants,
            answers=launch.answers,
        )
        self._writer = Writer(files.work, workspace)
        self._effects = Effects(workspace, files, recorder, launch.workflow.files)
        self._worktrees = RunWorktrees(workspace, files, recorder, self._writer)
        self._machine = machine = Machine(
            no_sandbox=settings.no_sandbox,
            secrets=settings.key_variables,
            writer=self._writer,
            settings=settings,
        )
        self._opener_for: Callable[..., OpenEnvironment] = lambda *_: partial(open_local, machine)
        self._helpers = machine.shared.helpers
        self._supply = ToolSupply(McpServers(workspace, settings), hooks.tools, machine.shell_problem)
        self._reuse: Reuse | None = None
        self.control = Control(recorder, self._scheduler, self._questions)
        recorder.on_failure = self.control.suspend

    async def execute(self) -> None:
        """Runs until the run ends or stops, which `state.ended` then tells.

        Cancelling it records an interruption; a signal's number may be given as the message. Raises
        Suspend if a resume needs `stale`, and ScriptError if no interpreter starts; neither is recorded.
        """
        self.control.task = task = asyncio.current_task()
        try:
            await self._run()
        except asyncio.CancelledError as cancel:
            if self.control.stopping and task and not task.uncancel():
                self._end("interrupted", STOPPED)
                return
            number = cancel.args[0] if cancel.args and isinstance(cancel.args[0], int) else signal.SIGINT
            self._end("interrupted", f"stopped by {signal.Signals(number).name}", exit_code=128 + number)
            raise
        except Suspend as reason:
            if not self.begun:
                raise
            self._end("suspended", str(reason), flags=reason.flags)
        except ScriptError as error:
            if not self.begun:
                raise
            self._end("failed", str(error))
        except Exception as error:
            cause = str(error) if isinstance(error, FlowrunError) else repr(error)
            self._end("interrupted", cause, exit_code=1)
            raise
        else:
            self._end(self.state.status_on_return, None)
        finally:
            self.control.task = None
            self._recorder.close()
            if not self.state.attempts:
                self._files.remove_record()
            os.close(self._lock)
            if self.begun and self.state.ended:
                await self._notices.end(self.state.ended)

    async def _run(self) -> None:
        async with AsyncExitStack() as stack:
            if problem := await stack.enter_async_context(serving(self.control, self._files)):
                self._warnings.append(f"this run cannot be steered: {problem}")
                self._questions.reachable = False
            # Throwaway layers, those that a killed attempt left included.
            stack.push_async_callback(asyncio.to_thread, remove_tree, self._files.calls)
            for close in (self._models.close, self._helpers.close, self._supply.close):
                stack.push_async_callback(close)
            interpreter = await self._start_interpreter(stack)
            if self._has_workers:
                await self._use_workers(stack)
            # What a kill cut short is taken back before anything looks at the files.
            await self._tidy()
            stack.push_async_callback(self._tidy)
            if not self._settings.dry_run:
                await self._check_workspace()
            setup = self._shell_setup()
            stack.callback(self._note_shells, setup)
            self._reuse = self._open_earlier_run(stack, setup)
            corrections: Corrections = {}
            try:
                while not await self._play(interpreter, corrections):
                    await interpreter.close()
                    interpreter = await self._start_interpreter(stack)
                await self._worktrees.drop_untouched(*self.state.worktrees)
            finally:
                await self._worktrees.leave()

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
        if any(call.ran_commands and not call.acted for call in self.state.current):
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

    async def _use_workers(self, stack: AsyncExitStack) -> None:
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

    async def _tidy(self) -> None:
        self._kept = await to_the_end(self._writer.tidy)

    async def _start_interpreter(self, stack: AsyncExitStack) -> Interpreter:
        interpreter = await Interpreter.start(spin_seconds=self._settings.spin_seconds)
        stack.push_async_callback(interpreter.close)
        return interpreter

    async def _play(self, interpreter: Interpreter, corrections: Corrections) -> bool:
        """False if the script must start again, with more `corrections`."""
        self._recorder.flush()
        if self.begun and self._recorder.failure:
            raise Suspend(self._recorder.failure)
        history = History(self._recorder.record, self.state, self._launch.redone)
        self._begin()
        try:
            driver = self._driver(interpreter, history, corrections)
            self.result = await driver.run(self._launch.workflow, self._launch.args)
        except Misplaced:
            return False
        return True

    def _driver(self, interpreter: Interpreter, history: History, corrections: Corrections) -> Driver:
        launch, recorder, workspace = self._launch, self._recorder, self._workspace
        no_project, dry_run = self._settings.no_project, self._settings.dry_run
        contexts = Contexts(
            files=self._files,
            recorder=recorder,
            ceiling=self._ceiling,
            denials=self._preflight.denials,
            questions=self._questions,
            effects=self._effects,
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
            worktrees=self._worktrees,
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
            worktrees=self._worktrees,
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
            worktrees=self._worktrees,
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

    async def _check_workspace(self) -> None:
        changed = [*await self._effects.foreign(self._writer.before_kill), *await self._worktrees.foreign()]
        stale = bool(changed) and any(
            call.started_seq and call.kind != "need" for call in self.state.calls.values()
        )
        if stale and self._launch.stale is None:
            listed = ", ".join(changed[:5]) + (", …" if changed[5:] else "")
            command = self._resume_command(self._launch.flags)
            raise Suspend(
                f"{count(len(changed), 'file')} changed since the run last saw the workspace: {listed}\n"
                f"To repeat the calls that only read:  {command} --stale rerun\n"
                f"To trust their recorded results:     {command} --stale keep"
            )
        rerun = stale and self._launch.stale == "rerun"
        if rerun:
            # They are copies of the old workspace, and are made again when needed.
            await self._worktrees.drop_untouched(*self.state.worktrees)
        self._effects.accept(rerun=rerun)

    def _begin(self) -> None:
        self.begun = True
        meta = self._launch.workflow.meta
        self._recorder.add(
            e.AttemptStarted(
                settings=self._settings.model_dump(mode="json"),
                description=meta.description,
                phases=meta.phases,
                redone=list(self._launch.redone),
                pinned=dict(self._launch.pinned),
                own_models=list(self._launch.hooks.models),
                reuse=self._launch.reuse,
                servers={name: digest_of(os.environ.get(one)) for name, one in URL_VARIABLES.items()},
                source=self._launch.workflow.source,
            )
        )
        for call in self.state.calls.values():
            if call.id in self._launch.skipped:
                self._recorder.add(e.CallStopped(call=call.id))
            elif call.key in self._launch.answers and not call.finished_seq:
                self._recorder.add(e.QuestionClosed(call=call.id, answer=self._launch.answers[call.key]))
        for warning in (*self._warnings, *self._preflight.warnings(self._launch.workflow)):
            self._recorder.warn(warning)

    def _end(
        self, status: e.Status, error: str | None, *, exit_code: int | None = None, flags: Sequence[str] = ()
    ) -> None:
        if not self.begun:
            return
        self._recorder.flush()
        if self._recorder.failure and status in ENDED:
            status, error, self.result = "suspended", self._recorder.failure, None
        retried = [call for call in self.state.failures if not call.stopped]
        resumable = status not in ENDED or status == "failed" or retried or self.state.faults
        self._recorder.add(
            e.AttemptEnded(
                status=status,
                exit_code=EXIT_CODES[status] if exit_code is None else exit_code,
                result=self.result,
                error=error,
                resume=self._resume_command(flags) if resumable else None,
                agents=sum(call.kind == "agent" for call in self.state.current),
                cost=self.state.cost,
                list_prices=self.state.list_prices,
                displaced=[(name, str(place)) for name, place in self._kept],
            )
        )

    def _resume_command(self, flags: Sequence[str]) -> str:
        return shlex.join(["flowrun", "resume", self._files.id, *flags])
