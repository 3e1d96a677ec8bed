"""The tools that a coding agent is offered. None takes a setting, resumes a run or answers a question."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from flowrun.core import VERSION
from flowrun.core.errors import FlowrunError
from flowrun.core.text import clip, printable, shorten, well_formed
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record
from flowrun.run.steering.client import stop_run, wait_for_end
from flowrun.serve.brief import brief, headline, succeeded
from flowrun.serve.mcp.runs import ServedRuns
from flowrun.views.document import open_run
from flowrun.views.result import readable

# Codex gives up on a tool call after 60 seconds.
_LONGEST_WAIT = 50
_PAGE = 16_000
_WARNINGS = 2000
_INSTRUCTIONS = (
    "flowrun runs workflows of AI agents on this project, such as a verification of claims or a review. "
    "Call list_workflows, then start_workflow, then wait_for_run until the run has ended. "
    "The user has set what runs may do and spend, and you cannot change that."
)

_Run = Annotated[str, Field(description="The id that start_workflow gave.")]


def build_server(runs: ServedRuns) -> MCPServer:
    server = MCPServer("flowrun", version=VERSION, instructions=_INSTRUCTIONS, log_level="WARNING")
    tools = _Tools(runs)
    for tool in (tools.list_workflows, tools.wait_for_run, tools.read_result):
        server.add_tool(tool, annotations=ToolAnnotations(read_only_hint=True))
    for action in (tools.start_workflow, tools.stop_run):
        server.add_tool(action)
    return server


class _Tools:
    def __init__(self, runs: ServedRuns) -> None:
        self._runs = runs
        self._told: set[tuple[str, int]] = set()
        """The questions that a wait has already been cut short for."""

    def list_workflows(self, workflow: str | None = None) -> CallToolResult:
        """Lists the workflows that you can start. Name one to get the JSON Schema of its args."""
        with _explained():
            if workflow:
                meta = self._runs.load(workflow).meta
                schema = json.dumps(meta.args, ensure_ascii=False) if meta.args else "not declared"
                return _text("\n".join(filter(None, (meta.description, meta.when_to_use, f"args: {schema}"))))
            rows = [
                f"{'flowrun:' * (one.origin == 'bundled')}{one.name}: "
                + shorten(f"does not load: {one.problem}" if one.problem else one.meta.description or "", 200)
                for one in self._runs.catalog().entries()
                if one.origin == "bundled" or not one.shadowed
            ]
            return _text("\n".join(rows))

    def start_workflow(
        self,
        workflow: Annotated[str, Field(description="A listed name, or the path of a script in the project.")],
        args: Annotated[Any, Field(description="As its schema says. Text fills its first property.")] = None,
    ) -> CallToolResult:
        """Starts a workflow in the background, and gives the run's id. Runs go one at a time."""
        with _explained():
            run = self._runs.start(workflow, args)
        return _text(
            f"Run {run} has started, and has no result yet. Call wait_for_run for it. "
            f"The user can watch it with: flowrun attach {run}"
        )

    async def wait_for_run(
        self,
        run: _Run,
        seconds: Annotated[float, Field(ge=0, description=f"At most {_LONGEST_WAIT}.")] = _LONGEST_WAIT,
    ) -> CallToolResult:
        """Waits for a run, and gives a short result once it has ended. Until then, call this again."""
        deadline = time.monotonic() + min(seconds, _LONGEST_WAIT)
        with _explained():
            files = self._runs.files(run)
            while not await asyncio.to_thread(wait_for_end, files, min(0.5, deadline - time.monotonic())):
                if self._asks_anew(files) or time.monotonic() >= deadline:
                    break
            return await asyncio.to_thread(self._report, files)

    def read_result(self, run: _Run, offset: Annotated[int, Field(ge=0)] = 0) -> CallToolResult:
        """Gives a run's whole result, a page at a time. Use it only if the short result lacks something."""
        with _explained(), open_run(self._runs.files(run)) as document:
            state, end = document.state, offset + _PAGE
            if not state.ended or state.ended.error is not None:
                return _text(brief(document), failed=True)
            whole = readable(document.result)
            more = f"\n[{len(whole) - end:,} more characters. Go on with offset {end}.]" * (len(whole) > end)
            return _text(f"{headline(state)}\n\n{whole[offset:end]}{more}", failed=not succeeded(state))

    def stop_run(self, run: _Run) -> CallToolResult:
        """Stops a run that you started. The user can resume it."""
        with _explained():
            files = self._runs.files(run)
            if not files.is_live():
                return self._report(files)
            stop_run(files)
            return self._report(files, stopped=True)

    def _report(self, files: RunFiles, *, stopped: bool = False) -> CallToolResult:
        with open_run(files) as document:
            state, text = document.state, brief(document)
        # Nobody watches the run, so this is the only place where its warnings are seen.
        if warnings := "\n".join(f"Warning: {one.text}" for one in state.log if one.by_engine):
            text += f"\n\n{printable(clip(warnings, _WARNINGS))}"
        if state.status != "running":
            # It lets go of its lock a moment after its end, and the next run may start only then.
            wait_for_end(files, 5)
            self._runs.settle(files.id)
        expected = state.status == ("interrupted" if stopped else "running")
        return _text(text, failed=not (expected or succeeded(state)))

    def _asks_anew(self, files: RunFiles) -> bool:
        with Record(files.record) as record:
            asked = record.last(e.QuestionAsked, full=False)
        if asked is None or (files.id, asked.id) in self._told:
            return False
        self._told.add((files.id, asked.id))
        return True


@contextmanager
def _explained() -> Iterator[None]:
    """The library keeps the message of any other error from the model."""
    try:
        yield
    except (FlowrunError, OSError) as error:
        raise ToolError(well_formed(printable(str(error)))) from None


def _text(text: str, *, failed: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=well_formed(text))], is_error=failed)
