"""What earlier attempts left, and which of it a resume may use."""

import fnmatch
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean
from flowrun.record import events as e
from flowrun.record.state import ENDED, CallState, RunState
from flowrun.record.store import Record

# These change no file that a snapshot sees, yet what they did must not be done twice.
_LASTING_STEPS = ("worktree", "discard", "need")


@dataclass(frozen=True)
class Past:
    """What to do about one call: replay or go on with `call`, else run it afresh."""

    call: CallState | None = None
    why_live: str | None = None
    warning: str | None = None
    half_done: bool = False
    """It changed files before it failed."""


class History:
    def __init__(self, record: Record, state: RunState, redone: Sequence[int]) -> None:
        """Made before the new attempt begins."""
        self._record = record
        self._redone = {*redone, *(call for attempt in state.attempts for call in attempt.redone)}
        self._resumed = bool(state.attempts)
        self._latest = {call.key: call for call in state.calls.values()}
        self._last_success: dict[str, int] = defaultdict(int)
        for call in self._latest.values():
            if call.status == "completed":
                self._last_success[_digest(call)] = max(self._last_success[_digest(call)], call.issued_seq)
        ends = record.all(e.AttemptEnded, full=False)
        # What failed in a streak gets another try at once, since the user was told to mend its cause.
        points = [*(end for end in ends if end.status in ENDED), *record.all(e.StreakReported)]
        self._retry_before = max((point.seq for point in points), default=0)
        marks = record.all(e.WorkspaceSeen, full=False)
        self._stale_before = max((mark.seq for mark in marks if mark.rerun), default=0)
        self._worked_in = {call.tree for call in state.calls.values() if call.acted or call.effect_begun}
        # When files last changed, as far as the script can know by now: in a worktree, or in the workspace.
        self._changed_at: defaultdict[str | None, int] = defaultdict(int)
        self._any_changed_at = 0
        self._temp_changed_at: dict[str, int] = {}
        # An attempt that stopped in mid-replay has only the start of the timeline.
        whole = record.last(e.ReplayEnded)
        starts = [attempt.seq for attempt in state.attempts]
        self._ticks_from = max((seq for seq in starts if whole is None or seq < whole.seq), default=0)
        self._ticks_until = min((seq for seq in starts if seq > self._ticks_from), default=state.seq + 1)
        self._last_start = max(starts, default=0)

    def ticks(self) -> Iterator[e.Ticked]:
        ticks = self._record.all(e.Ticked, after=self._ticks_from)
        return iter([tick for tick in ticks if tick.seq < self._ticks_until])

    def settled(self, call: CallState) -> None:
        """The script now knows of this call, so what only read before its changes cannot answer a new one."""
        if call.touched_seq:
            place = None if call.kind == "apply" else call.tree
            self._changed_at[place] = max(self._changed_at[place], call.touched_seq)
            self._any_changed_at = max(self._any_changed_at, call.touched_seq)
        for path, seq in call.temp_files:
            self._temp_changed_at[path] = max(self._temp_changed_at.get(path, 0), seq)

    def finished(self, key: str) -> CallState | None:
        call = self._latest.get(key)
        return call if call and call.finished_seq else None

    def look_up(self, key: str, granted: Callable[[str], bool]) -> Past:
        call = self._latest.get(key)
        if call is None:
            return Past(why_live="it is new or changed" if self._resumed else None)
        if call.stopped and call.status != "completed":
            return Past(call)
        if call.id in self._redone:
            return Past(why_live="--redo asked for it")
        overtaken = 0 < call.started_seq < self._changed_at[call.tree]
        if overtaken and call.kind == "apply":
            return Past(why_live="its worktree changed after it ran")
        if overtaken and call.kind == "worktree" and call.status == "completed" and self._is_bare(call):
            return Past(why_live="files changed after it ran")
        return self._judge(call, granted)

    def _judge(self, call: CallState, granted: Callable[[str], bool]) -> Past:
        outdated = self._outdated(call)
        cut_off = call.effect_begun and not call.finished_seq
        if outdated and not (call.acted or cut_off):
            return Past(why_live=outdated)
        # An identical call made after the failure is the script's own retry; one beside it is another vote.
        retried = self._last_success[_digest(call)] > call.finished_seq
        if call.status == "failed" and call.finished_seq < self._retry_before and not retried:
            if call.sent:
                return _kept(call, "failed")
            return Past(why_live="it failed before", half_done=bool(call.changed_seq))
        refused = (one.grant for one in call.refusals if call.finished_seq and one.grant)
        if grant := next(filter(granted, refused), None):
            if call.acted:
                return _kept(call, f"was refused {grant}")
            return Past(why_live="it was refused something now granted")
        if outdated and call.finished_seq:
            return _kept(call, "ran before files changed")
        if call.unsure_seq > self._last_start:
            cause = "ran outside the sandbox while files changed, by its doing or by somebody else's"
            return Past(call, warning=f'"{call.label}" {cause}. --redo repeats it')
        return Past(call)

    def _outdated(self, call: CallState) -> str | None:
        """Why it would not find the same files today, if it would not."""
        if not call.started_seq or call.kind in _LASTING_STEPS:
            return None
        if call.started_seq < self._stale_before:
            return "the workspace changed"
        # A call in the workspace may read the worktrees too.
        enclosed = call.changed_seq or (call.tree and call.kind != "apply")
        changed_at = self._changed_at[call.tree] if enclosed else self._any_changed_at
        if call.started_seq < changed_at or self._used_old_temp_file(call):
            return "files changed after it ran"
        return None

    def _is_bare(self, worktree: CallState) -> bool:
        return self._record.get(e.CallFinished, worktree.finished_seq).result["id"] not in self._worked_in

    def _used_old_temp_file(self, call: CallState) -> bool:
        """Most temp files are one agent's scratch paper, so only a call that names one depends on it."""
        names = [
            os.path.basename(path) for path, seq in self._temp_changed_at.items() if seq > call.started_seq
        ]
        if not names:
            return False
        events = self._record.call_events(call.id)
        said = "".join(one.model_dump_json() for one in events if isinstance(one, e.CallIssued | e.Replied))
        return any(name in said for name in names)


def calls_named(patterns: Sequence[str], state: RunState, flag: str = "--redo") -> list[int]:
    """The calls that --redo or --skip means: by label, with wildcards, or by `#` and a number."""
    named = []
    for pattern in patterns:
        found = [
            call.id
            for call in state.calls.values()
            if pattern in (call.label, f"#{call.id}") or fnmatch.fnmatchcase(call.label, pattern)
        ]
        if not found:
            labels = {call.label for call in state.calls.values()}
            raise UsageError(
                f'{flag} "{pattern}" matches no call of this run.{did_you_mean(pattern, labels)}'
            )
        named += found
    return named


def pinned_models(state: RunState) -> dict[str, str]:
    """What each model name stood for, so that a new default does not make a run pay again."""
    used = {
        call.model_name: call.model for call in state.current if call.model_name and call.model and call.turns
    }
    return state.attempts[-1].pinned | used


def _kept(call: CallState, cause: str) -> Past:
    did = "may have sent something to a server" if call.sent else "made changes"
    return Past(call, warning=f'"{call.label}" {cause}, but it {did}, so only --redo repeats it')


def _digest(call: CallState) -> str:
    return call.key.partition("#")[0]
