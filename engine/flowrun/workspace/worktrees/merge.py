"""Works out what a worktree's changes make of the workspace as it is now. Nothing is changed here."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flowrun.core.disk import is_folder
from flowrun.workspace.git import GitError, git
from flowrun.workspace.listing import parents
from flowrun.workspace.updates import Update
from flowrun.workspace.worktrees.content import Content, Writes, read_content, updates_for
from flowrun.workspace.worktrees.versions import FileDiff


async def merge(
    workspace: Path, changes: Sequence[FileDiff], scratch: Path
) -> tuple[list[Update], list[str]]:
    """What to write, and the paths that conflict."""
    writes: Writes = {}
    conflicts = []
    present = await asyncio.to_thread(lambda: [read_content(workspace, change.path) for change in changes])
    for change, (now, _) in zip(changes, present, strict=True):
        if now == change.new:
            continue
        if now == change.old:
            writes[change.path] = change.new
        elif merged := await _merge(now, change, scratch):
            writes[change.path] = merged
        else:
            conflicts.append(change.path)
    conflicts += await asyncio.to_thread(_blocked, workspace, writes)
    bases = {change.path: base for change, (_, base) in zip(changes, present, strict=True)}
    return await asyncio.to_thread(updates_for, workspace, writes, bases), sorted(conflicts)


async def _merge(now: Content | None, change: FileDiff, scratch: Path) -> Content | None:
    """The file with the changes of both sides, if it is still a file on both and they do not overlap."""
    old, new = change.old, change.new
    if not (now and old and new) or now.is_link or old.is_link or new.is_link:
        return None
    mode = now.mode if old.mode == new.mode else new.mode
    if now.data in (old.data, new.data):
        return Content(mode, new.data)
    if old.data == new.data:
        return Content(mode, now.data)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        versions = {"now": now, "old": old, "new": new}
        for name, content in versions.items():
            await asyncio.to_thread(Path(folder, name).write_bytes, content.data)
        try:
            return Content(mode, await git(Path(folder), "merge-file", "--stdout", *versions))
        except GitError:
            return None


def _blocked(workspace: Path, writes: Writes) -> list[str]:
    """The files that have no place: a folder is where they go, or a file or link where their folder goes."""
    removed = {workspace / path for path, content in writes.items() if content is None}

    def vanishes(place: Path) -> bool:
        if not is_folder(place):
            return place in removed
        inside = list(place.iterdir())
        return bool(inside) and all(map(vanishes, inside))

    def has_place(path: str) -> bool:
        for place in (workspace / folder for folder in parents(path)):
            if not is_folder(place):
                return place in removed or not os.path.lexists(place)
        return not is_folder(workspace / path) or all(map(vanishes, (workspace / path).iterdir()))

    return [path for path, content in writes.items() if content and not has_place(path)]
