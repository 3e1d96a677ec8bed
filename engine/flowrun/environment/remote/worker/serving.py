"""A worker's life: it checks what it needs, takes calls while it has cores to spare, and drains."""

import asyncio
import contextlib
import fcntl
import os
import re
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    Worker,
    WorkerTuner,
)

from flowrun.core import folders
from flowrun.core.disk import remove_tree
from flowrun.core.errors import SandboxError, UsageError
from flowrun.definitions.settings import Settings
from flowrun.environment.remote import wire
from flowrun.environment.remote.server import HEARTBEAT_SECONDS, NoServer, connect
from flowrun.environment.remote.store import Store
from flowrun.environment.remote.wire import Leave, Presence, WorkerTrouble, decoded, encoded, queue_of
from flowrun.environment.remote.worker.cache import ContentCache
from flowrun.environment.remote.worker.desk import Desk
from flowrun.environment.remote.worker.setup import SetUp
from flowrun.environment.remote.worker.site import Premises
from flowrun.environment.shell.keeper import Machine
from flowrun.workspace.writing import Writer

_IDLE_SECONDS = 1800
_IDLE_SECONDS_IN_A_DRAIN = 60
_PRUNE_SECONDS = 3600
_MOST_ORDERS = 10_000

Tell = Callable[[str], None]


class _SpareCores(CustomSlotSupplier):
    """Lets the worker ask for one more call whenever it has a core to spare."""

    def __init__(self, desk: Desk, cores: int) -> None:
        self._desk, self._cores, self._asking = desk, cores, False

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        # Looked at and not signalled, since a seat also stops counting by time alone.
        while self._asking or self._desk.load >= self._cores:
            await asyncio.sleep(0.02)
        self._asking = True
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._asking = False


async def serve(
    settings: Settings, *, cores: int, setup: str | None, allow: Sequence[str], tell: Tell
) -> None:
    """Until a signal, and then until its calls have ended. Raises UsageError or SandboxError at the start."""
    assert settings.temporal and settings.store
    if sys.platform != "linux":
        raise UsageError("a worker needs Linux, whose sandboxes can show a copy at the workspace's own path")
    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0], flags=re.ASCII)[:40]
    name, state = f"{host}-{secrets.token_hex(3)}", folders.state_home()
    with _own_folder(state / "worker/copies", name) as folder:
        machine = Machine(
            no_sandbox=False, secrets=settings.key_variables, writer=Writer(folder, folder), settings=settings
        )
        machine.heavy = asyncio.Semaphore(cores)
        try:
            await machine.sandbox(folder)
            await (store := Store(settings.store)).check()
        except SandboxError as error:
            cause = str(error).partition(". In a throwaway container")[0]
            raise SandboxError(f"this worker refuses to serve: {cause}") from None
        except WorkerTrouble as trouble:
            raise UsageError(str(trouble)) from None
        premises = Premises(
            state=state,
            machine=machine,
            settings=settings,
            cache=ContentCache(state / "worker/content", store),
            setup=SetUp(setup, allow, state / "worker/setups", tell) if setup else None,
        )
        desk = Desk(folder, premises, store)
        try:
            client = await _connected(settings.temporal, tell)
            await _Shift(name, desk, premises, tell).work(client, cores)
        finally:
            await desk.close()
            await machine.shared.helpers.close()


@contextlib.contextmanager
def _own_folder(parent: Path, name: str) -> Iterator[Path]:
    """Also clears away those of workers that were killed."""
    folders.state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    for one in (parent.parent, parent):
        one.mkdir(mode=0o700, exist_ok=True)
    with contextlib.ExitStack() as held:

        def lock(folder: Path, flags: int, stack: contextlib.ExitStack) -> None:
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)

        with contextlib.ExitStack() as starting:
            lock(parent, 0, starting)
            for other in list(parent.iterdir()):
                with contextlib.suppress(OSError):
                    lock(other, fcntl.LOCK_NB, starting)
                    remove_tree(other)
            (folder := parent / name).mkdir()
            lock(folder, 0, held)
        held.callback(remove_tree, folder, ignore_errors=True)
        yield folder


async def _connected(address: str, tell: Tell) -> Client:
    told = False
    while True:
        try:
            return await connect(address)
        except NoServer as error:
            if not told:
                tell(f"waiting for the Temporal server at {address}. {error}")
            told = True
            await asyncio.sleep(1)


class _Shift:
    def __init__(self, name: str, desk: Desk, premises: Premises, tell: Tell) -> None:
        self._name, self._desk, self._premises, self._tell = name, desk, premises, tell
        self._signals = 0

    @activity.defn(name="roll")
    async def roll(self, _: bytes) -> bytes:
        return encoded(Presence(worker=self._name, protocol=wire.PROTOCOL))

    @activity.defn(name="claim")
    async def claim(self, seat: bytes) -> bytes:
        self._desk.seat(seat.decode())
        return self._name.encode()

    @activity.defn(name="order")
    async def order(self, payload: bytes) -> bytes:
        answering = asyncio.create_task(self._desk.answer(payload))
        while not (await asyncio.wait([answering], timeout=HEARTBEAT_SECONDS))[0]:
            activity.heartbeat()
        return answering.result()

    @activity.defn(name="leave")
    async def leave(self, what: bytes) -> bytes:
        await asyncio.shield(self._desk.leave(decoded(Leave, what)))
        return b""

    async def work(self, client: Client, cores: int) -> None:
        unused = FixedSizeSlotSupplier(2)
        tuner = WorkerTuner.create_composite(
            activity_supplier=_SpareCores(self._desk, cores),
            workflow_supplier=unused,
            local_activity_supplier=unused,
            nexus_supplier=unused,
        )
        own = Worker(
            client,
            task_queue=queue_of(self._name),
            activities=[self.order, self.leave],
            max_concurrent_activities=_MOST_ORDERS,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        )
        claims = Worker(client, task_queue=queue_of(), activities=[self.claim], tuner=tuner)
        roll = Worker(client, task_queue=wire.ROLL_QUEUE, activities=[self.roll], max_concurrent_activities=2)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        async with own:
            async with claims, roll:
                self._tell(f"{self._name} is ready, and takes {cores} at once")
                pruned = -float(_PRUNE_SECONDS)
                while not self._signals:
                    if time.monotonic() > pruned + _PRUNE_SECONDS:
                        pruned = time.monotonic()
                        await asyncio.to_thread(self._premises.cache.prune)
                        if self._premises.setup:
                            await asyncio.to_thread(self._premises.setup.prune)
                    await self._tick(_IDLE_SECONDS)
            self._tell(
                "draining: it takes no new calls, and ends when its own have. Signal again to end them"
            )
            while self._desk.seats and self._signals < 2:
                await self._tick(_IDLE_SECONDS_IN_A_DRAIN)
            await self._desk.close()

    def _on_signal(self) -> None:
        self._signals += 1
        self._desk.draining = True

    async def _tick(self, idle_seconds: float) -> None:
        await self._desk.expire(idle_seconds)
        await asyncio.sleep(0.2)
