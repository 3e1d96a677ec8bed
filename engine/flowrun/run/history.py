"""What earlier attempts left, and which of it a resume may use."""

import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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


class History:
    def __init__(self, record: Record, state: RunState, redo: Sequence[str]) -> None:
        """Made before the new attempt begins."""
        self._record = record
        self._redo = redo
        self._resumed = bool(state.attempts)
        self._latest = {call.key: call for call in state.calls.values()}
        self._last_success: dict[str, int] = defaultdict(int)
        for call in self._latest.values():
            if call.status == "completed":
                self._last_success[_digest(call)] = max(self._last_success[_digest(call)], call.issued_seq)
        ends = record.all(e.AttemptEnded, full=False)
        self._ended_at = max((end.seq for end in ends if end.status in ENDED), default=0)
        marks = record.all(e.WorkspaceSeen, full=False)
        self._stale_before = max((mark.seq for mark in marks if mark.rerun), default=0)
        self._horizon = 0
        # An attempt that stopped in mid-replay has only the start of the timeline.
        whole = record.last(e.ReplayEnded)
        starts = [attempt.seq for attempt in state.attempts]
        self._ticks_from = max((seq for seq in starts if whole is None or seq < whole.seq), default=0)
        self._ticks_until = min((seq for seq in starts if seq > self._ticks_from), default=state.seq + 1)

    def ticks(self) -> Iterator[e.Ticked]:
        ticks = self._record.all(e.Ticked, after=self._ticks_from)
        return iter([tick for tick in ticks if tick.seq < self._ticks_until])

    def files_changed(self, seq: int) -> None:
        """The script may now know of this change, so what only read before it cannot answer a new call."""
        self._horizon = max(self._horizon, seq)

    def look_up(self, key: str, label: str, granted: Callable[[str], bool]) -> Past:
        call = self._latest.get(key)
        if call is None:
            return Past(why_live="it is new or changed" if self._resumed else None)
        if any(matches(pattern, name) for pattern in self._redo for name in (label, call.label)):
            return Past(why_live="--redo asked for it")
        lasting = call.changed_seq or call.kind in _LASTING_STEPS
        if not lasting and 0 < call.started_seq < self._stale_before:
            return Past(why_live="the workspace changed")
        if not lasting and 0 < call.started_seq < self._horizon:
            return Past(why_live="files changed after it ran")
        # An identical call made after the failure is the script's own retry; one beside it is another vote.
        retried = self._last_success[_digest(call)] > call.finished_seq
        if call.status == "failed" and call.finished_seq < self._ended_at and not retried:
            return Past(why_live="it failed before")
        for refusal in call.refusals if call.finished_seq else ():
            if refusal.grant and granted(refusal.grant):
                if not call.changed_seq:
                    return Past(why_live="it was refused something now granted")
                warning = (
                    f'"{label}" was refused {refusal.grant}, but it changed files, so only --redo repeats it'
                )
                return Past(call, warning=warning)
        return Past(call)


def matches(pattern: str, label: str) -> bool:
    return pattern == label or fnmatch.fnmatchcase(label, pattern)


def pinned_models(state: RunState) -> dict[str, str]:
    """What each model name stood for, so that a new default does not make a run pay again."""
    return {
        call.model_name: call.model for call in state.current if call.model_name and call.model and call.turns
    }


def _digest(call: CallState) -> str:
    return call.key.partition("#")[0]
