"""What --reuse took and saved, as every view words it."""

from collections import Counter

from flowrun.core.messages import Usage
from flowrun.core.text import count
from flowrun.record.state import CallState, RunState
from flowrun.views import figures, tally


def origin(call: CallState) -> str:
    """Empty for a call that this attempt paid for."""
    return "reused" if call.reused else "replayed" if call.replayed else ""


def why_not_reused(call: CallState) -> str | None:
    declined = call.not_reused
    return declined.why + f" ({declined.detail})" * bool(declined.detail) if declined else None


def reuse_fact(call: CallState) -> str | None:
    if reused := call.reused:
        saved = _saving(reused.cost, reused.usage, list_prices=call.via is not None)
        return f"the answer of call {reused.earlier} of run {reused.run}, which saved {saved}"
    return f"none, because {why_not_reused(call)}" if call.not_reused else None


def reuse_note(state: RunState) -> str | None:
    reasons = Counter(call.not_reused.why for call in state.current if call.not_reused)
    if not (state.reused or reasons):
        return None
    runs = dict.fromkeys(one.run for one in state.reused) or [state.attempts[-1].reuse or ""]
    agents = count(len(tally.agents(state.current)), "agent")
    note = f"{len(state.reused):,} of {agents} from run {', '.join(runs)}"
    if state.reused:
        usage = sum((one.usage for one in state.reused), Usage())
        note += f", which saved {_saving(state.saved, usage, list_prices=state.list_prices)}"
    why = "; ".join(f"{number:,} because {reason}" for reason, number in reasons.most_common())
    return f"{note}. Not reused: {why}" if why else note


def _saving(cost: float | None, usage: Usage, *, list_prices: bool) -> str:
    tokens = f"{figures.amount(usage.prompt_tokens + usage.output_tokens)} tokens"
    return tokens if cost is None else f"{figures.labelled(cost, list_prices=list_prices)} and {tokens}"
