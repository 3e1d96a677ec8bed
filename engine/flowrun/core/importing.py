"""Slow imports, away from the event loop."""

import contextlib
import gc
import importlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

# Threads that import the same packages at once can deadlock.
_IMPORTING = threading.Lock()
# A module is in sys.modules before it is whole.
_IMPORTED: set[str] = set()


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Importing an SDK takes seconds. A daemon thread holds up neither the loop nor an interrupted exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with _IMPORTING, _collector_off():
                result = work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=run, name="flowrun-import", daemon=True).start()
    return outcome


async def import_late(module: str) -> None:
    # Every command loads this file, and the quick ones do without asyncio.
    import asyncio

    if module not in _IMPORTED:
        await asyncio.wrap_future(in_thread(lambda: importlib.import_module(module)))
        _IMPORTED.add(module)


def is_importing() -> bool:
    return _IMPORTING.locked()


@contextlib.contextmanager
def _collector_off() -> Iterator[None]:
    """An import makes no garbage, and looking for some takes a third of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():
                # Moves the new objects to the oldest generation without visiting them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
