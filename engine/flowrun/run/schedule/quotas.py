"""Sleeps through a spent quota, for --wait-for-quota."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from flowrun.core.errors import QuotaSpent
from flowrun.models.pool import ModelPool
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.time_limits import TimeLimits

_LONGEST_GUESS = 300
# The loop's clock stands still while a laptop sleeps, so a long wait looks at the real one now and then.
_LONGEST_NAP = 30


@dataclass(kw_only=True)
class Quotas:
    waits: bool
    recorder: Recorder
    models: ModelPool
    halt: Halt
    time_limits: TimeLimits

    def __post_init__(self) -> None:
        self._sleepers: Counter[str] = Counter()

    async def sleep(self, call: int, model: str, spent: QuotaSpent, *, refusals: int) -> None:
        """Returns when the next try is due, which is one moment for all of a model's requests."""
        if not self.waits:
            raise spent
        self.halt.check()
        quotas = self.recorder.state.quotas
        if model not in quotas:
            until = _next_try(spent.resets_at, refusals)
            self.recorder.add(e.QuotaAwaited(model=model, reason=spent.cause, until=until))
        awaited = quotas[model]
        self._sleepers[model] += 1
        try:
            with self.time_limits.paused(call):
                while (left := awaited.until - time.time()) > 0 and not self.halt.stopped:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.halt.wait(), min(left, _LONGEST_NAP))
        finally:
            self._sleepers[model] -= 1
            if quotas.get(model) is awaited and (time.time() >= awaited.until or not self._sleepers[model]):
                self.models.try_again(model)
                self.recorder.add(e.QuotaWaitEnded(model=model))


def _next_try(resets_at: float | None, refusals: int) -> float:
    now = time.time()
    if resets_at and resets_at > now:
        # A month is the longest period of any quota, so a later time is a mistake.
        return min(max(resets_at, now + 1), now + 31 * 86_400)
    return now + min(1 << refusals, _LONGEST_GUESS)
