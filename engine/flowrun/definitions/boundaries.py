"""The folders that hold definitions, each with the boundary that its links must stay within."""

import os
from pathlib import Path

from flowrun.core import folders


def project_places(workspace: Path, name: str) -> dict[Path, Path]:
    """The strongest first. A stranger's link must not make a folder outside the project readable."""
    roots = folders.project_roots(workspace)
    is_repository = os.path.lexists(roots[-1] / ".git")
    return {
        folder: roots[-1] if is_repository else root
        for root in roots
        for folder in folders.project_folders(root, name)
    }


def user_places(name: str) -> dict[Path, Path]:
    return dict.fromkeys(folders.user_folders(name), Path("/"))
