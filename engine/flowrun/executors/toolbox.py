"""An agent's tools as an executor gets them: each use is recorded, and the result tool checks its input."""

import json
from collections.abc import Callable
from typing import Any, Protocol

from flowrun.core.messages import RESULT_TOOL, ToolUse
from flowrun.core.text import clip, shorten
from flowrun.core.tool_results import ToolResult
from flowrun.executors import prompts
from flowrun.executors.results import Results
from flowrun.executors.transcript import Transcript
from flowrun.record import events as e

_ASKED = 6000


class ToolRunner(Protocol):
    async def run(self, name: str, arguments: Any) -> ToolResult: ...


class Toolbox:
    def __init__(
        self, tools: ToolRunner, results: Results, transcript: Transcript, carry_on: Callable[[], None]
    ) -> None:
        """`carry_on` raises Suspend if the run is stopping."""
        self.results = results
        self._tools = tools
        self._transcript = transcript
        self._carry_on = carry_on
        self._running: str | None = None
        self._cut_short: str | None = None
        """The tool use whose effect began, and whose end was never recorded."""
        transcript.follow(self._apply)

    def _apply(self, event: e.Event) -> None:
        match event:
            case e.ToolStarted():
                self._running = event.use
            case e.EffectStarted():
                self._cut_short = self._running
            case e.GrantAsked() | e.ToolFinished():
                self._cut_short = None

    async def use(self, use: ToolUse) -> ToolResult | None:
        """None if that was the answer, and it was accepted. Raises CallFailed or Suspend."""
        if use.name == RESULT_TOOL and self.results.schema:
            objection = await self.results.take_tool_input(self.results.schema, use.input)
            return None if objection is None else self.decline(use, objection)
        if use.id == self._cut_short:
            return self.decline(use, prompts.CUT_SHORT)
        self._carry_on()
        self._transcript.add(e.ToolStarted(call=self._transcript.call, use=use.id, activity=_activity(use)))
        result = await self._tools.run(use.name, use.input)
        if self.results.evidence:
            result.ref = self.results.next_ref
            result.asked = clip(f"{use.name} {json.dumps(use.input, ensure_ascii=False)}", _ASKED)
        else:
            result.seen = []
        return self._finish(use, result)

    def decline(self, use: ToolUse, why: str) -> ToolResult:
        return self._finish(use, ToolResult(text=why, is_error=True))

    def _finish(self, use: ToolUse, result: ToolResult) -> ToolResult:
        self._transcript.add(e.ToolFinished.of(self._transcript.call, use.id, use.name, result))
        return result


def _activity(use: ToolUse) -> str:
    given = use.input if isinstance(use.input, dict) else {}
    subjects = (
        given[key] for key in ("command", "pattern", "file_path", "url", "query", "target") if key in given
    )
    return shorten(f"{use.name} {next(subjects, '')}", 120)
