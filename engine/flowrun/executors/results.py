"""Decides whether what an agent gives is its answer: it checks the schema and the citations."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from flowrun.core.errors import CallFailed, CallRejected
from flowrun.core.messages import RESULT_TOOL
from flowrun.core.text import shorten
from flowrun.core.tool_results import ToolResult
from flowrun.executors import prompts
from flowrun.executors.transcript import Transcript
from flowrun.record import events as e

if TYPE_CHECKING:
    from flowrun.core.schemas import ResultSchema
    from flowrun.executors.repair import Candidate

MAX_INVALID_RESULTS = 5
MAX_EVIDENCE_MENDS = 2

EvidenceCheck = Callable[[Any, Sequence[ToolResult]], Awaitable[tuple[Any, list[str]]]]
"""Gives a result with each citation marked, and what is wrong with those that were not found."""


class Results:
    """Its methods raise CallFailed once the agent has had all its tries."""

    def __init__(
        self, schema: "ResultSchema | None", evidence: EvidenceCheck | None, transcript: Transcript
    ) -> None:
        self.schema = schema
        self.evidence = evidence
        self.answer: e.CallFinished | None = None
        self._transcript = transcript
        self._seen: list[ToolResult] = []
        self._refused: Counter[str] = Counter()
        self._reminded = False
        self._unproven: list[Any] = []
        """Valid results that went back for their citations."""
        transcript.follow(self._apply)

    @property
    def next_ref(self) -> str:
        return f"t{len(self._seen) + 1}"

    def _apply(self, event: e.Event) -> None:
        match event:
            case e.ToolFinished() if event.result:
                self._seen += [event.result] * bool(event.result.ref or event.result.seen)
            case e.Prompted(reason="no_result"):
                self._reminded = True
            case e.Prompted(reason="mend"):
                # It has its tools back, so it may need one more reminder at the end.
                self._reminded = False
            case e.ResultRefused():
                self._refused[event.cause] += 1
                if event.cause == "evidence":
                    self._unproven.append(event.value)

    async def take_tool_input(self, schema: "ResultSchema", given: Any) -> str | None:
        """What to tell the agent, unless there is now an answer."""
        from flowrun.executors.repair import from_tool_input

        return await self._judge(from_tool_input(schema, given), given)

    async def take_text(self, text: str) -> None:
        """The agent ended with these words. Unless they are its answer, the transcript asks it to go on."""
        if self.schema:
            await self._take_json(self.schema, text)
        elif text.strip():
            self._accept(text)
        elif self._reminded:
            raise CallFailed("ended twice with an empty reply")
        else:
            self._transcript.say("no_result", prompts.NO_ANSWER)

    async def give_up(self, failure: CallFailed) -> None:
        """A valid result that only went back for its citations still stands, with those marked."""
        if not self._unproven:
            raise failure
        self._accept((await self._checked(self._unproven[-1]))[0])

    async def _take_json(self, schema: "ResultSchema", text: str) -> None:
        from flowrun.executors.repair import from_text

        candidate = from_text(schema, text)
        objection = await self._judge(candidate, text) if candidate else prompts.NO_RESULT
        if objection is None:
            return
        if candidate and not candidate.problems:
            self._transcript.say("mend", objection)
        elif self._reminded:
            words = f". Its last words: {shorten(text, 200)}"
            await self.give_up(CallRejected(f"ended twice without calling {RESULT_TOOL}", detail=words))
        else:
            self._transcript.say("no_result", objection)

    async def _judge(self, candidate: "Candidate", given: Any) -> str | None:
        call, add = self._transcript.call, self._transcript.add
        if problems := candidate.problems:
            add(e.ResultRefused(call=call, cause="schema", problems=problems, value=given), hold=True)
            if self._refused["schema"] < MAX_INVALID_RESULTS:
                return "\n".join([prompts.INVALID_RESULT, *problems])
            last = "; ".join(problems[:5])
            cause = f"gave {MAX_INVALID_RESULTS} results that do not fit the schema. The last: {last}"
            await self.give_up(CallRejected(cause))
            return None
        value, problems = await self._checked(candidate.value)
        if problems and self._refused["evidence"] < MAX_EVIDENCE_MENDS:
            add(e.ResultRefused(call=call, cause="evidence", problems=problems, value=value), hold=True)
            return "\n".join([prompts.UNFOUND, *problems])
        self._accept(value, *candidate.repairs)
        return None

    def _accept(self, value: Any, *repairs: str) -> None:
        self.answer = e.CallFinished(call=self._transcript.call, result=value, repairs=list(repairs))

    async def _checked(self, value: Any) -> tuple[Any, list[str]]:
        return await self.evidence(value, self._seen) if self.evidence else (value, [])
