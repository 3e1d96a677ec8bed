"""How many requests one model gets at once, and when. All of a run's agents on that model share it."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Mapping

from flowrun.models.providers.headers import allowance

# Going back up to the level that was last refused will likely cost everyone another pause.
_CAUTION = 8


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self.last_success = -math.inf
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._refused_at = 0
        self._cuts = 0
        self._active = 0
        self._paused_until = 0.0
        self._allowed = math.inf
        self._allowed_until = 0.0
        self._stopped = False
        self._queue: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()

    async def enter(self, *, first: bool) -> int:
        """Waits for a slot, ahead of the queue if `first`. Gives the ticket that `throttled` takes."""
        waiter = self._loop.create_future()
        (self._queue.appendleft if first else self._queue.append)(waiter)
        self._admit()
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.leave()
            raise
        return self._cuts

    def leave(self) -> None:
        self._active -= 1
        self._admit()

    def answered(self, headers: Mapping[str, str]) -> None:
        if found := allowance(headers):
            self._allowed, self._allowed_until = found[0], self._loop.time() + found[1]
            self._admit()

    def succeeded(self) -> None:
        self.last_success = time.monotonic()
        rise = max(1 / self._limit, 0.1)
        if int(self._limit) + 1 == self._refused_at:
            rise /= _CAUTION
        self._limit = min(self._limit + rise, self._ceiling)

    def throttled(self, ticket: int) -> None:
        # Requests that were sent together are refused together, and count as one signal.
        if ticket == self._cuts:
            self._cuts += 1
            self._refused_at = int(self._limit)
            self._limit = max(self._limit / 2, 1.0)

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._loop.time() + seconds)

    def stop(self) -> None:
        """Lets everybody through, to find out that the run is stopping."""
        self._stopped = True
        self._admit()

    def _opens_at(self) -> float:
        return max(self._paused_until, self._allowed_until if self._allowed < 1 else 0.0)

    def _is_open(self) -> bool:
        return self._stopped or (self._active < int(self._limit) and self._opens_at() <= self._loop.time())

    def _admit(self) -> None:
        while self._queue and self._is_open():
            if not (waiter := self._queue.popleft()).cancelled():
                self._active += 1
                self._allowed -= 1
                waiter.set_result(None)
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._queue and self._active < int(self._limit):
            self._timer = self._loop.call_at(self._opens_at(), self._admit)
