"""Turns QuickJS's stacks into places in the author's own files, and failures into messages."""

import json
from pathlib import Path
from typing import Any

from flowrun.core.errors import ScriptError
from flowrun.core.text import shorten
from flowrun.definitions.workflows.syntax import Place, Source, shown_path
from flowrun.script import locate
from flowrun.script.loader import Module, Workflow, is_bundled, places_in
from flowrun.script.watchdog import MEMORY_LIMIT

_CALLERS_SHOWN = 4
_MESSAGE_LIMIT = 8000
NODE_ADVICE = {
    "require": "A workflow has no Node.js: use import, flow.read or flow.exec",
    "process": "A workflow has no Node.js: pass values in as args",
    "fetch": "Use flow.fetch",
}
_ADVICE = {
    "Maximum call stack size exceeded": "The stack overflowed: look for an endless recursion",
    **{f"{name} is not defined": advice for name, advice in NODE_ADVICE.items()},
}


class Faults:
    def __init__(self, spin_seconds: float) -> None:
        self._spin_seconds = spin_seconds
        self._modules: dict[str, Module] = {}
        self._workflows: list[Path] = []
        self._wheres: dict[tuple[str, str], str] = {}

    def learn(self, workflow: Workflow) -> None:
        self._modules |= workflow.modules
        if workflow.path not in self._workflows:
            self._workflows.append(workflow.path)

    def where(self, stack: str, workflow_path: str, message: str = "") -> str:
        """The place of a request, or with `message`, of an error."""
        key = (stack, message[:200])
        if key not in self._wheres:
            self._wheres[key] = str(next(iter(self._places(stack, message)), ""))
        return self._wheres[key] or shown_path(Path(workflow_path))

    def thrown(self, error: dict[str, Any]) -> ScriptError:
        if "thrown" in error:
            value = error["thrown"]
            text = shorten(json.dumps(value, ensure_ascii=False), _MESSAGE_LIMIT)
            return self._error(f"the script threw {text}", locate.only_throw(self._own_sources(), value))
        name, message = error["name"], error["message"]
        places = self._places(error["stack"], message)
        if message in _ADVICE:
            message += f". {_ADVICE[message]}"
        elif len(message) > _MESSAGE_LIMIT:
            message = message[:_MESSAGE_LIMIT] + "…"
        if name == "Error" and message and places and all(is_bundled(one.source.path) for one in places):
            # A bundled workflow throws a plain Error about its input, which its source would not explain.
            return ScriptError(message)
        return self._error(message if name == "Error" and message else f"{name}: {message}", places)

    def halted(self, cause: str, stack: str) -> ScriptError:
        places = self._places(stack)[:1]
        if cause == "memory":
            limit = f"the limit is {MEMORY_LIMIT >> 20} MiB"
            advice = "Look for an endless loop, or keep less at once"
            return self._error(f"the script ran out of memory ({limit}). {advice}", places)
        return self._error(
            f"the script ran for {self._spin_seconds:g} s without waiting for an agent, a step or a timer. "
            "Look for an endless loop",
            [*map(locate.at_loop, places)] or locate.only_open_loop(self._own_sources()),
        )

    def _places(self, stack: str, message: str = "") -> list[Place]:
        """A frame of the bundled library is of use only where the author's own code has none."""
        top, _, rest = stack.partition("\n")
        places = [locate.at_fault(place, message) for place in places_in(top, self._modules)]
        places += map(locate.at_call, dict.fromkeys(places_in(rest, self._modules)))
        places = list(dict.fromkeys(places))
        return [place for place in places if self._is_own(place.source)] or places

    def _is_own(self, source: Source) -> bool:
        return source.path in self._workflows or not is_bundled(source.path)

    def _own_sources(self) -> list[Source]:
        return [module.source for module in self._modules.values() if self._is_own(module.source)]

    def _error(self, message: str, places: list[Place]) -> ScriptError:
        if not places:
            return ScriptError(f"{shown_path(self._workflows[0])}  {message}")
        callers = "".join(f"\n  called from {place}" for place in places[1 : _CALLERS_SHOWN + 1])
        return ScriptError(places[0].report(message) + callers)
