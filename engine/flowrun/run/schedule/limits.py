"""The caps on a run's live work, and its stopping when one is reached."""

import math
from dataclasses import dataclass, field

from flowrun.core.errors import CallRejected, Suspend
from flowrun.core.messages import Usage
from flowrun.definitions.settings import DEFAULT_MAX_AGENTS, DEFAULT_MAX_COST, Settings
from flowrun.models.pool import ModelPool
from flowrun.record.recorder import Recorder
from flowrun.record.state import RunState
from flowrun.run.schedule.halt import Halt

# A dry run spends nothing, so only a script that would never end is stopped.
_DRY_RUN_AGENTS = 100_000
DRY_RUN_ROUNDS = 1000


@dataclass
class SharedCaps:
    """The runs whose cost and agents count towards the same caps, by id."""

    states: dict[str, RunState] = field(default_factory=dict)
    admitted: dict[str, int] = field(default_factory=dict)
    """An agent is let in a moment before its run's state counts it."""

    @property
    def cost(self) -> float:
        return sum(state.known_cost for state in self.states.values())

    def agents_beside(self, run: str) -> int:
        return sum(self.admitted.get(id, one.agents_started) for id, one in self.states.items() if id != run)


class Limits:
    def __init__(
        self, settings: Settings, recorder: Recorder, models: ModelPool, halt: Halt, shared: SharedCaps | None
    ) -> None:
        self._shared = shared or SharedCaps()
        self._shared.states[recorder.state.created.id] = recorder.state
        self._settings = settings
        self._state = recorder.state
        self._models = models
        self._warn = recorder.warn
        self._halt = halt
        self._priced: set[str] = set()

    def check_budget(self) -> None:
        total = self._settings.token_budget
        if total is not None and (spent := self._state.usage.output_tokens) >= total:
            raise CallRejected(f"the token budget is spent: {spent:,} of {total:,} output tokens")

    def agent_cap(self, started: int, waiting: int) -> Suspend | None:
        """Why one more agent may not start, if it may not."""
        cap, run = self._settings.max_agents, self._state.created.id
        own, started = started, started + self._shared.agents_beside(run)
        if cap is None and self._settings.dry_run:
            if started >= DEFAULT_MAX_AGENTS:
                self._warn(
                    f"a real run would suspend at {DEFAULT_MAX_AGENTS:,} agents; raise --max-agents for it"
                )
            cap = _DRY_RUN_AGENTS
        cap = DEFAULT_MAX_AGENTS if cap is None else cap
        if started < cap:
            self._shared.admitted[run] = own + 1
            return None
        enough = max(2 * cap, started + waiting)
        return Suspend(
            f"reached the cap of {cap:,} agents (--max-agents)", flags=("--max-agents", str(enough))
        )

    def check_request(self, model: str) -> None:
        """Raises Suspend if the run is stopping, or has spent all that it may."""
        self._halt.check()
        if self._settings.dry_run:
            return
        cap = self._settings.max_cost
        if model not in self._priced:
            if self._models.cost(model, Usage(input_tokens=1)) is None:
                advice = f'Give its price under [prices."{model}"] in config.toml'
                if cap is not None:
                    raise Suspend(f"{model} has no known price, so --max-cost cannot be kept. {advice}")
                self._warn(f"{model} has no known price, so its cost is unknown and not capped. {advice}")
            self._priced.add(model)
        cap = DEFAULT_MAX_COST if cap is None else cap
        if (spent := self._shared.cost) >= cap:
            enough = math.ceil(200 * max(spent, cap or 0.5)) / 100
            raise Suspend(f"reached the cap of ${cap:g} (--max-cost)", flags=("--max-cost", f"{enough:g}"))
