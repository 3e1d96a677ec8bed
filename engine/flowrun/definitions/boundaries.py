"""The folders that hold definitions, each with the boundary that its links must stay within."""

import os
from pathlib import Path

from flowrun.core import folders
from flowrun.definitions.claude_settings import main_checkout


def project_places(workspace: Path, name: str) -> dict[Path, Path]:
    """The strongest first. A stranger's link must not make a folder outside the project readable."""
    roots = folders.project_roots(workspace)
    is_repository = os.path.lexists(roots[-1] / ".git")
    places = {
        folder: roots[-1] if is_repository else root
        for root in roots
        for folder in folders.project_folders(root, name)
    }
    # A linked worktree lacks what git ignores, so Claude Code then takes the main checkout's.
    if (
        name != "workflows"
        and (main := main_checkout(roots[-1]))
        and not os.path.isdir(roots[-1] / ".claude" / name)
    ):
        places[main / ".claude" / name] = main
    return places


def user_places(name: str) -> dict[Path, Path]:
    return dict.fromkeys(folders.user_folders(name), Path("/"))
