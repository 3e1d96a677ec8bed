"""Records what calls do beyond their answers, and tells the run's changes from somebody else's."""

import os
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from flowrun.core.errors import Suspend
from flowrun.core.text import well_formed
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.run.calls.credit import Tokens, differing, still_as_written, watch_all, watch_paths
from flowrun.workspace.own_files import is_own, streams
from flowrun.workspace.snapshot import Snapshots
from flowrun.workspace.updates import Written

_TEMP_FILES = 100
_READ_NO_FILES = ("need", "ask", "worktree", "discard")


class Effects:
    def __init__(
        self, workspace: Path, files: RunFiles, recorder: Recorder, scripts: Collection[Path]
    ) -> None:
        self._workspace = workspace
        self._files = files
        self._recorder = recorder
        self._snapshots = {workspace: Snapshots(workspace, [files.home])}
        self._exempt = self._relative([*scripts, *streams()])
        self._found: Tokens = {}
        self._latest: dict[str, str | None] = {}
        """The files as this attempt found them, or as its effects have left them."""

    async def foreign(self, before_kill: Written) -> list[str]:
        """Names, for the user, the files that changed since the run last saw them, unless it is known to
        have changed them itself."""
        self._found = await self._snapshots[self._workspace].take()
        record = self._recorder.record
        seen = record.last(e.WorkspaceSeen)
        if seen is None:
            return []
        self._end_killed(seen, before_kill)
        expected, doubts = self._expected(seen)
        exempt = {*self._exempt, *(path for path, token in seen.files.items() if token == e.ANY_TOKEN)}
        exempt.update(self._relative([Path(file) for one in record.all(e.ChildLoaded) for file in one.files]))
        notes = doubts | dict.fromkeys(differing(expected, self._found), "")
        return [
            os.fsencode(path).decode(errors="backslashreplace") + notes[path]
            for path in sorted(notes.keys() - exempt)
            if not is_own(self._workspace / path, expected.get(path), self._found.get(path))
        ]

    def accept(self, *, rerun: bool) -> None:
        """Makes what `foreign` found the state that later changes count from."""
        self._latest = dict(self._found)
        self._recorder.add(
            e.WorkspaceSeen(files=self._found | dict.fromkeys(self._exempt, e.ANY_TOKEN), rerun=rerun)
        )

    def _end_killed(self, seen: e.WorkspaceSeen, written: Written) -> None:
        """Nobody saw what these did, so they are credited with no file but those that they had `written`."""
        files = {name: self._found.get(name) for name in still_as_written(self._workspace, written)}
        record = self._recorder.record
        ends = {end.call: end.seq for end in record.all(e.EffectEnded, after=seen.seq, full=False)}
        for start in list(record.all(e.EffectStarted, after=seen.seq)):
            if ends.get(start.call, 0) < start.seq:
                self._recorder.add(e.EffectEnded(call=start.call, changed=start.lasting, files=files))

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
    ) -> AsyncIterator[Written]:
        """Records an effect on `paths`, or on anything in the call's folders and those granted to it."""
        written: Written = {}
        in_workspace = policy.places.root == self._workspace
        if paths is None:
            outcome = await watch_all(self._take, policy)
        else:
            expected = self._latest if in_workspace else None
            outcome = await watch_paths(self._take, policy.places, paths, written, expected)
        # What changes beside a call that may not write is not its work, or is nothing that it was meant for.
        writes = paths is not None or policy.writes_for_real
        on_files = paths is None or not all(path.is_relative_to(policy.places.shared_temp) for path in paths)
        sends = lasting or (not paths and self._can_connect(policy))
        self._recorder.add(e.EffectStarted(call=call, lasting=lasting or (writes and on_files), sends=sends))
        try:
            # An effect that the record does not know of would be repeated blindly.
            if self._recorder.failure:
                raise Suspend(self._recorder.failure)
            yield written
        finally:
            found = await outcome()
            files = found.files if in_workspace else {}
            self._latest |= files
            self._recorder.add(
                e.EffectEnded(
                    call=call,
                    changed=lasting or (found.differs and writes),
                    ignored=found.touched,
                    temp=sorted(found.temp)[:_TEMP_FILES],
                    files=files,
                    unsure=paths is None and bool(found.files),
                )
            )

    def _can_connect(self, policy: Policy) -> bool:
        return policy.decide(Grant("network")) == "allow" or bool(policy.held("service"))

    async def _take(self, root: Path, names: list[str] | None = None) -> Tokens:
        if names == [] or not root.is_dir():
            return {}
        if root not in self._snapshots:
            self._snapshots[root] = Snapshots(root, [])
        return await self._snapshots[root].take(names)

    def _relative(self, paths: Collection[Path]) -> list[str]:
        inside = (path for path in paths if not path.is_relative_to(self._files.home))
        return [
            str(path.relative_to(self._workspace)) for path in inside if path.is_relative_to(self._workspace)
        ]
