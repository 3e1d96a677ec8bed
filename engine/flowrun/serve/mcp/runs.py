"""The runs of one server. They go one at a time, and share the caps that the person set."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from flowrun.core.errors import RecordError, UsageError
from flowrun.core.folders import state_home
from flowrun.core.text import shorten
from flowrun.definitions.mcp_servers import load_servers
from flowrun.definitions.settings import DEFAULT_MAX_AGENTS, DEFAULT_MAX_COST, Settings
from flowrun.policy.grants import Grant
from flowrun.record.runs import RunFiles
from flowrun.run.background import detach
from flowrun.run.launch import start
from flowrun.script.args import ABSENT, check_args
from flowrun.script.loader import Workflow, load
from flowrun.serve.mcp.workflows import OfferedCatalog
from flowrun.views.document import open_run


class ServedRuns:
    def __init__(self, workspace: Path, settings: Settings) -> None:
        self.workspace = workspace
        # With a cap that is spelled out, a model that has no price suspends the run.
        self.settings = settings.model_copy(
            update={
                "max_cost": DEFAULT_MAX_COST if settings.max_cost is None else settings.max_cost,
                "max_agents": DEFAULT_MAX_AGENTS if settings.max_agents is None else settings.max_agents,
                "allow": _without_project_servers(settings.allow, workspace),
            }
        )
        self._spent: dict[str, dict[str, float] | None] = {}
        """By run and cap. None until the run is seen to have stopped."""
        self._starting = threading.Lock()

    def catalog(self) -> OfferedCatalog:
        return OfferedCatalog(self.workspace, self.settings.no_project)

    def load(self, name: str) -> Workflow:
        return load(self.catalog().find(name, base=self.workspace))

    def start(self, name: str, args: Any) -> str:
        """`args` are plain data: no file is read for them."""
        workflow = self.load(name)
        args = check_args(workflow, ABSENT if args is None else args)
        with self._starting:
            settings = self.settings.model_copy(update=self._left())
            run = detach(partial(start, workflow, args, self.workspace, settings), catalog=OfferedCatalog)
            self._spent[run] = None
        return run

    def files(self, run: str) -> RunFiles:
        if (wanted := run.strip().lower()) not in self._spent:
            own = ", ".join(list(self._spent)[-10:]) or "none yet"
            raise UsageError(f'"{shorten(run, 40)}" is not a run that you started here. Yours are: {own}')
        return RunFiles(state_home(), wanted)

    def settle(self, run: str) -> None:
        """Notes what a run has spent, so that removing its record gives nothing back."""
        with suppress(RecordError), open_run(self.files(run)) as document:
            if (state := document.state).status != "running":
                self._spent[state.created.id] = {
                    "max_cost": state.known_cost,
                    "max_agents": state.agents_started,
                    "token_budget": state.usage.output_tokens,
                }

    def _left(self) -> dict[str, Any]:
        left = self.settings.model_dump(include={"max_cost", "max_agents", "token_budget"}, exclude_none=True)
        for run in self._spent:
            if self.files(run).is_live():
                raise UsageError(
                    f"run {run} is still going, and runs go one at a time. Wait for it, or stop it"
                )
            if self._spent[run] is None:
                self.settle(run)
            if (spent := self._spent[run]) is None:
                raise UsageError(
                    f"the record of run {run} is gone, so what it spent is unknown. "
                    "Ask the user to restart this server"
                )
            if not self.settings.dry_run:
                left = {cap: max(0, amount - spent[cap]) for cap, amount in left.items()}
        return left


def _without_project_servers(allow: list[str], workspace: Path) -> list[str]:
    """The calling model can edit .mcp.json, whose servers run unconfined. So the person is asked for them."""
    own = [Grant("mcp", server.name) for server in load_servers(workspace, no_project=True)[0]]
    kept = []
    for grant in map(Grant.parse, allow):
        kept += [one for one in own if grant.includes(one)] if grant.kind == "mcp" else [grant]
    return list(map(str, kept))
