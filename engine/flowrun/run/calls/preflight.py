"""What is settled before a run begins, and what `flowrun check` tells of it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.definitions.claude_settings import load_denials, settings_files
from flowrun.definitions.not_run import not_run
from flowrun.definitions.settings import Settings
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.script.loader import Workflow


class Preflight:
    """Each attempt reads the settings anew. Raises UsageError if it cannot."""

    def __init__(self, workspace: Path, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._files = settings_files(workspace, no_project=settings.no_project)
        self.denials = load_denials(self._files, workspace)

    def check_grants(self, grants: Iterable[str], state: Path, scripts: Sequence[Path]) -> None:
        """Raises UsageError for one that can never hold, which would otherwise show only in mid-run."""
        for grant in map(Grant.parse, sorted(grants)):
            if problem := self.why_void(grant, state, scripts):
                raise UsageError(f"{problem}. Name another path")

    def why_void(self, grant: Grant, state: Path, scripts: Sequence[Path] = ()) -> str | None:
        grant = grant.located(self._workspace)
        ceiling = Ceiling([*self._settings.allow, str(grant)], [], read_only=False, workspace=self._workspace)
        places = Places.before_a_run(self._workspace, state, scripts)
        cause = Policy(ceiling, Narrowing(), places, self.denials).why_void(grant)
        return (
            cause and f"the grant {grant.kind}={places.name_of(grant.target or '')} can never hold: {cause}"
        )

    def warnings(self, workflow: Workflow) -> list[str]:
        found = self.denials.warnings + not_run(
            self._workspace, workflow.path, workflow.source, self._files, no_project=self._settings.no_project
        )
        if self._settings.no_sandbox and (self.denials.reads or self.denials.writes):
            found.append("--no-sandbox: the deny rules for Read and Edit do not bind shell commands")
        return found
