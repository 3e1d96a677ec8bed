"""Puts questions to the user: for a grant, or for flow.ask."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from flowrun.core.errors import Suspend, UsageError
from flowrun.core.text import shorten
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.time_limits import TimeLimits


class Person(Protocol):
    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        """One of `choices` if there are any. None if no answer can be had, which suspends the run."""


@dataclass(kw_only=True)
class Questions:
    ceiling: Ceiling
    recorder: Recorder
    halt: Halt
    time_limits: TimeLimits
    person: Person | None
    waits: bool
    on_asked: Callable[[e.QuestionAsked], None]
    asks_grants: bool
    answers: Mapping[str, str]
    """Those that were given before this attempt began, by call key."""
    reachable: bool = True
    """False if the run has no socket, so that it would wait for a client without end."""

    def __post_init__(self) -> None:
        self._one_grant, self._one_prompt = asyncio.Lock(), asyncio.Lock()
        self._open: dict[int, tuple[e.QuestionAsked, asyncio.Future[str]]] = {}

    def answer(self, question: int, text: str) -> None:
        """All that follows from the answer is recorded in one write, so that a kill cannot lose a part."""
        if question not in self._open:
            run = self.recorder.state.created.id
            raise UsageError(
                f"question {question} is not open. See what the run waits on: flowrun show {run}"
            )
        asked, answered = self._open[question]
        if (choice := choose(text, asked.choices)) is None:
            raise UsageError(f'"{shorten(text, 80)}" is not one of: {", ".join(asked.choices)}')
        del self._open[question]
        if asked.grant:
            only = asked.call if choice == "agent" else None
            if only is None:
                self.ceiling.answer(Grant.parse(asked.grant), choice == "yes")
            self.recorder.add(e.GrantDecided(grant=asked.grant, allowed=choice != "no", only=only), hold=True)
        self.recorder.add(e.QuestionClosed(call=asked.call, question=question, answer=choice))
        answered.set_result(choice)

    async def grant(self, call: CallState, grant: Grant, reason: str) -> bool:
        self.recorder.add(e.GrantAsked(call=call.id, grant=str(grant)))
        who, choices = "the workflow", ["yes", "no"]
        if call.kind == "agent":
            who = f'"{call.label}"'
            choices.append("agent")
        wish = f"{who} wants to {reason}"
        question = f"{wish}. Allow {grant} for this run?"
        with self.time_limits.paused(call.id):
            async with self._one_grant:
                # Another agent may have got the answer while this one waited.
                if (decision := self.ceiling.with_own(lambda: call.given).decide(grant)) != "ask":
                    return decision == "allow"
                asked = e.QuestionAsked(call=call.id, text=question, choices=choices, grant=str(grant))
                answer = await self._put(asked) if self.asks_grants else None
        if answer is None:
            advice = f"which needs the grant {grant}. To go on without it, use --deny {grant.kind}"
            raise Suspend(f"{wish}, {advice}", flags=("--allow", str(grant)))
        return answer != "no"

    async def ask(self, call: CallState, question: str, choices: Sequence[str]) -> str:
        if call.key in self.answers:
            return self.answers[call.key]
        answer = await self._put(e.QuestionAsked(call=call.id, text=question, choices=list(choices)))
        if answer is None:
            listed = f" ({' / '.join(choices)})" if choices else ""
            raise Suspend(f"the workflow asks: {question}{listed}", flags=("--answer", "ANSWER"))
        return answer

    async def _put(self, asked: e.QuestionAsked) -> str | None:
        """The first to answer counts: the person, or another client of the run's control."""
        if not (self.person or (self.waits and self.reachable)) or self.halt.stopped:
            return None
        answered: asyncio.Future[str] = asyncio.Future()
        self.recorder.add(asked)
        self._open[asked.id] = asked, answered
        self.on_asked(asked)
        # A run that is stopping waits for its calls, so they must not wait for a person.
        others: list[asyncio.Future[Any]] = [asyncio.create_task(self.halt.wait())]
        if self.person:
            others.append(asyncio.create_task(self._prompt(self.person, asked)))
        try:
            done, _ = await asyncio.wait([answered, *others], return_when=asyncio.FIRST_COMPLETED)
            for one in done:
                one.result()
            return answered.result() if answered.done() else None
        finally:
            if self._open.pop(asked.id, None):
                self.recorder.add(e.QuestionClosed(call=asked.call, question=asked.id))
            for task in others:
                task.cancel()
            await asyncio.wait(others)

    async def _prompt(self, person: Person, asked: e.QuestionAsked) -> None:
        async with self._one_prompt:
            answer = await person.ask(asked.prompt, asked.choices)
            if answer is not None and asked.id in self._open:
                self.answer(asked.id, answer)


def choose(answer: str, choices: Sequence[str]) -> str | None:
    """The choice that an answer names, in any letter case; the answer itself if there are no choices."""
    if not choices or answer in choices:
        return answer
    wanted = answer.strip().casefold()
    return next((choice for choice in choices if choice.strip().casefold() == wanted), None)
