"""Where a run's time and money went, over all its attempts."""

from itertools import accumulate
from typing import Any

from flowrun.core.messages import Usage
from flowrun.record.state import CallState, RunState
from flowrun.views import figures, plan, tally


def timeline_data(state: RunState) -> dict[str, Any]:
    """Its clock stands still between attempts. A call has a bar for each attempt that it worked in."""
    attempts = figures.attempt_spans(state)

    def clock(at: float) -> float:
        return round(sum(min(max(at, start), end) - start for start, end in attempts), 3)

    bars = [
        {"call": call.id, "start": clock(start), "end": clock(end)}
        for call in state.calls.values()
        for start, end in figures.call_spans(call)
    ]
    return {
        "bars": sorted(bars, key=lambda bar: bar["start"]),
        "ends": list(accumulate(end - start for start, end in attempts)),
    }


def cost_data(state: RunState) -> dict[str, Any]:
    if state.created.simulated:
        (columns, rows), (estimate, small_print) = plan.table(state), plan.estimate(state)
        return {"columns": columns, "plan": rows, "estimate": estimate, "smallPrint": small_print}
    tables = {"Phase": tally.by_phase(state, state.calls.values()), "Model": tally.by_model(state)}
    return {
        "tables": {
            title: [_row(name, calls, state) for name, calls in groups.items() if calls]
            for title, groups in tables.items()
        }
    }


def _row(name: str, calls: list[CallState], state: RunState) -> dict[str, Any]:
    usage, seconds = sum((call.usage for call in calls), Usage()), figures.busy_seconds(calls)
    tokens = [
        figures.amount(usage.prompt_tokens),
        figures.cache_share(usage),
        figures.amount(usage.output_tokens),
    ]
    cost = tally.total_cost(calls)
    return {
        "name": name,
        "cells": [f"{len(calls):,}", *(tokens if tally.agents(calls) else [""] * 3)],
        "time": {"text": figures.duration(seconds), "share": seconds / (figures.run_seconds(state) or 1)},
        "cost": {"text": tally.cost_text(calls), "share": cost / state.known_cost if cost else 0},
    }
