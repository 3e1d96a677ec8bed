"""What all the calls of one attempt share."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from flowrun.core.errors import Suspend
from flowrun.definitions.settings import Settings
from flowrun.models.pool import ModelPool
from flowrun.policy.grants import Ceiling
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.run.calls.effects import Effects
from flowrun.run.calls.worktrees import RunWorktrees
from flowrun.run.hooks import Hooks
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.limits import Limits
from flowrun.run.schedule.questions import Questions
from flowrun.script.loader import Workflow
from flowrun.tools.workbench import Workbench


class Services:
    def __init__(
        self,
        workflow: Workflow,
        files: RunFiles,
        recorder: Recorder,
        settings: Settings,
        hooks: Hooks,
        answers: Mapping[str, str],
    ) -> None:
        self.files = files
        self.recorder = recorder
        self.state = recorder.state
        self.settings = settings
        self.hooks = hooks
        self.workspace = Path(self.state.created.workspace)
        self.scripts = workflow.files
        """With those of the child workflows loaded so far."""
        self.models = model_pool(settings, hooks)
        self.halt = Halt(self.models.stop)
        recorder.on_failure = lambda message: self.halt.stop(Suspend(message))
        self.ceiling = Ceiling(
            settings.allow,
            settings.deny,
            read_only=settings.read_only,
            assume=settings.dry_run,
            workspace=self.workspace,
        )
        self.questions = Questions(hooks, self.ceiling, recorder, answers)
        self.limits = Limits(settings, self.state, self.models, self.warn)
        self.changes = Effects(self.workspace, files, recorder, workflow.files)
        self.trees = RunWorktrees(self.workspace, files, recorder)
        self.workbench = Workbench(self.workspace, settings)
        self._warned: set[tuple[int, str]] = set()

    @cached_property
    def user_home(self) -> Path:
        return Path.home().resolve()

    @cached_property
    def shared_folders(self) -> set[Path]:
        """A script that is saved straight in one of these has no folder of its own to show to agents."""
        return {self.user_home, *self.user_home.parents, Path("/tmp").resolve(), Path("/var/tmp").resolve()}

    def warn(self, text: str) -> None:
        """Tells the user, once."""
        if (said := (len(self.state.attempts), text)) not in self._warned:
            self._warned.add(said)
            self.recorder.add(e.Logged(text=text, level="warning"))

    async def close(self) -> None:
        try:
            await self.workbench.close()
        finally:
            await self.models.close()


def model_pool(settings: Settings, hooks: Hooks) -> ModelPool:
    return ModelPool(
        default=settings.model,
        aliases=settings.aliases,
        prices=settings.prices,
        providers=settings.providers,
        concurrency=settings.concurrency,
        outage_seconds=settings.outage_seconds,
        stall_seconds=settings.stall_seconds,
        simulated=settings.dry_run,
        custom=hooks.models,
    )
