"""Which runs a command is about."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    workflow: str | None = None
    project: str | None = None
    """A folder, which takes in those below it, or the name that the list of runs shows."""
    since: float | None = None

    def takes(self, name: str, workspace: str) -> bool:
        if self.workflow is not None and name.casefold() != self.workflow.casefold():
            return False
        if self.project is None or Path(workspace).name.casefold() == self.project.casefold():
            return True
        return Path(workspace).is_relative_to(os.path.realpath(os.path.expanduser(self.project)))
