"""A run's models: one place that resolves, prices, throttles and retries."""

import asyncio
import contextlib
import copy
import math
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Mapping

from flowrun.core.errors import QuotaSpent, Suspend
from flowrun.core.importing import in_thread
from flowrun.core.messages import Reply, Request, Usage
from flowrun.core.prices import Tariff
from flowrun.definitions.settings import Settings
from flowrun.models.backends import Backends
from flowrun.models.base import Model, Watcher
from flowrun.models.exchange import Backend, Exchange, Stalled, Transient
from flowrun.models.names import PROGRAMS, Names, split
from flowrun.models.throttle import Throttle

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30.0
# While other requests succeed, fewer failures in a row than this may be bad luck.
_LONE_FAILURES = 12
_MOST_PATIENCE = 4


class ModelPool:
    def __init__(self, settings: Settings, custom: Mapping[str, Model]) -> None:
        self.names = Names(
            settings.model, settings.aliases, settings.providers, custom, tables=settings.providers
        )
        self._own = set(custom)
        self._tariffs: dict[str, Tariff] = {}
        self._catalogue: asyncio.Future[object] | None = None
        if settings.dry_run:
            from flowrun.models.simulated.model import SimulatedModel

            custom = {"all": SimulatedModel()}
        self._backends = Backends(settings.providers, custom)
        self._settings = settings
        self._throttles: dict[str, Throttle] = defaultdict(lambda: Throttle(settings.concurrency))
        self._suspended: dict[str, Suspend] = {}
        self._stopping = asyncio.Event()

    def cost(self, model: str, usage: Usage) -> float | None:
        """One request's dollars; None if the price is unknown."""
        if self._settings.dry_run:
            return 0.0
        return self._tariff(model).cost(usage)

    async def load_price(self, model: str) -> None:
        """After this, `cost` does not hold up the loop."""
        if not self._settings.dry_run and (tariff := self._tariff(model)).needs_catalogue:
            self._catalogue = self._catalogue or asyncio.wrap_future(in_thread(lambda: tariff.cost(Usage())))
            await asyncio.shield(self._catalogue)

    def program(self, model: str) -> str | None:
        """The installed program that runs a model's agents, if one does."""
        if self._settings.dry_run or self._own & {model, "all"}:
            return None
        if self._settings.via in PROGRAMS and split(model)[0] == "anthropic":
            return self._settings.via
        return self.names.program(model)

    async def obstacle(self, model: str) -> str | None:
        """Why a model cannot be used, as far as that shows with no request."""
        if program := self.program(model):
            return None if shutil.which(PROGRAMS[program]) else f'"{PROGRAMS[program]}" is not on PATH'
        try:
            await self._backends.get(model)
        except Suspend as reason:
            return str(reason)
        return None

    def _tariff(self, model: str) -> Tariff:
        if model not in self._tariffs:
            tables = {name: table.model_dump() for name, table in self._settings.providers.items()}
            own = self._own & {model, "all"}
            self._tariffs[model] = Tariff(model, self._settings.prices, None if own else tables)
        return self._tariffs[model]

    async def complete(
        self,
        request: Request,
        watcher: Watcher,
        *,
        stall_seconds: float | None = None,
        backend: Backend | None = None,
    ) -> Reply:
        """Raises Suspend, ContextFull, CallFailed or CallRejected. `backend` replaces the usual one."""
        backend = backend or await self._backends.get(request.model)
        throttle = self._throttles[request.model]
        stall_seconds = stall_seconds or self._settings.stall_seconds
        failures, first_failure, patience = 0, math.inf, 1
        while True:
            ticket = await throttle.enter(first=failures > 0)
            exchange = Exchange(
                request, started=watcher.started, answered=throttle.answered, warn=watcher.warn
            )
            try:
                watcher.sending()
                reply = await self._send(backend, exchange, stall_seconds * patience)
                throttle.succeeded()
                return reply
            except Transient as fault:
                failures, first_failure = failures + 1, min(first_failure, time.monotonic())
                if isinstance(fault, Stalled):
                    # A server that is merely slow to begin would otherwise never be heard.
                    patience = min(patience * 2, _MOST_PATIENCE)
                if fault.throttled:
                    throttle.throttled(ticket)
                hopeless = self._hopeless(
                    request.model, fault, throttle, failures=failures, since=first_failure
                )
                delay = 0.0 if hopeless else self._delay(fault, failures)
                watcher.retrying(str(fault), delay, exchange.usage)
                if hopeless:
                    self._suspended[request.model] = hopeless
                    raise hopeless from None
                if fault.wait:
                    throttle.pause(fault.wait)
            except BaseException:
                watcher.abandoned(exchange.usage)
                raise
            finally:
                throttle.leave()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), delay)

    def try_again(self, model: str) -> None:
        """Lets its requests go out again, if a spent quota held them back."""
        if isinstance(self._suspended.get(model), QuotaSpent):
            del self._suspended[model]

    def stop(self) -> None:
        """Ends every wait, so that each waiting request asks its watcher at once."""
        self._stopping.set()
        for throttle in self._throttles.values():
            throttle.stop()

    async def close(self) -> None:
        self.stop()
        await self._backends.close()

    async def _send(self, backend: Backend, exchange: Exchange, stall_seconds: float) -> Reply:
        # Once a quota is gone, no request that was already waiting may go out.
        if reason := self._suspended.get(exchange.request.model):
            raise copy.copy(reason)
        try:
            return await exchange.run(backend, stall_seconds)
        except Suspend as suspend:
            self._suspended[exchange.request.model] = suspend
            raise

    def _hopeless(
        self, model: str, fault: Transient, throttle: Throttle, *, failures: int, since: float
    ) -> Suspend | None:
        now, limit = time.monotonic(), self._settings.outage_seconds
        if fault.wait and fault.wait > limit:
            cause = f"{model} asks for a wait of {_duration(fault.wait)} ({fault})"
            return QuotaSpent(cause, advice="Resume after that", resets_at=time.time() + fault.wait)
        if now - max(since, throttle.last_success) >= limit:
            return Suspend(
                f"{model} has been failing for {_duration(now - since)} ({fault}). Resume when it is back"
            )
        if now - since >= limit and failures >= _LONE_FAILURES:
            cause = f"{model} failed one request {failures} times while serving others ({fault})"
            return Suspend(f"{cause}. Resume to try again")
        return None

    def _delay(self, fault: Transient, failures: int) -> float:
        longest = min(_LONGEST_DELAY, self._settings.outage_seconds / 8)
        backoff = min(_FIRST_DELAY * 2 ** min(failures - 1, 10), longest)
        if fault.wait is None:
            return random.uniform(backoff / 2, backoff)
        return fault.wait + random.uniform(0, backoff / 4)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
