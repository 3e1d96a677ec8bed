"""Notices when agent after agent fails in one way, so that the rest are not paid for."""

import re

from flowrun.core.errors import CallFailed, Suspend
from flowrun.core.text import shorten
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState

STREAK_LENGTH = 8


class StreakFound(Suspend):
    def __init__(self, calls: list[CallState], kind: str) -> None:
        super().__init__(
            f"{len(calls):,} agents in a row failed in the same way, so no more were started: "
            f"{shorten(calls[-1].error or '', 300)}\n"
            "Mend the cause if you can. A resume tries them again, and does not stop for this failure twice"
        )
        self.kind = kind


class Streak:
    """It sees only how calls end, so it holds for every executor."""

    def __init__(self, recorder: Recorder) -> None:
        self._known = {found.kind for found in recorder.record.all(e.StreakReported)}
        self._kind = ""
        self._calls: list[CallState] = []

    def note(self, call: CallState, failure: CallFailed | None) -> None:
        # An answer from an earlier run shows nothing about today's agents.
        if call.reused:
            return
        # A failure that cost nothing, such as a request that the API turned away, is no reason to stop.
        if call.kind != "agent" or (failure and not (call.turns or call.usage.prompt_tokens)):
            return
        # Sizes and counts differ from one agent to the next.
        kind = re.sub(r"\d+", "0", failure.cause) if failure else ""
        if kind != self._kind:
            self._kind, self._calls = kind, []
        if failure and kind not in self._known:
            self._calls.append(call)

    def holds_back(self, call: CallState) -> StreakFound | None:
        """Only more of the same is held back: a script's fallback, or its next phase, may well succeed."""
        if len(self._calls) >= STREAK_LENGTH and any(
            (one.where, one.model) == (call.where, call.model) for one in self._calls
        ):
            return StreakFound(self._calls, self._kind)
        return None
