"""Carries out orders for the calls that are seated on this worker."""

import asyncio
import contextlib
import json
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.errors import ToolError
from flowrun.environment.base import Environment, ShellResult
from flowrun.environment.remote.store import Store
from flowrun.environment.remote.wire import (
    FORWARDED,
    Leave,
    SentError,
    WorkerTrouble,
    WorkOrder,
    WorkReceipt,
    decoded,
    encoded,
    plain,
    typed,
    types_of,
)
from flowrun.environment.remote.worker.cache import Lacking
from flowrun.environment.remote.worker.site import Premises, Site
from flowrun.policy.grants import Grant
from flowrun.workspace.updates import Written

# For how long an idle seat keeps its core: a moment, or longer if its next order is known to be on its way.
_GRACE_SECONDS, _EXPECTED_SECONDS = 1, 10
_STOPPED = {code for number in (signal.SIGTERM, signal.SIGKILL) for code in (-number, 128 + number)}


class _FarHost:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.warn = self.warnings.append

    async def ask(self, grant: Grant, reason: str) -> bool:
        raise WorkerTrouble(f"a call with no grants asked for {grant}")

    @asynccontextmanager
    async def effect(self, paths: Sequence[Path] | None, *, lasting: bool = False) -> AsyncIterator[Written]:
        raise WorkerTrouble("a call with no grants was about to have an effect")
        yield {}


@dataclass
class _Opened:
    environment: Environment
    bases: tuple[Path, ...]
    host: _FarHost
    stack: AsyncExitStack


@dataclass
class _Seat:
    heard_at: float = field(default_factory=time.monotonic)
    grace: float = _EXPECTED_SECONDS
    view: str = ""
    orders: dict[str, asyncio.Task[bytes]] = field(default_factory=dict)
    opened: dict[int, _Opened] = field(default_factory=dict)

    @property
    def idle_seconds(self) -> float:
        is_working = not all(task.done() for task in self.orders.values())
        return 0 if is_working else time.monotonic() - self.heard_at


class Desk:
    def __init__(self, folder: Path, premises: Premises, store: Store) -> None:
        self.draining = False
        self.seats: dict[str, _Seat] = {}
        self._folder, self._premises, self._store = folder, premises, store
        self._sites: dict[str, Site] = {}
        self._made = 0

    @property
    def load(self) -> int:
        """An agent that waits for its model keeps its seat, and takes no core."""
        return sum(seat.idle_seconds < seat.grace for seat in self.seats.values())

    def seat(self, id: str) -> None:
        self.seats.setdefault(id, _Seat())

    async def answer(self, payload: bytes) -> bytes:
        """Gives a payload, whatever goes wrong."""
        try:
            run, message = await self._store.unwrap(payload)
            order = await asyncio.to_thread(decoded, WorkOrder, message)
            if (seat := self.seats.get(order.seat)) is None:
                raise WorkerTrouble("it has given the call's place up, since it had not heard from it")
            if order.id not in seat.orders:
                seat.orders[order.id] = asyncio.create_task(self._answer(run, order, seat))
            # Temporal gives up on a delivery when the server restarts. The command goes on for the next.
            await asyncio.wait([task := seat.orders[order.id]])
            if task.cancelled():
                raise WorkerTrouble("it was stopped")
            return task.result()
        except Exception as error:
            cause = str(error) if isinstance(error, WorkerTrouble) else f"{type(error).__name__}: {error}"
            return await self._store.wrap("0", encoded(WorkReceipt(trouble=cause[:2000])))

    async def _answer(self, run: str, order: WorkOrder, seat: _Seat) -> bytes:
        try:
            receipt = await self._carry_out(run, order, seat)
            seat.grace = _EXPECTED_SECONDS if receipt.wanted or order.environment else _GRACE_SECONDS
            message = encoded(receipt)
            if opened := seat.opened.get(order.environment):
                for base in opened.bases:
                    message = message.replace(json.dumps(str(base))[1:-1].encode(), b"")
            return await self._store.wrap(run, message)
        finally:
            seat.heard_at = time.monotonic()

    async def _carry_out(self, run: str, order: WorkOrder, seat: _Seat) -> WorkReceipt:
        if order.method not in FORWARDED:
            raise WorkerTrouble(f"it does not serve {order.method!r}")
        if order.view not in self._sites:
            self._made += 1
            self._sites[order.view] = Site(
                self._folder / str(self._made), self._premises, order.terms.variables
            )
        site, seat.view, receipt = self._sites[order.view], order.view, WorkReceipt()
        try:
            provision = await site.prepare(run, order)
            receipt.provided = provision.paths
            if order.environment not in seat.opened:
                host, stack = _FarHost(), AsyncExitStack()
                environment, bases = await stack.enter_async_context(site.open(order.terms, host))
                seat.opened[order.environment] = _Opened(environment, bases, host, stack)
            opened, types = seat.opened[order.environment], types_of(order.method)
            arguments = {name: typed(types[name], value) for name, value in order.arguments.items()}
            value = await getattr(opened.environment, order.method)(**arguments)
        except Lacking as lacking:
            receipt.wanted = lacking.digests
        except ToolError as error:
            receipt.error = SentError.of(error)
        else:
            if provision.is_withdrawn:
                raise WorkerTrouble("files changed, and it was set up anew while the command ran")
            if (
                self.draining
                and isinstance(value, ShellResult)
                and value.code in _STOPPED
                and not value.timed_out
            ):
                raise WorkerTrouble("the signal that stops it has killed the command too")
            receipt.value, receipt.warnings = (
                plain(types["return"], value),
                list(dict.fromkeys(opened.host.warnings)),
            )
        return receipt

    async def leave(self, what: Leave) -> None:
        if what.environment is not None:
            if (seat := self.seats.get(what.seat or "")) and (
                opened := seat.opened.pop(what.environment, None)
            ):
                await opened.stack.aclose()
            return
        await self._unseat(
            [id for id, seat in self.seats.items() if id == what.seat or seat.view in what.views]
        )
        for site in [self._sites.pop(view) for view in what.views if view in self._sites]:
            await site.close()

    async def expire(self, seconds: float) -> None:
        """A run that was killed never says that it has left."""
        await self._unseat([id for id, seat in self.seats.items() if seat.idle_seconds > seconds])
        in_use, long_ago = {seat.view for seat in self.seats.values()}, time.monotonic() - seconds
        await self.leave(
            Leave(
                views=[
                    view
                    for view, site in self._sites.items()
                    if view not in in_use and site.used_at < long_ago
                ]
            )
        )

    async def close(self) -> None:
        await self._unseat(list(self.seats))
        await self.leave(Leave(views=list(self._sites)))

    async def _unseat(self, ids: list[str]) -> None:
        for seat in [self.seats.pop(id) for id in ids]:
            for task in seat.orders.values():
                task.cancel()
            await asyncio.gather(*seat.orders.values(), return_exceptions=True)
            for opened in seat.opened.values():
                with contextlib.suppress(OSError):
                    await opened.stack.aclose()
