"""Money, tokens and time, as every view words them."""

import time
from datetime import UTC, datetime

from flowrun.core.messages import Usage
from flowrun.record.state import CallState, RunState

LIST_PRICES = "at list prices"


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def labelled(cost: float | None, *, list_prices: bool) -> str:
    return money(cost) + f" {LIST_PRICES}" * (list_prices and cost is not None)


def call_cost(call: CallState) -> str:
    return labelled(call.cost, list_prices=call.via is not None)


def amount(number: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return str(number)


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def timestamp(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def cache_share(usage: Usage) -> str:
    return f"{usage.cache_read_tokens / max(1, usage.prompt_tokens):.0%}"


def tokens(usage: Usage) -> str:
    given, made = amount(usage.prompt_tokens), amount(usage.output_tokens)
    return f"{given} tokens in ({cache_share(usage)} cached), {made} out"


def run_cost(state: RunState) -> str:
    if state.created.simulated:
        return "no cost (simulated)"
    known = labelled(state.known_cost, list_prices=state.list_prices)
    if state.cost is not None:
        return known
    return f"cost unknown (at least {known})" if state.known_cost else "cost unknown"


def run_seconds(state: RunState) -> float:
    """Of the latest attempt."""
    start = state.attempts[-1].at if state.attempts else state.created.at
    return max(0.0, (time.time() if state.status == "running" else state.updated_at) - start)


def call_seconds(call: CallState) -> float | None:
    if call.ended_at is None:
        return None
    return round(max(0.0, call.ended_at - (call.started_at or call.issued_at)), 3)


def call_time(call: CallState) -> str:
    """Empty until it has ended."""
    seconds = call_seconds(call)
    return "" if seconds is None else duration(seconds)


def held_grants(call: CallState) -> str:
    return ", ".join(call.held) or "none"


def askable_grants(call: CallState) -> str:
    return ", ".join(grant for grant in call.grants if grant not in call.held)
