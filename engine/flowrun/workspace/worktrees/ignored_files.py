"""Makes the workspace's ignored files (packages, a venv, build output) visible in a worktree.

What is small is copied, so that a build can overwrite it. What is large is linked, and the policy never
lets an agent in a worktree write to the workspace that the links lead to.
"""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from flowrun.workspace import venvs
from flowrun.workspace.git import git, split_paths
from flowrun.workspace.listing import look_up, parents

_MOST_FILES_COPIED = 1000
_MOST_BYTES_COPIED = 32 << 20
# These hold absolute paths of the workspace, and their tools make them again.
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})


async def bring_ignored(top: Path, workspace: Path, target: Path, exclude: Sequence[Path]) -> list[str]:
    """Fills `target`, the copy of `workspace`. Gives the paths that it brought, relative to both."""
    flags = ("--porcelain", "-z", "--no-renames", "--ignored=matching", "--untracked-files=normal")
    status = split_paths(await git(workspace, "status", *flags, "--", "."))
    found = [top / entry[3:] for entry in status if entry.startswith("!! ")]
    paths = [str(path.relative_to(workspace)) for path in found if workspace in path.parents]
    mirror = _Mirror(workspace, target, exclude)
    return await asyncio.to_thread(lambda: list(filter(mirror.add, paths)))


class _Mirror:
    def __init__(self, workspace: Path, target: Path, exclude: Sequence[Path]) -> None:
        self._workspace = workspace
        self._target = target
        self._exclude = exclude
        self._home = Path.home().resolve()

    def add(self, path: str) -> bool:
        source, target = self._workspace / path, self._target / path
        if not self._wanted(source) or look_up(self._target, parents(path))[0] or os.path.lexists(target):
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        # The policy hides credentials in the home folder by their place, which a copy would not have.
        private = source.is_relative_to(self._home) and self._home.is_relative_to(self._workspace)
        self._mirror(source, target, copy=not private and _is_small(source), top=True)
        return True

    def _wanted(self, source: Path) -> bool:
        secret = source.name.lower().startswith(".env") and not venvs.is_venv(source)
        excluded = any(source.is_relative_to(folder) for folder in self._exclude)
        return not (secret or excluded or source.name in _CACHES or source.name == ".git")

    def _mirror(self, source: Path, target: Path, *, copy: bool, top: bool = False) -> None:
        # Ignored files come and go while builds run, and some are not the user's to read.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if source.is_symlink():
                # As it is written, so that a monorepo's link to its own package leads into the worktree.
                target.symlink_to(os.readlink(source))
            elif source.is_dir():
                # The top is a real folder, since a rule such as `node_modules/` does not match a link.
                if copy or top or source.name.startswith(("@", ".bin")) or venvs.holds_paths(source):
                    target.mkdir()
                    for child in filter(self._wanted, source.iterdir()):
                        self._mirror(child, target / child.name, copy=copy)
                else:
                    target.symlink_to(source)
            elif source.is_file():
                if text := venvs.relocated(source, self._workspace, self._target):
                    target.write_bytes(text)
                    shutil.copymode(source, target)
                elif copy:
                    shutil.copy2(source, target)
                else:
                    target.symlink_to(source)


def _is_small(source: Path) -> bool:
    files = size = 0
    waiting = [source]
    while waiting and files <= _MOST_FILES_COPIED and size <= _MOST_BYTES_COPIED:
        path = waiting.pop()
        with contextlib.suppress(OSError):
            files, size = files + 1, size + path.lstat().st_size
            if path.is_dir() and not path.is_symlink():
                waiting += path.iterdir()
    return files <= _MOST_FILES_COPIED and size <= _MOST_BYTES_COPIED
