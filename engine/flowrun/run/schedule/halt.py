"""A run's coming to a stop."""

import asyncio
from collections.abc import Callable

from flowrun.core.errors import ScriptError, Suspend, Unavailable


class Halt:
    """Gathers the reasons to suspend. Requests and tool calls under way finish; no new one begins."""

    def __init__(self, on_stop: Callable[[], None]) -> None:
        self._stopped = asyncio.Event()
        self._on_stop = on_stop
        self._reasons: dict[object, Suspend] = {}
        self._failure: ScriptError | None = None
        self._signal = Suspend("the run is stopping")

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

    async def wait(self) -> None:
        await self._stopped.wait()

    def stop(self, reason: Suspend | None = None) -> None:
        if reason is not None and reason is not self._signal:
            # Sixteen agents that hit one cap or want one grant are one reason; each question is its own.
            flag = reason.flags[:1]
            same = {("--answer",): reason, ("--max-cost",): flag, (): str(reason)}.get(flag, reason.flags)
            self._reasons.setdefault(same, reason)
        if not self.stopped:
            self._stopped.set()
            self._on_stop()

    def fail(self, label: str, cause: Unavailable) -> None:
        """The call stays unfinished, so a resume takes it up where it was."""
        self._failure = self._failure or ScriptError(f'"{label}" could not go on: {cause}')
        self.stop()

    def check(self) -> None:
        if self.stopped:
            raise self._signal.with_traceback(None)

    @property
    def reason(self) -> Suspend | ScriptError | None:
        if self._failure:
            return self._failure
        reasons = self._reasons.values()
        flags = tuple(flag for reason in reasons for flag in reason.flags)
        return Suspend("\n".join(map(str, reasons)), flags=flags) if reasons else None
