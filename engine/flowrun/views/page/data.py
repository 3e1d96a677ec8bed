"""What the HTML report shows, already worded, so that the page only lays it out."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from flowrun.core.text import count
from flowrun.record.state import RunState
from flowrun.views import figures, prose, tally
from flowrun.views.backing import as_text
from flowrun.views.document import RunDocument
from flowrun.views.page.calls import call_rows
from flowrun.views.page.charts import cost_data, timeline_data
from flowrun.views.page.findings import page_findings
from flowrun.views.page.graph import graph_data
from flowrun.views.result import SIMULATED, readable
from flowrun.views.summary import notes, resume_command
from flowrun.views.verdicts import Verdicts, read_verdicts


def page_data(document: RunDocument) -> dict[str, Any]:
    state, run = document.state, document.run()
    verdicts = read_verdicts(document)
    return {
        **{key: run[key] for key in ("id", "name", "status", "error", "log", "started_at")},
        "headline": figures.headline(state),
        "verdict": state.verdict and {**run["verdict"], "word": figures.verdict_word(state.verdict.outcome)},
        "made_at": figures.timestamp(time.time()),
        "description": state.attempts[-1].description if state.attempts else "",
        "simulated": SIMULATED if state.created.simulated else None,
        "resume": resume_command(state),
        "stats": list(_stats(state)),
        "about": [
            ("Workflow", state.created.workflow),
            ("Workspace", state.created.workspace),
            *([("Arguments", as_text(run["args"]))] if state.created.has_args else []),
            *notes(state),
            ("Engine", f"flowrun {state.created.version}"),
        ],
        "verdicts": verdicts and _verdicts(verdicts, state),
        "result": None if verdicts or document.result is None else readable(document.result),
        "failures": _causes(tally.failures(state)),
        "dropped": [
            {"text": loss.text, "who": loss.who, "fault": loss.fault} for loss in tally.dropped(state)
        ],
        "refusals": _causes(tally.refusals(state)),
        "phases": list(tally.by_phase(state, state.calls.values())),
        "cost": cost_data(state),
        "calls": list(call_rows(document)),
        "graph": graph_data(document),
        "timeline": timeline_data(state),
    }


def _verdicts(verdicts: Verdicts, state: RunState) -> dict[str, Any]:
    outcome, reason = (state.verdict.outcome, state.verdict.reason) if state.verdict else (None, "")
    summary = [asdict(node) for node in prose.parse(verdicts.summary, after=reason)]
    return {
        "summary": summary,
        "findings": page_findings(verdicts.findings, state),
        "subject": verdicts.subject and str(verdicts.subject),
        "unseen": [{"text": one.why, "who": one.path} for one in verdicts.unseen],
        "suite": verdicts.suite and asdict(verdicts.suite),
        "rest": verdicts.rest,
        "faults": verdicts.are_faults(outcome),
    }


def _stats(state: RunState) -> Iterator[tuple[str, str, str]]:
    agents, usage = len(tally.agents(state.current)), state.usage
    steps = len(state.current) - agents
    yield "Agents", f"{agents:,}", f"and {count(steps, 'step')}" if steps else ""
    if state.created.simulated:
        yield "Cost", "none", "simulated"
    else:
        floor = f"at least {figures.money(state.known_cost)}" if state.unpriced and state.known_cost else ""
        yield "Cost", figures.money(state.cost), f"{floor} {figures.LIST_PRICES * state.list_prices}".strip()
    total = figures.amount(usage.prompt_tokens + usage.output_tokens)
    yield "Tokens", total, "estimated" if state.created.simulated else f"{figures.cache_share(usage)} cached"
    attempt = f"in {len(state.attempts)} attempts" if len(state.attempts) > 1 else ""
    yield "Time", figures.duration(figures.run_seconds(state)), attempt


def _causes(causes: list[tally.Cause]) -> list[dict[str, Any]]:
    return [{"text": cause.text, "calls": [call.id for call in cause.calls]} for cause in causes]
