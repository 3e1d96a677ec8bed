"""Keeps up with a run, and reads no more of its record than is new."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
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

    def version(self) -> str:
        """Changes whenever a reading could give something new. It costs no reading itself."""
        log = _stamp(f"{self.record}-wal")
        # A live run's clock goes on with no events. A large page is slow to draw, so it ticks less often.
        tick = 1 + len(state.calls) // 200 if (state := self._state) else 1
        clock = int(time.time()) // tick if log and self.is_live() else ""
        return f"{_stamp(self.record)}_{log}_{clock}"

    @contextmanager
    def damage_named(self) -> Iterator[None]:
        """A record that has lost some events opens, and then fails wherever they are first missed."""
        try:
            yield
        except (LookupError, OSError) as error:
            raise RecordError(f"cannot read the record {self.record}: {error!r}") from None


def _stamp(path: Path | str) -> str:
    try:
        found = os.stat(path)
    except OSError:
        return ""
    # Any reader makes an empty log, and removes it again.
    return f"{found.st_ino}-{found.st_size}-{found.st_ctime_ns}" if found.st_size else ""
