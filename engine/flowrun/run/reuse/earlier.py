"""The run that --reuse names, and those of its calls that could serve again."""

from bisect import bisect
from collections.abc import Set
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from flowrun.core.errors import FlowrunError, UsageError
from flowrun.core.messages import COMMAND_TOOLS, RESULT_TOOL
from flowrun.record import events as e
from flowrun.record.runs import RunFiles, find_run, fold
from flowrun.record.state import CallState
from flowrun.record.store import Record

FILE_READERS = ("Read", "Glob", "Grep")
_HARMLESS = {*COMMAND_TOOLS, *FILE_READERS, "Skill", RESULT_TOOL}


class NotReused(FlowrunError):
    """The call must run. It is no ToolError, so that no tool turns it into a result."""

    def __init__(self, why: str, detail: str = "") -> None:
        super().__init__(why)
        self.detail = detail


@dataclass(frozen=True)
class EarlierCall:
    state: CallState
    events: list[e.Event]
    started: e.CallStarted
    prefix: e.PrefixRecorded
    attempt: e.AttemptStarted
    ran_commands: bool


def reusable_run(home: Path, name: str, workspace: Path) -> str:
    """The id of the run that `name` stands for. Raises UsageError or RecordError."""
    files = find_run(home, name, here=workspace)
    with Record(files.record) as record:
        if record.get(e.RunCreated, 1, full=False).simulated:
            raise UsageError(
                f"--reuse: run {files.id} is a dry run, whose answers are invented. "
                "Name a real one from: flowrun runs"
            )
    return files.id


class EarlierRun(AbstractContextManager["EarlierRun"]):
    """As it was when opened. It stays readable even if the run is removed meanwhile. Raises RecordError."""

    def __init__(self, files: RunFiles, own_tools: Set[str]) -> None:
        """`own_tools` are those of a Python program, one of which may be called Experiment."""
        self.files = files
        self._harmless = _HARMLESS - own_tools
        with ExitStack() as undo:
            self.record = undo.enter_context(Record(files.record))
            self.state = fold(self.record)
            self._prefixes = {one.digest: one.seq for one in self.record.all(e.PrefixRecorded, full=False)}
            undo.pop_all()
        self._latest = {call.key: call for call in self.state.calls.values()}
        self._prefix = cache(lambda digest: self.record.get(e.PrefixRecorded, self._prefixes[digest]))

    def __exit__(self, *_: object) -> None:
        self.record.close()

    def call(self, key: str) -> EarlierCall:
        """A key ends in the number of its occurrence, so each vote finds its own. Raises NotReused."""
        state = self._latest.get(key)
        if state is None:
            raise NotReused("it is new or changed")
        if state.status != "completed":
            raise NotReused("it had no answer before")
        events = self.record.call_events(state.id)
        if any(isinstance(one, e.EffectStarted) for one in events):
            raise NotReused("it could reach outside the sandbox" if state.sent else "it made changes")
        started = next(one for one in reversed(events) if isinstance(one, e.CallStarted))
        prefix = self._prefix(started.prefix)
        called = {one.name for one in events if isinstance(one, e.ToolFinished)}
        # To call a tool that was not offered only earns a refusal, which is compared like any result.
        used = called.intersection(one.name for one in prefix.tools)
        if others := used - self._harmless:
            raise NotReused("it used a tool that does more than read the workspace", min(others))
        attempts = self.state.attempts
        attempt = attempts[bisect(attempts, state.started_seq, key=lambda one: one.seq) - 1]
        return EarlierCall(state, events, started, prefix, attempt, not used.isdisjoint(COMMAND_TOOLS))
