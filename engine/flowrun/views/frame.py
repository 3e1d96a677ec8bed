"""One frame of the live view. It fits the terminal however many agents and phases there are."""

import time
from collections import Counter
from collections.abc import Iterator

from flowrun.record.state import CallState, RunState
from flowrun.views import figures, tally
from flowrun.views.terminal import Line, Span, Style, cells, fit, line, mark

_MOST_PHASES = 8
_MOST_CALLS = 10


def frame_lines(state: RunState, width: int, height: int) -> Iterator[Line]:
    # A copy, since the run goes on in another thread.
    calls = list(state.current)
    running = [call for call in calls if call.status == "running"]
    # Some of the log stays in sight above.
    room = max(2, height - 11)
    phases = _phases_to_show(tally.by_phase(state, calls), min(_MOST_PHASES, (room + 1) // 2))
    label = " (simulated)" if state.created.simulated else ""
    yield line()
    yield line(
        (fit(state.created.name, width // 2).rstrip(), "bold"),
        (label, "yellow"),
        (f"  {figures.duration(figures.run_seconds(state))}", "dim"),
    )
    title_width = min(max(map(cells, phases), default=0), width // 4)
    for title, members in phases.items():
        yield _phase(title, members, title_width=title_width, width=width)
    yield from _running(running, min(_MOST_CALLS, max(1, room - len(phases))), width)
    yield line()
    yield line(*_counts(calls, running))
    yield line(figures.run_cost(state), (f", {figures.tokens(state.usage)}", "dim"))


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


def _running(calls: list[CallState], most: int, width: int) -> Iterator[Line]:
    if not calls:
        return
    shown = calls if len(calls) <= most else calls[: max(1, most - 1)]
    label_width = min(max(cells(call.label[:width]) for call in shown), width * 2 // 5)
    now = time.time()
    yield line()
    for call in shown:
        age = figures.duration(now - (call.started_at or now))
        doing = f"waiting: {call.activity}" if call.throttled else call.activity or call.model or call.kind
        yield line(
            f"  {fit(call.label, label_width)}",
            (f" {age:>6}  ", "dim"),
            (fit(doing, max(5, width - label_width - 12)), "yellow" if call.throttled else "dim"),
        )
    if len(calls) > len(shown):
        yield line((f"  and {len(calls) - len(shown):,} more", "dim"))


def _counts(calls: list[CallState], running: list[CallState]) -> Iterator[Span]:
    statuses = Counter(call.status for call in calls)
    throttled = sum(call.throttled for call in running)
    numbers: list[tuple[int, str, Style]] = [
        (statuses["completed"], "done", "green"),
        (len(running) - throttled, "running", "cyan"),
        (statuses["queued"], "queued", ""),
        (throttled, "throttled", "yellow"),
        (statuses["failed"], "failed", "red"),
        (sum(call.replayed for call in calls), "replayed", ""),
    ]
    for number, name, style in numbers:
        yield f"{number} {name}  ", style if number else "dim"
