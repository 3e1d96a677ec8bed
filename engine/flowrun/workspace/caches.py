"""What tools write for themselves and can make again, so that nobody misses it."""

import os
from collections.abc import Iterator
from pathlib import Path

from flowrun.workspace.venvs import is_venv

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".cache"),
    *(".coverage", ".eslintcache", ".nyc_output", ".parcel-cache", ".turbo", ".vite", ".gradle", ".DS_Store"),
}


def is_cache(path: Path, root: Path) -> bool:
    names = path.relative_to(root).parts if path.is_relative_to(root) else (path.name,)
    return not _CACHES.isdisjoint(names) or path.name.startswith(".coverage.") or path.suffix == ".pyc"


def written_after(root: Path, moment: int) -> Iterator[str]:
    """The files under `root` that changed after `moment`, but for git's, caches and installed packages."""
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        if here.name in (".git", "node_modules") or "CACHEDIR.TAG" in files or is_venv(here):
            folders.clear()
            continue
        for path in (here / name for name in files if name != ".git"):
            if path.lstat().st_ctime_ns > moment and not is_cache(path, root):
                yield str(path.relative_to(root))
