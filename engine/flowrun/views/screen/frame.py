"""The parts of the screen that show the run, as lines."""

import time
from collections import Counter
from collections.abc import Iterator

from flowrun.core.text import shorten
from flowrun.record.state import CallState, RunState
from flowrun.views import figures, tally
from flowrun.views.reuse import origin
from flowrun.views.terminal import Line, Span, Style, cells, fit, line, mark

_MOST_PHASES = 8
_ORDER = {"running": 1, "failed": 2, "queued": 3}


def heading(state: RunState, width: int) -> Line:
    return line(
        (fit(state.created.name, max(1, width // 3)).rstrip(), "bold"),
        (" (simulated)" if state.created.simulated else "", "yellow"),
        (f"  {state.created.id}  {figures.duration(figures.run_seconds(state))}  ", "dim"),
        figures.run_cost(state),
        (f", {figures.tokens(state.usage)}", "dim"),
    )


def phase_lines(state: RunState, width: int, most: int) -> Iterator[Line]:
    phases = _phases_to_show(tally.by_phase(state, state.current), min(_MOST_PHASES, most))
    title_width = max(1, min(max(map(cells, phases), default=0), width // 4))
    for title, members in phases.items():
        yield _phase(title, members, title_width=title_width, width=width)


def listed(state: RunState, search: str) -> list[CallState]:
    """Those that need a person first, and those that are done last."""
    asking, wanted = {question.call for question in state.questions}, search.casefold()
    found = (call for call in state.current if wanted in f"#{call.id} {call.label}".casefold())
    return sorted(found, key=lambda call: 0 if call.id in asking else _ORDER.get(call.status, 4))


def _is_open(call: CallState) -> bool:
    return call.status in ("queued", "running")


def _phases_to_show(phases: dict[str, list[CallState]], most: int) -> dict[str, list[CallState]]:
    """Those at work, then those nearest to them."""
    titles = list(phases)
    busy = [index for index, calls in enumerate(phases.values()) if any(map(_is_open, calls))]
    begun = [index for index, calls in enumerate(phases.values()) if calls]
    centre = busy[0] if busy else begun[-1] if begun else 0
    others = sorted(range(len(titles)), key=lambda index: abs(index - centre))
    chosen = list(dict.fromkeys([*busy, *others]))[:most]
    return {titles[index]: phases[titles[index]] for index in sorted(chosen)}


def _phase(title: str, calls: list[CallState], *, title_width: int, width: int) -> Line:
    statuses = Counter(call.status for call in calls)
    left, failed = statuses["queued"] + statuses["running"], statuses["failed"]
    size = max(5, min(40, width - title_width - 28))
    filled = size * (len(calls) - left) // max(1, len(calls))
    lost = min(filled, -(-size * failed // max(1, len(calls))))
    sign = mark("queued" if not calls else "running" if left else "partial" if failed else "completed")
    return line(
        sign,
        (f" {fit(title, title_width)} ", "" if calls else "dim"),
        ("━" * (filled - lost), "cyan" if left else "green"),
        ("━" * lost, "red"),
        ("─" * (size - filled), "dim"),
        f" {len(calls) - left}/{len(calls)}" if calls else "",
        (f"  {failed} failed" if failed else "", "red"),
    )


def call_rows(
    state: RunState, calls: list[CallState], chosen: CallState | None, width: int
) -> Iterator[Line]:
    label_width = max(1, min(max((cells(call.label[:width]) for call in calls), default=0), width * 2 // 5))
    asking = {question.call for question in state.questions}
    for call in calls:
        running = call.status == "running"
        age = figures.duration(time.time() - call.started_at) if running and call.started_at else ""
        doing, style = _doing(call, asks=call.id in asking)
        yield line(
            ("> " if call is chosen else "  ", "bold"),
            mark(call.status),
            (f" {call.id:>{len(str(len(state.calls)))}} ", "dim"),
            (fit(call.label, label_width), "bold" if call is chosen else ""),
            (f" {age or figures.call_time(call):>6}  ", "dim"),
            (shorten(doing, width), style),
        )


def _doing(call: CallState, *, asks: bool) -> Span:
    if asks:
        return "waits for an answer", "yellow"
    if call.status == "failed":
        return call.error or "", "red"
    if call.throttled:
        return f"waiting: {call.activity}", "yellow"
    if call.status == "running":
        return call.activity or call.model or call.kind, "dim"
    return origin(call) or call.status, "dim"


def counts(calls: list[CallState]) -> Line:
    statuses = Counter(call.status for call in calls)
    throttled = sum(call.throttled for call in calls)
    numbers: list[tuple[int, str, Style]] = [
        (statuses["completed"], "done", "green"),
        (statuses["running"] - throttled, "running", "cyan"),
        (statuses["queued"], "queued", ""),
        (throttled, "throttled", "yellow"),
        (statuses["failed"], "failed", "red"),
        (sum(call.replayed for call in calls), "replayed", ""),
    ]
    return line(*((f"{number} {name}  ", style if number else "dim") for number, name, style in numbers))
