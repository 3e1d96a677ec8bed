"""The workers, as one attempt at a run sees them."""

import asyncio
import contextlib
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from flowrun.core.errors import Suspend, ToolError
from flowrun.environment.remote.sending.contents import Contents, Outdated
from flowrun.environment.remote.sending.survey import Survey
from flowrun.environment.remote.server import SILENCE_SECONDS, NoServer, TemporalServer, Unanswered
from flowrun.environment.remote.store import Store
from flowrun.environment.remote.wire import (
    PROTOCOL,
    ROLL_QUEUE,
    Leave,
    Parcel,
    Presence,
    WorkerTrouble,
    WorkOrder,
    WorkReceipt,
    decoded,
    encoded,
    queue_of,
)
from flowrun.environment.shell.keeper import Machine
from flowrun.policy.policy import Policy

_LOOK_SECONDS = 3
_CLAIM_SECONDS = 20
"""After this a claim is made anew, so that those of a run that was killed do not linger."""
_MOST_ROUNDS = 30

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Caller:
    """The call that an environment serves."""

    is_step: bool
    placed: Callable[[str | None], None]
    """Notes the worker that it goes to, or None if it comes back to this machine."""
    paused: Callable[[], AbstractContextManager[None]]
    """Stops its clock."""


@dataclass(frozen=True, slots=True)
class _Absence:
    of_server: bool
    text: str


@dataclass(kw_only=True)
class Workers:
    address: str
    store_url: str
    run: str
    spool: Path
    machine: Machine
    patience: float
    """How many seconds to go without a server or any worker."""
    warn: Callable[[str], None]
    carry_on: Callable[[], None]
    """Raises Suspend if the run is stopping."""

    def __post_init__(self) -> None:
        try:
            self._store = Store(self.store_url)
        except WorkerTrouble as trouble:
            raise Suspend(str(trouble)) from None
        self._server = TemporalServer(self.address)
        self._contents = Contents(self._store, self.run, self.spool)
        self._surveys: dict[object, Survey] = {}
        self._used: defaultdict[str, set[str]] = defaultdict(set)
        """The views of which each worker has a copy."""
        self._leaving: set[asyncio.Task[None]] = set()
        self._roll: tuple[float, asyncio.Task[_Absence | None]] | None = None

    def survey_for(self, policy: Policy) -> Survey:
        seen = policy.visibility
        key = (seen.denied, seen.allowed, *seen.closed)
        if key not in self._surveys:
            self._surveys[key] = Survey(self._contents, self.machine.shared, [self.store_url])
        return self._surveys[key]

    async def claim(self, seat: str, caller: Caller) -> str:
        """Gives the name of the first worker that has a core to spare. Raises Suspend."""

        async def ask() -> str:
            while True:
                with contextlib.suppress(Unanswered):
                    name = await self._server.ask(queue_of(), "claim", seat.encode(), within=_CLAIM_SECONDS)
                    return name.decode()

        with caller.paused():
            return await self._await(ask(), caller, needs_any_worker=True)

    async def send(self, worker: str, policy: Policy, caller: Caller, **fields: Any) -> WorkReceipt:
        """Has an order carried out on the files as they are now. Raises WorkerTrouble or Suspend."""
        survey, files = self.survey_for(policy), None
        parcels: list[Parcel] = []
        self._used[worker].add(survey.view)
        for _ in range(_MOST_ROUNDS):
            try:
                files = files or await survey.describe(policy)
            except (ToolError, OSError) as error:
                raise Suspend(f"the workspace cannot be sent to the workers: {error}") from None
            id = secrets.token_hex(8)
            order = WorkOrder(id=id, view=survey.view, parcels=parcels, **files._asdict(), **fields)
            receipt = await self._exchange(worker, order, caller)
            if not receipt.wanted:
                return receipt
            try:
                parcels = await self._own_part(self._contents.parcels(receipt.wanted))
            except Outdated:
                files, parcels = None, []
        raise WorkerTrouble("it kept asking for files")

    async def _exchange(self, worker: str, order: WorkOrder, caller: Caller) -> WorkReceipt:
        payload = await self._own_part(self._store.wrap(self.run, encoded(order)))
        try:
            asking = self._server.ask(queue_of(worker), "order", payload, within=SILENCE_SECONDS)
            _, answer = await self._store.unwrap(await self._await(asking, caller, needs_any_worker=False))
            receipt = decoded(WorkReceipt, answer)
        except Unanswered:
            self._used.pop(worker, None)
            raise WorkerTrouble("it stopped answering") from None
        except ValueError:
            raise WorkerTrouble("its answer makes no sense") from None
        if receipt.trouble:
            raise WorkerTrouble(receipt.trouble)
        return receipt

    async def _own_part(self, work: Awaitable[T]) -> T:
        """If this machine cannot use the store, another worker is no help."""
        try:
            return await work
        except WorkerTrouble as trouble:
            raise Suspend(str(trouble)) from None

    async def _await(self, work: Awaitable[T], caller: Caller, *, needs_any_worker: bool) -> T:
        """Busy workers may take any time. Only the lack of a server, or of all workers, ends the wait."""
        task, since = asyncio.ensure_future(work), time.monotonic()
        try:
            with contextlib.ExitStack() as pause:
                while not task.done():
                    await asyncio.wait([task], timeout=min(_LOOK_SECONDS, self.patience))
                    roll = task if task.done() else self._call_the_roll()
                    await asyncio.wait([task, roll], return_when=asyncio.FIRST_COMPLETED)
                    if task.done():
                        break
                    absence: Any = roll.result()
                    if needs_any_worker:
                        self.carry_on()
                    pause.close()
                    if absence and (absence.of_server or needs_any_worker):
                        pause.enter_context(caller.paused())
                        self._tell_of(absence, time.monotonic() - since)
                    else:
                        since = time.monotonic()
            return task.result()
        finally:
            task.cancel()

    def _tell_of(self, absence: _Absence, seconds: float) -> None:
        self.carry_on()
        what = "the Temporal server at" if absence.of_server else "a worker on"
        self.warn(f"waiting for {what} {self.address}, for up to {self.patience:g} s. {absence.text}")
        if seconds >= self.patience:
            raise Suspend(
                f"gave up waiting for {what} {self.address}. To go on without workers, add --temporal ''"
            )

    def _call_the_roll(self) -> "asyncio.Task[_Absence | None]":
        """One question serves all the calls that wait."""
        if self._roll is None or (self._roll[1].done() and time.monotonic() > self._roll[0] + _LOOK_SECONDS):
            self._roll = time.monotonic(), asyncio.create_task(self._absence())
        return self._roll[1]

    async def _absence(self) -> _Absence | None:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                found = decoded(
                    Presence, await self._server.ask_once(ROLL_QUEUE, "roll", b"", within=_LOOK_SECONDS)
                )
        except (NoServer, TimeoutError) as error:
            return _Absence(True, str(error) or "It does not answer")
        except (Unanswered, ValueError):
            return _Absence(
                False, f"Start one: flowrun worker --temporal {self.address} --store {self.store_url}"
            )
        if found.protocol == PROTOCOL:
            return None
        return _Absence(
            False,
            f"{found.worker} refuses, since it speaks protocol {found.protocol} and this run {PROTOCOL}. "
            "Install the same version of flowrun on both",
        )

    def leave(self, worker: str, what: Leave) -> None:
        """Nothing waits for it. A worker that never hears clears up by itself, later."""

        async def tell() -> None:
            with contextlib.suppress(NoServer, Unanswered):
                await self._server.ask_once(queue_of(worker), "leave", encoded(what), within=SILENCE_SECONDS)

        self._leaving.add(task := asyncio.create_task(tell()))
        task.add_done_callback(self._leaving.discard)

    async def close(self) -> None:
        for worker, views in self._used.items():
            self.leave(worker, Leave(views=sorted(views)))
        tasks = [*self._leaving, *(self._roll[1:] if self._roll else ())]
        if self._leaving:
            await asyncio.wait(self._leaving, timeout=_LOOK_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for survey in self._surveys.values():
            survey.close()
