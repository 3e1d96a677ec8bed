"""Removes a run and all that it left, but for what it cost."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from flowrun.core.disk import remove_tree
from flowrun.core.errors import RecordError, ToolError, UsageError
from flowrun.core.extras import missing_extra
from flowrun.record.events import AttemptStarted, RunCreated
from flowrun.record.ledger import keep_account
from flowrun.record.runs import RunFiles, last_active
from flowrun.record.store import Record
from flowrun.workspace.worktrees.store import Worktrees
from flowrun.workspace.writing import Writer


async def remove_run(files: RunFiles, *, force: bool, warn: Callable[[str], None]) -> None:
    lock = files.own()
    try:
        await _remove(files, force=force, warn=warn)
    finally:
        os.close(lock)


async def remove_old_run(files: RunFiles, before: float, *, warn: Callable[[str], None]) -> bool:
    """False if another process has resumed or removed it meanwhile. Raises UsageError if it must stay."""
    lock = files.own()
    try:
        if not files.record.exists():
            files.remove_record()
            return False
        if last_active(files) >= before:
            return False
        try:
            # It may be a later flowrun's.
            with Record(files.record) as record:
                record.get(RunCreated, 1, full=False)
        except RecordError as error:
            raise UsageError(f"{error}. To remove it all the same: flowrun rm {files.id}") from None
        await _remove(files, force=False, warn=warn)
        return True
    finally:
        os.close(lock)


def _to_lose(files: RunFiles, what: str) -> str:
    return f"To lose {what}: flowrun rm {files.id} --force"


async def _remove(files: RunFiles, *, force: bool, warn: Callable[[str], None]) -> None:
    # With no record to name the workspace, a kept file goes by its whole path.
    writer = Writer(files.work, Path("/"))
    if (kept := writer.tidy()) and not force:
        raise UsageError(
            f"run {files.id} has kept files that it displaced: {', '.join(str(one) for _, one in kept)}. "
            f"Move them first. {_to_lose(files, 'them')}"
        )
    if any(files.worktrees.glob("*")):
        try:
            await _discard_worktrees(files, writer, force=force)
        except (RecordError, ToolError, ValueError) as error:
            if not force:
                raise UsageError(
                    f"cannot check the worktrees in {files.worktrees}: {error}. {_to_lose(files, 'them')}"
                ) from None
    await _free_stores(files, force=force)
    try:
        keep_account(files)
    except OSError as error:
        problem = f"cannot keep the cost of run {files.id} in {files.account.parent}: {error.strerror}"
        # On a full disk, removing runs is how one makes room.
        if not force:
            raise RecordError(f"{problem}. {_to_lose(files, 'it')}") from None
        warn(problem)
    remove_tree(files.work)
    files.remove_record()


async def _free_stores(files: RunFiles, *, force: bool) -> None:
    stores: set[str] = set()
    with contextlib.suppress(RecordError), Record(files.record) as record:
        used = (one.settings for one in record.all(AttemptStarted, full=False))
        stores = {
            settings["store"] for settings in used if settings.get("temporal") and not settings["dry_run"]
        }
    for url in stores:
        if not (problem := missing_extra("workers", "obstore")):
            from flowrun.environment.remote.store import Store
            from flowrun.environment.remote.wire import WorkerTrouble

            try:
                await Store(url).free(files.id)
            except WorkerTrouble as trouble:
                problem = str(trouble)
        if problem and not force:
            advice = f"To leave them there: flowrun rm {files.id} --force"
            raise UsageError(f"run {files.id} has files in {url}, but {problem}. {advice}")


async def _discard_worktrees(files: RunFiles, writer: Writer, *, force: bool) -> None:
    with Record(files.record) as record:
        workspace = Path(record.get(RunCreated, 1, full=False).workspace)
    trees = Worktrees(workspace, files.worktrees, files.id, writer)
    if not force and (unknown := trees.unknown()):
        raise RecordError(f"the run has no record of {unknown[0].name}")
    here = [tree for tree in trees.all() if not tree.is_taken_away]
    if not force and (touched := [str(tree.path) for tree in here if await tree.touched()]):
        raise UsageError(
            f"run {files.id} has worktrees with changes: {', '.join(touched)}. {_to_lose(files, 'them')}"
        )
    await trees.discard_all()
