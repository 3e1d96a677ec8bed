"""The one way that the user's real files change: for Write and Edit, the shell, and a worktree's apply."""

import asyncio
import contextlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from flowrun.core.disk import is_folder, open_folder, walk
from flowrun.workspace.change_plan import ChangePlan
from flowrun.workspace.journal import Journal
from flowrun.workspace.swapping import Identity, identity_at, identity_of
from flowrun.workspace.updates import Update, Written

T = TypeVar("T")

# A program that had just found a file by its name may yet write to it once it is displaced.
_GRACE_SECONDS, _LAST_GRACE_SECONDS = 1.0, 0.05


class Writer:
    """Serves one run, whose own `folder` it uses. All its methods but `made` are slow."""

    def __init__(self, folder: Path, workspace: Path) -> None:
        self._journals, self._kept = (folder.resolve() / name for name in ("journals", "kept"))
        self._workspace = workspace
        self._made: Written = {}
        self.before_kill: Written = {}
        """What `tidy` found that a killed attempt had written in its last moments."""
        self._ended: set[Journal] = set()
        self._clearing = threading.Lock()

    def write(self, updates: Sequence[Update], *, locks: Collection[Path] = ()) -> Written:
        """Makes all of the updates, but for optional ones, or none. Raises Conflict or OSError.

        `locks` are files to hold meanwhile, in git's way: whoever can create one has the lock.
        """
        self._journals.mkdir(parents=True, exist_ok=True)
        journal = Journal(Path(tempfile.mkdtemp(prefix="", dir=self._journals)))
        plan = ChangePlan(journal, self._workspace, updates)
        try:
            plan.prepare(locks)
            journal.begin(plan.steps)
            written = plan.carry_out()
            journal.commit()
        finally:
            journal.conclude(plan.steps)
            self._clear_later(journal)
        for folder in (one for one in reversed(updates) if one.kind == "folder" and one.mode is not None):
            with contextlib.suppress(OSError), open_folder(folder.path):
                folder.path.chmod(folder.mode or 0)
        self._made |= {one: identity_at(one) for one in {path.parent for path in written}} | written
        return written

    def set_times(self, path: Path, base: Identity, times: tuple[int, int]) -> Written:
        """For a file whose content is to stay, since `make` and its like go by times."""
        with contextlib.suppress(OSError), open_folder(path.parent) as folder:
            if base and identity_at(path) == base:
                os.utime(path.name, ns=times, dir_fd=folder, follow_symlinks=False)
                self._made[path] = (*base[:-1], times[1])
                return {path: self._made[path]}
        return {}

    def made(self, path: Path, status: os.stat_result | None) -> bool:
        """Whether this run left the path so."""
        return self._made.get(path, ()) == identity_of(status)

    def tidy(self) -> list[tuple[str, Path]]:
        """Takes back what a kill cut short, and leaves nothing behind. No change may be under way.

        Gives each file that was ever displaced and kept: its old name, and where it is now.
        """
        with self._clearing:
            ended = {journal.folder for journal in self._ended}
            time.sleep(_LAST_GRACE_SECONDS * bool(ended))
            self._ended.clear()
            for journal in map(Journal, self._journals.glob("*")):
                if journal.folder not in ended:
                    journal.conclude()
                    self.before_kill |= journal.written()
                journal.clear(self._keep)
        kept = (path for path, _ in walk(self._kept) if not is_folder(self._kept / path))
        return sorted(("/".join(path.parts[1:]), self._kept / path) for path in kept)

    def _clear_later(self, journal: Journal) -> None:
        self._ended.add(journal)
        timer = threading.Timer(
            _LAST_GRACE_SECONDS if journal.is_in_sight else _GRACE_SECONDS, self._clear, [journal]
        )
        timer.daemon = True
        timer.start()
        if journal.is_in_sight:
            timer.join()

    def _clear(self, journal: Journal) -> None:
        # `tidy` tries again what fails here, and reports it.
        with self._clearing, contextlib.suppress(OSError):
            if journal in self._ended:
                self._ended.remove(journal)
                journal.clear(self._keep)

    def _keep(self, file: Path, path: Path) -> None:
        self._kept.mkdir(exist_ok=True)
        name = path.relative_to(self._workspace if path.is_relative_to(self._workspace) else "/")
        target = Path(tempfile.mkdtemp(prefix="", dir=self._kept), name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)


async def to_the_end(work: Callable[[], T]) -> T:
    """Runs `work` off the loop. A thread cannot be stopped, so a cancelled caller waits, with its locks."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
