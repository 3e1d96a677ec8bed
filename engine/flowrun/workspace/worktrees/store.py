"""The worktrees of one run."""

import asyncio
import json
import os
import re
from collections import defaultdict
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import remove_tree
from flowrun.core.errors import ToolError
from flowrun.core.folders import state_home
from flowrun.workspace.git import commit_of, find_repository, git
from flowrun.workspace.ignoring import ignored
from flowrun.workspace.worktrees.ignored_files import bring_ignored
from flowrun.workspace.worktrees.worktree import STATE_FILE, Worktree, WorktreeState, reporting
from flowrun.workspace.writing import Writer

_ID = re.compile(r"[\w-]+")


class Worktrees:
    def __init__(self, workspace: Path, folder: Path, run_id: str, writer: Writer) -> None:
        self._writer = writer
        self._workspace = workspace
        self._folder = folder
        # Beside `folder`, since agents may read all that is in it.
        self._private = folder.with_name(f"{folder.name}.state")
        self._run_id = run_id
        self._loaded: dict[str, Worktree] = {}
        self._opening: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(os.cpu_count() or 2)

    async def open(self, id: str, *, dirty: bool) -> Worktree:
        """The worktree of this id, made if need be: of the workspace as it is if `dirty`, else of HEAD."""
        if not _ID.fullmatch(id):
            raise ToolError(f'"{id}" is not the id of a worktree')
        async with self._opening[id]:
            if found := self._load(id):
                if found.ready and found.checkout.top.is_dir():
                    return found
                if found.ready:
                    raise ToolError(f"the worktree {found.path} has been deleted. Start a new run")
                await found.discard()
            async with self._slots:
                with reporting(f"cannot make a worktree of {self._workspace}"):
                    return await self._create(id, dirty)

    def get(self, id: str) -> Worktree | None:
        found = self._load(id) if _ID.fullmatch(id) else None
        return found if found and found.ready else None

    def all(self) -> list[Worktree]:
        return [found for found in self._recorded() if found.ready]

    def unknown(self) -> list[Path]:
        """What is in their folder, but is none of them. A worktree's state is saved before it is made."""
        known = {Path(found.state.top).name for found in self._recorded()}
        return sorted(path for path in self._folder.glob("*") if path.name not in known)

    async def discard_all(self) -> None:
        """Also clears away those that a crash left half made."""
        for found in self._recorded():
            await found.discard()

    def _recorded(self) -> list[Worktree]:
        ids = sorted(file.parent.name for file in self._private.glob(f"*/{STATE_FILE}"))
        return [found for id in ids if (found := self._load(id))]

    def _load(self, id: str) -> Worktree | None:
        file = self._private / id / STATE_FILE
        if not file.exists():
            return None
        if id not in self._loaded:
            state = WorktreeState(**json.loads(file.read_bytes()))
            self._loaded[id] = Worktree(self._workspace, file.parent, state, self._writer)
        return self._loaded[id]

    async def _create(self, id: str, dirty: bool) -> Worktree:
        workspace = self._workspace
        repository = await _repository_of(workspace)
        head = await commit_of(workspace)
        if head is None and not dirty:
            raise ToolError(f"a worktree starts from HEAD, and {repository.top} has no commit yet. Make one")
        name = f"{self._run_id}-{id}"
        state = WorktreeState(
            top=str(self._folder.resolve() / name),
            common_dir=str(repository.common_dir),
            branch=f"flowrun-{name}",
            prefix=str(workspace.relative_to(repository.top)),
        )
        tree = self._loaded[id] = Worktree(workspace, self._private / id, state, self._writer)
        # Saved first, so that whatever a crash leaves can be found and cleared.
        await asyncio.to_thread(remove_tree, self._private / id)
        tree.save()
        try:
            exclude = [state_home(), self._folder, self._private]
            exclude = [folder for folder in exclude if not workspace.is_relative_to(folder)]
            state.start = await tree.checkout.add(repository, head)
            if dirty:
                await tree.checkout.fill_from_files(repository, workspace, exclude)
            else:
                await tree.checkout.fill_from_head(repository, workspace)
            state.lent = await bring_ignored(repository.top, workspace, tree.path, exclude)
            await tree.seal()
        except Exception:
            await tree.discard()
            raise
        return tree


async def _repository_of(workspace: Path) -> Repository:
    found = await find_repository(workspace)
    if found is None:
        await git(workspace, "version")  # If git is missing, that is the thing to say.
        cause = "is not in a git repository"
    elif found.top == workspace:
        return found
    elif Path.home().resolve().is_relative_to(found.top):
        cause = "is only in the repository of the home folder, which agents may not see"
    elif await ignored(workspace.parent, [workspace.name]):
        cause = f"is ignored by the repository {found.top}"
    else:
        return found
    raise ToolError(f"a worktree needs git, and {workspace} {cause}. Run git init there")
