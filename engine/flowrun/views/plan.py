"""What a dry run says that the real run would do and cost."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from flowrun.core.messages import Usage
from flowrun.core.prices import Price, cost_of
from flowrun.core.text import count
from flowrun.record.state import CallState, RunState
from flowrun.views import figures, tally
from flowrun.views.terminal import Line, cells, fit, line

COLUMNS = ("Phase", "Model", "Agents", "Grants", "Rough cost")
# The high end of the range: an agent that works with its tools for a while.
_TURNS = 12
_READ_PER_TURN = 2_500
_WRITTEN_PER_TURN = 600
ASSUMPTIONS = (
    "Assumptions. Low: every agent answers in one turn, with no cache. "
    f"High: every agent takes {_TURNS} turns, each of which reads "
    f"{_READ_PER_TURN:,} new tokens and writes {_WRITTEN_PER_TURN}, with the conversation cached. "
    "The number of agents follows the invented answers, so a real run may start more or fewer."
)
_CUT_SHORT = (
    "The plan has only the agents that invented answers led to, and a real run may start many more. "
    "To bound its cost, use --max-cost."
)


@dataclass
class Group:
    """The agents of one phase that share a model and grants."""

    phase: str
    model: str
    grants: str
    agents: int
    cost: tuple[float, float] | None

    @property
    def cells(self) -> list[str]:
        return [self.phase, self.model, f"{self.agents:,}", self.grants, cost_range(self.cost)]


def why_no_estimate(state: RunState) -> str:
    """Empty if the dry run saw all of the workflow. The price of a part would pass for that of the whole."""
    if unreached := state.unreached_phases:
        titles = ", ".join(f'"{title}"' for title in unreached)
        cause = f"never reached the work of {'these phases' if unreached[1:] else 'this phase'}: {titles}"
    elif state.faults:
        cause = "dropped some of its work"
    elif state.status not in ("completed", "partial"):
        cause = "did not come to the script's end"
    else:
        return ""
    return f"No estimate, since the dry run {cause}."


def table(state: RunState) -> tuple[Sequence[str], list[list[str]]]:
    """The columns and rows of the plan."""
    shown = slice(-1 if why_no_estimate(state) else None)
    return COLUMNS[shown], [group.cells[shown] for group in plan(state)]


def estimate(state: RunState) -> tuple[str, str]:
    """A sentence with the cost or with why there is none, and then its small print."""
    if cause := why_no_estimate(state):
        return cause, _CUT_SHORT
    groups = plan(state)
    return (f"Rough cost of a real run: {_total_range(groups)}.", ASSUMPTIONS) if groups else ("", "")


def plan(state: RunState) -> list[Group]:
    saved = state.attempts[-1].settings if state.attempts else {}
    prices = {name: Price.model_validate(price) for name, price in saved.get("prices", {}).items()}
    cost = partial(cost_of, prices=prices, providers=saved.get("providers"))
    return [
        Group(phase, model, grants, len(calls), _estimate(partial(cost, model), calls))
        for phase, members in tally.by_phase(state, tally.agents(state.current)).items()
        for (model, grants), calls in tally.grouped(
            members, lambda call: (call.model or "", _grants(call))
        ).items()
        if model
    ]


def _grants(call: CallState) -> str:
    askable = figures.askable_grants(call)
    return figures.held_grants(call) + f"; can ask for {askable}" * bool(askable)


def _total_range(groups: list[Group]) -> str:
    priced = [group.cost for group in groups if group.cost]
    unpriced = ", ".join(sorted({group.model for group in groups if not group.cost}))
    known = cost_range((sum(low for low, _ in priced), sum(high for _, high in priced)))
    if not unpriced:
        return known
    return f"unknown, with no price for {unpriced}" + (f"; {known} for the rest" if priced else "")


def cost_range(cost: tuple[float, float] | None) -> str:
    return " to ".join(map(figures.money, cost)) if cost else "unknown"


def plan_lines(state: RunState) -> Iterator[Line]:
    groups = plan(state)
    yield line()
    yield line(("Plan (simulated): ", "bold"), count(sum(group.agents for group in groups), "agent"))
    if groups:
        phase_width = min(24, max(5, *(cells(group.phase) for group in groups)))
        model_width = max(5, *(cells(group.model) for group in groups))
        yield line((f"  {'PHASE':{phase_width}}  {'MODEL':{model_width}}  AGENTS  GRANTS", "dim"))
        for group in groups:
            phase, model = fit(group.phase, phase_width), fit(group.model, model_width)
            yield line(f"  {phase}  {model}  {group.agents:>6,}  ", group.grants, wrap=True)
    sentence, small_print = estimate(state)
    if sentence:
        yield line("  ", sentence, wrap=True)
        yield line("  ", (small_print, "dim"), wrap=True)
    yield line()


def _estimate(
    cost_for: Callable[[Usage], float | None], calls: list[CallState]
) -> tuple[float, float] | None:
    # Priced for the average agent, since a long prompt can have a price of its own.
    turns = max(len(calls), sum(call.turns for call in calls))
    prompt = sum(call.usage.prompt_tokens for call in calls) // turns
    answer = sum(call.usage.output_tokens for call in calls) // turns
    growth = _READ_PER_TURN + _WRITTEN_PER_TURN
    requests = [
        Usage(input_tokens=prompt, output_tokens=answer),
        Usage(cache_write_tokens=prompt, output_tokens=answer + _WRITTEN_PER_TURN),
        *(
            Usage(
                cache_read_tokens=prompt + growth * turn,
                cache_write_tokens=growth,
                output_tokens=_WRITTEN_PER_TURN,
            )
            for turn in range(_TURNS - 1)
        ),
    ]
    costs = [cost for usage in requests if (cost := cost_for(usage)) is not None]
    return (costs[0] * len(calls), sum(costs[1:]) * len(calls)) if costs else None
