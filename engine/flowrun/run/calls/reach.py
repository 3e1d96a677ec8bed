"""Before a workflow's first agent spends, looks whether its later ones can reach their models."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flowrun.core.errors import CallRejected, Suspend
from flowrun.definitions.agent_types import AgentTypes
from flowrun.definitions.workflows.named_models import Mention, mentions
from flowrun.models.names import split
from flowrun.models.pool import ModelPool
from flowrun.run.calls.plans import AgentPlan
from flowrun.script.loader import Workflow, is_bundled

# In bytes. A larger file is mostly data, and reading it would hold the run up.
_LARGEST = 200_000


@dataclass(kw_only=True)
class Reach:
    main: Workflow
    args: Any
    types: AgentTypes
    models: ModelPool
    pinned: Mapping[str, str]
    warn: Callable[[str], None]
    _looked_at: set[str] = field(default_factory=set)
    _looking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def check(self, plan: AgentPlan) -> None:
        """Raises Suspend only for a call that the script is sure to come to. Any other may never be made."""
        async with self._looking:
            if (path := str(plan.workflow.path)) in self._looked_at:
                return
            warnings: dict[str, str] = {}
            for name, mention in self._names(plan.workflow):
                if name in warnings or not (problem := await self._problem(name, mention, plan.model)):
                    continue
                remap = f"all={plan.model}"
                said = f'{mention.place} needs the model "{name}", which cannot be reached: {problem}'
                advice = f"To run every agent on {plan.model}, add --model {remap}"
                if mention.certain and plan.workflow is self.main:
                    raise Suspend(f"{said}\n{advice}", flags=("--model", remap))
                warnings[name] = f"{said.splitlines()[0].rstrip('.')}. {advice}"
            self._looked_at.add(path)
            for warning in warnings.values():
                self.warn(warning)

    def _names(self, workflow: Workflow) -> Iterator[tuple[str, Mention]]:
        """The certain ones first. A name that has served this run is not among them."""
        args = self.args if workflow is self.main else None
        # Every script that imports 'flowrun' has all of that library, and uses little of it.
        code = (one.source for one in workflow.modules.values() if not one.is_data)
        sources = [source for source in code if not is_bundled(source.path)]
        for source in dict.fromkeys([workflow.main, *sources]):
            if len(source.data) > _LARGEST:
                continue
            for mention in sorted(mentions(source, args), key=lambda one: not one.certain):
                with contextlib.suppress(CallRejected):
                    name = mention.model
                    if not name and mention.agent_type:
                        name = self.types.find(mention.agent_type, workflow.path).model
                    if (name or mention.of_agent) and (name or "inherit") not in self.pinned:
                        yield name or "inherit", mention

    async def _problem(self, name: str, mention: Mention, first: str) -> str | None:
        try:
            model = self.models.names.resolve(name)
        except CallRejected as error:
            return str(error) if mention.of_agent or not mention.model else None
        if split(model)[0] == split(first)[0]:
            # The first agent is about to try that provider, and spends nothing if it is not set up.
            return None
        if obstacle := await self.models.obstacle(first):
            raise Suspend(obstacle)
        return await self.models.obstacle(model)
