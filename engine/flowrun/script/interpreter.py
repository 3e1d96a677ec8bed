"""The host's end of the interpreter process."""

import asyncio
import hashlib
import json
import marshal
import re
import signal
import struct
from collections.abc import AsyncIterator
from typing import Any, Self

from flowrun.core.errors import ScriptError
from flowrun.core.processes.child import Child
from flowrun.core.text import MAX_DEPTH, shorten
from flowrun.script import messages as m
from flowrun.script.args import ABSENT
from flowrun.script.faults import Faults
from flowrun.script.loader import Workflow, dukpy_folder, for_runtime, module_name

# JSON.stringify escapes a surrogate only when it stands alone.
_LONE_SURROGATE = re.compile(rb"(\\\\)|\\ud[89a-f][0-9a-f]{2}")
_MESSAGES_BETWEEN_PAUSES = 32
_CAUSE_LIMIT = 500


class Interpreter:
    def __init__(self, process: Child, spin_seconds: float) -> None:
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self._faults = Faults(spin_seconds)
        self._seed = 0
        self._budget: int | None = None
        self._realms: dict[int, tuple[str, int]] = {}
        """The path and the depth of each workflow, by the id of the request that started it."""
        self._starting: dict[int, tuple[int, str | None]] = {}
        """The depth and the first phase of each child that has been asked for."""

    @classmethod
    async def start(cls, *, spin_seconds: float = 30) -> Self:
        try:
            process = await Child.start("flowrun.script.worker", dukpy_folder(), spin_seconds)
        except OSError as error:
            raise ScriptError(f"cannot start the script's interpreter: {error}") from None
        return cls(process, spin_seconds)

    def begin(
        self, workflow: Workflow, args: Any, *, seed: int, budget: int | None, tick: m.Tick
    ) -> AsyncIterator[m.ScriptMessage]:
        self._seed, self._budget = seed, budget
        self._starting[0] = (0, None)
        return self.advance(
            m.Tick(tick.now, tick.spent, [m.Settlement(0, args, child=workflow), *tick.settled])
        )

    async def advance(self, tick: m.Tick) -> AsyncIterator[m.ScriptMessage]:
        """Ends when the script is idle or has returned. Raises ScriptError."""
        feeding = asyncio.create_task(self._feed(tick))
        try:
            while True:
                for _ in range(_MESSAGES_BETWEEN_PAUSES):
                    kind, realm, request, cause, values = await self._read(feeding)
                    if kind == "idle":
                        return
                    yield self._message(kind, values, realm=realm, request=request, cause=cause)
                    if kind == "end":
                        return
                # Reading what is already buffered never lets another task run.
                await asyncio.sleep(0)
        finally:
            feeding.cancel()

    async def close(self) -> None:
        await self._process.close()

    async def _feed(self, tick: m.Tick) -> None:
        """Runs beside the reading, so that neither pipe fills and no batch is ever held whole."""
        batch = marshal.dumps(("clock", _json({"now": tick.now, "spent": tick.spent})))
        try:
            for settlement in tick.settled:
                batch += marshal.dumps(self._command(settlement))
                if len(batch) > 1 << 16:
                    self._input.write(batch)
                    batch = b""
                    await self._input.drain()
            self._input.write(batch + marshal.dumps(("yield",)))
        except ConnectionError:
            return
        except Exception:
            self._process.kill()
            raise

    def _command(self, settlement: m.Settlement) -> tuple[Any, ...]:
        starting = self._starting.pop(settlement.id, None)
        known = {"call": settlement.call}
        if settlement.error is not None:
            return "settle", settlement.id, _json({"error": {"message": settlement.error}, **known})
        child = settlement.child
        if child is None or starting is None:
            outcome = {} if settlement.value is ABSENT else {"value": settlement.value}
            return "settle", settlement.id, _json({**outcome, **known})
        depth, phase = starting
        digest = hashlib.sha256(f"{self._seed} {len(self._realms)}".encode()).digest()
        start = {
            "id": settlement.id,
            "random": struct.unpack_from("4i", digest),
            "budget": self._budget,
            "depth": depth,
            "maxDepth": MAX_DEPTH,
            "phase": phase,
        }
        if settlement.value is not ABSENT:
            start["args"] = settlement.value
        self._realms[settlement.id] = (str(child.path), depth)
        self._faults.learn(child)
        return "start", settlement.id, (module_name(child.path), for_runtime(child.modules)), _json(start)

    async def _read(self, feeding: asyncio.Task[None]) -> Any:
        try:
            data = await self._output.readexactly(int.from_bytes(await self._output.readexactly(4)))
        except asyncio.IncompleteReadError:
            if feeding.done():
                feeding.result()
            raise await self._death() from None
        if b"\\ud" in data:
            data = _LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", data)
        return json.loads(data)

    async def _death(self) -> ScriptError:
        code, said = await self._process.ending()
        if code == -signal.SIGPROF:
            return self._faults.halted("spin", "")
        if code is None:
            how = "was lost"
        else:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return ScriptError(f"the script's interpreter {how}{said and ': '}{said}")

    def _message(
        self, kind: str, values: list[Any], *, realm: int, request: int, cause: int
    ) -> m.ScriptMessage:
        match kind, values:
            case "request", [asked, payload, phase, stack, after]:
                source, depth = self._realms[realm]
                if asked == "workflow":
                    self._starting[request] = (depth + 1, phase)
                where = self._faults.where(stack, source)
                return m.Requested(request, asked, payload, phase, source, where, cause, realm, after)
            case "threw", [{"error": error, "after": after}]:
                return m.ChildThrew(request, str(self._faults.thrown(error)), after)
            case "cancel", _:
                return m.Cancelled(request)
            case "print", [text, level]:
                return m.Printed(text, level)
            case "lost", [what, error, stack]:
                where = self._faults.where(stack, self._realms[realm][0], error.partition(": ")[2])
                return m.Printed(f"{where}  {what} gave null: {error}", "warning")
            case "dropped", [what, error, stack, fault]:
                where = self._faults.where(stack, self._realms[realm][0], error.partition(": ")[2])
                return m.Dropped(what, shorten(error, _CAUSE_LIMIT), where, fault)
            case "idle phase", [title]:
                return m.PhaseIdle(title)
            case "phase", [title]:
                return m.PhaseSet(title)
            case "verdict", [outcome, reason]:
                return m.VerdictSet(outcome, reason)
            case "end", [{"error": error}]:
                raise self._faults.thrown(error)
            case "end", [outcome]:
                return m.Returned(outcome.get("value"))
            case "halted", [why, stack]:
                raise self._faults.halted(why, stack)
        raise ScriptError("the script changed JavaScript's built-in objects so that the engine cannot work")


def _json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")
