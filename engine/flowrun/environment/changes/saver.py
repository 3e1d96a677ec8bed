"""Makes the allowed changes real, unless somebody else came first, and brings the layer into line."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import status_of
from flowrun.environment.base import Host
from flowrun.environment.changes.conflicts import Baseline, Turn
from flowrun.environment.changes.index import SeenIndex
from flowrun.environment.changes.landing import locks_for, only_appends, updates_for
from flowrun.environment.changes.outcome import Landing, names_of, some_of
from flowrun.environment.changes.review import JudgedChange
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.layer import Layer
from flowrun.policy.grants import COMMIT
from flowrun.policy.policy import Policy
from flowrun.workspace.updates import IN_USE, Conflict, Written
from flowrun.workspace.writing import Writer, to_the_end


@dataclass
class Saver:
    policy: Policy
    host: Host
    layer: Layer
    shared: SharedFiles
    writer: Writer
    _index: SeenIndex | None = None
    _is_watching: bool = False

    async def get_ready(self) -> None:
        """Before a command begins. The listing knows of removals only from when it is first asked."""
        if not self._is_watching:
            await self.shared.departed(self.policy, 0)
            self._is_watching = True
        if self.policy.decide(COMMIT) == "allow" and (
            repository := await self.shared.repository(self.policy)
        ):
            self._index = self._index or SeenIndex(repository)
            await self._index.note()

    async def save(
        self, changes: list[JudgedChange], held: list[JudgedChange], turn: Turn, landing: Landing
    ) -> None:
        """`held` are the command's other changes, which stay in the layer."""
        async with AsyncExitStack() as stack:
            # Write and Edit hold these from reading a file until they replace it. Landings take turns,
            # so the order does not matter.
            for file_lock in {self.shared.lock(change.path) for change in changes if not change.minor}:
                await stack.enter_async_context(file_lock)
            paths = [change.path for change in changes if not change.is_cache]
            written = await stack.enter_async_context(self.host.effect(paths))
            baseline = await self._baseline(turn)
            await to_the_end(lambda: written.update(self._write(changes, baseline, landing)))
            if self._index:
                await self._index.refresh(written, self.writer)
        await asyncio.to_thread(self._align_layer, changes, held, written, undone=landing.conflict)

    async def save_times(self, changes: list[JudgedChange], turn: Turn) -> None:
        """For files that a command left just as the real ones are."""
        await asyncio.to_thread(self._write_times, changes, await self._baseline(turn))

    async def _baseline(self, turn: Turn) -> Baseline:
        departed = set(await self.shared.departed(self.policy, turn.since))
        as_good = await self._index.as_good() if self._index and turn.first is None else {}
        return Baseline(writer=self.writer, turn=turn, departed=departed, as_good=as_good)

    def _write(self, changes: list[JudgedChange], baseline: Baseline, landing: Landing) -> Written:
        states = [one.git for one in changes if one.git and not one.minor]
        relied_on = {path for state in states for path in state.rests_on} - {one.path for one in changes}
        found, spare = baseline.compare(changes, relied_on), _spare(changes)
        unseen = self._unseen(changes, found.bases)
        wanted = {one.path for one in changes if _is_missed(one)} | relied_on
        known = self.layer.knowledge.covered(found.bases)
        written: Written = {}
        try:
            if conflicts := (found.outdated.keys() - spare) | unseen:
                raise Conflict(conflicts)
            updates = updates_for(changes, found.bases, self.layer.aliases, spare=spare)
            written = self.writer.write(updates, locks=locks_for(changes, relied_on))
        except (Conflict, OSError) as error:
            landing.conflict = landing.failed = True
            landing.notes.append(self._why_not(error, changes, is_unseen=bool(unseen)))
            lost = {*error.paths, *(found.outdated.keys() & wanted)} if isinstance(error, Conflict) else set()
        else:
            if lost := wanted - relied_on - written.keys():
                landing.skipped = True
                landing.notes.append(
                    f"Not saved, since something else changed it meanwhile: {self._names(lost)}."
                )
        self.layer.knowledge.follow(written, known)
        by_this_run = all(map(found.outdated.get, lost))
        landing.failed |= not by_this_run
        # What background processes wrote would not be written again.
        is_own = all(one.minor or one.seen >= one.since for one in changes)
        landing.repeatable = bool(lost) and by_this_run and is_own and wanted.isdisjoint(written)
        return written

    def _unseen(self, changes: list[JudgedChange], bases: Written) -> set[Path]:
        """Files that the user changed after the agent read them. The command may spell out the old text."""
        knowledge = self.layer.knowledge
        return {
            one.path
            for one in changes
            if one.is_users and knowledge.has_read_another(one.path, bases.get(one.path))
            if not self.writer.made(one.path, status_of(one.path)) and not only_appends(one)
            if knowledge.tell(one.path, bases[one.path])
        }

    def _write_times(self, changes: list[JudgedChange], baseline: Baseline) -> None:
        bases = baseline.compare(changes, ()).bases
        # Two that each append the same line, or add one to a number, have not made one change.
        clashes = [one.whole for one in changes if one.path not in bases and not one.minor]
        known = self.layer.knowledge.covered(bases)
        written: Written = {}
        for one in changes:
            if (status := one.entry.status) and one.path in bases:
                written |= self.writer.set_times(
                    one.path, bases[one.path], (status.st_atime_ns, status.st_mtime_ns)
                )
        self.layer.knowledge.follow(written, known)
        self.layer.settle(changes, written)
        self.layer.reopen(clashes)

    def _align_layer(
        self, changes: list[JudgedChange], held: list[JudgedChange], written: Written, *, undone: bool
    ) -> None:
        wholes = {change.whole.path: change.whole for change in changes}
        unsaved = {one.whole.path for one in changes if one.path not in written and not one.entry.is_folder}
        gone = {
            path: one for path, one in wholes.items() if undone or path in unsaved or not one.entry.source
        }
        unsettled = {*gone, *(change.whole.path for change in held)}
        self.layer.settle([one for path, one in wholes.items() if path not in unsettled], written)
        self.layer.drop(gone.values())

    def _why_not(self, error: Conflict | OSError, changes: list[JudgedChange], *, is_unseen: bool) -> str:
        if isinstance(error, OSError):
            cause = f"cannot change {self._names([Path(error.filename or '.')])}: {error.strerror}"
        elif error.in_use:
            cause = f"cannot change {self._names(error.paths)}: {IN_USE}"
        else:
            paths = set(error.paths)
            names = (
                names_of((one for one in changes if one.path in paths), self.policy.places) or "git's state"
            )
            when = "since you read it" if is_unseen else "while it ran"
            cause = f"something else changed {names} {when}. Look at the files as they are now"
        is_older = any(one.seen < one.since for one in changes if not one.minor)
        others = ", nor those of background processes," * is_older
        return f"None of this command's changes{others} were saved: {cause}."

    def _names(self, paths: Collection[Path]) -> str:
        return some_of(map(self.policy.places.name_of, sorted(paths)))


def _spare(changes: list[JudgedChange]) -> set[Path]:
    """Builds and tests rewrite ignored files all the time, so the rest can land without one of those.

    But not if it may be where a deleted file was moved to.
    """
    moves = any(one.entry.source is None and one.is_users for one in changes)
    return {one.path for one in changes if one.minor and not (moves and one.entry.source and _is_missed(one))}


def _is_missed(change: JudgedChange) -> bool:
    """Whether anybody would want to know that it was not saved."""
    return not (change.is_cache or change.entry.is_folder or (change.git and change.minor))
