"""Helper processes, for work that may be too slow or too large to do in the engine's own."""

import asyncio
import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, TypeVarTuple, cast

from flowrun.core.errors import ToolError, Unavailable
from flowrun.core.processes import helper
from flowrun.core.processes.child import Child

_TIME_LIMIT = 120
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class HelperPool:
    def __init__(self, preload: Sequence[str]) -> None:
        self._preload = preload
        # More than the cores, so that one slow search does not keep the quick ones waiting.
        self._slots = asyncio.Semaphore(min(max(os.cpu_count() or 1, 4), 8))
        self._idle: list[Child] = []
        self._residents: dict[str, tuple[asyncio.Lock, list[Child]]] = {}
        self._resident_calls: set[asyncio.Task[Any]] = set()
        self._helpers: set[Child] = set()

    async def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Runs a function in a helper process, which is killed if it is too slow or no longer wanted."""
        return await self._call(self._slots, self._idle, function, arguments)

    async def call_resident(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Runs it in its module's own helper, which keeps what calls leave there unless one is too slow."""
        turn, idle = self._residents.setdefault(function.__module__, (asyncio.Lock(), []))
        call = asyncio.create_task(self._call(turn, idle, function, arguments))
        self._resident_calls.add(call)
        call.add_done_callback(self._resident_calls.discard)
        return await asyncio.shield(call)

    async def _call(
        self,
        turn: asyncio.Semaphore | asyncio.Lock,
        idle: list[Child],
        function: Callable[..., T],
        arguments: tuple[object, ...],
    ) -> T:
        async with turn:
            process = await self._take(idle)
            try:
                async with asyncio.timeout(_TIME_LIMIT):
                    process.stdin.write(helper.framed((function, arguments)))
                    size = int.from_bytes(await process.stdout.readexactly(8))
                    answer = pickle.loads(await process.stdout.readexactly(size))
            except BaseException as error:
                await self._end(process)
                if isinstance(error, TimeoutError):
                    raise ToolError(f"it took over {_TIME_LIMIT} seconds. Try a smaller folder") from None
                if isinstance(error, OSError | EOFError):
                    raise ToolError("the helper process died, perhaps for want of memory") from None
                raise
            idle.append(process)
        if isinstance(answer, ToolError):
            raise answer
        return cast(T, answer)

    async def close(self) -> None:
        for call in self._resident_calls:
            call.cancel()
        await asyncio.gather(*self._resident_calls, return_exceptions=True)
        self._idle.clear()
        self._residents.clear()
        await asyncio.gather(*map(self._end, list(self._helpers)))

    async def _take(self, idle: list[Child]) -> Child:
        while idle:
            if (process := idle.pop()).running:
                return process
        try:
            process = await Child.start(helper.__name__, preload=self._preload)
        except OSError as error:
            raise Unavailable(f"cannot start a helper process: {error.strerror}") from None
        self._helpers.add(process)
        return process

    async def _end(self, process: Child) -> None:
        await process.close()
        self._helpers.discard(process)
