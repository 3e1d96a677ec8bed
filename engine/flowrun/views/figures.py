"""Money, tokens and time, as every view words them."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from flowrun.core.data import Verdict
from flowrun.core.messages import Usage
from flowrun.record.state import CallState, RunState

LIST_PRICES = "at list prices"


def headline(state: RunState) -> str:
    """How the run went, in a word. "Rejected" would be misread beside findings that were confirmed."""
    decided = not state.created.simulated and state.status in ("completed", "rejected")
    return verdict_word(state.verdict.outcome) if state.verdict and decided else state.status


def verdict_word(outcome: Verdict) -> str:
    return {"confirmed": "passed", "rejected": "failed"}.get(outcome, outcome)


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


def size(number: int) -> str:
    """Of bytes, as `du -h` gives it."""
    scaled, units = number / 1024, "KMGT"
    while scaled >= 999.5 and units[1:]:
        scaled, units = scaled / 1024, units[1:]
    return f"{scaled:.{int(0 < scaled < 9.95)}f}{units[0]}"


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


def attempt_spans(state: RunState) -> list[tuple[float, float]]:
    """When each attempt began, and when it ended or was last at work."""
    spans = [(attempt.at, end) for attempt, end in zip(state.attempts, state.heard_at, strict=False)]
    if spans and state.status == "running":
        spans[-1] = (spans[-1][0], time.time())
    return spans


def run_seconds(state: RunState) -> float:
    """Of all attempts, like the cost, and without the pauses between them."""
    return sum(max(0.0, end - start) for start, end in attempt_spans(state))


def latest_seconds(state: RunState) -> float:
    return sum(max(0.0, end - start) for start, end in attempt_spans(state)[-1:])


def call_spans(call: CallState) -> list[tuple[float, float]]:
    """When it was at work, which it is not between attempts."""
    if call.working_since:
        return [*call.spans, (call.working_since, time.time())]
    return list(call.spans) or ([(call.issued_at, call.ended_at)] if call.ended_at else [])


def busy_seconds(calls: Iterable[CallState]) -> float:
    """For how long at least one of them was at work."""
    seconds = covered = 0.0
    for start, end in sorted(span for call in calls for span in call_spans(call)):
        seconds += max(0.0, end - max(start, covered))
        covered = max(covered, end)
    return seconds


def call_seconds(call: CallState) -> float | None:
    """From its first start to its end, with any pause between attempts."""
    if call.ended_at is None:
        return None
    return round(max(0.0, call.ended_at - (call.started_at or call.issued_at)), 3)


def call_time(call: CallState) -> str:
    """Empty until it has ended."""
    return "" if call.ended_at is None else duration(busy_seconds([call]))


def held_grants(call: CallState) -> str:
    return ", ".join(call.held) or "none"


def askable_grants(call: CallState) -> str:
    return ", ".join(grant for grant in call.grants if grant not in call.held)
