"""One agent's requests to its model: kept within the caps, priced and recorded."""

from dataclasses import dataclass

from flowrun.core.errors import QuotaSpent
from flowrun.core.messages import Reply, Request, Usage
from flowrun.models.exchange import Backend
from flowrun.models.installed.session import ProgramSession
from flowrun.models.pool import ModelPool
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.schedule.limits import Limits
from flowrun.run.schedule.quotas import Quotas


@dataclass(kw_only=True)
class Requests:
    """It is also the Watcher of each."""

    call: int
    model: str
    models: ModelPool
    limits: Limits
    quotas: Quotas
    recorder: Recorder
    group: CacheGroup | None
    stall_seconds: float | None
    program: ProgramSession | None
    _leading: bool = False

    async def turn(self, request: Request) -> e.Replied:
        self._leading = bool(self.group and await self.group.wait())
        try:
            reply = await self._send(request, self.program)
        finally:
            self._let_siblings_go(warm=False)
        return e.Replied(
            call=self.call,
            content=reply.content,
            stop_reason=reply.stop_reason,
            stop_details=reply.stop_details,
            usage=reply.usage,
            cost=self._cost(reply.usage),
        )

    async def complete(self, request: Request) -> Reply:
        """For a tool's own request, which is no turn."""
        reply = await self._send(request, self.program.searcher() if self.program else None)
        self.recorder.add(e.Billed(call=self.call, usage=reply.usage, cost=self._cost(reply.usage)))
        return reply

    def sending(self) -> None:
        self.limits.check_request(self.model)

    def started(self) -> None:
        self._let_siblings_go(warm=True)

    def retrying(self, reason: str, delay: float, usage: Usage) -> None:
        cost = self._cost(usage) if usage.prompt_tokens or usage.output_tokens else 0.0
        self.recorder.add(e.Retried(call=self.call, reason=reason, delay=delay, usage=usage, cost=cost))

    def abandoned(self, usage: Usage) -> None:
        if usage.prompt_tokens or usage.output_tokens:
            self.recorder.add(e.Billed(call=self.call, usage=usage, cost=self._cost(usage)))

    def warn(self, text: str) -> None:
        self.recorder.warn(text)

    async def _send(self, request: Request, backend: Backend | None) -> Reply:
        refusals = 0
        while True:
            try:
                return await self.models.complete(
                    request, self, stall_seconds=self.stall_seconds, backend=backend
                )
            except QuotaSpent as spent:
                # Siblings must find that out for themselves, or their time limits would run on.
                self._let_siblings_go(warm=False)
                await self.quotas.sleep(self.call, request.model, spent, refusals=refusals)
                refusals += 1

    def _cost(self, usage: Usage) -> float | None:
        """A program may take an alias for another model than flowrun does."""
        served_by = self.program.served_by if self.program else None
        cost = self.models.cost(served_by, usage) if served_by else None
        return self.models.cost(self.model, usage) if cost is None else cost

    def _let_siblings_go(self, *, warm: bool) -> None:
        if self.group and self._leading:
            self.group.release(warm=warm)
        self.group, self._leading = None, False
