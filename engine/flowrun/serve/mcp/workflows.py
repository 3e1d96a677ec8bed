"""The workflows that a calling model may start.

Agents can read a workflow's own folder, so a path or a link to a script elsewhere would be a grant.
"""

import os
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.core.text import shorten
from flowrun.definitions.workflows.catalog import Catalog, CatalogEntry, is_script


def offered(workspace: Path, *, no_project: bool) -> list[CatalogEntry]:
    users_own = {entry.path for entry in Catalog(workspace, no_project=True).entries()}
    return [
        entry
        for entry in Catalog(workspace, no_project).entries()
        if entry.path in users_own
        or (real := _real(entry.path)) == entry.path
        or real.is_relative_to(workspace)
    ]


def find_offered(name: str, workspace: Path, *, no_project: bool) -> Path:
    if "\0" not in name and ("/" not in name or _real(workspace / name).is_relative_to(workspace)):
        path = Catalog(workspace, no_project).find(name, base=workspace)
        if is_script(path.name) and path.is_relative_to(workspace) and not no_project:
            return path
        if any(_real(entry.path) == path for entry in offered(workspace, no_project=no_project)):
            return path
    scripts = "" if no_project else f", or the path of a script in {workspace}"
    raise UsageError(f'"{shorten(name, 200)}" cannot be started. Give a name from list_workflows{scripts}')


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
