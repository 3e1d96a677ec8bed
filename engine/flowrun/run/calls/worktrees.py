"""A run's worktrees, kept in step with its record."""

from contextlib import suppress
from pathlib import Path

from flowrun.core.errors import ToolError
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.run.calls.plans import digest_of
from flowrun.workspace.worktrees.store import Worktrees
from flowrun.workspace.worktrees.worktree import Worktree
from flowrun.workspace.writing import Writer

KEYED = "worktree-"
"""How the record's key of a flow.worktree({ key }) begins."""


class RunWorktrees:
    def __init__(self, workspace: Path, files: RunFiles, recorder: Recorder, writer: Writer) -> None:
        self._worktrees = Worktrees(workspace, files.worktrees, files.id, writer)
        self._recorder = recorder
        self._state = recorder.state
        self._restorable: dict[str, bool] = {}

    def name_for(self, key: str) -> str:
        """`key` is that of a flow.worktree() in the record. A worktree that is made again is a new one."""
        times = sum(call.key == key for call in self._state.calls.values())
        digest, _, number = key.removeprefix(KEYED).partition("#")
        return f"tree-{f'k{digest[:10]}' if key.startswith(KEYED) else number}" + f"-{times}" * (times > 1)

    async def open(self, name: str, *, dirty: bool) -> Worktree:
        tree = await self._worktrees.open(name, dirty=dirty)
        if name not in self._state.worktrees:
            self._note(tree, kept=True)
        return tree

    def replayed(self, name: str, *, intact: bool) -> None:
        """A resume may need a worktree that an earlier attempt removed. If nothing that is being replayed
        changed or discarded it, it can be made again."""
        self._restorable[name] = intact

    def exists(self, name: str) -> bool:
        return self._worktrees.get(name) is not None

    def lost(self, name: str) -> bool:
        """Whether it was removed with work in it."""
        return self._restorable.get(name) is False and not self.exists(name)

    async def get(self, name: str) -> Worktree:
        if tree := self._worktrees.get(name):
            return tree
        if self._restorable.get(name):
            return await self.open(name, dirty=True)
        raise ToolError(
            f'there is no worktree "{name}": it was discarded, or did not come from flow.worktree()'
        )

    async def discard(self, name: str) -> None:
        self._restorable.pop(name, None)
        if tree := self._worktrees.get(name):
            await tree.discard()
            self._note(tree, kept=False)

    async def drop_untouched(self, *names: str) -> None:
        for name in names:
            # One that cannot be judged is kept, and the summary names it.
            with suppress(ToolError, OSError):
                if (tree := self._worktrees.get(name)) and not await tree.touched():
                    await self.discard(name)

    async def leave(self) -> None:
        """Notes what the kept ones hold, so that a resume can tell if somebody has edited them."""
        if digests := await self._digests():
            self._recorder.add(e.WorktreesSeen(digests=digests))

    async def foreign(self) -> list[str]:
        """The paths of those that changed since `leave`. A killed attempt has left nothing to compare."""
        seen = self._recorder.record.last(e.WorktreesSeen)
        if seen is None or seen.seq < self._state.attempts[-1].seq:
            return []
        now = await self._digests()
        return [self._state.worktrees[name].path for name in now if seen.digests.get(name) != now[name]]

    async def _digests(self) -> dict[str, str]:
        digests = {}
        for name in list(self._state.worktrees):
            with suppress(ToolError, OSError):
                if tree := self._worktrees.get(name):
                    digests[name] = digest_of(await tree.diff())
        return digests

    def _note(self, tree: Worktree, *, kept: bool) -> None:
        self._recorder.add(e.WorktreeChanged(id=tree.id, path=str(tree.path), branch=tree.branch, kept=kept))
