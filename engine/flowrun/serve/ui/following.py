"""Keeps up with a run, and reads no more of its record than is new."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowrun.core.errors import RecordError
from flowrun.record.events import CallEvent
from flowrun.record.runs import RunFiles
from flowrun.record.state import RunState
from flowrun.record.store import Record


class FollowedRun(RunFiles):
    """Any view can read through it. It is for one thread at a time."""

    def __init__(self, home: Path, id: str) -> None:
        super().__init__(home, id)
        self._state: RunState | None = None
        self.heard: dict[int, int] = {}
        """The last event of each call that has gone on since the first reading."""

    def read(self, record: Record) -> RunState:
        # It is put back only if all goes well, since half an event may have been applied.
        state, self._state = self._state, None
        if state is None:
            state = super().read(record)
        else:
            live = self.is_live()
            for event in record.events(after=state.seq):
                state.apply(event)
                if isinstance(event, CallEvent):
                    self.heard[event.call] = event.seq
            if state.status == "running" and not live:
                state.stop("interrupted")
        self._state = state
        return state

    @property
    def is_running(self) -> bool:
        """As of the last reading."""
        return self._state is not None and self._state.status == "running"

    def version(self) -> str:
        """Changes whenever a reading could give something new. It costs no reading itself."""
        marks: list[object] = []
        for path in (self.record, self.record.with_name(f"{self.record.name}-wal")):
            with suppress(OSError):
                # Any reader makes an empty log, and removes it again.
                if (found := path.stat()).st_size:
                    marks += found.st_ino, found.st_size, found.st_ctime_ns
        if self._state and self.is_running:
            # Its clock goes on, and a kill leaves no trace. A large page is slow to draw, so it ticks less.
            marks.append(int(time.time()) // (1 + len(self._state.calls) // 200))
        return "-".join(map(str, marks))

    @contextmanager
    def damage_named(self) -> Iterator[None]:
        """A record that has lost some events opens, and then fails wherever they are first missed."""
        try:
            yield
        except (LookupError, OSError) as error:
            raise RecordError(f"cannot read the record {self.record}: {error!r}") from None
