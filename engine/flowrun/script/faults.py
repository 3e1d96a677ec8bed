"""Turns QuickJS's stacks into places in the author's own files, and failures into messages."""

import json
from pathlib import Path
from typing import Any

from flowrun.errors import ScriptError
from flowrun.script.loader import Module, Workflow, is_bundled, places_in
from flowrun.script.syntax import Place, shown_path
from flowrun.script.watchdog import MEMORY_LIMIT
from flowrun.text import shorten

_CALLERS_SHOWN = 4
_ADVICE = {
    "Maximum call stack size exceeded": "The stack overflowed: look for a function that calls itself without end",
    "require is not defined": "A workflow has no Node.js: use import, flow.read or flow.exec",
    "process is not defined": "A workflow has no Node.js: pass values in as args",
    "fetch is not defined": "Use flow.fetch",
}


class Faults:
    def __init__(self, spin_seconds: float) -> None:
        self._spin_seconds = spin_seconds
        self._modules: dict[str, Module] = {}
        self._workflows: list[Path] = []
        self._wheres: dict[str, str] = {}

    def learn(self, workflow: Workflow) -> None:
        self._modules |= workflow.modules
        if workflow.path not in self._workflows:
            self._workflows.append(workflow.path)

    def where(self, stack: str, workflow_path: str) -> str:
        if stack not in self._wheres:
            self._wheres[stack] = str(next(iter(self._places(stack)), ""))
        return self._wheres[stack] or shown_path(Path(workflow_path))

    def thrown(self, error: dict[str, Any]) -> ScriptError:
        if "thrown" in error:
            value = error["thrown"]
            text = value if isinstance(value, str) else shorten(json.dumps(value, ensure_ascii=False), 2000)
            return self._error(f"the script threw {text}", self._places(error.get("stack", "")))
        message = error["message"]
        if message in _ADVICE:
            message += f". {_ADVICE[message]}"
        named = message if error["name"] == "Error" and message else f"{error['name']}: {message}"
        return self._error(named, self._places(error["stack"]))

    def halted(self, cause: str, stack: str) -> ScriptError:
        if cause == "spin":
            message = (
                f"the script ran for {self._spin_seconds:g} s without waiting for an agent, a step or a timer. "
                "Look for an endless loop"
            )
        else:
            message = (
                f"the script ran out of memory (the limit is {MEMORY_LIMIT >> 20} MiB). "
                "Look for an endless loop, or keep less at once"
            )
        return self._error(message, self._places(stack))

    def _places(self, stack: str) -> list[Place]:
        """A frame of the bundled library is of use only where the author's own code has none."""
        places = list(dict.fromkeys(places_in(stack, self._modules)))
        own = [one for one in places if one.source.path in self._workflows or not is_bundled(one.source.path)]
        return own or places

    def _error(self, message: str, places: list[Place]) -> ScriptError:
        if not places:
            return ScriptError(f"{shown_path(self._workflows[0])}  {message}" if self._workflows else message)
        callers = "".join(f"\n  called from {place}" for place in places[1 : _CALLERS_SHOWN + 1])
        return ScriptError(places[0].report(message) + callers)
