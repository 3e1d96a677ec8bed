"""Decides whether a coding agent may stop.

The agent is sent back `rounds` times to mend its change, and once more to tell the person that it could not:
in Cursor and in a run with no screen, its answer is all that the person sees.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from flowrun.core.errors import FlowrunError, UsageError
from flowrun.core.folders import state_home
from flowrun.core.text import clip, printable
from flowrun.record.runs import RunFiles
from flowrun.record.state import RunState
from flowrun.run.steering.client import stop_run, wait_for_end
from flowrun.serve.brief import brief, headline, succeeded
from flowrun.serve.hook.check import HookCheck
from flowrun.serve.hook.protocol import HookEvent, Ruling
from flowrun.serve.hook.session import AgentSession, base_of, files_of, keep, recall, same_place, session_file
from flowrun.views.document import open_run
from flowrun.views.tally import agents

_MEND = (
    "Mend the cause in the code, and do not weaken the check. Then finish again, and flowrun will verify it."
)
_WAIT = "Change nothing and finish again, and flowrun will go on waiting for this run."
_CONFESS = (
    "flowrun has given up. Change nothing more. Tell the user plainly that your change is NOT verified, "
    "and why."
)
_NO_START = (
    " flowrun did not see this session start, so it looks only at the last commit and what came after. "
    "Add `flowrun hook` as a SessionStart hook too."
)


def trouble(event: HookEvent, error: Exception) -> Ruling:
    """For a hook that cannot even count its rounds, and must still end."""
    cause = f"flowrun hook could not work: {_cause(error)}"
    return Ruling(
        to_agent="" if event.was_held else f"{cause}\n\n{_CONFESS}",
        to_person=f"The change is NOT verified. {cause}",
    )


def _cause(error: Exception) -> str:
    return clip(printable(str(error) if isinstance(error, FlowrunError | OSError) else repr(error)), 4000)


@dataclass(frozen=True, kw_only=True)
class _Standing:
    passed: bool = False
    headline: str
    report: str
    advice: str = ""
    """Empty if the agent can do nothing about it."""


@dataclass(frozen=True, kw_only=True)
class StopGate:
    event: HookEvent
    check: HookCheck
    workspace: Path | None
    rounds: int
    deadline: float
    """For waiting, by `time.monotonic`."""

    @property
    def _start_file(self) -> Path:
        return session_file(self.event.session, self.workspace)

    @property
    def _file(self) -> Path:
        """A session may have several hooks, which share only its start."""
        return session_file(self.event.session, self.workspace, asdict(self.check))

    async def begin(self) -> Ruling:
        # The event comes again when a session is resumed or compacted, in the middle of a change.
        if recall(self._start_file) is None:
            workspace = self.workspace or self.event.project
            base, files = await base_of(workspace, "HEAD"), await files_of(workspace)
            keep(AgentSession(workspace=workspace, base=base, accepted=files), self._start_file)
        return Ruling()

    async def stop(self) -> Ruling:
        if self.event.status != "completed":
            # The person has interrupted it, or its model has failed: it does not claim to be done.
            return Ruling()
        session = recall(self._file) or recall(self._start_file) or await self._late_start()
        workspace = self.workspace or await same_place(session.workspace, self.event.folder)
        files = await files_of(workspace)
        if files == session.accepted:
            await self._drop_run(session)
            session.holds, ruling = 0, Ruling()
        else:
            note = _NO_START * (session.accepted is None and session.base is not None)
            standing = await self._judge(session, workspace, files)
            if standing.passed:
                session.accepted, session.base = files, await base_of(workspace, "HEAD")
                session.holds, ruling = 0, Ruling(to_person=f"flowrun: {standing.headline}{note}")
            else:
                ruling = self._hold(session, standing, files)
        keep(session, self._file)
        return ruling

    async def _late_start(self) -> AgentSession:
        workspace = self.workspace or self.event.project
        return AgentSession(workspace=workspace, base=await base_of(workspace, "HEAD^", "HEAD"))

    async def _judge(self, session: AgentSession, workspace: Path, files: str) -> _Standing:
        if not (session.run and session.judged == files and _run(session.run).record.exists()):
            await self._drop_run(session)
            try:
                session.run, session.judged = await self.check.start(workspace, session.base), files
            except FlowrunError as error:
                cause = f"The run could not start: {_cause(error)}"
                return _Standing(headline=cause, report=cause)
            # If the coding agent kills the hook, the next stop finds this run.
            keep(session, self._file)
        await asyncio.to_thread(wait_for_end, _run(session.run), self.deadline - time.monotonic())
        with open_run(_run(session.run)) as document:
            state = document.state
            return _Standing(
                passed=succeeded(state),
                headline=f"{headline(state)} See: flowrun show {session.run}",
                report=brief(document),
                advice=_advice(state),
            )

    def _hold(self, session: AgentSession, standing: _Standing, files: str) -> Ruling:
        if session.holds > self.rounds or (files == session.given_up and not session.holds):
            session.holds, session.given_up = 0, files
            return Ruling(to_person=f"flowrun gave up, and the change is NOT verified. {standing.headline}")
        if standing.advice and session.holds < self.rounds:
            session.holds += 1
            advice = f"{standing.advice} This is round {session.holds} of {self.rounds}."
        else:
            session.holds, advice = self.rounds + 1, _CONFESS
        return Ruling(to_agent=f"flowrun has not verified your change.\n\n{standing.report}\n\n{advice}")

    async def _drop_run(self, session: AgentSession) -> None:
        """Its files are gone, so it need not cost any more."""
        if session.run and _run(session.run).is_live():
            with suppress(UsageError):
                await asyncio.to_thread(stop_run, _run(session.run))
            session.run = None


def _advice(state: RunState) -> str:
    if state.created.simulated or state.status in ("suspended", "interrupted"):
        return ""
    if state.status == "running":
        return _WAIT
    # No edit brings a dead agent back.
    return "" if state.status != "rejected" and agents(state.failures) else _MEND


def _run(id: str) -> RunFiles:
    return RunFiles(state_home(), id)
