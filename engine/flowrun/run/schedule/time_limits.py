"""Agents' time limits, which stand still while an agent waits for a person or for a quota."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class _Clock:
    limit: asyncio.Timeout
    pauses: int = 0
    """Tool calls that run side by side can each wait."""
    left: float = 0.0


class TimeLimits:
    def __init__(self) -> None:
        self._clocks: dict[int, _Clock] = {}

    @contextmanager
    def keeping(self, call: int, limit: asyncio.Timeout) -> Iterator[None]:
        if limit.when() is not None:
            self._clocks[call] = _Clock(limit)
        try:
            yield
        finally:
            self._clocks.pop(call, None)

    @contextmanager
    def paused(self, call: int) -> Iterator[None]:
        clock, loop = self._clocks.get(call), asyncio.get_running_loop()
        if clock is None or clock.limit.expired():
            yield
            return
        if (due := clock.limit.when()) is not None:
            clock.left = due - loop.time()
            clock.limit.reschedule(None)
        clock.pauses += 1
        try:
            yield
        finally:
            clock.pauses -= 1
            if not clock.pauses and call in self._clocks:
                clock.limit.reschedule(loop.time() + clock.left)
