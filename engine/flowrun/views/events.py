"""The events that `--events jsonl` and the Python API give. Unlike the record's own, these are a promise."""

import time
from typing import Any

from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.views.document import call_facts, run_facts
from flowrun.views.figures import timestamp
from flowrun.views.summary import quota_note

_CALL = ("kind", "label", "phase", "model")
_FINISHED = (*_CALL, "status", "error", "replayed", "reused", "usage", "cost", "seconds")
_ENDED = (
    "status",
    "exit_code",
    "verdict",
    "error",
    "resume",
    "usage",
    "cost",
    "list_prices",
    "reused",
    "saved",
    "seconds",
    "total_seconds",
    "worktrees",
    "dropped",
    "unreached_phases",
)


def public_event(event: e.Event, state: RunState) -> dict[str, Any] | None:
    """`state` is the run just after the event. Most events are internal, and give None."""
    match event:
        case e.AttemptStarted():
            kind = "run_started"
            fields = {
                "name": state.created.name,
                "workflow": state.created.workflow,
                "attempt": len(state.attempts),
                "phases": list(event.phases),
            }
        case e.PhaseStarted():
            kind, fields = "phase", {"title": event.title}
        case e.Logged():
            kind, fields = "log", {"level": event.level, "text": event.text}
        case e.QuotaAwaited():
            kind, fields = "log", {"level": "warning", "text": quota_note(event)}
        case e.CallStarted():
            kind, fields = "call_started", _call(state.calls[event.call], _CALL)
        case e.CallFinished() | e.CallAbandoned() | e.CallReissued(replayed=True):
            kind, fields = "call_finished", _call(state.calls[event.call], _FINISHED)
        case e.AttemptEnded():
            facts = run_facts(state)
            kind, fields = "run_finished", {key: facts[key] for key in _ENDED}
            fields["failed_calls"] = [_call(call, ("label", "error")) for call in state.failures]
        case _:
            return None
    return _event(kind, state.created, event.at) | fields


def warning_event(text: str, run: e.RunCreated) -> dict[str, Any]:
    """For what is said before a run is opened."""
    return _event("log", run, time.time()) | {"level": "warning", "text": text}


def refusal_event(error: str, state: RunState) -> dict[str, Any]:
    """For a resume that stops before it begins, and so leaves nothing in the record."""
    ended = e.AttemptEnded(at=time.time(), status="suspended", exit_code=4)
    facts = {"status": ended.status, "exit_code": ended.exit_code, "error": error}
    return {**(public_event(ended, state) or {}), **facts, "verdict": None, "resume": None}


def _event(kind: str, run: e.RunCreated, at: float) -> dict[str, Any]:
    return {"type": kind, "run": run.id, "at": timestamp(at), "simulated": run.simulated}


def _call(call: CallState, keys: tuple[str, ...]) -> dict[str, Any]:
    facts = call_facts(call)
    return {"call": call.id, **{key: facts[key] for key in keys}}
