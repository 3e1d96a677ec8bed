"""Asks the code that a run uses what it would make of a call."""

from pathlib import Path
from typing import Any, Literal

from flowrun.core import folders
from flowrun.definitions.agent_types import AgentTypes
from flowrun.definitions.settings import Settings
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.models.pool import ModelPool
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.run.calls.contexts import check_denials
from flowrun.run.calls.plans import Plan, Planner
from flowrun.run.calls.preflight import Preflight
from flowrun.script.loader import Workflow
from flowrun.script.messages import Requested

KindWithOptions = Literal["agent", "exec", "ask", "worktree"]


class Rehearsal:
    """The agent types, models and workflows that a run in this workspace would find."""

    def __init__(self, workspace: Path, settings: Settings) -> None:
        self.workspace = workspace
        self.catalog = Catalog(workspace, settings.no_project)
        self._types = AgentTypes(workspace, no_project=settings.no_project)
        self._names = ModelPool(settings, {}).names
        self._preflight = Preflight(workspace, settings)
        self._said: set[str] = set()

    def plan(
        self, workflow: Workflow, kind: KindWithOptions, options: dict[str, Any]
    ) -> tuple[Plan, list[str]]:
        """The plan, and the warnings about it. Raises CallRejected."""
        warnings: list[str] = []
        if kind == "agent" and isinstance(options.get("model"), str):
            self._names.check(options["model"])
        planner = Planner(self._types, self._names, {}, warnings.append)
        # A step is refused if it has nothing to run or ask.
        payload = {"command": "true", "options": options}
        plan = planner.plan(Requested(0, kind, payload, None, str(workflow.path), ""), workflow)
        if kind == "agent":
            check_denials(plan, self._preflight.denials)
        return plan, warnings

    def new_warnings(self, workflow: Workflow) -> list[str]:
        """Those that its run would begin with, less what was said of an earlier workflow."""
        found = [text for text in self._preflight.warnings(workflow) if text not in self._said]
        self._said.update(found)
        return found

    def why_void(self, grant: Grant) -> str | None:
        return self._preflight.why_void(grant, folders.state_home())

    def policy(self, narrowing: Narrowing) -> Policy:
        """That of a call which the user denies nothing. Raises CallRejected."""
        ceiling = Ceiling([], [], read_only=False, assume=True, workspace=self.workspace)
        places = Places.before_a_run(self.workspace, folders.state_home())
        return Policy(ceiling, narrowing, places, self._preflight.denials)
