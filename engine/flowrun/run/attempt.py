"""One go at a run, the first or a resume: from its opening event to its status and exit code."""

import asyncio
import os
import shlex
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from flowrun.core.errors import FlowrunError, ScriptError, Suspend
from flowrun.core.prices import URL_VARIABLES
from flowrun.core.text import count
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import ENDED
from flowrun.run.calls.plans import digest_of
from flowrun.run.parts import Launch, RunParts
from flowrun.run.replay.history import History
from flowrun.run.replay.lineage import Corrections, Misplaced
from flowrun.run.replay.upgrades import bundled_digest
from flowrun.script.interpreter import Interpreter
from flowrun.workspace.writing import to_the_end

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


class Attempt:
    def __init__(self, files: RunFiles, lock: int, recorder: Recorder, launch: Launch) -> None:
        self.result: Any = None
        self.begun = False
        self.state = recorder.state
        self._kept: list[tuple[str, Path]] = []
        self._files = files
        self._lock = lock
        self._recorder = recorder
        self._launch = launch
        self._settings = launch.settings
        self._parts = RunParts(files, recorder, launch)
        self.control = self._parts.control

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
                await self._parts.notices.end(self.state.ended)

    async def _run(self) -> None:
        async with AsyncExitStack() as stack:
            await self._parts.enter(stack)
            interpreter = await self._start_interpreter(stack)
            if self._parts.has_workers:
                await self._parts.use_workers(stack)
            # What a kill cut short is taken back before anything looks at the files.
            await self._tidy()
            stack.push_async_callback(self._tidy)
            if not self._settings.dry_run:
                await self._check_workspace()
            self._parts.prepare_reuse(stack)
            corrections: Corrections = {}
            try:
                while not await self._play(interpreter, corrections):
                    await interpreter.close()
                    interpreter = await self._start_interpreter(stack)
                await self._parts.worktrees.drop_untouched(*self.state.worktrees)
            finally:
                await self._parts.worktrees.leave()

    async def _tidy(self) -> None:
        self._kept = await to_the_end(self._parts.writer.tidy)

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
            driver = self._parts.driver(interpreter, history, corrections)
            self.result = await driver.run(self._launch.workflow, self._launch.args)
        except Misplaced:
            return False
        return True

    async def _check_workspace(self) -> None:
        changed = [
            *await self._parts.effects.foreign(self._parts.writer.before_kill),
            *await self._parts.worktrees.foreign(),
        ]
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
            await self._parts.worktrees.drop_untouched(*self.state.worktrees)
        self._parts.effects.accept(rerun=rerun)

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
                folder=_current_folder(),
                bundled=bundled_digest(),
                source=self._launch.workflow.source,
            )
        )
        for call in self.state.calls.values():
            if call.id in self._launch.skipped:
                self._recorder.add(e.CallStopped(call=call.id))
            elif call.key in self._launch.answers and not call.finished_seq:
                self._recorder.add(e.QuestionClosed(call=call.id, answer=self._launch.answers[call.key]))
        for warning in self._parts.warnings():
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


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""
