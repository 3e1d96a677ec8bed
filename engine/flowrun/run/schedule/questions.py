"""Puts questions to the user: for a grant, or for flow.ask."""

import asyncio
from collections.abc import Mapping, Sequence

from flowrun.core.errors import Suspend
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.run.hooks import Hooks


class Questions:
    def __init__(self, hooks: Hooks, ceiling: Ceiling, recorder: Recorder, answers: Mapping[str, str]):
        """`answers` come from `resume --answer`, by call key."""
        self._hooks = hooks
        self._ceiling = ceiling
        self._recorder = recorder
        self._answers = answers
        self._turn = asyncio.Lock()
        self.decided = 0
        """How many grants the user has given or refused."""

    async def grant(self, grant: Grant, who: str, reason: str) -> bool:
        async with self._turn:
            # Another agent may have got the answer while this one waited.
            if (decision := self._ceiling.decide(grant)) != "ask":
                return decision == "allow"
            wish = f"{who} wants to {reason}"
            question = f"{wish}. Allow {grant} for this run?"
            answer = await self._put(question, ("yes", "no")) if self._hooks.asks_grants else None
            if answer is None:
                advice = f"which needs the grant {grant}. To go on without it, use --deny {grant.kind}"
                raise Suspend(f"{wish}, {advice}", flags=("--allow", str(grant)))
            self._ceiling.answer(grant, answer == "yes")
            self.decided += 1
            self._recorder.add(e.GrantDecided(grant=str(grant), allowed=answer == "yes"))
            return answer == "yes"

    async def ask(self, key: str, question: str, choices: Sequence[str]) -> str:
        if key in self._answers:
            return self._answers[key]
        async with self._turn:
            answer = await self._put(question, choices)
        if answer is None:
            listed = f" ({' / '.join(choices)})" if choices else ""
            raise Suspend(f"the workflow asks: {question}{listed}", flags=("--answer", "ANSWER"))
        return answer

    async def _put(self, question: str, choices: Sequence[str]) -> str | None:
        return await self._hooks.person.ask(question, choices) if self._hooks.person else None


def choose(answer: str, choices: Sequence[str]) -> str | None:
    """The choice that an answer names, in any letter case; the answer itself if there are no choices."""
    if not choices or answer in choices:
        return answer
    return next((choice for choice in choices if choice.casefold() == answer.strip().casefold()), None)
