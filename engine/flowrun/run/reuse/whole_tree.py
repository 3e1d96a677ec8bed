"""What a shell can see, which is the whole tree, and whether that is as an earlier run had it."""

import asyncio
import contextlib
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from flowrun.core.disk import outermost
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState
from flowrun.run.reuse.earlier import EarlierCall, EarlierRun, NotReused
from flowrun.workspace.git import git_folders
from flowrun.workspace.last_change import changed_by, last_change
from flowrun.workspace.own_files import holds_own, is_own, streams

_MOST_NAMES = 5000
_FRESH_SECONDS = 1.0


def seen_by_shells(workspace: Path, setup: str) -> e.ShellsEnded:
    """It lists two folders, whatever the size of the tree."""
    folders = {}
    for folder in (workspace, workspace / ".git"):
        with contextlib.suppress(OSError):
            names, status = os.listdir(folder), folder.lstat()
            if len(names) <= _MOST_NAMES:
                folders[str(folder)] = e.FolderSeen(
                    names=names, inode=status.st_ino, mode=status.st_mode, ctime_ns=status.st_ctime_ns
                )
    return e.ShellsEnded(setup=setup, folders=folders)


@dataclass(frozen=True)
class _Look:
    began: float
    good_until: float
    effect: int
    """The seq of this run's last effect before it."""
    last_change: float


class WholeTree:
    def __init__(
        self,
        earlier: EarlierRun,
        files: RunFiles,
        recorder: Recorder,
        *,
        setup: str,
        is_local: Callable[[str], bool],
    ) -> None:
        """`setup` is a digest of what shapes a shell besides the files."""
        self._earlier = earlier
        self._files = files
        self._record = recorder.record
        self._workspace = Path(recorder.state.created.workspace)
        self._setup = setup
        self._is_local = is_local
        self._changed_since = cache(self._changed_files)
        self._ended = cache(self._shells_ended)
        self._looks: dict[tuple[int, tuple[Path, ...]], _Look] = {}
        self._looking = asyncio.Lock()

    def check_content(self, earlier: EarlierCall) -> None:
        """Raises NotReused unless both runs found the same unignored files at the same commit."""
        if changed := self._changed_since(earlier.attempt.seq):
            named = ", ".join(changed[:3]) + ", …" * bool(changed[3:])
            raise NotReused("it ran commands, and the workspace has changed", named)

    async def untouched_until(self, call: CallState, earlier: EarlierCall, policy: Policy) -> float | None:
        """A moment up to which nothing that its commands could see was touched, if there is one."""
        ended, before = self._ended(earlier.attempt.seq), earlier.state
        if ended is None or ended.setup != self._setup or before.finished_seq > ended.seq:
            return None
        # A variable's value is not on record, and the user may answer a request for a grant differently.
        if policy.held("env") or any(one.grant for one in before.refusals):
            return None
        if self._earlier_had_scratch or _has_scratch(self._files):
            return None
        look = await self._look(call, earlier.attempt, ended, policy)
        since = before.reused.as_of if before.reused else before.started_at or 0
        return look.began if look.last_change < since else None

    async def _look(
        self, call: CallState, attempt: e.AttemptStarted, ended: e.ShellsEnded, policy: Policy
    ) -> _Look:
        """Calls that were waiting together share one, since it walks the whole tree."""
        places = policy.places
        shown = [one for one in policy.readable_roots() if not one.is_relative_to(self._files.work)]
        async with self._looking:
            effect = self._record.last(e.EffectEnded, full=False)
            key, latest, began = (ended.seq, tuple(shown)), effect.seq if effect else 0, time.time()
            look = self._looks.get(key)
            if not (
                look and call.issued_at < look.began and began < look.good_until and look.effect == latest
            ):
                roots = [*shown, places.checkout or places.workspace, *await git_folders(places.workspace)]
                found = await asyncio.to_thread(
                    last_change,
                    # The walk skips the folder of the records, in which a workspace may yet lie.
                    [*outermost(roots), *(one for one in roots if self._files.home in one.parents)],
                    lately=attempt.at,
                    excuse=partial(self._excuse, ended, streams()),
                    skip=self._files.home,
                    is_local=self._is_local,
                )
                now = time.time()
                look = _Look(began, now + max(_FRESH_SECONDS, 10 * (now - began)), latest, found)
                self._looks[key] = look
        return look

    def _excuse(
        self, ended: e.ShellsEnded, outputs: list[Path], path: str, status: os.stat_result
    ) -> float | None:
        """Saving a run's output touches the workspace's folder, and `git status` touches git's."""

        def is_output(file: Path) -> bool:
            return file in outputs or (file.parent == self._workspace and holds_own(file))

        if not stat.S_ISDIR(status.st_mode):
            return 0.0 if is_output(Path(path)) else None
        seen = ended.folders.get(path)
        if seen is None or (seen.inode, seen.mode) != (status.st_ino, status.st_mode):
            return None
        if not all(is_output(Path(path, name)) for name in set(os.listdir(path)) ^ set(seen.names)):
            return None
        return changed_by(seen.ctime_ns) if path == str(self._workspace) else 0.0

    def _changed_files(self, attempt: int) -> list[str]:
        marks = [
            one.seq for one in self._earlier.record.all(e.WorkspaceSeen, full=False) if one.seq < attempt
        ]
        today = self._record.last(e.WorkspaceSeen)
        assert today
        before, now = self._earlier.record.get(e.WorkspaceSeen, max(marks, default=0)).files, today.files
        return [
            os.fsencode(path).decode(errors="backslashreplace")
            for path in sorted(before.keys() | now.keys())
            if (old := before.get(path)) != (new := now.get(path)) and e.ANY_TOKEN not in (old, new)
            if not is_own(self._workspace / path, old, new)
        ]

    def _shells_ended(self, attempt: int) -> e.ShellsEnded | None:
        """None if that attempt was killed, or is of a release that did not record it."""
        ended = next(self._earlier.record.all(e.ShellsEnded, after=attempt), None)
        starts = (one.seq for one in self._earlier.state.attempts)
        return None if ended is None or any(attempt < seq < ended.seq for seq in starts) else ended

    @cached_property
    def _earlier_had_scratch(self) -> bool:
        earlier = self._earlier
        wrote = any(call.temp_files for call in earlier.state.calls.values())
        return wrote or earlier.record.last(e.WorktreeChanged) is not None or _has_scratch(earlier.files)


def _has_scratch(files: RunFiles) -> bool:
    """Every shell sees these, and each run has its own."""
    return any(any(one.glob("*")) for one in (files.shared_temp, files.worktrees, files.artifacts))
