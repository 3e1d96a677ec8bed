"""Which runs a command is about."""

import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    workflow: str | None = None
    project: str | None = None
    """A folder, which takes in those below it, or the name that the list of runs shows."""
    since: float | None = None

    def takes(self, name: str, workspace: str) -> bool:
        if self.workflow is not None and _bare(name) != _bare(self.workflow):
            return False
        if self.project is None or Path(workspace).name.casefold() == self.project.casefold():
            return True
        return Path(workspace).is_relative_to(os.path.realpath(os.path.expanduser(self.project)))


def _bare(workflow: str) -> str:
    """People also write it as they do for `run`, such as `flows/review.js` or `flowrun:review`."""
    return re.sub(r"^.*[/:]|\.m?js$", "", workflow.casefold())
