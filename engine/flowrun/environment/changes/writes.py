"""Decides what becomes of a command's changes: real, kept in the layer, or undone."""

import asyncio
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.errors import Refused
from flowrun.core.text import count, shorten
from flowrun.environment.changes.landing import is_outdated, land, land_times
from flowrun.environment.changes.layer import Layer
from flowrun.environment.changes.private_files import Strays, copy_of_any
from flowrun.environment.changes.review import Review, Step, name_of
from flowrun.environment.changes.selection import sort_steps
from flowrun.environment.files.index import FileIndex
from flowrun.environment.shell.spec import writes_for_real
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.tools.base import Host, require
from flowrun.workspace.caches import is_cache

_NAMED = 5
_MOST_PATHS = 500

Turn = AbstractAsyncContextManager[None]


@dataclass
class Fate:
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


class Writes:
    def __init__(self, policy: Policy, host: Host, layer: Layer, index: FileIndex) -> None:
        self._index = index
        self._policy = policy
        self._host = host
        self._layer = layer
        self._tainted = False
        self._strays = Strays()
        self._last_began: int | None = None

    async def begin(self, since: int, *, busy: bool) -> None:
        """Notes what background processes wrote since the last command, from files as old as that one."""
        seen, self._last_began = self._last_began, since
        if busy and (self._policy.decide(WRITE) != "deny" or writes_for_real(self._policy)):
            await asyncio.to_thread(self._layer.scan, since, seen)

    async def undo(self, since: int) -> None:
        """Takes back the last command's changes, so that it can run again."""
        fresh, _ = await asyncio.to_thread(self._layer.scan, since)
        await asyncio.to_thread(self._layer.drop, fresh)

    async def conclude(self, command: str, since: int, review: Review, turn: Turn) -> Fate:
        """Asks for what the command needs, and lands what is allowed, holding `turn`. Raises Suspend."""
        layer, fate = self._layer, Fate()
        fresh, rewritten = await asyncio.to_thread(layer.scan, since)
        if indexes := await review.refreshed_indexes(fresh):
            await asyncio.to_thread(layer.settle, indexes)
        paths = [change.path for change in rewritten]
        fate.tainted = self._tainted or bool(paths and await review.project_files(paths))
        strays = []
        if writes_for_real(self._policy):
            if rewritten:
                await asyncio.to_thread(self._land_times, await review.steps(rewritten))
            strays = await self._new_strays(fate)
        if not layer.pending:
            return fate
        steps = await review.steps(list(layer.pending.values()))
        new = [step for step in steps if step.change.since == since and not step.minor]
        fate.refusal = await self._ask(command, new)

        moved_to = None
        if writes_for_real(self._policy):
            # The grant may be new.
            strays += await self._new_strays(fate)
            moved_to = await asyncio.to_thread(self._moved_to, steps, strays)
        if moved_to:
            fate.refusal = fate.refusal or Refused(
                f"deleted files would be left only in {moved_to}, which ends with this agent. Move them "
                "within the workspace, or delete them with no copy there"
            )
        allowed, held = await asyncio.to_thread(
            sort_steps, self._policy, steps, since, moved_out=bool(moved_to)
        )
        if allowed:
            async with turn:
                await self._land(command, allowed, held, fate)
        if writes_for_real(self._policy):
            # A writer's view stays true to the real files, but for ignored ones such as a build's.
            git_too = fate.conflict or any(step.git and not step.minor for step in held)
            lost = [step for step in held if not step.minor or self._is_held_deletion(step)]
            undone = [*lost, *(step for step in held if step.minor and step.git and git_too)]
            await asyncio.to_thread(self._undo_steps, undone, held)
            self._report_undone(lost, fate)
        await asyncio.to_thread(self._report_kept, held, since, fate)
        return fate

    def _land_times(self, steps: list[Step]) -> None:
        changes = [
            step.change
            for step in steps
            if self._is_allowed(step) and not step.git and not is_outdated(step.change)
        ]
        land_times(changes)
        self._layer.settle(changes)

    async def _new_strays(self, fate: Fate) -> list[str]:
        if strays := await asyncio.to_thread(self._strays.new, self._layer.private):
            fate.notes.append(
                f"Not saved: {_some(strays)}. That folder is this agent's own, not the user's, and is "
                "discarded when it ends."
            )
        return strays

    def _moved_to(self, steps: list[Step], strays: list[str]) -> str | None:
        """A copy or an archive that never lands, and may be all that is left of deleted files."""
        deleted = [step for step in steps if step.change.entry.source is None and self._is_users(step)]
        own = [step.path for step in deleted if not step.minor]
        ignored = [step.path for step in deleted if step.minor]
        return (
            copy_of_any(self._layer.private, own, dotted=True)
            # Package managers keep copies of ignored files under names with a dot.
            or copy_of_any(self._layer.private, ignored, dotted=False)
            or (strays[0] if own and strays else None)
        )

    def _is_held_deletion(self, step: Step) -> bool:
        """Left in the layer, it would land with the next command."""
        return step.change.entry.source is None and self._is_users(step) and self._is_allowed(step)

    def _is_allowed(self, step: Step) -> bool:
        return isinstance(step.need, Grant) and self._policy.decide(step.need) == "allow"

    def _is_users(self, step: Step) -> bool:
        return not (step.git or step.is_temp or is_cache(step.path, self._policy.places.root))

    async def _ask(self, command: str, steps: list[Step]) -> Refused | None:
        """Gives the refusal, if the user withheld something that the command needed."""
        needs = {step.need: step for step in reversed(steps) if isinstance(step.need, Grant)}
        refusal = None
        # `commit` brings `write` with it, so one question does for both.
        for grant in sorted(needs, key=lambda grant: grant != COMMIT):
            if self._policy.gave_up(grant):
                continue
            what = "git's state" if grant == COMMIT else name_of(needs[grant].path, self._policy)
            try:
                await require(
                    self._policy, self._host, grant, f"change {what} with `{shorten(command, 120)}`"
                )
            except Refused as denied:
                refusal = refusal or denied
        return refusal

    async def _land(self, command: str, steps: list[Step], held: list[Step], fate: Fate) -> None:
        layer, root = self._layer, self._policy.places.root
        wholes = {step.whole.path: step.whole for step in steps}
        paths = [step.path for step in steps if not is_cache(step.path, root)]
        is_known = len(paths) <= _MOST_PATHS and not any(step.git for step in steps)
        async with AsyncExitStack() as stack:
            # Write and Edit hold these from reading a file until they replace it. Landings take turns,
            # so the order does not matter.
            for lock in {self._index.lock(step.path) for step in steps if not step.minor}:
                await stack.enter_async_context(lock)
            await stack.enter_async_context(self._host.effect(paths if is_known else None))
            # A landing that is cut short would leave half a change.
            work = asyncio.ensure_future(asyncio.to_thread(self._land_unless_outdated, command, steps, fate))
            try:
                failed = await asyncio.shield(work)
            except asyncio.CancelledError:
                await work
                raise
        if fate.conflict:
            await asyncio.to_thread(layer.drop, wholes.values())
            return
        fate.notes += [
            f"Not saved: {name_of(path, self._policy)}: {failed[path]}." for path in [*failed][:_NAMED]
        ]
        fate.failed = bool(failed)
        partial = {step.whole.path for step in held}
        done = [whole for path, whole in wholes.items() if path not in failed and path not in partial]
        await asyncio.to_thread(layer.settle, [whole for whole in done if whole.entry.source])
        gone = [whole for whole in wholes.values() if whole.entry.source is None or failed.get(whole.path)]
        await asyncio.to_thread(layer.drop, gone)

    def _land_unless_outdated(self, command: str, steps: list[Step], fate: Fate) -> dict[Path, str]:
        # Builds and tests rewrite ignored files all the time: only one that the command names counts.
        watched = [step for step in steps if not step.minor or (not step.git and step.path.name in command)]
        conflicts = [step for step in watched if is_outdated(step.change) or _is_locked(step)]
        outdated = {step.path: step for step in steps if is_outdated(step.change)}
        root = self._policy.places.root
        skipped = [step for step in outdated.values() if not step.git and not is_cache(step.path, root)]
        if any(step.change.entry.source is None and not step.minor for step in steps):
            # One of them may be where a deleted file was moved to.
            conflicts += skipped
        if conflicts:
            fate.conflict = fate.failed = True
            fate.repeatable = all(step.minor or step.change.seen >= step.change.since for step in steps)
            whose = "this command's changes" + ", nor those of background processes," * (not fate.repeatable)
            fate.notes.append(
                f"None of {whose} were saved: something else changed {self._names(conflicts)} "
                "while it ran. Look at the files as they are now, and run it again."
            )
            return {}
        if skipped:
            fate.skipped = True
            fate.notes.append(
                f"Not saved, since something else changed it meanwhile: {self._names(skipped)}."
            )
        changes = [step.change for step in steps if step.path not in outdated]
        return land(changes, self._layer.aliases, {step.path: step.git for step in steps if step.git})

    def _undo_steps(self, undone: list[Step], held: list[Step]) -> None:
        """With the new folders that were there for them alone, which would otherwise land next time."""
        wholes = {step.whole.path: step.whole for step in undone}
        files = [
            step.path for step in held if step.whole.path not in wholes and not step.change.entry.is_folder
        ]
        in_use = {
            parent for folder in {path.parent for path in files} for parent in (folder, *folder.parents)
        }
        for step in held if undone else ():
            if step.change.entry.is_folder and not step.is_temp and step.path not in in_use:
                wholes[step.path] = step.whole
        self._layer.drop(wholes.values())

    def _report_undone(self, steps: list[Step], fate: Fate) -> None:
        if not steps:
            return
        causes = [step.need for step in steps if isinstance(step.need, Refused)]
        needs = [step.need for step in steps if isinstance(step.need, Grant)]
        lacking = next((grant for grant in needs if self._policy.decide(grant) != "allow"), None)
        fate.refusal = fate.refusal or next(iter(causes), None)
        fate.refusal = fate.refusal or Refused(
            f"the workflow does not let this agent use {lacking}"
            if lacking
            else "their new place is not writable"
        )
        fate.notes.append(f"The changes to {self._names(steps)} were discarded: {fate.refusal}.")
        fate.failed = True
        fate.discarded += len({"" if step.git else step.path for step in steps})
        fate.tainted |= any(step.change.existed and not step.git for step in steps)

    def _report_kept(self, held: list[Step], since: int, fate: Fate) -> None:
        root = self._policy.places.root
        kept = [step for step in held if step.whole.path in self._layer.pending and not step.is_temp]
        self._tainted |= any(step.change.existed and not step.minor and not step.git for step in kept)
        fate.tainted |= self._tainted
        files = [
            step
            for step in kept
            if not (step.minor if step.git else step.change.entry.is_folder or is_cache(step.path, root))
        ]
        fate.discarded += len({"" if step.git else step.path for step in files})
        if new := [step for step in files if step.change.since == since]:
            fate.skipped |= self._policy.decide(WRITE) == "ask"
            fate.notes.append(
                f"The changes to {self._names(new)} are only in this agent's throwaway layer, and will be "
                "discarded when it ends. The real files are unchanged; do not report them as changed."
            )

    def _names(self, steps: Iterable[Step]) -> str:
        return _some(
            "git's state" if one.git and one.git.holds_work else name_of(one.path, self._policy)
            for one in steps
        )


def _some(every: Iterable[str]) -> str:
    names = list(dict.fromkeys(every))
    more = f" and {count(len(names) - _NAMED, 'more file')}" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _is_locked(step: Step) -> bool:
    """The user's own git is at work on it."""
    return step.git is not None and step.path.with_name(f"{step.path.name}.lock").exists()
