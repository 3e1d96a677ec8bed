"""Finds the workflow that a user named."""

from pathlib import Path

from flowrun.script.catalog import Catalog


def find_workflow(name: str, workspace: Path, *, no_project: bool) -> Path:
    """A path counts from the current folder, as a shell completes it, and else from the workspace."""
    here = Path.cwd()
    base = here if no_project or (here / name).is_file() or not (workspace / name).is_file() else workspace
    return Catalog(workspace, no_project=no_project).find(name, base=base)
