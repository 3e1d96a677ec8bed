"""Opens a run for the views, and gives it as JSON in the form of schemas/run.json."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean
from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.views.figures import call_seconds, latest_seconds, run_seconds, timestamp
from flowrun.views.reuse import why_not_reused
from flowrun.views.summary import resume_command
from flowrun.views.terminal import json_text


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def run_facts(state: RunState) -> dict[str, Any]:
    created, ended, verdict = state.created, state.ended, state.verdict
    return {
        **_fields(created, "id", "name", "workflow", "workspace"),
        "status": state.status,
        "simulated": created.simulated,
        "exit_code": ended.exit_code if ended else None,
        "verdict": _fields(verdict, "outcome", "reason") if verdict else None,
        "error": ended.error if ended else None,
        "resume": resume_command(state),
        "attempts": len(state.attempts),
        "started_at": timestamp(created.at),
        "ended_at": timestamp(ended.at) if ended else None,
        "seconds": round(latest_seconds(state), 3),
        "total_seconds": round(run_seconds(state), 3),
        "usage": dict(vars(state.usage)),
        "cost": state.cost,
        "list_prices": state.list_prices,
        "reused": len(state.reused),
        "saved": state.saved,
        "worktrees": [_fields(tree, "id", "path", "branch") for tree in state.worktrees.values()],
        "displaced": [{"file": name, "path": place} for name, place in state.ended.displaced]
        if state.ended
        else [],
        "dropped": [_fields(one, "what", "where", "cause", "fault") for one in state.dropped],
        "unreached_phases": state.unreached_phases,
        **waiting_facts(state),
    }


def waiting_facts(state: RunState) -> dict[str, Any]:
    return {
        "questions": [
            {
                **_fields(one, "id", "call", "text", "choices", "grant"),
                "label": state.calls[one.call].label,
                "asked_at": timestamp(one.at),
            }
            for one in state.questions
        ],
        "quotas": [
            {**_fields(one, "model", "reason"), "until": timestamp(one.until)}
            for one in state.quotas.values()
        ],
    }


def _reused(event: e.CallReused) -> dict[str, Any]:
    return {"run": event.run, "call": event.earlier, "usage": dict(vars(event.usage)), "cost": event.cost}


def call_facts(call: CallState) -> dict[str, Any]:
    return {
        **_fields(call, "id", "kind", "label", "phase", "where", "status", "model", "via", "error"),
        **_fields(call, "replayed", "why_live", "turns"),
        "reused": _reused(call.reused) if call.reused else None,
        "why_not_reused": why_not_reused(call),
        "usage": dict(vars(call.usage)),
        "cost": call.cost,
        "issued_at": timestamp(call.issued_at),
        "started_at": timestamp(call.started_at),
        "ended_at": timestamp(call.ended_at),
        "seconds": call_seconds(call),
        "grants": list(call.grants),
        "held_grants": list(call.held),
        "refusals": [_fields(refusal, "cause", "grant") for refusal in call.refusals],
        "discarded_writes": call.discarded,
        "sandbox": call.sandbox,
        "workers": list(call.workers),
    }


class RunDocument:
    """Reads one call's prompt and result at a time, so a run of any size fits in memory."""

    def __init__(self, record: Record, state: RunState) -> None:
        self._record = record
        self.state = state

    @cached_property
    def result(self) -> Any:
        return self._record.get(e.AttemptEnded, self.state.ended.seq).result if self.state.ended else None

    @property
    def source(self) -> str:
        """The script of the latest attempt, without what it imports."""
        attempts = self.state.attempts
        return self._record.get(e.AttemptStarted, attempts[-1].seq).source if attempts else ""

    @property
    def earlier_calls(self) -> list[CallState]:
        current = {call.id for call in self.state.current}
        return [call for call in self.state.calls.values() if call.id not in current]

    def ticks(self) -> Iterator[e.Ticked]:
        """Of the latest attempt."""
        return self._record.all(e.Ticked, after=self.state.attempts[-1].seq)

    def run(self) -> dict[str, Any]:
        """All but the calls."""
        state = self.state
        return {
            **run_facts(state),
            "args": self._record.get(e.RunCreated, 1).args,
            "result": self.result,
            "phases": state.phases,
            "log": [{"at": timestamp(one.at), "level": one.level, "text": one.text} for one in state.log],
        }

    def issued(self, call: CallState) -> e.CallIssued:
        return self._record.get(e.CallIssued, call.issued_seq)

    def result_of(self, call: CallState) -> Any:
        """Of a call that has finished."""
        return self._record.get(e.CallFinished, call.finished_seq).result

    def call(self, call: CallState) -> dict[str, Any]:
        issued = self.issued(call)
        finished = self._record.get(e.CallFinished, call.finished_seq) if call.finished_seq else None
        refused = [self._record.get(e.ResultRefused, seq) for seq in self._refused.get(call.id, ())]
        return {
            **call_facts(call),
            "prompt": issued.prompt,
            "options": issued.options,
            "result": finished.result if finished else None,
            "repairs": finished.repairs if finished else [],
            "rejected_attempts": [_fields(one, "cause", "problems", "value") for one in refused],
        }

    def call_in_full(self, call: CallState) -> dict[str, Any]:
        from flowrun.views.transcript import transcript

        events = self._record.call_events(call.id)
        started = next((event for event in reversed(events) if isinstance(event, e.CallStarted)), None)
        prefix = self._prefixes.get(started.prefix or "") if started else None
        return {
            **self.call(call),
            "simulated": self.state.created.simulated,
            "system": prefix.system if prefix else None,
            "tools": [dict(vars(tool)) for tool in prefix.tools] if prefix else [],
            "policy": started.policy if started else {},
            "transcript": list(transcript(events)),
        }

    def pieces(self) -> Iterator[str]:
        """The whole run as JSON text, with a line for each call."""
        yield json_text(self.run(), indent=2).removesuffix("\n}")
        for key, calls in (("calls", self.state.current), ("earlier_calls", self.earlier_calls)):
            yield f',\n  "{key}": ['
            for index, call in enumerate(calls):
                yield f"{',' if index else ''}\n    {json_text(self.call(call))}"
            yield "\n  ]" if calls else "]"
        yield "\n}"

    @cached_property
    def _refused(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for event in self._record.all(e.ResultRefused, full=False):
            found[event.call].append(event.seq)
        return found

    @cached_property
    def _prefixes(self) -> dict[str, e.PrefixRecorded]:
        return {prefix.digest: prefix for prefix in self._record.all(e.PrefixRecorded)}


@contextmanager
def open_run(files: RunFiles) -> Iterator[RunDocument]:
    with Record(files.record) as record:
        yield RunDocument(record, files.read(record))


def find_call(state: RunState, name: str, *, to_stop: bool = False) -> CallState:
    """`name` is a call's number or its label. `to_stop` prefers the calls that have yet to end."""
    run = state.created.id
    for call in state.calls.values():
        if name.removeprefix("#") == str(call.id):
            return call
    # The latest attempt's calls come first, since a call that ran again left one of the same label behind.
    found = (
        [call for call in state.current if call.label == name]
        or [call for call in state.calls.values() if call.label == name]
        or [call for call in state.current if call.label.casefold() == name.casefold()]
    )
    if to_stop:
        found = [call for call in found if call.status in ("queued", "running")] or found
    if len(found) > 1:
        numbers = ", ".join(str(call.id) for call in found[:10]) + (", …" if len(found) > 10 else "")
        example = f"flowrun {'stop' if to_stop else 'show'} {run} {found[0].id}"
        raise UsageError(f'{len(found):,} calls are labelled "{name}": {numbers}. Name one: {example}')
    if not found:
        near = did_you_mean(name, (call.label for call in state.current))
        raise UsageError(f'run {run} has no call "{name}".{near} See its calls: flowrun show {run}')
    return found[0]
