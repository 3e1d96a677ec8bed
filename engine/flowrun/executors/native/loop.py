"""One agent: ask the model, run its tools, and go round until there is a result."""

from flowrun.core.errors import CallFailed
from flowrun.core.messages import RESULT_TOOL, Reply, Request, ToolUse
from flowrun.core.text import shorten
from flowrun.executors import prompts
from flowrun.executors.base import Task, Turn
from flowrun.executors.native.conversation import Conversation
from flowrun.executors.toolbox import Toolbox
from flowrun.executors.transcript import Transcript
from flowrun.models.base import ContextFull

MAX_CONTINUATIONS = 3
MAX_RECOVERIES = 3

_ENDINGS = ("end_turn", "stop_sequence", "tool_use", "schema_enforcement_failed")


class NativeExecutor:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    async def run(self, task: Task, toolbox: Toolbox, transcript: Transcript) -> None:
        await _Loop(task, toolbox, transcript, self._turn).run()


class _Loop:
    def __init__(self, task: Task, toolbox: Toolbox, transcript: Transcript, turn: Turn) -> None:
        self._task = task
        self._toolbox = toolbox
        self._transcript = transcript
        self._turn = turn
        self._say = transcript.say
        self._talk = Conversation(task.prompt)
        transcript.follow(self._talk.apply)
        self._layer_gone = self._talk.used_shell

    async def run(self) -> None:
        talk, results = self._talk, self._toolbox.results
        while results.answer is None:
            if talk.unanswered:
                await self._respond(talk.unanswered)
            elif talk.turns < self._task.max_turns:
                await self._ask()
            else:
                await results.give_up(CallFailed(f"no answer within its limit of {talk.turns} turns"))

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
            thinks_long=talk.thinks_long,
            shared_head=0 if summarizing else task.shared_head,
            json_schema=task.json_schema if talk.last_prompted == "no_result" else None,
            label=task.label,
            key=task.key,
        )
        try:
            self._transcript.add(await self._turn(request), hold=True)
        except ContextFull as full:
            self._recover(str(full))

    async def _respond(self, reply: Reply) -> None:
        stop, message = reply.stop_reason, reply.message
        if stop == "refusal":
            raise CallFailed(_refusal(reply))
        if self._talk.last_prompted == "summarize":
            self._say("fresh", f"{prompts.FRESH}\n\n{message.text}")
        elif stop == "model_context_window_exceeded":
            self._recover("the reply ran into the end of the context")
        elif stop == "max_tokens":
            self._continue(message.tool_uses)
        elif stop not in (*_ENDINGS, "pause_turn"):
            raise CallFailed(f'the reply ended for an unknown reason, "{stop}"')
        elif message.tool_uses:
            await self._use_tools(message.tool_uses)
        elif stop == "pause_turn":
            self._say("paused", prompts.PAUSED)
        elif stop == "schema_enforcement_failed" and self._task.json_schema is None:
            raise CallFailed("the server could not enforce a tool's schema")
        else:
            await self._toolbox.results.take_text(self._talk.cut_text + message.text)

    async def _use_tools(self, uses: list[ToolUse]) -> None:
        # The result comes last, so that a tool call beside it is not lost.
        for use in sorted(uses, key=lambda use: use.name == RESULT_TOOL):
            if use.id not in self._talk.answered and await self._toolbox.use(use) is None:
                return

    def _continue(self, uses: list[ToolUse]) -> None:
        # Thinking that was cut cannot be continued, so each further try is paid for in full.
        if self._talk.thinking_cuts > 1:
            raise CallFailed(
                "truncated: the model was still thinking at the output limit, twice in a row. "
                "Lower its effort, give it a smaller task, or raise its provider's max_tokens"
            )
        if self._talk.cuts > MAX_CONTINUATIONS:
            raise CallFailed(
                f"truncated: {self._talk.cuts} replies in a row were cut off at the output limit"
            )
        if not uses:
            self._say("cut_off", prompts.CUT_THINKING if self._talk.thinking_cuts else prompts.CUT_OFF)
        for use in uses:
            if use.id not in self._talk.answered:
                self._toolbox.decline(use, prompts.CUT_OFF_CALL)

    def _recover(self, cause: str) -> None:
        """History cannot be trimmed, so a separate request sums it up and the conversation starts again."""
        talk = self._talk
        worked = len(talk.messages) > 1 and talk.prompt_tokens
        if not worked or talk.prompted["summarize"] >= MAX_RECOVERIES:
            raise CallFailed(f"its context is full: {cause}")
        # One character for each token that last fitted leaves ample room, in any language.
        log = talk.abridged(min(max(talk.prompt_tokens, 2_000), 200_000))
        self._say("summarize", f"{prompts.SUMMARIZE}\n\n{log}")


def _refusal(reply: Reply) -> str:
    details = reply.stop_details or {}
    category = f" ({shorten(str(details['category']), 50)})" if details.get("category") else ""
    words = shorten(str(details.get("explanation") or ""), 500) or shorten(reply.message.text, 200)
    return f"the model refused{category}{': ' if words else ''}{words}"
