"""What a run's agents share of the files: one listing, helper processes, what git says, and locks."""

import asyncio
import os
import weakref
from pathlib import Path, PurePosixPath

from flowrun.core.data import Repository
from flowrun.core.disk import Mark, ancestry, mark_of, status_of
from flowrun.core.errors import ToolError
from flowrun.core.processes.pool import HelperPool
from flowrun.environment.files.listing import resident
from flowrun.environment.files.listing.walking import Changes, Walk, walk_once
from flowrun.environment.files.listing.watching import MountTable
from flowrun.environment.files.tree import GitFacts, Tree
from flowrun.policy.policy import Policy
from flowrun.policy.visibility import nearest
from flowrun.workspace.git import find_repository, git, split_paths
from flowrun.workspace.index import Index

_PRELOAD = ("flowrun.environment.files.matching", resident.__name__, "pathspec", "regex")
_MOST_INDEXES = 16


class SharedFiles:
    def __init__(self) -> None:
        self.helpers = HelperPool(preload=_PRELOAD)
        self._git: dict[Path, GitFacts] = {}
        self._repositories: dict[Path, tuple[list[Mark], Repository | None]] = {}
        self._indexes: dict[Path, tuple[Mark, Index]] = {}
        self._secrets: frozenset[str] = frozenset()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._asking_git = asyncio.Lock()

    def lock(self, path: Path) -> asyncio.Lock:
        """To hold from reading a file until it is replaced."""
        return self._locks.setdefault(str(path).lower(), asyncio.Lock())

    async def hidden(self, policy: Policy) -> tuple[list[Path], list[str]]:
        """What the shell must not see, none of it a symlink, and the suspects that turned out harmless."""
        root, repository = policy.places.root, await self.repository(policy)
        top = repository.top if repository else root
        is_inside = top != root and policy.places.worktrees not in top.parents
        try:
            tree = await self.tree(policy)
            ruled = [str(top)] * (is_inside and bool(policy.visibility.denied))
            hidden, secrets, cleared = await self.helpers.call_resident(resident.hidden, tree, *ruled)
            self._secrets = self._secrets.union(secrets)
            if repository and is_inside:
                around = (str(root), str(top), (await self.index(repository)).listed)
                hidden += await self.helpers.call_resident(resident.untracked_around, *around)
        except ToolError as error:
            raise ToolError(f"cannot tell which files to hide from this agent: {error}") from None
        return [Path(path) for path in hidden], cleared

    async def departed(self, policy: Policy, since: int) -> list[Path]:
        """The files and folders that were deleted, renamed or replaced since the first call of `hidden` after
        `since`, a time in nanoseconds, and `*` in each new folder. Where that is not known, the roots."""
        paths = await self.helpers.call_resident(resident.departed, policy.visibility.roots, since)
        return [Path(path) for path in paths]

    async def walk(self, policy: Policy, start: str, depth: int | None, changes: Changes) -> Walk:
        tree = await self.tree(policy)
        if nearest(start, policy.visibility.roots) and MountTable().is_local(start):
            return await self.helpers.call_resident(resident.walk, tree, start, depth, changes)
        # Other agents should not wait for a listing that is not worth keeping, or cannot be trusted later.
        return await self.helpers.call(walk_once, tree, start, depth, changes)

    async def tree(self, policy: Policy) -> Tree:
        return Tree(policy.visibility, await self.git_facts(policy), self._secrets)

    async def git_facts(self, policy: Policy) -> GitFacts:
        workspace = policy.places.workspace
        async with self.lock(workspace):
            if workspace not in self._git:
                self._git[workspace] = await _git_facts(workspace, policy.places.home)
        return self._git[workspace]

    async def repository(self, policy: Policy) -> Repository | None:
        """The one that the agent's shell is shown."""
        root = policy.places.root
        async with self._asking_git:
            marks = [mark_of(status_of(folder / ".git")) for folder in ancestry(root)]
            known, found = self._repositories.get(root, (None, None))
            if found is None or known != marks:
                self._repositories[root] = (marks, found := await find_repository(root))
        if found and (bases := policy.places.bases):
            # Files that were sent to a worker can pose as a repository, and name one of the worker's own.
            folders = (found.top, found.git_dir, found.common_dir)
            found = found if all(one.is_relative_to(bases[0]) for one in folders) else None
        # A repository of dotfiles around the workspace would bring the whole home folder in.
        return None if found and found.top != root and policy.places.home.is_relative_to(found.top) else found

    async def index(self, repository: Repository) -> Index:
        async with self._asking_git:
            mark = mark_of(status_of(repository.git_dir / "index"))
            known, index = self._indexes.pop(repository.top, (None, None))
            if index is None or not index.listed or known != mark:
                index = Index(await git(repository.top, "ls-files", "-z", check=False))
            self._indexes[repository.top] = (mark, index)
            if len(self._indexes) > _MOST_INDEXES:
                del self._indexes[next(iter(self._indexes))]
        return index


async def _git_facts(workspace: Path, home: Path) -> GitFacts:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git/ignore"
    repository = await find_repository(workspace)
    if repository is None:
        return GitFacts((str(default),))
    configured, listed = await asyncio.gather(
        git(workspace, "config", "-z", "--path", "--get", "core.excludesFile", check=False),
        git(workspace, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", check=False),
    )
    excludes = (
        repository.top / (split_paths(configured) or [str(default)])[0],
        repository.common_dir / "info/exclude",
    )
    files = split_paths(listed)
    folders = {
        str(above)
        for folder in set(map(os.path.dirname, files))
        for above in PurePosixPath(folder, "_").parents
    }
    return GitFacts(
        tuple(map(str, excludes)),
        frozenset((*files, *folders)),
        (str(repository.git_dir), str(repository.common_dir)),
    )
