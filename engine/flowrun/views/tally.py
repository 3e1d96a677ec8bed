"""Calls counted and grouped, for the views that sum a run up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from flowrun.core.text import count, shorten
from flowrun.record.events import WorkDropped
from flowrun.record.state import CallState, RunState
from flowrun.views.figures import labelled

K = TypeVar("K", bound=Hashable)
NO_PHASE = "(no phase)"
_NAMED = 10


@dataclass
class Cause:
    """One error or refusal, and the calls that met it."""

    text: str
    calls: list[CallState]

    @property
    def who(self) -> str:
        named = ", ".join(f"#{call.id} {shorten(call.label, 40)}" for call in self.calls[:_NAMED])
        return named + (f" and {len(self.calls) - _NAMED:,} more" if self.calls[_NAMED:] else "")


@dataclass
class Loss:
    """One place and cause of dropped work, and what was dropped there."""

    text: str
    items: list[WorkDropped]

    @property
    def fault(self) -> bool:
        return any(one.fault for one in self.items)

    @property
    def who(self) -> str:
        return self.items[0].what + (f" and {len(self.items) - 1:,} more" if self.items[1:] else "")


def grouped(calls: Iterable[CallState], key: Callable[[CallState], K]) -> dict[K, list[CallState]]:
    groups: dict[K, list[CallState]] = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return dict(groups)


def phase_of(call: CallState) -> str:
    return NO_PHASE if call.phase is None else call.phase


def by_phase(state: RunState, calls: Iterable[CallState]) -> dict[str, list[CallState]]:
    """Every phase in order, those not reached too."""
    groups = grouped(calls, phase_of)
    loose = {NO_PHASE: groups[NO_PHASE]} if NO_PHASE in groups else {}
    return loose | {title: [] for title in list(state.phases)} | groups


def model_of(call: CallState) -> str:
    return call.model or f"({call.kind})"


def by_model(state: RunState) -> dict[str, list[CallState]]:
    """Of every attempt. The steps follow, by their kind."""
    return grouped(sorted(state.calls.values(), key=lambda call: call.model is None), model_of)


def agents(calls: Iterable[CallState]) -> list[CallState]:
    return [call for call in calls if call.kind == "agent"]


def total_cost(calls: Sequence[CallState]) -> float | None:
    return None if any(call.cost is None for call in calls) else sum(call.cost or 0.0 for call in calls)


def cost_text(calls: Sequence[CallState]) -> str:
    return labelled(total_cost(calls), list_prices=any(call.via for call in calls))


def failures(state: RunState) -> list[Cause]:
    return _commonest_first(grouped(state.failures, lambda call: call.error or ""))


def dropped(state: RunState) -> list[Loss]:
    """The script's faults come first."""
    groups: dict[str, list[WorkDropped]] = defaultdict(list)
    for one in state.dropped:
        groups[f"{one.where}  {one.cause}"].append(one)
    losses = [Loss(*group) for group in groups.items()]
    return sorted(losses, key=lambda loss: (not loss.fault, -len(loss.items)))


def warnings(state: RunState) -> list[str]:
    """flowrun's own come first."""
    warned = sorted((one for one in state.log if one.level == "warning"), key=lambda one: not one.by_engine)
    return list(dict.fromkeys(one.text for one in warned))


def refusals(state: RunState) -> list[Cause]:
    groups: dict[str, list[CallState]] = defaultdict(list)
    for call in state.current:
        for cause in dict.fromkeys(refusal.cause for refusal in call.refusals):
            groups[cause].append(call)
    return _commonest_first(groups)


def _commonest_first(groups: dict[str, list[CallState]]) -> list[Cause]:
    return sorted((Cause(*group) for group in groups.items()), key=lambda cause: -len(cause.calls))


def call_counts(calls: Sequence[CallState]) -> str:
    """Such as `12 agents, 1 step (2 failed)`."""
    agent_count = len(agents(calls))
    steps = len(calls) - agent_count
    kinds = [count(agent_count, "agent")] * (agent_count > 0 or not steps) + [count(steps, "step")] * (
        steps > 0
    )
    others = Counter(call.status for call in calls if call.status != "completed")
    detail = ", ".join(f"{number:,} {status}" for status, number in others.items())
    return ", ".join(kinds) + (f" ({detail})" if detail else "")
