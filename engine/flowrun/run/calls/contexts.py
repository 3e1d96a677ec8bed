"""Gives each live call its policy and its environment, and hears what they ask of the run."""

import itertools
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from flowrun.core.disk import ancestry
from flowrun.core.errors import CallRejected
from flowrun.core.processes.pool import HelperPool
from flowrun.definitions.plugins import KINDS, Plugin
from flowrun.environment.base import Environment, Host
from flowrun.policy.denials import Denials
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState
from flowrun.run.calls.effects import Effects
from flowrun.run.calls.plans import AgentPlan, Plan
from flowrun.run.schedule.questions import Questions
from flowrun.tools.base import ToolContext
from flowrun.workspace.updates import Written

OpenEnvironment = Callable[[Policy, Host, float | None], AbstractAsyncContextManager[Environment]]

_TOOL_OF_STEP = {
    "exec": "Bash",
    "experiment": "Bash",
    "read": "Read",
    "glob": "Glob",
    "fetch": "WebFetch",
    "screenshot": "Screenshot",
}


@dataclass(kw_only=True)
class Contexts:
    files: RunFiles
    recorder: Recorder
    ceiling: Ceiling
    denials: Denials
    questions: Questions
    effects: Effects
    opener_for: Callable[[CallState, Plan], OpenEnvironment]
    scripts: Sequence[Path]
    """The files of the workflow, and of the children loaded so far."""
    helpers: HelperPool
    pages: Mapping[str, str] | None
    sealed: bool

    def __post_init__(self) -> None:
        self.workspace = Path(self.recorder.state.created.workspace)
        tops = (one for one in ancestry(self.workspace) if os.path.lexists(one / ".git"))
        self._declared_by = cache(_declared_by)
        self._checkout = next(tops, None)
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
        before_acting: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[ToolContext]:
        """`skills` are the folders of those that the call can use.

        `before_acting` comes before each effect and each question to the user, and may raise.
        """
        check_denials(plan, self.denials)
        readable = [] if self.sealed else [plan.workflow.path.parent, *filter(None, [plugin_root]), *skills]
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
            scripts=(*self.scripts, *self._declared_by(plugin_root)),
            plugin_root=plugin_root,
            checkout=self._checkout,
        )
        policy = Policy(self.ceiling.with_own(lambda: call.given), plan.narrowing, places, self.denials)
        host = _CallHost(call, policy, self, before_acting)
        numbers, open_environment = itertools.count(1), self.opener_for(call, plan)

        def throwaway() -> AbstractAsyncContextManager[Environment]:
            apart = replace(places, private=files.calls / f"{call.id}-{next(numbers)}")
            bare = Policy(self.ceiling, plan.narrowing.model_copy(update={"grants": []}), apart, self.denials)
            return open_environment(bare, _CallHost(call, bare, self, before_acting), None)

        async with open_environment(policy, host, call.started_at) as environment:
            yield ToolContext(
                policy=policy,
                environment=environment,
                host=host,
                helpers=self.helpers,
                pages=self.pages,
                cites=isinstance(plan, AgentPlan) and plan.options.evidence,
                throwaway=throwaway,
            )


def _declared_by(plugin_root: Path | None) -> list[Path]:
    """The files and folders of its own that a plugin's manifest names."""
    if plugin_root is None:
        return []
    plugin = Plugin.at(plugin_root)
    return [path for kind in KINDS for path in plugin.own_paths(kind)]


def check_denials(plan: Plan, denials: Denials) -> None:
    """Raises CallRejected for a call that a deny rule forbids as a whole."""
    if isinstance(plan, AgentPlan):
        options = plan.options
        names = [options.agent_type, plan.agent_type.name] if options.agent_type else []
        given = {"subagent_type": options.agent_type, "model": options.model, "isolation": options.isolation}
        denials.check_agent(names, given)
    elif plan.kind in _TOOL_OF_STEP and (rule := denials.withholding(_TOOL_OF_STEP[plan.kind])):
        raise CallRejected(f"flow.{plan.kind}: the rule {rule.text} forbids it")


@dataclass
class _CallHost:
    call: CallState
    policy: Policy
    contexts: Contexts
    before_acting: Callable[[], None]

    async def ask(self, grant: Grant, reason: str) -> bool:
        self.before_acting()
        return await self.contexts.questions.grant(self.call, grant, reason)

    def effect(
        self, paths: Sequence[Path] | None, *, lasting: bool = False
    ) -> AbstractAsyncContextManager[Written]:
        self.before_acting()
        return self.contexts.effects.effect(self.call.id, self.policy, paths, lasting=lasting)

    def warn(self, text: str) -> None:
        self.contexts.recorder.warn(text)
