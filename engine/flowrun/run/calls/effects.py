"""Tells the changes that a run made to the workspace from those that somebody else made."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from flowrun.core.errors import Suspend
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.workspace.snapshot import Snapshots

_Tokens = dict[str, str]

_ANY = "*"
"""The token of a file whose changes do not count."""
_HEARTBEAT_SECONDS = 0.5
_TEMP_FILES = 100


class _Look(NamedTuple):
    project: _Tokens
    outside: object
    inside: object
    """Unlike `project`, this shows a change to an ignored file."""
    temp: _Tokens


class Effects:
    def __init__(
        self, workspace: Path, files: RunFiles, recorder: Recorder, scripts: Collection[Path]
    ) -> None:
        self._workspace = workspace
        self._files = files
        self._recorder = recorder
        self._snapshots = {workspace: Snapshots(workspace, [files.home])}
        outputs = [Path(os.path.realpath(f"/dev/fd/{stream}")) for stream in (1, 2)]
        self._exempt = self._relative([*scripts, *outputs])
        self._found: _Tokens = {}

    async def foreign(self) -> list[str]:
        """The paths that changed since the run last saw them, in ways that it did not cause."""
        self._found = await self._snapshots[self._workspace].take()
        record = self._recorder.record
        seen = record.last(e.WorkspaceSeen)
        if seen is None:
            return []
        expected: dict[str, str | None] = dict(seen.files)
        unended = {start.call: start for start in record.all(e.EffectStarted, after=seen.seq)}
        for ended in record.all(e.EffectEnded, after=seen.seq):
            expected |= ended.files
            if ended.call in unended and unended[ended.call].seq < ended.seq:
                del unended[ended.call]
        exempt = {*self._exempt, *(path for path, token in seen.files.items() if token == _ANY)}
        exempt.update(self._relative([Path(file) for one in record.all(e.ChildLoaded) for file in one.files]))
        differing = [path for path in _differing(expected, self._found) if path not in exempt]
        for start in unended.values():
            own = {path: self._found.get(path) for path in differing if self._could_have_made(start, path)}
            differing = [path for path in differing if path not in own]
            self._recorder.add(e.EffectEnded(call=start.call, changed=start.lasting, files=own))
        return sorted(differing)

    def accept(self, *, rerun: bool) -> None:
        """Makes what `foreign` found the state that later changes count from."""
        self._recorder.add(
            e.WorkspaceSeen(files=self._found | dict.fromkeys(self._exempt, _ANY), rerun=rerun)
        )

    def _could_have_made(self, start: e.EffectStarted, path: str) -> bool:
        """For an effect that was killed: a change is its own if it came before the run's last heartbeat."""
        if start.paths is not None and path not in start.paths:
            return False
        target = self._workspace / (".git/logs/HEAD" if path == ".git/HEAD" else path)
        changed_at = next(one.lstat().st_ctime for one in (target, *target.parents) if os.path.lexists(one))
        return changed_at <= max(start.at, self._files.lock.stat().st_mtime) + 2 * _HEARTBEAT_SECONDS

    @asynccontextmanager
    async def effect(
        self, call: int, policy: Policy, paths: Sequence[Path] | None, *, lasting: bool = False
    ) -> AsyncIterator[None]:
        """Records an effect on `paths`, or on anything in the call's folders and those granted to it."""
        root, temp = policy.places.root, policy.places.shared_temp
        granted = [Path(grant.target) for grant in policy.held("write") if grant.target]
        scratch = [path for path in paths or () if path.is_relative_to(temp)]
        others = [path for path in paths or () if not path.is_relative_to(temp)]
        inside = [path for path in others if path.is_relative_to(root)]
        outside = [path for path in others if not path.is_relative_to(root)]
        # A change to git's state moves HEAD, and one to .gitignore changes which files count.
        whole = paths is None or any(".git" in path.parts or path.name == ".gitignore" for path in inside)
        names = None if whole else [str(path.relative_to(root)) for path in inside]

        async def look() -> _Look:
            if paths is None:
                return _Look(
                    await self._take(root),
                    [await self._take(one) for one in granted],
                    [],
                    await self._take(temp),
                )
            project = await self._take(root, names) if inside else {}
            stamps = {str(path.relative_to(temp)): _stamp(path) for path in scratch}
            return _Look(project, list(map(_stamp, outside)), list(map(_stamp, inside)), stamps)

        before, in_workspace = await look(), root == self._workspace
        may_last = lasting or paths is None or bool(others)
        self._recorder.add(e.EffectStarted(call=call, paths=names if in_workspace else [], lasting=may_last))
        heartbeat = asyncio.create_task(self._beat())
        try:
            # An effect that the record does not know of would be repeated blindly.
            if self._recorder.failure:
                raise Suspend(self._recorder.failure)
            yield
        finally:
            heartbeat.cancel()
            after = await look()
            files = {path: after.project.get(path) for path in _differing(before.project, after.project)}
            self._recorder.add(
                e.EffectEnded(
                    call=call,
                    changed=lasting or bool(files) or before.outside != after.outside,
                    ignored=before.inside != after.inside,
                    temp=sorted(_differing(before.temp, after.temp))[:_TEMP_FILES],
                    files=files if in_workspace else {},
                )
            )

    async def _take(self, root: Path, names: list[str] | None = None) -> _Tokens:
        if not root.is_dir():
            return {}
        if root not in self._snapshots:
            self._snapshots[root] = Snapshots(root, [])
        return await self._snapshots[root].take(names)

    async def _beat(self) -> None:
        while True:
            with suppress(OSError):
                os.utime(self._files.lock)
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    def _relative(self, paths: Collection[Path]) -> list[str]:
        inside = (path for path in paths if not path.is_relative_to(self._files.home))
        return [
            str(path.relative_to(self._workspace)) for path in inside if path.is_relative_to(self._workspace)
        ]


def _differing(before: Mapping[str, str | None], after: _Tokens) -> list[str]:
    return [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]


def _stamp(path: Path) -> str:
    try:
        status = path.lstat()
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
