"""Removes a run and all that it left."""

import os
from pathlib import Path

from flowrun.core.disk import remove_tree
from flowrun.core.errors import RecordError, ToolError, UsageError
from flowrun.record.events import RunCreated
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record
from flowrun.workspace.worktrees.store import Worktrees
from flowrun.workspace.writing import Writer


async def remove_run(files: RunFiles, *, force: bool) -> None:
    lock = files.own()
    try:
        # With no record to name the workspace, a kept file goes by its whole path.
        writer = Writer(files.work, Path("/"))
        if (kept := writer.tidy()) and not force:
            raise UsageError(
                f"run {files.id} has kept files that it displaced: {', '.join(str(one) for _, one in kept)}. "
                "Move them, or use --force to lose them"
            )
        if any(files.worktrees.glob("*")):
            try:
                await _discard_worktrees(files, writer, force=force)
            except (RecordError, ToolError) as error:
                if not force:
                    raise UsageError(
                        f"cannot check the worktrees in {files.worktrees}: {error}. Use --force"
                    ) from None
        remove_tree(files.work)
        files.remove_record()
    finally:
        os.close(lock)


async def _discard_worktrees(files: RunFiles, writer: Writer, *, force: bool) -> None:
    with Record(files.record) as record:
        workspace = Path(record.get(RunCreated, 1, full=False).workspace)
    trees = Worktrees(workspace, files.worktrees, files.id, writer)
    if not force and (touched := [str(tree.path) for tree in trees.all() if await tree.touched()]):
        raise UsageError(
            f"run {files.id} has worktrees with changes: {', '.join(touched)}. Use --force to lose them"
        )
    await trees.discard_all()
