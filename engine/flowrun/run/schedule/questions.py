"""Puts questions to the user: for a grant, or for flow.ask."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from flowrun.core.errors import Suspend
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState


class Person(Protocol):
    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        """One of `choices` if there are any. None if no answer can be had, which suspends the run."""


@dataclass(frozen=True, slots=True, eq=False)
class Question:
    text: str
    choices: Sequence[str]


@dataclass(kw_only=True)
class Questions:
    ceiling: Ceiling
    recorder: Recorder
    person: Person | None
    asks_grants: bool
    answers: Mapping[str, str]
    """From `resume --answer`, by call key."""

    def __post_init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._open: dict[Question, asyncio.Future[str | None]] = {}

    @property
    def waiting(self) -> list[Question]:
        return [question for question, answered in self._open.items() if not answered.done()]

    def answer(self, question: Question, text: str) -> bool:
        """False if it is not waiting, or `text` is none of its choices."""
        if question not in self.waiting or (choice := choose(text, question.choices)) is None:
            return False
        self._open[question].set_result(choice)
        return True

    async def grant(self, call: CallState, grant: Grant, reason: str) -> bool:
        self.recorder.add(e.GrantAsked(call=call.id, grant=str(grant)))
        async with self._one_at_a_time:
            # Another agent may have got the answer while this one waited.
            if (decision := self.ceiling.decide(grant)) != "ask":
                return decision == "allow"
            who = f'"{call.label}"' if call.kind == "agent" else "the workflow"
            wish = f"{who} wants to {reason}"
            question = f"{wish}. Allow {grant} for this run?"
            answer = await self._put(question, ("yes", "no")) if self.asks_grants else None
            if answer is None:
                advice = f"which needs the grant {grant}. To go on without it, use --deny {grant.kind}"
                raise Suspend(f"{wish}, {advice}", flags=("--allow", str(grant)))
            self.ceiling.answer(grant, answer == "yes")
            self.recorder.add(e.GrantDecided(grant=str(grant), allowed=answer == "yes"))
            return answer == "yes"

    async def ask(self, key: str, question: str, choices: Sequence[str]) -> str:
        if key in self.answers:
            return self.answers[key]
        async with self._one_at_a_time:
            answer = await self._put(question, choices)
        if answer is None:
            listed = f" ({' / '.join(choices)})" if choices else ""
            raise Suspend(f"the workflow asks: {question}{listed}", flags=("--answer", "ANSWER"))
        return answer

    async def _put(self, question: str, choices: Sequence[str]) -> str | None:
        """The first to answer counts: the person, or another client of the run's control."""
        if self.person is None:
            return None
        answered = self._open[posed := Question(question, choices)] = asyncio.Future()
        asking = asyncio.create_task(self.person.ask(question, choices))
        try:
            await asyncio.wait([answered, asking], return_when=asyncio.FIRST_COMPLETED)
            return (answered if answered.done() else asking).result()
        finally:
            del self._open[posed]
            asking.cancel()
            await asyncio.wait([asking])


def choose(answer: str, choices: Sequence[str]) -> str | None:
    """The choice that an answer names, in any letter case; the answer itself if there are no choices."""
    if not choices or answer in choices:
        return answer
    return next((choice for choice in choices if choice.casefold() == answer.strip().casefold()), None)
