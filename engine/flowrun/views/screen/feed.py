"""Follows a live run's record."""

from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.views.document import RunDocument
from flowrun.views.listing import call_lines
from flowrun.views.progress import Progress
from flowrun.views.terminal import Line, stderr


class Feed:
    def __init__(self, record: Record, *, after: int, brief: bool) -> None:
        """The log tells of the events after the one numbered `after`. `brief` is as for Progress."""
        self.state = RunState(record.get(e.RunCreated, 1, full=False))
        self.log: list[Line] = []
        self.changed: dict[int, int] = {}
        """The number of each call's latest event."""
        self._record = record
        self._after = after
        self._progress = Progress("brief" if brief else "auto", say=self.log.extend)
        self._printed = 0

    def catch_up(self) -> None:
        for event in self._record.events(after=self.state.seq):
            self.state.apply(event)
            if isinstance(event, e.CallEvent):
                self.changed[event.call] = event.seq
            if event.seq > self._after:
                self._progress(event, self.state)

    def print_log(self) -> None:
        """Puts what is new into the terminal's scrollback."""
        stderr().lines(self.log[self._printed :])
        self._printed = len(self.log)

    def transcript(self, call: CallState) -> list[Line]:
        return list(call_lines(RunDocument(self._record, self.state), call))
