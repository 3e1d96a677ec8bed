"""What a run's agents share of the files: helper processes that list and search them, and locks."""

import asyncio
import os
import pickle
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import TypeVar, TypeVarTuple, cast

from flowrun.core.errors import ToolError
from flowrun.core.processes.child import Child
from flowrun.environment.files import helper_process as helper
from flowrun.environment.files.tree import GitFacts, Tree
from flowrun.policy.policy import Policy
from flowrun.workspace.git import find_repository, git, split_paths

_TIME_LIMIT = 120
_PRELOAD = ("flowrun.environment.files.matching", "pathspec", "regex")

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")


class FileHelpers:
    def __init__(self) -> None:
        # More than the cores, so that one slow search does not keep the quick ones waiting.
        self._slots = asyncio.Semaphore(min(max(os.cpu_count() or 1, 4), 8))
        self._idle: list[Child] = []
        self._helpers: set[Child] = set()
        self._git: dict[Path, GitFacts] = {}
        self._secrets: frozenset[str] = frozenset()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def lock(self, path: Path) -> asyncio.Lock:
        """To hold from reading a file until it is replaced."""
        return self._locks.setdefault(str(path).lower(), asyncio.Lock())

    async def hidden(self, policy: Policy) -> list[Path]:
        """The files and folders under the readable roots that the shell must not see. None is a symlink."""
        try:
            hidden, secrets = await self.call(Tree.hidden, await self.tree(policy, {}))
        except ToolError as error:
            raise ToolError(f"cannot tell which files to hide from this agent: {error}") from None
        self._secrets = self._secrets.union(secrets)
        return [Path(path) for path in hidden]

    async def tree(self, policy: Policy, changes: Mapping[str, str | None]) -> Tree:
        return Tree(policy.visibility, await self._facts(policy), self._secrets, changes)

    async def git_folders(self, policy: Policy) -> list[Path]:
        return [Path(folder) for folder in (await self._facts(policy)).folders]

    async def call(self, function: Callable[[*Arguments], Answer], *arguments: *Arguments) -> Answer:
        """Runs a function in a helper process, which is killed if it is too slow or no longer wanted."""
        async with self._slots:
            process = await self._take()
            try:
                async with asyncio.timeout(_TIME_LIMIT):
                    process.stdin.write(helper.framed((function, arguments)))
                    size = int.from_bytes(await process.stdout.readexactly(8))
                    answer = pickle.loads(await process.stdout.readexactly(size))
            except BaseException as error:
                await self._end(process)
                if isinstance(error, TimeoutError):
                    raise ToolError(f"it took over {_TIME_LIMIT} seconds. Try a smaller folder") from None
                if isinstance(error, OSError | EOFError):
                    raise ToolError("the helper process died, perhaps for want of memory") from None
                raise
            self._idle.append(process)
        if isinstance(answer, ToolError):
            raise answer
        return cast(Answer, answer)

    async def close(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._end, list(self._helpers)))

    async def _facts(self, policy: Policy) -> GitFacts:
        workspace = policy.places.workspace
        async with self.lock(workspace):
            if workspace not in self._git:
                self._git[workspace] = await _git_facts(workspace, policy.places.home)
        return self._git[workspace]

    async def _take(self) -> Child:
        while self._idle:
            if (process := self._idle.pop()).running:
                return process
        try:
            process = await Child.start(helper.__name__, preload=_PRELOAD)
        except OSError as error:
            raise ToolError(f"cannot start a helper process: {error.strerror}") from None
        self._helpers.add(process)
        return process

    async def _end(self, process: Child) -> None:
        await process.close()
        self._helpers.discard(process)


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
