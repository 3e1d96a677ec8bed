"""What a run's agents share of the files: helper processes, what git says of them, and locks."""

import asyncio
import os
import weakref
from pathlib import Path, PurePosixPath

from flowrun.core.errors import ToolError
from flowrun.core.processes.pool import HelperPool
from flowrun.environment.files.tree import GitFacts, Tree
from flowrun.policy.policy import Policy
from flowrun.workspace.git import find_repository, git, split_paths


class SharedFiles:
    def __init__(self) -> None:
        self.helpers = HelperPool(preload=("flowrun.environment.files.matching", "pathspec", "regex"))
        self._git: dict[Path, GitFacts] = {}
        self._secrets: frozenset[str] = frozenset()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def lock(self, path: Path) -> asyncio.Lock:
        """To hold from reading a file until it is replaced."""
        return self._locks.setdefault(str(path).lower(), asyncio.Lock())

    async def hidden(self, policy: Policy) -> list[Path]:
        """The files and folders under the readable roots that the shell must not see. None is a symlink."""
        try:
            hidden, secrets = await self.helpers.call(Tree.hidden, await self.tree(policy))
        except ToolError as error:
            raise ToolError(f"cannot tell which files to hide from this agent: {error}") from None
        self._secrets = self._secrets.union(secrets)
        return [Path(path) for path in hidden]

    async def tree(self, policy: Policy) -> Tree:
        """Of the real files, with no layer."""
        return Tree(policy.visibility, await self.git_facts(policy), self._secrets)

    async def git_facts(self, policy: Policy) -> GitFacts:
        workspace = policy.places.workspace
        async with self.lock(workspace):
            if workspace not in self._git:
                self._git[workspace] = await _git_facts(workspace, policy.places.home)
        return self._git[workspace]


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
