"""Gives each live call its policy and its environment, and hears what they ask of the run."""

import itertools
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flowrun.core.processes.pool import HelperPool
from flowrun.environment.base import Environment, Host
from flowrun.policy.grants import Ceiling
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState
from flowrun.run.calls.effects import Effects
from flowrun.run.calls.plans import AgentPlan, Plan
from flowrun.run.schedule.questions import Questions
from flowrun.tools.base import ToolContext


@dataclass(kw_only=True)
class Contexts:
    files: RunFiles
    recorder: Recorder
    ceiling: Ceiling
    questions: Questions
    effects: Effects
    open_environment: Callable[[Policy, Host, float | None], AbstractAsyncContextManager[Environment]]
    scripts: Sequence[Path]
    """The files of the workflow, and of the children loaded so far."""
    helpers: HelperPool
    pages: Mapping[str, str] | None

    def __post_init__(self) -> None:
        self.workspace = Path(self.recorder.state.created.workspace)
        self._home = home = Path.home().resolve()
        # A script that is saved straight in one of these has no folder of its own to show to agents.
        self._shared_folders = {home, *home.parents, Path("/tmp").resolve(), Path("/var/tmp").resolve()}

    @asynccontextmanager
    async def open(
        self,
        call: CallState,
        plan: Plan,
        *,
        root: Path,
        plugin_root: Path | None,
        skills: Sequence[Path] = (),
    ) -> AsyncIterator[ToolContext]:
        """`skills` are the folders of those that the call can use."""
        readable = [plan.workflow.path.parent, *filter(None, [plugin_root]), *skills]
        files = self.files
        places = Places(
            workspace=self.workspace,
            root=root,
            home=self._home,
            state=files.home,
            worktrees=files.worktrees,
            shared_temp=files.shared_temp,
            artifacts=files.artifacts,
            private=files.calls / str(call.id),
            readable=tuple(folder for folder in readable if folder not in self._shared_folders),
            scripts=tuple(self.scripts),
            plugin_root=plugin_root,
        )
        policy = Policy(self.ceiling, plan.narrowing, places)
        host = _CallHost(call, policy, self)
        numbers = itertools.count(1)

        def throwaway() -> AbstractAsyncContextManager[Environment]:
            apart = replace(places, private=files.calls / f"{call.id}-{next(numbers)}")
            bare = Policy(self.ceiling, plan.narrowing.model_copy(update={"grants": []}), apart)
            return self.open_environment(bare, _CallHost(call, bare, self), None)

        async with self.open_environment(policy, host, call.started_at) as environment:
            yield ToolContext(
                policy=policy,
                environment=environment,
                host=host,
                helpers=self.helpers,
                pages=self.pages,
                cites=isinstance(plan, AgentPlan) and plan.options.evidence,
                throwaway=throwaway,
            )


class _CallHost:
    def __init__(self, call: CallState, policy: Policy, contexts: Contexts) -> None:
        self.ask = partial(contexts.questions.grant, call)
        self.effect = partial(contexts.effects.effect, call.id, policy)
        self.warn = contexts.recorder.warn
