"""What `run` and `resume` show on standard error."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Literal, Self

from flowrun.core.text import shorten
from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.views import figures
from flowrun.views.events import public_event, refusal_event
from flowrun.views.summary import opening_lines, summary_lines, trouble_lines
from flowrun.views.terminal import Line, json_text, line, mark, stderr

if TYPE_CHECKING:
    from flowrun.views.live import LiveView

# A log gets a line for each call at first, and then one now and then: 10,000 lines help nobody.
_CALLS_IN_FULL = 100
_FAILURES_IN_FULL = 20
_SECONDS_BETWEEN_LINES = 5


class Progress:
    """The recorder's listener. Use it as a context manager, and ask for the `summary` once that has ended."""

    def __init__(self, mode: Literal["auto", "quiet", "jsonl"]) -> None:
        self._mode = mode
        self._live: LiveView | None = None
        self._phase: str | None = None
        self._finished = 0
        self._failed = 0
        self._said_at = 0.0

    def __enter__(self) -> Self:
        if self._mode == "auto" and stderr().is_smart:
            from flowrun.views.live import LiveView

            self._live = LiveView()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.close()
            self._live = None

    def __call__(self, event: e.Event, state: RunState) -> None:
        if self._mode == "auto":
            self._tell(event, state)
        elif self._mode == "jsonl" and (public := public_event(event, state)):
            stderr().json([json_text(public)])

    def paused(self) -> AbstractContextManager[None]:
        """Clears the live view, so that a question can be asked."""
        return self._live.paused() if self._live else nullcontext()

    def summary(self, state: RunState) -> None:
        if self._mode == "auto":
            stderr().lines([line(), *summary_lines(state)])
        elif self._mode == "quiet":
            stderr().lines(trouble_lines(state))

    def refusal(self, error: str, state: RunState) -> None:
        stderr().json([json_text(refusal_event(error, state))])

    def _tell(self, event: e.Event, state: RunState) -> None:
        if isinstance(event, e.CallFinished):
            self._call_finished(state.calls[event.call], event.at, state)
        elif isinstance(event, e.CallReissued):
            self._finished += event.replayed
        elif isinstance(event, e.Retried):
            self._retried(event, state)
        elif isinstance(event, e.Logged):
            self._say([log_line(event)])
        elif isinstance(event, e.PhaseStarted) and not self._live and event.title != self._phase:
            self._phase = event.title
            self._say([line("Phase: ", event.title)])
        elif isinstance(event, e.AttemptStarted):
            self._finished = self._failed = 0
            self._say(opening_lines(state))
            if self._live:
                self._live.state = state

    def _call_finished(self, call: CallState, at: float, state: RunState) -> None:
        self._finished += 1
        self._failed += call.status == "failed"
        urgent = call.status == "failed" and self._failed <= _FAILURES_IN_FULL
        due = self._finished <= _CALLS_IN_FULL or at - self._said_at >= _SECONDS_BETWEEN_LINES
        if not urgent and (self._live or not due):
            return
        self._said_at = at
        if call.error is not None:
            outcome = f"failed: {shorten(call.error, 200)}"
        elif state.created.simulated:
            outcome = "(simulated)"
        elif call.kind == "agent":
            outcome = f"({figures.call_time(call)}, cost {figures.call_cost(call)})"
        else:
            outcome = ""
        position = "" if self._live else f"[{self._finished}/{len(state.current)}] "
        self._say([line(position, mark(call.status), " ", f"{shorten(call.label, 80)} {outcome}", wrap=True)])

    def _retried(self, event: e.Retried, state: RunState) -> None:
        if not self._live and event.at - self._said_at >= _SECONDS_BETWEEN_LINES:
            self._said_at = event.at
            label, wait = shorten(state.calls[event.call].label, 80), figures.duration(event.delay)
            self._say([line(f"Retrying {label} in {wait}: {shorten(event.reason, 200)}")])

    def _say(self, lines: Iterable[Line]) -> None:
        if self._live:
            self._live.say(lines)
        else:
            stderr().lines(lines)


def log_line(event: e.Logged) -> Line:
    if event.level == "warning":
        return line(("warning: ", "yellow"), event.text, wrap=True)
    return line(("│ ", "dim"), event.text, wrap=True)
