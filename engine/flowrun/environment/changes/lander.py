"""Decides what becomes of a command's changes: real, kept in the layer, or undone."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager

from flowrun.core.disk import Mark, ancestry
from flowrun.core.errors import Refused
from flowrun.core.text import shorten
from flowrun.environment.base import Host, seek_grant
from flowrun.environment.changes.conflicts import Turn, clock_has_passed
from flowrun.environment.changes.description import LayerAccount
from flowrun.environment.changes.outcome import Landing, names_of, some_of
from flowrun.environment.changes.private_files import copy_of_any, private_marks
from flowrun.environment.changes.review import JudgedChange, Review
from flowrun.environment.changes.saver import Saver
from flowrun.environment.changes.selection import select
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.layer import Layer
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.writing import Writer

LandingLock = AbstractAsyncContextManager[None]


class Lander:
    def __init__(self, policy: Policy, host: Host, layer: Layer, shared: SharedFiles, writer: Writer) -> None:
        self._saver = Saver(policy, host, layer, shared, writer)
        self._policy = policy
        self._host = host
        self._layer = layer
        self._kept: list[JudgedChange] = []
        """What the last command left in the layer."""
        self._account = LayerAccount(policy.places)
        self._private_marks: dict[str, Mark] = {}
        self._last_began: int | None = None
        self._first_turn: int | None = None
        self._is_second_turn = False

    def take_second_turn(self) -> None:
        """The next command is the last one again."""
        self._is_second_turn = True

    async def begin(self, *, busy: bool) -> int:
        """Gives the moment after which a change to a real file is one that the command may not have seen.

        Notes what background processes wrote since the last command, from files as old as that one.
        """
        may_save = self._policy.decide(WRITE) != "deny" or self._policy.writes_for_real
        if may_save:
            await self._saver.get_ready()
        since = time.time_ns()
        seen, self._last_began = self._last_began, since
        self._first_turn, self._is_second_turn = seen if self._is_second_turn else None, False
        if may_save:
            while not clock_has_passed(since):
                await asyncio.sleep(0.002)
            if busy:
                await asyncio.to_thread(self._layer.scan, since, seen)
        return since

    async def undo(self, since: int) -> None:
        """Takes back the last command's changes, so that it can run again."""
        fresh, _ = await asyncio.to_thread(self._layer.scan, since)
        await asyncio.to_thread(self._layer.drop, fresh)

    async def conclude(self, command: str, since: int, review: Review, lock: LandingLock) -> Landing:
        """Asks for what the command needs, and lands what is allowed, holding `lock`. Raises Suspend."""
        layer, landing = self._layer, Landing()
        fresh, rewritten = await asyncio.to_thread(layer.scan, since)
        if indexes := await review.refreshed_indexes(fresh):
            await asyncio.to_thread(layer.settle, indexes, {})
        landing.rewritten = await review.project_files(rewritten) if rewritten else []
        landing.tainted = _alters(self._kept) or bool(landing.rewritten)
        self._kept = []
        unsaved = []
        if self._policy.writes_for_real:
            if rewritten:
                touched = [
                    one for one in await review.judge(rewritten) if self._is_allowed(one) and not one.git
                ]
                await self._saver.save_times(touched, Turn(since, self._first_turn))
            unsaved = await self._new_private_files(landing)
        if not layer.pending:
            return landing
        changes = await review.judge(list(layer.pending.values()))
        new = [change for change in changes if change.since == since and not change.minor]
        landing.refusal = await self._ask(command, new)

        moved_to = None
        if self._policy.writes_for_real:
            # The grant may be new.
            unsaved += await self._new_private_files(landing)
            moved_to = await asyncio.to_thread(self._moved_to, changes, unsaved)
        if moved_to:
            landing.refusal = landing.refusal or Refused(
                f"deleted files would be left only in {moved_to}, which ends with this agent. Move them "
                "within the workspace, or delete them with no copy there"
            )
        allowed, held = await asyncio.to_thread(
            select, self._policy, changes, since, moved_out=bool(moved_to)
        )
        if allowed:
            async with lock:
                await self._saver.save(allowed, held, Turn(since, self._first_turn), landing)
        if self._policy.writes_for_real:
            # A writer's view stays true to the real files, but for ignored ones such as a build's.
            git_too = landing.conflict or any(change.git and not change.minor for change in held)
            lost = [change for change in held if not change.minor or self._is_held_deletion(change)]
            undone = [*lost, *(change for change in held if change.minor and change.git and git_too)]
            await asyncio.to_thread(self._undo_changes, undone, held)
            self._report_undone(lost, landing)
        await asyncio.to_thread(self._report_kept, held, since, landing)
        return landing

    async def describe(self, landing: Landing) -> str:
        """How the files that the last command ran on differed from the real ones."""
        again = [one for one in self._kept if one.since == self._last_began and _alters([one])]
        return await asyncio.to_thread(
            self._account.of_command, self._kept, landing.rewritten, again, tainted=landing.tainted
        )

    async def _new_private_files(self, landing: Landing) -> list[str]:
        before = self._private_marks
        self._private_marks = await asyncio.to_thread(private_marks, self._layer.private)
        if unsaved := [name for name, mark in self._private_marks.items() if before.get(name) != mark]:
            landing.notes.append(
                f"Not saved: {some_of(unsaved)}. That folder is this agent's own, not the user's, and is "
                "discarded when it ends."
            )
        return unsaved

    def _moved_to(self, changes: list[JudgedChange], unsaved: list[str]) -> str | None:
        """A copy or an archive that never lands, and may be all that is left of deleted files."""
        deleted = [change for change in changes if change.entry.source is None and change.is_users]
        own = [change.path for change in deleted if not change.minor]
        ignored = [change.path for change in deleted if change.minor]
        return (
            copy_of_any(self._layer.private, own, dotted=True)
            # Package managers keep copies of ignored files under names with a dot.
            or copy_of_any(self._layer.private, ignored, dotted=False)
            or (unsaved[0] if own and unsaved else None)
        )

    def _is_held_deletion(self, change: JudgedChange) -> bool:
        """Left in the layer, it would land with the next command."""
        return change.entry.source is None and change.is_users and self._is_allowed(change)

    def _is_allowed(self, change: JudgedChange) -> bool:
        return isinstance(change.need, Grant) and self._policy.decide(change.need) == "allow"

    async def _ask(self, command: str, changes: list[JudgedChange]) -> Refused | None:
        """Gives the refusal, if the user withheld something that the command needed."""
        needs = {change.need: change for change in reversed(changes) if isinstance(change.need, Grant)}
        refusal = None
        # `commit` brings `write` with it, so one question does for both.
        for grant in sorted(needs, key=lambda grant: grant != COMMIT):
            if self._policy.gave_up(grant):
                continue
            what = "git's state" if grant == COMMIT else self._policy.places.name_of(needs[grant].path)
            reason = f"change {what} with `{shorten(command, 120)}`"
            denied = await seek_grant(self._policy, self._host, grant, reason)
            refusal = refusal or denied
        return refusal

    def _undo_changes(self, undone: list[JudgedChange], held: list[JudgedChange]) -> None:
        """With the new folders that were there for them alone, which would otherwise land next time."""
        wholes = {change.whole.path: change.whole for change in undone}
        files = [
            change.path for change in held if change.whole.path not in wholes and not change.entry.is_folder
        ]
        in_use = {above for folder in {path.parent for path in files} for above in ancestry(folder)}
        for change in held if undone else ():
            if change.entry.is_folder and not change.is_temp and change.path not in in_use:
                wholes[change.path] = change.whole
        self._layer.drop(wholes.values())

    def _report_undone(self, changes: list[JudgedChange], landing: Landing) -> None:
        if not changes:
            return
        causes = [change.need for change in changes if isinstance(change.need, Refused)]
        needs = [change.need for change in changes if isinstance(change.need, Grant)]
        lacking = next((grant for grant in needs if self._policy.decide(grant) != "allow"), None)
        landing.refusal = landing.refusal or next(iter(causes), None)
        landing.refusal = landing.refusal or Refused(
            f"the workflow does not let this agent use {lacking}"
            if lacking
            else "their new place is not writable"
        )
        landing.notes.append(
            f"The changes to {names_of(changes, self._policy.places)} were discarded: {landing.refusal}."
        )
        landing.failed = True
        landing.discarded += len({"" if change.git else change.path for change in changes})
        landing.tainted |= any(change.existed and not change.git for change in changes)

    def _report_kept(self, held: list[JudgedChange], since: int, landing: Landing) -> None:
        self._kept = [change for change in held if change.whole.path in self._layer.pending]
        kept = [change for change in self._kept if not change.is_temp]
        landing.tainted |= _alters(kept)
        files = [one for one in kept if not (one.minor if one.git else one.entry.is_folder or one.is_cache)]
        landing.discarded += len({"" if change.git else change.path for change in files})
        if new := [change for change in files if change.since == since]:
            landing.skipped |= self._policy.decide(WRITE) == "ask"
            landing.notes.append(
                f"The changes to {names_of(new, self._policy.places)} are only in this agent's throwaway "
                "layer, and will be discarded when it ends. The real files are unchanged; do not report them "
                "as changed."
            )


def _alters(changes: list[JudgedChange]) -> bool:
    return any(change.existed and not change.minor and not change.git for change in changes)
