"""Writes a run's events as they happen, and keeps its state up to date."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from flowrun.record.events import Event, Logged
from flowrun.record.state import RunState
from flowrun.record.store import Record, Row, encode

Listener = Callable[[Event, RunState], None]

_RESERVE_BYTES = 512 << 10
_BATCH_BYTES = 1 << 20


class Recorder:
    """Never raises for a full disk: it calls `on_failure`, and holds on to what it could not write."""

    def __init__(self, record: Record, state: RunState, reserve: Path, listener: Listener | None) -> None:
        self.record = record
        self.state = state
        self.failure: str | None = None
        self.on_failure: Callable[[str], None] = lambda message: None
        self._listener = listener
        self._warned: set[tuple[int, str]] = set()
        self._rows: list[Row] = []
        self._bytes = 0
        # Given up when the disk fills, so that the turns already paid for can still be written.
        self._reserve = reserve
        with contextlib.suppress(OSError):
            reserve.write_bytes(bytes(_RESERVE_BYTES))

    def add(self, event: Event, *, hold: bool = False) -> None:
        """With `hold`, the event waits for the loop's next turn, to be written with others."""
        event.seq, event.at = self.state.seq + 1, time.time()
        row = encode(event)
        self._rows.append(row)
        self._bytes += len(row[3]) + len(row[4] or "")
        if not hold or self._bytes > _BATCH_BYTES:
            self.flush()
        elif len(self._rows) == 1:
            asyncio.get_running_loop().call_soon(self.flush)
        self.state.apply(event)
        if self._listener:
            self._listener(event, self.state)

    def warn(self, text: str) -> None:
        """Tells the user, once an attempt."""
        if (said := (len(self.state.attempts), text)) not in self._warned:
            self._warned.add(said)
            self.add(Logged(text=text, level="warning", by_engine=True))

    def flush(self) -> None:
        if not self._rows:
            return
        self._bytes = 0
        try:
            self.record.write(self._rows)
        except sqlite3.Error as error:
            if self.failure is None:
                self.failure = (
                    f"cannot write the record in {self.record.path.parent}: {error}. Free some space"
                )
                self._reserve.unlink(missing_ok=True)
                self.on_failure(self.failure)
                self.flush()
        else:
            self._rows = []

    def close(self) -> None:
        self._reserve.unlink(missing_ok=True)
        self.flush()
        self._rows = []
        self.record.close()
