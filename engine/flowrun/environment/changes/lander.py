"""Decides what becomes of a command's changes: real, kept in the layer, or undone."""

import asyncio
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.errors import Refused
from flowrun.core.text import count, shorten
from flowrun.environment.base import Host, require
from flowrun.environment.changes.landing import is_outdated, land, land_times
from flowrun.environment.changes.private_files import PrivateFiles, copy_of_any
from flowrun.environment.changes.review import JudgedChange, Review
from flowrun.environment.changes.selection import select
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.layer import Layer
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.caches import is_cache
from flowrun.workspace.writing import to_the_end

_NAMED = 5
_MOST_PATHS = 500

Turn = AbstractAsyncContextManager[None]


@dataclass
class Landing:
    notes: list[str] = field(default_factory=list)
    """For the agent."""
    refusal: Refused | None = None
    discarded: int = 0
    tainted: bool = False
    conflict: bool = False
    """Nothing landed, since somebody else changed the same files while the command ran."""
    repeatable: bool = True
    """Running the command again would make all of those changes again."""
    skipped: bool = False
    """Ignored files were not saved, although the command was meant to write."""
    failed: bool = False
    """Changes that should have become real did not, so the command must not pass for a success."""


class Lander:
    def __init__(self, policy: Policy, host: Host, layer: Layer, shared: SharedFiles) -> None:
        self._shared = shared
        self._policy = policy
        self._host = host
        self._layer = layer
        self._tainted = False
        self._private_files = PrivateFiles()
        self._last_began: int | None = None

    async def begin(self, since: int, *, busy: bool) -> None:
        """Notes what background processes wrote since the last command, from files as old as that one."""
        seen, self._last_began = self._last_began, since
        if busy and (self._policy.decide(WRITE) != "deny" or self._policy.writes_for_real):
            await asyncio.to_thread(self._layer.scan, since, seen)

    async def undo(self, since: int) -> None:
        """Takes back the last command's changes, so that it can run again."""
        fresh, _ = await asyncio.to_thread(self._layer.scan, since)
        await asyncio.to_thread(self._layer.drop, fresh)

    async def conclude(self, command: str, since: int, review: Review, turn: Turn) -> Landing:
        """Asks for what the command needs, and lands what is allowed, holding `turn`. Raises Suspend."""
        layer, landing = self._layer, Landing()
        fresh, rewritten = await asyncio.to_thread(layer.scan, since)
        if indexes := await review.refreshed_indexes(fresh):
            await asyncio.to_thread(layer.settle, indexes)
        paths = [change.path for change in rewritten]
        landing.tainted = self._tainted or bool(paths and await review.project_files(paths))
        unsaved = []
        if self._policy.writes_for_real:
            if rewritten:
                await asyncio.to_thread(self._land_times, await review.judged(rewritten))
            unsaved = await self._new_private_files(landing)
        if not layer.pending:
            return landing
        judged = await review.judged(list(layer.pending.values()))
        new = [item for item in judged if item.change.since == since and not item.minor]
        landing.refusal = await self._ask(command, new)

        moved_to = None
        if self._policy.writes_for_real:
            # The grant may be new.
            unsaved += await self._new_private_files(landing)
            moved_to = await asyncio.to_thread(self._moved_to, judged, unsaved)
        if moved_to:
            landing.refusal = landing.refusal or Refused(
                f"deleted files would be left only in {moved_to}, which ends with this agent. Move them "
                "within the workspace, or delete them with no copy there"
            )
        allowed, held = await asyncio.to_thread(select, self._policy, judged, since, moved_out=bool(moved_to))
        if allowed:
            async with turn:
                await self._land(command, allowed, held, landing)
        if self._policy.writes_for_real:
            # A writer's view stays true to the real files, but for ignored ones such as a build's.
            git_too = landing.conflict or any(item.git and not item.minor for item in held)
            lost = [item for item in held if not item.minor or self._is_held_deletion(item)]
            undone = [*lost, *(item for item in held if item.minor and item.git and git_too)]
            await asyncio.to_thread(self._undo_changes, undone, held)
            self._report_undone(lost, landing)
        await asyncio.to_thread(self._report_kept, held, since, landing)
        return landing

    def _land_times(self, judged: list[JudgedChange]) -> None:
        changes = [
            item.change
            for item in judged
            if self._is_allowed(item) and not item.git and not is_outdated(item.change)
        ]
        land_times(changes)
        self._layer.settle(changes)

    async def _new_private_files(self, landing: Landing) -> list[str]:
        if unsaved := await asyncio.to_thread(self._private_files.new, self._layer.private):
            landing.notes.append(
                f"Not saved: {_some(unsaved)}. That folder is this agent's own, not the user's, and is "
                "discarded when it ends."
            )
        return unsaved

    def _moved_to(self, judged: list[JudgedChange], unsaved: list[str]) -> str | None:
        """A copy or an archive that never lands, and may be all that is left of deleted files."""
        deleted = [item for item in judged if item.change.entry.source is None and self._is_users(item)]
        own = [item.path for item in deleted if not item.minor]
        ignored = [item.path for item in deleted if item.minor]
        return (
            copy_of_any(self._layer.private, own, dotted=True)
            # Package managers keep copies of ignored files under names with a dot.
            or copy_of_any(self._layer.private, ignored, dotted=False)
            or (unsaved[0] if own and unsaved else None)
        )

    def _is_held_deletion(self, item: JudgedChange) -> bool:
        """Left in the layer, it would land with the next command."""
        return item.change.entry.source is None and self._is_users(item) and self._is_allowed(item)

    def _is_allowed(self, item: JudgedChange) -> bool:
        return isinstance(item.need, Grant) and self._policy.decide(item.need) == "allow"

    def _is_users(self, item: JudgedChange) -> bool:
        return not (item.git or item.is_temp or is_cache(item.path, self._policy.places.root))

    async def _ask(self, command: str, judged: list[JudgedChange]) -> Refused | None:
        """Gives the refusal, if the user withheld something that the command needed."""
        needs = {item.need: item for item in reversed(judged) if isinstance(item.need, Grant)}
        refusal = None
        # `commit` brings `write` with it, so one question does for both.
        for grant in sorted(needs, key=lambda grant: grant != COMMIT):
            if self._policy.gave_up(grant):
                continue
            what = "git's state" if grant == COMMIT else self._policy.places.name_of(needs[grant].path)
            try:
                await require(
                    self._policy, self._host, grant, f"change {what} with `{shorten(command, 120)}`"
                )
            except Refused as denied:
                refusal = refusal or denied
        return refusal

    async def _land(
        self, command: str, judged: list[JudgedChange], held: list[JudgedChange], landing: Landing
    ) -> None:
        layer, root = self._layer, self._policy.places.root
        wholes = {item.whole.path: item.whole for item in judged}
        paths = [item.path for item in judged if not is_cache(item.path, root)]
        is_known = len(paths) <= _MOST_PATHS and not any(item.git for item in judged)
        async with AsyncExitStack() as stack:
            # Write and Edit hold these from reading a file until they replace it. Landings take turns,
            # so the order does not matter.
            for lock in {self._shared.lock(item.path) for item in judged if not item.minor}:
                await stack.enter_async_context(lock)
            await stack.enter_async_context(self._host.effect(paths if is_known else None))
            # A landing that is cut short would leave half a change.
            failed = await to_the_end(lambda: self._land_unless_outdated(command, judged, landing))
        if landing.conflict:
            await asyncio.to_thread(layer.drop, wholes.values())
            return
        landing.notes += [
            f"Not saved: {self._policy.places.name_of(path)}: {failed[path]}." for path in [*failed][:_NAMED]
        ]
        landing.failed = bool(failed)
        partial = {item.whole.path for item in held}
        done = [whole for path, whole in wholes.items() if path not in failed and path not in partial]
        await asyncio.to_thread(layer.settle, [whole for whole in done if whole.entry.source])
        gone = [whole for whole in wholes.values() if whole.entry.source is None or failed.get(whole.path)]
        await asyncio.to_thread(layer.drop, gone)

    def _land_unless_outdated(
        self, command: str, judged: list[JudgedChange], landing: Landing
    ) -> dict[Path, str]:
        # Builds and tests rewrite ignored files all the time: only one that the command names counts.
        watched = [item for item in judged if not item.minor or (not item.git and item.path.name in command)]
        conflicts = [item for item in watched if is_outdated(item.change) or _is_locked(item)]
        outdated = {item.path: item for item in judged if is_outdated(item.change)}
        root = self._policy.places.root
        skipped = [item for item in outdated.values() if not item.git and not is_cache(item.path, root)]
        if any(item.change.entry.source is None and not item.minor for item in judged):
            # One of them may be where a deleted file was moved to.
            conflicts += skipped
        if conflicts:
            landing.conflict = landing.failed = True
            landing.repeatable = all(item.minor or item.change.seen >= item.change.since for item in judged)
            whose = "this command's changes" + ", nor those of background processes," * (
                not landing.repeatable
            )
            landing.notes.append(
                f"None of {whose} were saved: something else changed {self._names(conflicts)} "
                "while it ran. Look at the files as they are now, and run it again."
            )
            return {}
        if skipped:
            landing.skipped = True
            landing.notes.append(
                f"Not saved, since something else changed it meanwhile: {self._names(skipped)}."
            )
        changes = [item.change for item in judged if item.path not in outdated]
        return land(changes, self._layer.aliases, {item.path: item.git for item in judged if item.git})

    def _undo_changes(self, undone: list[JudgedChange], held: list[JudgedChange]) -> None:
        """With the new folders that were there for them alone, which would otherwise land next time."""
        wholes = {item.whole.path: item.whole for item in undone}
        files = [
            item.path for item in held if item.whole.path not in wholes and not item.change.entry.is_folder
        ]
        in_use = {
            parent for folder in {path.parent for path in files} for parent in (folder, *folder.parents)
        }
        for item in held if undone else ():
            if item.change.entry.is_folder and not item.is_temp and item.path not in in_use:
                wholes[item.path] = item.whole
        self._layer.drop(wholes.values())

    def _report_undone(self, judged: list[JudgedChange], landing: Landing) -> None:
        if not judged:
            return
        causes = [item.need for item in judged if isinstance(item.need, Refused)]
        needs = [item.need for item in judged if isinstance(item.need, Grant)]
        lacking = next((grant for grant in needs if self._policy.decide(grant) != "allow"), None)
        landing.refusal = landing.refusal or next(iter(causes), None)
        landing.refusal = landing.refusal or Refused(
            f"the workflow does not let this agent use {lacking}"
            if lacking
            else "their new place is not writable"
        )
        landing.notes.append(f"The changes to {self._names(judged)} were discarded: {landing.refusal}.")
        landing.failed = True
        landing.discarded += len({"" if item.git else item.path for item in judged})
        landing.tainted |= any(item.change.existed and not item.git for item in judged)

    def _report_kept(self, held: list[JudgedChange], since: int, landing: Landing) -> None:
        root = self._policy.places.root
        kept = [item for item in held if item.whole.path in self._layer.pending and not item.is_temp]
        self._tainted |= any(item.change.existed and not item.minor and not item.git for item in kept)
        landing.tainted |= self._tainted
        files = [
            item
            for item in kept
            if not (item.minor if item.git else item.change.entry.is_folder or is_cache(item.path, root))
        ]
        landing.discarded += len({"" if item.git else item.path for item in files})
        if new := [item for item in files if item.change.since == since]:
            landing.skipped |= self._policy.decide(WRITE) == "ask"
            landing.notes.append(
                f"The changes to {self._names(new)} are only in this agent's throwaway layer, and will be "
                "discarded when it ends. The real files are unchanged; do not report them as changed."
            )

    def _names(self, judged: Iterable[JudgedChange]) -> str:
        return _some(
            "git's state" if one.git and one.git.holds_work else self._policy.places.name_of(one.path)
            for one in judged
        )


def _some(every: Iterable[str]) -> str:
    names = list(dict.fromkeys(every))
    more = f" and {count(len(names) - _NAMED, 'more file')}" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _is_locked(item: JudgedChange) -> bool:
    """The user's own git is at work on it."""
    return item.git is not None and item.path.with_name(f"{item.path.name}.lock").exists()
