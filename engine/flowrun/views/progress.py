"""What `run` and `resume` show on standard error."""

from collections.abc import Callable, Iterable
from typing import Literal

from flowrun.core.text import shorten
from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.views import figures
from flowrun.views.events import public_event, refusal_event
from flowrun.views.summary import opening_lines, quota_note, summary_lines, trouble_lines
from flowrun.views.terminal import Line, json_text, line, mark, stderr

# A log gets a line for each call at first, and then one now and then: 10,000 lines help nobody.
_CALLS_IN_FULL = 100
_FAILURES_IN_FULL = 20
_SECONDS_BETWEEN_LINES = 5


class Progress:
    """Listens to a run's events. The mode `brief` leaves out what the live view shows in other ways."""

    def __init__(
        self,
        mode: Literal["auto", "brief", "quiet", "jsonl"],
        *,
        say: Callable[[Iterable[Line]], None] = lambda lines: stderr().lines(lines),
    ) -> None:
        self._mode = mode
        self._brief = mode == "brief"
        self._say = say
        self._phase: str | None = None
        self._finished = 0
        self._failed = 0
        self._said_at = 0.0

    def __call__(self, event: e.Event, state: RunState) -> None:
        if isinstance(event, e.QuotaAwaited) and self._mode != "jsonl":
            # Even when quiet, since an hour of silence looks like a hang.
            self._say([quota_line(event)])
        elif self._mode in ("auto", "brief"):
            self._tell(event, state)
        elif self._mode == "quiet" and isinstance(event, e.Logged) and event.by_engine:
            self._say([log_line(event)])
        elif self._mode == "jsonl" and (public := public_event(event, state)):
            stderr().json([json_text(public)])

    def summary(self, state: RunState, result: object) -> None:
        if self._mode == "auto":
            stderr().lines([line(), *summary_lines(state, result)])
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
        elif isinstance(event, e.PhaseStarted) and not self._brief and event.title != self._phase:
            self._phase = event.title
            self._say([line("Phase: ", event.title)])
        elif isinstance(event, e.AttemptStarted):
            self._finished = self._failed = 0
            self._say(opening_lines(state))

    def _call_finished(self, call: CallState, at: float, state: RunState) -> None:
        self._finished += 1
        self._failed += call.status == "failed"
        urgent = call.status == "failed" and self._failed <= _FAILURES_IN_FULL
        due = self._finished <= _CALLS_IN_FULL or at - self._said_at >= _SECONDS_BETWEEN_LINES
        if not urgent and (self._brief or not due):
            return
        self._said_at = at
        if call.error is not None:
            outcome = f"failed: {shorten(call.error, 200)}"
        elif state.created.simulated:
            outcome = "(simulated)"
        elif call.reused:
            outcome = "(reused)"
        elif call.kind == "agent":
            outcome = f"({figures.call_time(call)}, cost {figures.call_cost(call)})"
        else:
            outcome = ""
        position = "" if self._brief else f"[{self._finished}/{len(state.current)}] "
        self._say([line(position, mark(call.status), " ", f"{shorten(call.label, 80)} {outcome}", wrap=True)])

    def _retried(self, event: e.Retried, state: RunState) -> None:
        if not self._brief and event.at - self._said_at >= _SECONDS_BETWEEN_LINES:
            self._said_at = event.at
            label, wait = shorten(state.calls[event.call].label, 80), figures.duration(event.delay)
            self._say([line(f"Retrying {label} in {wait}: {shorten(event.reason, 200)}")])


def quota_line(quota: e.QuotaAwaited) -> Line:
    return line(("Waits for quota: ", "yellow"), quota_note(quota), wrap=True)


def log_line(event: e.Logged) -> Line:
    if event.level == "warning":
        return line(("warning: ", "yellow"), event.text, wrap=True)
    return line(("│ ", "dim"), event.text, wrap=True)
