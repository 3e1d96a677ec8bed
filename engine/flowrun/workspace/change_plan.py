"""Turns updates into steps, and takes them in an order in which nothing that is moved is ever missing."""

import contextlib
import functools
import itertools
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from flowrun.core.disk import open_folder
from flowrun.workspace.journal import Journal, Step
from flowrun.workspace.swapping import Identity, InUse, identity_at
from flowrun.workspace.updates import Conflict, Update, Written, write_draft

_LOCK = b"flowrun is changing this repository. If it was killed, `flowrun resume` removes this file.\n"
_PATIENCE_SECONDS = 1.0


class ChangePlan:
    def __init__(self, journal: Journal, workspace: Path, updates: Sequence[Update]) -> None:
        self.steps: list[Step] = []
        self._opening = 0
        """How many of them make the folders and take the locks."""
        self._journal = journal
        self._places = (workspace / ".git", workspace)
        self._updates = updates
        self._optional = {one.path for one in updates if one.optional}
        self._is_missing = functools.cache(_is_no_folder)

    def prepare(self, locks: Collection[Path]) -> None:
        """Writes the drafts, and changes nothing yet."""
        files = [one for one in self._updates if one.kind in ("file", "link")]
        gone = {one.path: one for one in self._updates if one.kind == "nothing"}
        folders = {one.path: one for one in self._updates if one.kind == "folder"}
        over_folders = [one for one in files if one.replaces_folder]
        locks = [path for path in locks if not any(one.path in path.parents for one in over_folders)]
        needed: set[Path] = set()
        for folder in {*folders, *(one.path.parent for one in files), *(lock.parent for lock in locks)}:
            while folder not in needed and self._is_missing(folder):
                needed.add(folder)
                folder = folder.parent
        for path in sorted(needed):
            if (in_the_way := gone.pop(path, None) or folders.get(path)) and in_the_way.base:
                self.steps.append(self._removal(in_the_way))
            self.steps.append(Step("mkdir", path))
        for path in sorted(locks):
            self.steps.append(
                self._swap(Update(path=path, base=None, content=[_LOCK]))._replace(action="lock")
            )
        self._opening = len(self.steps)
        self.steps += [self._swap(one) for one in sorted(files, key=_stage) if not one.replaces_folder]
        self.steps += [self._removal(gone[path]) for path in sorted(gone, reverse=True)]
        for one in over_folders:
            self.steps += [self._removal(one), self._swap(one)._replace(base=None)]

    def carry_out(self) -> Written:
        """Raises Conflict or OSError, and leaves it to the journal to take back what was done."""
        written = dict(self._take(self.steps[: self._opening]))
        # Under the locks, and before any file is swapped only to be swapped back.
        if changed := [
            one.path
            for one in self._updates
            if not (one.optional or one.replaces_folder or one.path in written)
            if identity_at(one.path) != one.base and (one.kind != "folder" or _is_no_folder(one.path))
        ]:
            raise Conflict(changed)
        return written | dict(self._take(self.steps[self._opening :]))

    def _take(self, steps: Sequence[Step]) -> Iterator[tuple[Path, Identity]]:
        for step in steps:
            is_optional = step.path in self._optional
            try:
                _insist(step, 0 if is_optional else _PATIENCE_SECONDS)
            except Conflict:
                if is_optional:
                    continue
                raise
            if step.action != "lock":
                yield step.path, identity_at(step.path) if step.action == "mkdir" else step.draft

    def _swap(self, update: Update) -> Step:
        with _naming(update.path):
            folder = self._nearest_folder(update.path)
            write_draft(update, slot := self._journal.new_slot(folder, self._places), folder)
        return Step("add" if update.permanent else "swap", update.path, slot, update.base, identity_at(slot))

    def _removal(self, update: Update) -> Step:
        if update.replaces_folder:
            return Step("rmdir", update.path, base=update.base)
        with _naming(update.path):
            slot = self._journal.new_slot(self._nearest_folder(update.path), self._places)
        return Step("swap", update.path, slot, update.base)

    def _nearest_folder(self, path: Path) -> Path:
        return next(itertools.filterfalse(self._is_missing, path.parents))


def _stage(update: Update) -> int:
    return update.stage


def _is_no_folder(path: Path) -> bool:
    try:
        with open_folder(path):
            return False
    except OSError:
        return True


def _insist(step: Step, seconds: float) -> None:
    """Waits that long for a lock, or for a program to close the file."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(InUse), _naming(step.path):
            if step.take():
                return
            if step.action != "lock":
                raise Conflict([step.path])
        if time.monotonic() >= deadline:
            raise Conflict([step.path], in_use=True)
        time.sleep(0.005)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
