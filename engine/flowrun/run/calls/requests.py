"""One agent's requests to its model: kept within the caps, priced and recorded."""

from flowrun.core.messages import Reply, Request, Usage
from flowrun.models.pool import ModelPool
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.schedule.limits import Limits


class Requests:
    """It is also the Watcher of each."""

    def __init__(
        self,
        call: CallState,
        *,
        models: ModelPool,
        limits: Limits,
        recorder: Recorder,
        group: CacheGroup | None,
        stall_seconds: float | None,
    ) -> None:
        self._call, self._model = call.id, call.model or ""
        self._models = models
        self._limits = limits
        self._record = recorder.add
        self._group = group
        self._leading = False
        self._stall_seconds = stall_seconds

    async def turn(self, request: Request) -> e.Replied:
        self._leading = bool(self._group and await self._group.wait())
        try:
            reply = await self._models.complete(request, self, stall_seconds=self._stall_seconds)
        finally:
            self._let_siblings_go(warm=False)
        return e.Replied(
            call=self._call,
            content=reply.content,
            stop_reason=reply.stop_reason,
            usage=reply.usage,
            cost=self._models.cost(self._model, reply.usage),
        )

    async def complete(self, request: Request) -> Reply:
        """For a tool's own request, which is no turn."""
        reply = await self._models.complete(request, self, stall_seconds=self._stall_seconds)
        self._record(
            e.Billed(call=self._call, usage=reply.usage, cost=self._models.cost(request.model, reply.usage))
        )
        return reply

    def sending(self) -> None:
        self._limits.check_request(self._model)

    def started(self) -> None:
        self._let_siblings_go(warm=True)

    def retrying(self, reason: str, delay: float, usage: Usage) -> None:
        cost = self._models.cost(self._model, usage) if usage.prompt_tokens or usage.output_tokens else 0.0
        self._record(e.Retried(call=self._call, reason=reason, delay=delay, usage=usage, cost=cost))

    def cancelled(self, usage: Usage) -> None:
        if usage.prompt_tokens or usage.output_tokens:
            self._record(e.Billed(call=self._call, usage=usage, cost=self._models.cost(self._model, usage)))

    def _let_siblings_go(self, *, warm: bool) -> None:
        if self._group and self._leading:
            self._group.release(warm=warm)
        self._group, self._leading = None, False
