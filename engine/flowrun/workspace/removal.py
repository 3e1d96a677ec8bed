"""Removes folders that others have filled."""

import os
import shutil
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Removes a folder, also if an agent or a package manager left parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(0o700)
        shutil.rmtree(folder)
