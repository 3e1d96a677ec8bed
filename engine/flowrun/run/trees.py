"""A run's worktrees, kept in step with its record."""

from contextlib import suppress
from pathlib import Path

from flowrun.errors import ToolError
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.workspace.worktrees import Worktree, Worktrees


class Trees:
    def __init__(self, workspace: Path, files: RunFiles, recorder: Recorder) -> None:

        self._worktrees = Worktrees(workspace, files.worktrees, files.id)
        self._recorder = recorder
        self._state = recorder.state
        self._restorable: set[str] = set()

    async def open(self, name: str, *, dirty: bool) -> Worktree:
        tree = await self._worktrees.open(name, dirty=dirty)
        if name not in self._state.worktrees:
            self._note(tree, kept=True)
        return tree

    def replayed(self, name: str, *, intact: bool) -> None:
        """A resume may need a worktree that an earlier attempt removed. If nothing that is being replayed
        changed or discarded it, it can be made again."""
        (self._restorable.add if intact else self._restorable.discard)(name)

    def exists(self, name: str) -> bool:
        return self._worktrees.get(name) is not None

    async def get(self, name: str) -> Worktree:
        if tree := self._worktrees.get(name):
            return tree
        if name in self._restorable:
            return await self.open(name, dirty=True)
        raise ToolError(
            f'there is no worktree "{name}": it was discarded, or did not come from flow.worktree()'
        )

    async def discard(self, name: str) -> None:
        self._restorable.discard(name)
        if tree := self._worktrees.get(name):
            await tree.discard()
            self._note(tree, kept=False)

    async def drop_untouched(self, *names: str) -> None:
        for name in names:
            # One that cannot be judged is kept, and the summary names it.
            with suppress(ToolError, OSError):
                if (tree := self._worktrees.get(name)) and not await tree.touched():
                    await self.discard(name)

    def _note(self, tree: Worktree, *, kept: bool) -> None:
        self._recorder.add(e.WorktreeChanged(id=tree.id, path=str(tree.path), branch=tree.branch, kept=kept))
