"""Records what calls do beyond their answers, and tells the run's changes from somebody else's."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from flowrun.core.disk import is_folder, status_of
from flowrun.core.errors import Suspend
from flowrun.core.text import well_formed
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.workspace.own_files import is_own, streams
from flowrun.workspace.snapshot import HEAD, Snapshots
from flowrun.workspace.swapping import Identity, identity_at
from flowrun.workspace.updates import Written

_Tokens = dict[str, str]

_ANY = "*"
"""The token of a file whose changes do not count."""
_OVERWRITTEN = "?"
"""That of a file which somebody else changed too."""
_TEMP_FILES = 100
_READ_NO_FILES = ("need", "ask", "worktree", "discard")


class _Outcome(NamedTuple):
    files: dict[str, str | None]
    differs: bool
    touched: bool
    """Unlike `differs`, this shows a change to an ignored file."""
    temp: list[str]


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
        self._latest: dict[str, str | None] = {}
        """What this attempt's effects have left."""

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

    def _end_killed(self, seen: e.WorkspaceSeen, written: Written) -> None:
        """Nobody saw what these did, so they are credited with no file but those that they had `written`."""
        intact = [path for path, identity in written.items() if _is_intact(path, identity)]
        names = [*_names(self._workspace, intact), *[HEAD] * _moved_head(written, intact)]
        files = {name: self._found.get(name) for name in names}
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
        outcome = await (self._watch_all(policy) if paths is None else self._watch(policy, paths, written))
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
            if policy.places.root == self._workspace:
                self._latest |= found.files
            self._recorder.add(
                e.EffectEnded(
                    call=call,
                    changed=lasting or (found.differs and writes),
                    ignored=found.touched,
                    temp=sorted(found.temp)[:_TEMP_FILES],
                    files=found.files if policy.places.root == self._workspace else {},
                    unsure=paths is None and bool(found.files),
                )
            )

    def _can_connect(self, policy: Policy) -> bool:
        return policy.decide(Grant("network")) == "allow" or bool(policy.held("service"))

    async def _watch_all(self, policy: Policy) -> Callable[[], Awaitable[_Outcome]]:
        """For what writes by itself, so that only a look before and after can tell what changed."""
        granted = [Path(grant.target) for grant in policy.held("write") if grant.target]
        folders = [policy.places.root, policy.places.shared_temp, *granted]
        before = [await self._take(folder) for folder in folders]

        async def outcome() -> _Outcome:
            after = [await self._take(folder) for folder in folders]
            project, temp, *outside = map(_differing, before, after)
            differs = bool(project) or any(outside)
            return _Outcome({path: after[0].get(path) for path in project}, differs, differs, temp)

        return outcome

    async def _watch(
        self, policy: Policy, paths: Sequence[Path], written: Written
    ) -> Callable[[], Awaitable[_Outcome]]:
        """The run is credited with what it wrote, for as long as that is there, and with nothing else."""
        root, temp, began = policy.places.root, policy.places.shared_temp, time.time_ns()
        counted = _names(root, (path for path in paths if not path.is_relative_to(temp)))
        # A change to git's state moves HEAD, and one to .gitignore changes which files count.
        whole = any(map(_steers_head, paths)) or any(path.name in ("index", ".gitignore") for path in paths)
        before = await self._take(root, None if whole else list(counted))
        # The run's change to a file must not make an earlier one of the user's pass for its own.
        watched = counted if root == self._workspace else ()
        mixed = {
            name for name in watched if before.get(name) != self._latest.get(name, self._found.get(name))
        }

        def credit(after: _Tokens, names: dict[str, Path]) -> _Outcome:
            intact = {path for path, identity in written.items() if _is_intact(path, identity)}
            gone = {name for name in names.keys() - counted if written[names[name]] is None}
            listed = [name for name in names if name in before or name in after or name in gone]
            files = {name: after.get(name) if names[name] in intact else _OVERWRITTEN for name in listed}
            differs = any(before.get(name) != token for name, token in files.items() if name in counted)
            head = after.get(HEAD) if _moved_head(written, intact) else _OVERWRITTEN
            files |= dict.fromkeys(mixed & files.keys(), _OVERWRITTEN)
            for name in set(_differing(before, after)).difference(names) if whole and written else ():
                status = status_of(root / name)
                only_relisted = (name in before) != (name in after) and status and status.st_ctime_ns < began
                if name == HEAD or only_relisted:
                    files[name], differs = head if name == HEAD else after.get(name), True
            done = [path for path in paths if path in written and not path.is_relative_to(temp)]
            differs |= not all(path.is_relative_to(root) for path in done)
            return _Outcome(files, differs, bool(done), list(_names(temp, written.keys() & paths)))

        async def outcome() -> _Outcome:
            names = _names(root, (path for path in written if not path.is_relative_to(temp)))
            after = await self._take(root, None if whole else list(names))
            return await asyncio.to_thread(credit, after, names)

        return outcome

    async def _take(self, root: Path, names: list[str] | None = None) -> _Tokens:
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


def _differing(before: Mapping[str, str | None], after: _Tokens) -> list[str]:
    return [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]


def _names(root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    return {str(path.relative_to(root)): path for path in paths if path.is_relative_to(root)}


def _is_intact(path: Path, identity: Identity) -> bool:
    """A path that was removed may now lead through a symlink, to another file."""
    return identity_at(path) == identity or is_folder(path) or path.parent.resolve() != path.parent


def _steers_head(path: Path) -> bool:
    return path.name in ("HEAD", "packed-refs", "tables.list") or "refs" in path.parts


def _moved_head(written: Written, intact: Collection[Path]) -> bool:
    """Whether the run changed refs, and nobody has changed those since."""
    refs = set(filter(_steers_head, written))
    return bool(refs) and refs.issubset(intact)
