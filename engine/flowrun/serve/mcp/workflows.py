"""The workflows that a calling model may start, itself or from a script that it wrote.

Agents can read a workflow's own folder, so a path or a link to a script elsewhere would be a grant.
"""

import os
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.core.text import shorten
from flowrun.definitions.plugins import plugin_of
from flowrun.definitions.workflows.catalog import Catalog, CatalogEntry, is_script


class OfferedCatalog(Catalog):
    def __init__(self, workspace: Path, no_project: bool = False) -> None:
        super().__init__(workspace, no_project)
        self._workspace = workspace
        self._open = [] if no_project else [workspace]
        """Any script in these folders may run."""

    def entries(self) -> list[CatalogEntry]:
        users_own = {entry.path for entry in Catalog(self._workspace, no_project=True).entries()}
        return [
            entry
            for entry in super().entries()
            if entry.path in users_own
            or (real := _real(entry.path)) == entry.path
            or real.is_relative_to(self._workspace)
        ]

    def find(self, name: str, *, base: Path, near: Path | None = None) -> Path:
        folders = list(self._open)
        if near:
            folders.append(plugin.root if (plugin := plugin_of(near)) else near.parent)

        def is_open(path: Path) -> bool:
            return any(map(_real(path).is_relative_to, folders))

        # A path is judged first, or the error for a missing file would name its neighbours.
        if "\0" not in name and ("/" not in name or is_open(base / os.path.expanduser(name))):
            path = super().find(name, base=base, near=near)
            if (is_script(path.name) and is_open(path)) or path in (_real(e.path) for e in self.entries()):
                return path
        scripts = f", or the path of a script in {self._workspace}" * bool(self._open)
        raise UsageError(f'"{shorten(name, 200)}" cannot be started. Give a listed name{scripts}')


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
