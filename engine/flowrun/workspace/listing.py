"""Which files a working tree holds. Paths are relative to it, and no symlink is ever followed."""

import asyncio
import functools
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from flowrun.core.disk import status_of
from flowrun.workspace.git import find_repository, git, split_paths

GITLINK = "160000"


async def unignored(root: Path) -> dict[str, os.stat_result]:
    """The tracked and the untracked files under `root`, those of submodules and nested repositories too."""
    output = await git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    found, folders = await asyncio.to_thread(lambda: look_up(root, split_paths(output)))
    for name in folders:
        nested = await find_repository(root / name)
        if nested and nested.top == root / name:
            found |= {f"{name}/{path}": status for path, status in (await unignored(nested.top)).items()}
    return found


def look_up(root: Path, paths: Iterable[str]) -> tuple[dict[str, os.stat_result], list[str]]:
    """Those of `paths` that are files or symlinks, each with its status, and those that are folders."""

    @functools.cache
    def is_real(folder: str) -> bool:
        return not any(map(is_link, parents(f"{folder}/"))) if folder else True

    @functools.cache
    def is_link(folder: str) -> bool:
        return os.path.islink(f"{root}/{folder}")

    files: dict[str, os.stat_result] = {}
    folders: list[str] = []
    top = str(root)
    for path in paths:
        path = path.rstrip("/")
        status = status_of(f"{top}/{path}")
        if status is None or not is_real(path.rpartition("/")[0]):
            continue
        if stat.S_ISDIR(status.st_mode):
            folders.append(path)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            files[path] = status
    return files, folders


def git_mode(status: os.stat_result) -> str:
    """All that git knows of a file's mode."""
    if stat.S_ISLNK(status.st_mode):
        return "120000"
    return "100755" if status.st_mode & stat.S_IXUSR else "100644"


def prefixes(root: Path, folders: Iterable[Path]) -> tuple[str, ...]:
    """How the relative path of a file under `root` begins if it is in one of `folders`."""
    return tuple(f"{folder.relative_to(root)}/" for folder in folders if root in folder.parents)


def parents(path: str) -> list[str]:
    """The folders that lead to `path`, the outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
