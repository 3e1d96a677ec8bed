"""What tools write for themselves and can make again.

This is a guess from names, for projects that do not ignore their caches. It only spares the user a
question, and never covers anything that git tracks.
"""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from flowrun.core.disk import is_too_deep, walk
from flowrun.workspace.git import git, split_paths
from flowrun.workspace.venvs import is_venv

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".cache"),
    *(".coverage", ".eslintcache", ".nyc_output", ".parcel-cache", ".turbo", ".vite", ".gradle", ".DS_Store"),
}


async def caches_among(paths: Collection[Path], root: Path, *, in_git: bool) -> set[Path]:
    """A folder that holds a tracked file is no cache, whatever it is called."""
    found = {path: top for path in paths if (top := _named_like_cache(path, root))}
    tops = {str(top.relative_to(root)) for top in found.values() if top.is_relative_to(root)}
    if not (in_git and tops):
        return set(found)
    # Asking for each by name is quicker, as far as a command line holds them.
    asked = ["--", *(f":(literal){top}" for top in tops)] if len(tops) < 200 else []
    listed = split_paths(await git(root, "ls-files", "-z", "--cached", "--recurse-submodules", *asked))
    tracked = {_named_like_cache(root / name, root) for name in listed}
    return {path for path, top in found.items() if top not in tracked}


def _named_like_cache(path: Path, root: Path) -> Path | None:
    """The outermost part of the path that is."""
    top = root if path.is_relative_to(root) else path.parent
    names = path.relative_to(top).parts
    if depth := next((number for number, name in enumerate(names, 1) if name in _CACHES), None):
        return top.joinpath(*names[:depth])
    return path if path.name.startswith(".coverage.") or path.suffix == ".pyc" else None


def written_after(root: Path, moment: int) -> Iterator[str]:
    """The files under `root` that changed after `moment`, but for git's, caches and installed packages."""

    def enters(folder: Path) -> bool:
        is_made = folder.name in (".git", "node_modules") or is_venv(folder)
        return not (is_made or is_too_deep(folder) or os.path.exists(folder / "CACHEDIR.TAG"))

    for relative, status in walk(root, enters):
        path = root / relative
        is_file = not stat.S_ISDIR(status.st_mode) and path.name != ".git"
        if is_too_deep(path) or (
            is_file and status.st_ctime_ns > moment and not _named_like_cache(path, root)
        ):
            yield str(relative)
