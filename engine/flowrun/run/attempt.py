"""One go at a run, the first or a resume: from its opening event to its status and exit code."""

import asyncio
import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Literal

from flowrun.core.disk import remove_tree
from flowrun.core.errors import FlowrunError, ScriptError, Suspend
from flowrun.core.text import count
from flowrun.definitions.settings import Settings
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import ENDED, RunState
from flowrun.run.hooks import Hooks
from flowrun.run.replay.driver import Driver
from flowrun.run.replay.history import History
from flowrun.run.replay.lineage import Corrections, Misplaced
from flowrun.run.replay.matching import CallMatcher
from flowrun.run.services import Services
from flowrun.script.interpreter import Interpreter
from flowrun.script.loader import Workflow

EXIT_CODES = {"completed": 0, "failed": 1, "partial": 3, "suspended": 4, "rejected": 5, "unverified": 6}


@dataclass
class Resumption:
    """What the user asked of a resume."""

    redone: Sequence[int] = ()
    stale: Literal["keep", "rerun"] | None = None
    answers: Mapping[str, str] = field(default_factory=dict)
    pinned: Mapping[str, str] = field(default_factory=dict)
    flags: Sequence[str] = ()
    """As typed, to be repeated if the resume stops before it has saved them."""


class Attempt:
    def __init__(
        self,
        files: RunFiles,
        lock: int,
        recorder: Recorder,
        workflow: Workflow,
        args: Any,
        settings: Settings,
        hooks: Hooks,
        resumption: Resumption,
    ) -> None:
        self.result: Any = None
        self._files = files
        self._lock = lock
        self._recorder = recorder
        self._workflow = workflow
        self._args = args
        self._settings = settings
        self._resumption = resumption
        self._services = Services(workflow, files, recorder, settings, hooks, resumption.answers)
        self.begun = False

    @property
    def state(self) -> RunState:
        return self._recorder.state

    async def execute(self) -> None:
        """Runs until the run ends or stops, which `state.ended` then tells.

        Cancelling it records an interruption; a signal's number may be given as the message. Raises
        Suspend if a resume needs `stale`, and ScriptError if no interpreter starts; neither is recorded.
        """
        try:
            try:
                await self._run()
            except asyncio.CancelledError as cancel:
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
                self._end(
                    "interrupted", str(error) if isinstance(error, FlowrunError) else repr(error), exit_code=1
                )
                raise
            else:
                self._end(self._status(), None)
        finally:
            self._recorder.close()
            if not self.state.attempts:
                self._files.remove_record()
            os.close(self._lock)

    async def _run(self) -> None:
        services = self._services
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._tidy)
            stack.push_async_callback(services.close)
            interpreter = await self._start_interpreter(stack)
            if not self._settings.dry_run:
                await self._check_workspace()
            corrections: Corrections = {}
            try:
                while not await self._play(interpreter, corrections):
                    await interpreter.close()
                    interpreter = await self._start_interpreter(stack)
                await services.trees.drop_untouched(*self.state.worktrees)
            finally:
                await services.trees.leave()

    async def _start_interpreter(self, stack: AsyncExitStack) -> Interpreter:
        interpreter = await Interpreter.start(spin_seconds=self._settings.spin_seconds)
        stack.push_async_callback(interpreter.close)
        return interpreter

    async def _play(self, interpreter: Interpreter, corrections: Corrections) -> bool:
        """False if the script must start again, with more `corrections`."""
        self._recorder.flush()
        if self.begun and self._recorder.failure:
            raise Suspend(self._recorder.failure)
        history = History(self._recorder.record, self.state, self._resumption.redone)
        self._begin()
        calls = CallMatcher(self._services, self._workflow, history, self._resumption.pinned, corrections)
        try:
            driver = Driver(self._services, interpreter, calls, history)
            self.result = await driver.run(self._workflow, self._args)
        except Misplaced:
            return False
        return True

    async def _check_workspace(self) -> None:
        changed = [*await self._services.changes.foreign(), *await self._services.trees.foreign()]
        stale = bool(changed) and any(
            call.started_seq and call.kind != "need" for call in self.state.calls.values()
        )
        if stale and self._resumption.stale is None:
            listed = ", ".join(changed[:5]) + (", …" if changed[5:] else "")
            command = self._resume_command(self._resumption.flags)
            raise Suspend(
                f"{count(len(changed), 'file')} changed since the run last saw the workspace: {listed}\n"
                f"To repeat the calls that only read:  {command} --stale rerun\n"
                f"To trust their recorded results:     {command} --stale keep"
            )
        rerun = stale and self._resumption.stale == "rerun"
        if rerun:
            # They are copies of the old workspace, and are made again when needed.
            await self._services.trees.drop_untouched(*self.state.worktrees)
        self._services.changes.accept(rerun=rerun)

    def _begin(self) -> None:
        self.begun = True
        meta = self._workflow.meta
        self._recorder.add(
            e.AttemptStarted(
                settings=self._settings.model_dump(mode="json"),
                description=meta.description,
                phases=meta.phases,
                redone=list(self._resumption.redone),
                pinned=dict(self._resumption.pinned),
                own_models=list(self._services.hooks.models),
                source=self._workflow.source,
            )
        )
        for warning in self._settings.warnings:
            self._services.warn(warning)

    async def _tidy(self) -> None:
        # Throwaway layers, those that a killed attempt left included.
        if (layers := self._files.calls).exists():
            await asyncio.to_thread(remove_tree, layers)

    def _status(self) -> e.Status:
        verdict = self.state.verdict
        if verdict and not self._settings.dry_run:
            return "completed" if verdict.outcome == "confirmed" else verdict.outcome
        return "partial" if self.state.failures else "completed"

    def _end(
        self, status: e.Status, error: str | None, *, exit_code: int | None = None, flags: Sequence[str] = ()
    ) -> None:
        if not self.begun:
            return
        self._recorder.flush()
        if self._recorder.failure and status in ENDED:
            status, error, self.result = "suspended", self._recorder.failure, None
        resumable = status not in ENDED or status == "failed" or self.state.failures
        self._recorder.add(
            e.AttemptEnded(
                status=status,
                exit_code=EXIT_CODES[status] if exit_code is None else exit_code,
                result=self.result,
                error=error,
                resume=self._resume_command(flags) if resumable else None,
                agents=sum(call.kind == "agent" for call in self.state.current),
                cost=self.state.cost,
            )
        )

    def _resume_command(self, flags: Sequence[str]) -> str:
        return shlex.join(["flowrun", "resume", self._files.id, *flags])
