"""Records what calls do beyond their answers, and tells the run's changes from somebody else's."""

import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from flowrun.core.errors import Suspend
from flowrun.core.text import well_formed
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.workspace.own_files import is_own, streams
from flowrun.workspace.snapshot import Snapshots

_Tokens = dict[str, str]

_ANY = "*"
"""The token of a file whose changes do not count."""
_TEMP_FILES = 100
_READ_NO_FILES = ("need", "ask", "worktree", "discard")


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
        self._exempt = self._relative([*scripts, *streams()])
        self._found: _Tokens = {}

    async def foreign(self) -> list[str]:
        """Names, for the user, the files that changed since the run last saw them, unless it is known to
        have changed them itself."""
        self._found = await self._snapshots[self._workspace].take()
        record = self._recorder.record
        seen = record.last(e.WorkspaceSeen)
        if seen is None:
            return []
        self._end_killed(seen)
        expected, doubts = self._expected(seen)
        exempt = {*self._exempt, *(path for path, token in seen.files.items() if token == _ANY)}
        exempt.update(self._relative([Path(file) for one in record.all(e.ChildLoaded) for file in one.files]))
        notes = doubts | dict.fromkeys(_differing(expected, self._found), "")
        return [
            os.fsencode(path).decode(errors="backslashreplace") + notes[path]
            for path in sorted(notes.keys() - exempt)
            if not is_own(self._workspace / path, expected.get(path), self._found.get(path))
        ]

    def accept(self, *, rerun: bool) -> None:
        """Makes what `foreign` found the state that later changes count from."""
        self._recorder.add(
            e.WorkspaceSeen(files=self._found | dict.fromkeys(self._exempt, _ANY), rerun=rerun)
        )

    def _end_killed(self, seen: e.WorkspaceSeen) -> None:
        """Nobody saw what these did, so they are credited with no file."""
        record = self._recorder.record
        ends = {end.call: end.seq for end in record.all(e.EffectEnded, after=seen.seq, full=False)}
        for start in list(record.all(e.EffectStarted, after=seen.seq)):
            if ends.get(start.call, 0) < start.seq:
                self._recorder.add(e.EffectEnded(call=start.call, changed=start.lasting))

    def _expected(self, seen: e.WorkspaceSeen) -> tuple[dict[str, str | None], dict[str, str]]:
        """The files as the run left them, and a note on each that somebody else may have changed after a
        call had read it."""
        calls = self._recorder.state.calls
        readers = (one for one in calls.values() if not one.changed_seq and one.kind not in _READ_NO_FILES)
        first_read = min((one.started_seq for one in readers if one.started_seq), default=None)
        expected: dict[str, str | None] = dict(seen.files)
        doubts = {}
        for ended in self._recorder.record.all(e.EffectEnded, after=seen.seq):
            for path, token in ended.files.items():
                if ended.unsure and first_read and first_read < ended.seq and expected.get(path) != token:
                    doubts[path] = f' (by "{calls[ended.call].label}", or by somebody else while it ran)'
                elif not ended.unsure and expected.get(path) == token:
                    # Another call's own change, which was under way at the same time.
                    doubts.pop(path, None)
                expected[path] = token
        # flowrun 0.1.0 recorded a name that is not UTF-8 with its odd bytes replaced.
        for path in self._found.keys() - expected.keys():
            if (spoiled := well_formed(path)) in expected and spoiled not in self._found:
                expected[path] = expected.pop(spoiled)
        return expected, doubts

    @asynccontextmanager
    async def effect(
        self, call: int, policy: Policy, paths: Sequence[Path] | None, *, lasting: bool = False
    ) -> AsyncIterator[None]:
        """Records an effect on `paths`, or on anything in the call's folders and those granted to it."""
        before = await self._look(policy, paths)
        # What changes beside a call that may not write is not its work, or is nothing that it was meant for.
        writes = paths is not None or policy.writes_for_real
        on_files = paths is None or not all(path.is_relative_to(policy.places.shared_temp) for path in paths)
        sends = lasting or (not paths and self._can_connect(policy))
        self._recorder.add(e.EffectStarted(call=call, lasting=lasting or (writes and on_files), sends=sends))
        try:
            # An effect that the record does not know of would be repeated blindly.
            if self._recorder.failure:
                raise Suspend(self._recorder.failure)
            yield
        finally:
            after = await self._look(policy, paths)
            files = {path: after.project.get(path) for path in _differing(before.project, after.project)}
            differs = bool(files) or before.outside != after.outside
            self._recorder.add(
                e.EffectEnded(
                    call=call,
                    changed=lasting or (differs and writes),
                    ignored=before.inside != after.inside or (differs and not writes),
                    temp=sorted(_differing(before.temp, after.temp))[:_TEMP_FILES],
                    files=files if policy.places.root == self._workspace else {},
                    unsure=paths is None and bool(files),
                )
            )

    def _can_connect(self, policy: Policy) -> bool:
        """With no sandbox, nothing makes a command ask for the network first."""
        unconfined = self._recorder.state.attempts[-1].settings["no_sandbox"]
        network = policy.decide(Grant("network"))
        return network == "allow" or (network == "ask" and unconfined) or bool(policy.held("service"))

    async def _look(self, policy: Policy, paths: Sequence[Path] | None) -> _Look:
        root, temp = policy.places.root, policy.places.shared_temp
        if paths is None:
            granted = [await self._take(Path(grant.target)) for grant in policy.held("write") if grant.target]
            return _Look(await self._take(root), granted, [], await self._take(temp))
        scratch = {str(path.relative_to(temp)): _stamp(path) for path in paths if path.is_relative_to(temp)}
        others = [path for path in paths if not path.is_relative_to(temp)]
        inside = [path for path in others if path.is_relative_to(root)]
        outside = [path for path in others if not path.is_relative_to(root)]
        # A change to git's state moves HEAD, and one to .gitignore changes which files count.
        whole = any(".git" in path.parts or path.name == ".gitignore" for path in inside)
        names = None if whole else [str(path.relative_to(root)) for path in inside]
        project = await self._take(root, names) if inside else {}
        return _Look(project, list(map(_stamp, outside)), list(map(_stamp, inside)), scratch)

    async def _take(self, root: Path, names: list[str] | None = None) -> _Tokens:
        if not root.is_dir():
            return {}
        if root not in self._snapshots:
            self._snapshots[root] = Snapshots(root, [])
        return await self._snapshots[root].take(names)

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
