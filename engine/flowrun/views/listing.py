"""What `flowrun show` prints for a person."""

from collections.abc import Iterator
from typing import Any

from flowrun.core.text import count, shorten
from flowrun.record.state import CallState
from flowrun.views import figures, tally
from flowrun.views.document import RunDocument
from flowrun.views.experiments import RecordedExperiment, recorded_experiment
from flowrun.views.progress import log_line
from flowrun.views.result import SIMULATED, readable, result_lines
from flowrun.views.reuse import origin, reuse_fact
from flowrun.views.summary import detail_lines, resume_lines, status_line, waiting_lines
from flowrun.views.terminal import Line, cells, fact, fit, json_text, line, mark, verbatim

# Up to this many calls, each is shown with the start of its result.
_CALLS_WITH_RESULTS = 200


def run_lines(document: RunDocument, width: int) -> Iterator[Line]:
    state = document.state
    yield line((state.created.name, "bold"), "  ", (state.created.workflow, "dim"))
    if state.log:
        yield line()
        yield from map(log_line, state.log)
    longest = max((cells(call.label[:width]) for call in state.current), default=0)
    for title, calls in tally.by_phase(state, state.current).items():
        if calls:
            yield from (line(), line((title, "bold"), "  ", (tally.call_counts(calls), "dim")))
        for call in calls:
            yield from _call_row(document, call, label_width=max(10, min(longest, width - 46)), width=width)
    if document.result is not None:
        yield line()
        yield from result_lines(document)
    yield from (line(), status_line(state))
    yield from detail_lines(state, document.result)
    yield from waiting_lines(state)
    yield from resume_lines(state)


def _call_row(document: RunDocument, call: CallState, *, label_width: int, width: int) -> Iterator[Line]:
    state = document.state
    cost = "simulated" if state.created.simulated else figures.call_cost(call) if call.model else ""
    took = origin(call) or figures.call_time(call) or call.status
    number = f"{call.id:>{len(str(len(state.calls)))}} "
    facts = f"  {fit(call.model or call.kind, 18)} {took:>8} {cost:>9}"
    yield line((number, "dim"), mark(call.status), " ", fit(call.label, label_width), (facts, "dim"))
    indent = " " * (len(number) + 2)
    if call.error is not None:
        yield line(indent, (f"failed: {call.error}", "red"), wrap=True)
    elif call.status == "running" and call.activity:
        yield line(indent, (call.activity, "dim"))
    elif call.status == "completed" and len(state.current) <= _CALLS_WITH_RESULTS:
        result = document.result_of(call)
        if call.kind == "experiment":
            result = f"{result['outcome']}. {result['reason']}"
        text = result if isinstance(result, str) else json_text(result)
        yield line(indent, (shorten(text, max(20, width - len(indent))), "dim"))


def call_lines(document: RunDocument, call: CallState) -> Iterator[Line]:
    full = document.call_in_full(call)
    yield line(mark(call.status), " ", (f"#{call.id} {call.label}", "bold"))
    if full["simulated"]:
        yield line((SIMULATED, "yellow"), wrap=True)
    used = f"{figures.call_cost(call)}, {figures.tokens(call.usage)}, {count(call.turns, 'turn')}"
    experiment = recorded_experiment(document, call)
    shown_below = ("files", "control", "argv") if experiment else ()
    options = {
        key: "…" if key == "schema" else value
        for key, value in full["options"].items()
        if key not in shown_below
    }
    facts = {
        "Status": call.status + (", replayed" if call.replayed else ""),
        "Reuse": reuse_fact(call),
        "Phase": call.phase,
        "Where": call.where,
        "Model" if call.model else "Step": call.model or call.kind,
        "Via": call.via,
        "Spent": used if call.model and not full["simulated"] else None,
        "Time": figures.call_time(call),
        "Tools": ", ".join(tool["name"] for tool in full["tools"]),
        "Grants": figures.held_grants(call),
        "Can ask": figures.askable_grants(call),
        "Sandbox": call.sandbox,
        "Ran on": ", then ".join(call.workers),
        "Options": json_text(options) if options else None,
        "Repairs": "; ".join(full["repairs"]),
        "Refused": "\n".join(refusal.cause for refusal in call.refusals),
    }
    yield from (fact(name, text) for name, text in facts.items() if text)
    if experiment:
        yield from _experiment_lines(experiment)
        return
    yield from (*_heading("Prompt"), line("  ", full["prompt"]))
    if full["transcript"]:
        yield from _heading("Transcript")
        yield from map(_transcript_line, full["transcript"])
    if call.error is not None:
        yield from (*_heading("Error"), line("  ", (call.error, "red"), wrap=True))
    elif call.status == "completed":
        yield from (*_heading("Result"), line("  ", readable(full["result"])))


def _experiment_lines(experiment: RecordedExperiment) -> Iterator[Line]:
    yield from (*_heading(f"Outcome: {experiment.outcome}"), line("  ", experiment.reason, wrap=True))
    parts = [
        ("Command", experiment.command),
        *((f"File {path}", text) for path, text in experiment.files.items()),
        (f"Control: {experiment.control}", experiment.diff),
        *((f"{arm.title}: {arm.ending}", arm.output or "(no output)") for arm in experiment.arms),
    ]
    for title, text in parts:
        yield from _heading(title)
        if text:
            yield line("  ", text.rstrip("\n"))
    if experiment.reproduce:
        # Not indented, since the script has the text of files in it.
        yield from (*_heading("To reproduce it"), verbatim(experiment.reproduce.rstrip("\n")))


def _heading(title: str) -> tuple[Line, Line]:
    return line(), line((title, "bold"))


def _transcript_line(entry: dict[str, Any]) -> Line:
    if entry["type"] == "tool_use":
        return fact("tool", (f"{entry['name']} {json_text(entry['input'])}", "cyan"), wrap=False)
    if entry["type"] == "tool_result":
        speaker = "error" if entry["is_error"] else "gave"
        return fact(speaker, (entry["text"].rstrip(), "red" if entry["is_error"] else "dim"), wrap=False)
    return fact("agent" if entry["type"] == "text" else entry["type"], entry["text"])
