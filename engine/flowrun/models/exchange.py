"""One try at one request: what a provider reports while it streams, and the watch for a stall."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Protocol

from flowrun.core.messages import Reply, Request, Usage

# A model that thinks in private sends only pings, but so may a server that has lost the request.
_PINGS_ALONE = 10


class Transient(Exception):
    """The try failed, and another may succeed."""

    def __init__(self, reason: str, *, throttled: bool = False, wait: float | None = None) -> None:
        super().__init__(reason)
        self.throttled = throttled
        """The server wants fewer requests."""
        self.wait = wait
        """Seconds, if the server said how long."""


class Stalled(Transient):
    pass


class Exchange:
    def __init__(
        self,
        request: Request,
        *,
        started: Callable[[], None],
        answered: Callable[[Mapping[str, str]], None],
        warn: Callable[[str], None],
    ) -> None:
        self.request = request
        self.usage = Usage()
        """What the server has reported so far: it is billed even if the stream breaks."""
        self.answered = answered
        """Takes the response's headers."""
        self.warn = warn
        """Tells the user, once a run however often it is called with the same text."""
        self._started: Callable[[], None] | None = started
        self._loop = asyncio.get_running_loop()
        self._heard = self._advanced = self._loop.time()

    def progress(self) -> None:
        self._heard = self._advanced = self._loop.time()
        if started := self._started:
            self._started = None
            started()

    def ping(self) -> None:
        self._heard = self._loop.time()

    async def run(self, backend: "Backend", stall_seconds: float) -> Reply:
        timer: asyncio.TimerHandle

        # One timer that re-arms itself costs far less than moving a deadline for every chunk.
        def look() -> None:
            nonlocal timer
            due = min(self._heard + stall_seconds, self._advanced + stall_seconds * _PINGS_ALONE)
            if due > self._loop.time():
                timer = self._loop.call_at(due, look)
            else:
                deadline.reschedule(due)

        timer = self._loop.call_later(stall_seconds, look)
        try:
            async with asyncio.timeout(None) as deadline:
                return await backend.send(self)
        except TimeoutError:
            raise Stalled(f"stalled: no progress for {stall_seconds:g} s") from None
        finally:
            timer.cancel()


class Backend(Protocol):
    """A provider's connection."""

    async def send(self, exchange: Exchange) -> Reply:
        """Raises Transient, Suspend or CallFailed."""

    async def close(self) -> None: ...
