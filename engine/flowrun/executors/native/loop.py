"""One agent: ask the model, run its tools, and go round until there is a result."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from flowrun.core.data import Data
from flowrun.core.errors import CallFailed, CallRejected
from flowrun.core.messages import RESULT_TOOL, Effort, Reply, Request, ToolSpec, ToolUse
from flowrun.core.text import shorten
from flowrun.core.tool_results import ToolResult
from flowrun.executors import prompts
from flowrun.executors.native.conversation import Conversation
from flowrun.models.base import ContextFull
from flowrun.record import events as e

if TYPE_CHECKING:
    from flowrun.core.schemas import ResultSchema
    from flowrun.executors.repair import Candidate
    from flowrun.tools.workbench import Toolbox

MAX_INVALID_RESULTS = 5
MAX_EVIDENCE_MENDS = 2
MAX_CONTINUATIONS = 3
MAX_RECOVERIES = 3

_ENDINGS = ("end_turn", "stop_sequence", "tool_use", "schema_enforcement_failed")


class Task(Data):
    """All that an agent is asked to do."""

    call: int
    key: str
    label: str
    prompt: str
    shared_head: int
    model: str
    effort: Effort | None
    system: str
    tools: list[ToolSpec]
    max_turns: int
    evidence: bool


@dataclasses.dataclass
class Answer:
    value: Any
    repairs: list[str] = dataclasses.field(default_factory=list)


class Outside(Protocol):
    """The run, as an agent sees it."""

    async def turn(self, request: Request) -> e.Replied:
        """Makes the request, and records its reply."""

    def record(self, event: e.CallEvent, *, hold: bool = False) -> None: ...

    def carry_on(self) -> None:
        """Raises Suspend if the run is stopping."""


class Agent:
    def __init__(
        self,
        task: Task,
        schema: "ResultSchema | None",
        tools: "Toolbox",
        outside: Outside,
        past: Sequence[e.Event],
    ) -> None:
        self._task = task
        self._schema = schema
        self._tools = tools
        self._outside = outside
        self._talk = Conversation(task.prompt)
        for event in past:
            self._talk.apply(event)
        self._layer_gone = self._talk.used_shell

    async def run(self) -> Answer:
        """Raises CallFailed or Suspend."""
        while True:
            reply = self._talk.unanswered
            if reply is None and self._talk.turns >= self._task.max_turns:
                return await self._give_up(
                    CallFailed(f"no answer within its limit of {self._talk.turns} turns")
                )
            if reply is None:
                await self._ask()
            elif answer := await self._respond(reply):
                return answer

    async def _ask(self) -> None:
        task, talk = self._task, self._talk
        summarizing = talk.last_prompted == "summarize"
        if self._layer_gone and not summarizing:
            self._layer_gone = False
            self._say("resumed", prompts.LAYER_GONE)
        if 0 < talk.turns == task.max_turns - 1 and not talk.prompted["last_turn"] and not talk.last_prompted:
            self._say("last_turn", prompts.LAST_TURN)
        request = Request(
            model=task.model,
            system=task.system,
            tools=[] if summarizing else task.tools,
            messages=talk.messages,
            effort=task.effort,
            shared_head=0 if summarizing else task.shared_head,
            json_schema=self._schema.tool_schema
            if self._schema and talk.last_prompted in ("no_result", "mend")
            else None,
            label=task.label,
            key=task.key,
        )
        try:
            talk.apply(await self._outside.turn(request))
        except ContextFull as full:
            self._recover(str(full))

    async def _respond(self, reply: Reply) -> Answer | None:
        stop, message = reply.stop_reason, reply.message
        if stop == "refusal":
            raise CallFailed(f"the model refused{': ' if message.text else ''}{shorten(message.text, 200)}")
        if self._talk.last_prompted == "summarize":
            self._say("fresh", f"{prompts.FRESH}\n\n{message.text}")
        elif stop == "model_context_window_exceeded":
            self._recover("the reply ran into the end of the context")
        elif stop == "max_tokens":
            self._continue(message.tool_uses)
        elif stop not in (*_ENDINGS, "pause_turn"):
            raise CallFailed(f'the reply ended for an unknown reason, "{stop}"')
        elif message.tool_uses:
            return await self._use_tools(message.tool_uses)
        elif stop == "pause_turn":
            self._say("paused", prompts.PAUSED)
        elif self._schema:
            return await self._take_text(self._schema, self._talk.cut_text + message.text)
        elif stop == "schema_enforcement_failed":
            raise CallFailed("the server could not enforce a tool's schema")
        elif (answer := self._talk.cut_text + message.text).strip():
            return Answer(answer)
        elif self._talk.prompted["no_result"]:
            raise CallFailed("ended twice with an empty reply")
        else:
            self._say("no_result", prompts.NO_ANSWER)
        return None

    async def _use_tools(self, uses: list[ToolUse]) -> Answer | None:
        # The result comes last, so that a tool call beside it is not lost.
        for use in sorted(uses, key=lambda use: use.name == RESULT_TOOL):
            if use.id in self._talk.answered:
                continue
            if use.name == RESULT_TOOL and self._schema:
                from flowrun.executors.repair import from_tool_input

                judged = await self._judge(from_tool_input(self._schema, use.input), use.input)
                if isinstance(judged, Answer):
                    return judged
                result = ToolResult(text=judged, is_error=True)
            elif use.id == self._talk.cut_short:
                result = ToolResult(text=prompts.CUT_SHORT, is_error=True)
            else:
                self._outside.carry_on()
                self._add(e.ToolStarted(call=self._task.call, use=use.id, activity=_activity(use)))
                result = await self._tools.run(use.name, use.input)
            self._answer(use, result)
        return None

    async def _take_text(self, schema: "ResultSchema", text: str) -> Answer | None:
        from flowrun.executors.repair import from_text

        candidate = from_text(schema, text)
        judged = await self._judge(candidate, text) if candidate else prompts.NO_RESULT
        if isinstance(judged, Answer):
            return judged
        if candidate and not candidate.problems:
            self._say("mend", judged)
        elif self._talk.prompted["no_result"]:
            cause = f"ended twice without calling {RESULT_TOOL}. Its last words: {shorten(text, 200)}"
            return await self._give_up(CallRejected(cause))
        else:
            self._say("no_result", judged)
        return None

    async def _judge(self, candidate: "Candidate", given: Any) -> Answer | str:
        """The answer, or what to tell the agent."""
        call = self._task.call
        if problems := candidate.problems:
            self._add(e.ResultRefused(call=call, cause="schema", problems=problems, value=given), hold=True)
            if self._talk.refused["schema"] < MAX_INVALID_RESULTS:
                return prompts.invalid_result(problems)
            last = "; ".join(problems[:5])
            cause = f"gave {MAX_INVALID_RESULTS} results that do not fit the schema. The last: {last}"
            return await self._give_up(CallRejected(cause))
        value, problems = await self._checked(candidate.value)
        if problems and self._talk.refused["evidence"] < MAX_EVIDENCE_MENDS:
            self._add(e.ResultRefused(call=call, cause="evidence", problems=problems, value=value), hold=True)
            return prompts.unfound_evidence(problems)
        return Answer(value, candidate.repairs)

    async def _checked(self, value: Any) -> tuple[Any, list[str]]:
        if not self._task.evidence:
            return value, []
        return await self._tools.check_evidence(value, self._talk.seen)

    async def _give_up(self, failure: CallFailed) -> Answer:
        """A valid result that only went back for its citations still stands, with those marked."""
        if not self._talk.unproven:
            raise failure
        value, _ = await self._checked(self._talk.unproven[-1])
        return Answer(value)

    def _continue(self, uses: list[ToolUse]) -> None:
        if self._talk.cuts > MAX_CONTINUATIONS:
            raise CallFailed(
                f"truncated: {self._talk.cuts} replies in a row were cut off at the output limit"
            )
        if not uses:
            self._say("cut_off", prompts.CUT_OFF)
        for use in uses:
            if use.id not in self._talk.answered:
                self._answer(use, ToolResult(text=prompts.CUT_OFF_CALL, is_error=True))

    def _recover(self, cause: str) -> None:
        """History cannot be trimmed, so a separate request sums it up and the conversation starts again."""
        talk = self._talk
        worked = len(talk.messages) > 1 and talk.prompt_tokens
        if not worked or talk.prompted["summarize"] >= MAX_RECOVERIES:
            raise CallFailed(f"its context is full: {cause}")
        # One character for each token that last fitted leaves ample room, in any language.
        log = talk.abridged(min(max(talk.prompt_tokens, 2_000), 200_000))
        self._say("summarize", f"{prompts.SUMMARIZE}\n\n{log}")

    def _answer(self, use: ToolUse, result: ToolResult) -> None:
        if not self._task.evidence:
            result.seen = []
        self._add(e.ToolFinished.of(self._task.call, use.id, use.name, result))

    def _say(self, reason: e.PromptReason, text: str) -> None:
        self._add(e.Prompted(call=self._task.call, reason=reason, text=text))

    def _add(self, event: e.CallEvent, *, hold: bool = False) -> None:
        self._outside.record(event, hold=hold)
        self._talk.apply(event)


def _activity(use: ToolUse) -> str:
    given = use.input if isinstance(use.input, dict) else {}
    subjects = (
        given[key] for key in ("command", "pattern", "file_path", "url", "query", "target") if key in given
    )
    return shorten(f"{use.name} {next(subjects, '')}", 120)
