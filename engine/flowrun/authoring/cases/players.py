"""The model and the person of a case: they say what the case gives them, and note what does not fit."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flowrun.authoring.cases.file import Case, ScriptedReply
from flowrun.authoring.cases.matching import excerpt, text_problems
from flowrun.core.errors import CallFailed, CallRejected, Suspend
from flowrun.core.messages import RESULT_TOOL, Reply, Request
from flowrun.core.schemas import schema_of
from flowrun.core.text import shorten
from flowrun.record import events as e
from flowrun.record.state import RunState


@dataclass
class _Call:
    issued: e.CallIssued
    reply: ScriptedReply | None = None
    turns: int = 0

    def __str__(self) -> str:
        return f'"{self.issued.label}"'


class ScriptedModel:
    def __init__(self, case: Case) -> None:
        self.faults: list[str] = []
        """Why the case cannot be played as written. The run stops at the first."""
        self.problems: list[str] = []
        self.notes: list[str] = []
        """What may explain a failure."""
        self.used: set[ScriptedReply] = set()
        self._replies = [*case.replies, *case.default_replies]
        self._calls: dict[int, _Call] = {}
        self._by_key: dict[str, _Call] = {}
        self._unassigned: dict[int, _Call] = {}

    def follow(self, event: e.Event, state: RunState) -> None:
        """The run's listener."""
        match event:
            case e.CallIssued(kind="agent"):
                call = _Call(event.model_copy())
                self._calls[event.call] = self._unassigned[event.call] = self._by_key[event.key] = call
            case e.CallFinished() | e.CallAbandoned():
                self._unassigned.pop(event.call, None)
            case e.ResultRefused(cause="schema"):
                call = self._calls[event.call]
                head = f"the result for {call} does not fit the call's schema:"
                self._fault(call, "\n".join([head, *event.problems]))
            case e.ResultRefused():
                self.notes += [f"{self._calls[event.call]} cited {problem}" for problem in event.problems]
            case e.ToolFinished() if event.call in self._calls and event.name != RESULT_TOOL and event.result:
                self._check_output(self._calls[event.call], event.result.text, failed=event.result.is_error)

    async def complete(self, request: Request, progress: Callable[[], None]) -> Reply:
        if request.web_search is not None:
            return Reply(content=[{"type": "text", "text": "No results."}])
        call = self._by_key[request.key]
        if not call.turns:
            self._begin(call)
        if self.faults or call.reply is None:
            raise Suspend("the case cannot go on")
        spec, turn = call.reply.spec, call.turns
        call.turns += 1
        if turn < len(tools := spec.get("tools", [])):
            return _tool_use(turn, tools[turn]["name"], tools[turn]["input"])
        if "dead" in spec:
            raise CallFailed("the case says that this agent is dead")
        if "rejects" in spec:
            raise CallRejected(spec["rejects"])
        if "text" in spec:
            return Reply(content=[{"type": "text", "text": spec["text"]}])
        wrapped = schema_of(json.dumps(call.issued.options["schema"])).wrapped
        return _tool_use(turn, RESULT_TOOL, {"value": spec["result"]} if wrapped else spec["result"])

    def _begin(self, call: _Call) -> None:
        # Lists are dealt out in the order of the script's calls, whichever agent happens to ask first.
        for number in [number for number in self._unassigned if number <= call.issued.call]:
            self._assign(self._unassigned.pop(number))
        if call.reply is None:
            spent = any(reply.fits(call.issued.label) and reply.once for reply in self.used)
            lack = "no reply is left" if spent else "there is no reply"
            prompt = excerpt(shorten(call.issued.prompt, 300))
            self._fault(call, f"{lack} for {call}, called at {call.issued.where} with the prompt:\n{prompt}")
            return
        spec, structured = call.reply.spec, call.issued.options.get("schema") is not None
        if "text" in spec and structured:
            self._fault(call, f"{call} has a schema, so its reply needs `result` and not text")
        if "result" in spec and not structured:
            self._fault(call, f"{call} has no schema, so its reply needs `text` and not `result`")
        if "prompt" in spec:
            what = f"{call.reply.where}  the prompt of {call}"
            self.problems += text_problems(what, spec["prompt"], call.issued.prompt)

    def _assign(self, call: _Call) -> None:
        for reply in self._replies:
            meant = reply.fits(call.issued.label) and reply.spec.get("when", "") in call.issued.prompt
            if meant and not (reply.once and reply in self.used):
                call.reply = reply
                self.used.add(reply)
                return

    def _check_output(self, call: _Call, output: str, *, failed: bool) -> None:
        assert call.reply
        tool = call.reply.spec["tools"][call.turns - 1]
        what = f"tool call {call.turns} ({tool['name']}) of {call}"
        if "output" in tool:
            self.problems += text_problems(
                f"{call.reply.where}  the output of {what}", tool["output"], output
            )
        elif failed:
            self.notes.append(f"{what} failed: {shorten(output, 300)}")

    def _fault(self, call: _Call, text: str) -> None:
        self.faults.append(f"{call.reply.where}  {text}" if call.reply else text)


def _tool_use(turn: int, name: str, given: Any) -> Reply:
    block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": given}
    return Reply(content=[block], stop_reason="tool_use")


class ScriptedPerson:
    def __init__(self, answers: Sequence[str]) -> None:
        self.left = list(answers)
        self.faults: list[str] = []

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        if not self.left:
            return None
        answer = self.left.pop(0)
        if choices and answer not in choices:
            self.faults.append(f"the answer {answer!r} is not among the choices: {', '.join(choices)}")
            return None
        return answer
