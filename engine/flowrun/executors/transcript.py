"""One agent's events. A live agent and a resumed one are built from them in the same way."""

from collections.abc import Callable, Sequence
from typing import Protocol

from flowrun.record import events as e


class EventSink(Protocol):
    def add(self, event: e.Event, *, hold: bool = False) -> None: ...


class Transcript:
    def __init__(self, call: int, past: Sequence[e.Event], recorder: EventSink) -> None:
        self.call = call
        self._past = past
        self._recorder = recorder
        self._followers: list[Callable[[e.Event], None]] = []

    def follow(self, apply: Callable[[e.Event], None]) -> None:
        """Gives `apply` the events of earlier attempts, and then each that is added."""
        for event in self._past:
            apply(event)
        self._followers.append(apply)

    def add(self, event: e.CallEvent, *, hold: bool = False) -> None:
        self._recorder.add(event, hold=hold)
        for apply in self._followers:
            apply(event)

    def say(self, reason: e.PromptReason, text: str) -> None:
        """The engine's own words to the agent."""
        self.add(e.Prompted(call=self.call, reason=reason, text=text))
