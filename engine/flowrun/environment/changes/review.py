"""Judges what a command changed in the layer: what grant each change takes, and what can never be real."""

import asyncio
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.errors import Refused
from flowrun.environment.changes.git_state import GitPath, GitState, same_index
from flowrun.environment.changes.landing import by_path
from flowrun.environment.layer import Change
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.caches import is_cache
from flowrun.workspace.ignoring import ignored

_LITTER = re.compile(r"pytest-of-|pymp-|node-compile-cache|v8-compile-cache|jest_|go-build|hsperfdata_")
"""What tools keep in the temp folder for themselves."""


@dataclass(frozen=True, slots=True)
class JudgedChange:
    """One path's part in a change."""

    change: Change
    whole: Change
    """The change as the layer holds it, which may be the deletion of a folder above."""
    need: Grant | Refused
    git: GitPath | None = None
    is_temp: bool = False
    minor: bool = False
    """Ignored, a cache, a folder, or a temp file: no reason to ask, nor to hold anything else back."""

    @property
    def path(self) -> Path:
        return self.change.path


@dataclass
class Review:
    policy: Policy
    repository: Repository | None
    hidden: Iterable[Path]
    masked: list[str]
    """The hidden paths that git tracks."""
    _git: GitState = field(init=False)

    def __post_init__(self) -> None:
        self._git = GitState(self.policy.places.root, self.repository)

    async def judged(self, changes: list[Change]) -> list[JudgedChange]:
        judged = await asyncio.to_thread(self._judge_all, changes)
        if self.masked:
            judged = [await self._guard_index(item) for item in judged]
        minor = await self._ignored(
            [item.path for item in judged if not item.minor and not (item.git and item.git.real)]
        )
        return await asyncio.to_thread(
            lambda: [replace(item, minor=True) if item.path in minor else item for item in judged]
        )

    async def refreshed_indexes(self, changes: list[Change]) -> list[Change]:
        """Those that git rewrote only to note new file times, as `git diff` does."""
        return [
            change
            for change in changes
            if change.path.name == "index" and change.existed and change.entry.source
            if (found := self._git.classify(change.path)) and found.inside == "index"
            if await same_index(change.path, change.entry.source)
        ]

    async def project_files(self, paths: list[Path]) -> list[Path]:
        """Those that are the project's own: not git's, not ignored, no cache."""
        root = self.policy.places.root
        own = await asyncio.to_thread(
            lambda: [
                path
                for path in paths
                if path.is_relative_to(root) and not is_cache(path, root) and not self._git.classify(path)
            ]
        )
        minor = await self._ignored(own)
        return [path for path in own if path not in minor]

    async def _guard_index(self, item: JudgedChange) -> JudgedChange:
        """To git a hidden folder looks deleted, and `git commit -a` would record that."""
        source = item.change.entry.source
        is_index = self.repository is not None and item.path == self.repository.git_dir / "index"
        if not is_index or source is None or await same_index(item.path, source, self.masked):
            return item
        cause = "it would change or delete tracked files that are hidden from this agent; name the others"
        return replace(item, need=self._refusal(item.path, cause))

    def _judge_all(self, changes: list[Change]) -> list[JudgedChange]:
        # The run's own folders are open, though they may lie in a hidden one. The deepest decides.
        hides = dict.fromkeys(self.policy.readable_roots(), False) | dict.fromkeys(self.hidden, True)
        above_protected = {above: one for one in self.policy.protected() for above in one.parents}
        judged = []
        for whole in changes:
            for change in by_path(whole):
                if not next(
                    (hides[one] for one in (change.path, *change.path.parents) if one in hides), False
                ):
                    judged.append(self._judge(change, whole, above_protected))
                elif change.entry.source is not None:
                    judged.append(
                        JudgedChange(
                            change, whole, self._refusal(change.path, "it is hidden from this agent")
                        )
                    )
        return judged

    def _judge(self, change: Change, whole: Change, above_protected: dict[Path, Path]) -> JudgedChange:
        places, path, status = self.policy.places, change.path, change.entry.status
        is_temp = path.is_relative_to(places.shared_temp)
        is_link = status is not None and stat.S_ISLNK(status.st_mode)
        if status and not (is_link or change.entry.is_folder or stat.S_ISREG(status.st_mode)):
            return JudgedChange(
                change, whole, self._refusal(path, "it is not a file"), is_temp=is_temp, minor=True
            )
        if is_temp:
            is_litter = _LITTER.match(str(path.relative_to(places.shared_temp)))
            need = self._refusal(path, "no other agent needs it") if is_litter else WRITE
            return JudgedChange(change, whole, need, is_temp=True, minor=True)
        if git := self._git.classify(path):
            minor = (
                git.is_scratch or git.is_remote or change.entry.is_folder or is_cache(git.folder, places.root)
            )
            if git.is_stash and places.root != places.workspace:
                cause = "a worktree shares the user's list of stashes. Commit, or save a patch, instead"
                return JudgedChange(change, whole, self._refusal(path, cause), git)
            # Objects are only ever added.
            if git.open and not is_link and not (git.is_scratch and change.existed):
                return JudgedChange(change, whole, COMMIT, git, minor=minor)
            cause = "git's configuration and hooks are protected" if git.real else "it makes a new repository"
            return JudgedChange(change, whole, self._refusal(path, cause), git, minor=minor)
        minor = is_cache(path, places.root) or (change.entry.is_folder and not change.existed)
        if is_link and path in above_protected:
            return JudgedChange(change, whole, self._refusal(path, f"{above_protected[path]} is protected"))
        try:
            return JudgedChange(change, whole, self.policy.check_write(path), minor=minor)
        except Refused as refusal:
            return JudgedChange(change, whole, refusal, minor=minor)

    def _refusal(self, path: Path, cause: str) -> Refused:
        return Refused(f"cannot change {self.policy.places.name_of(path)}: {cause}")

    async def _ignored(self, paths: list[Path]) -> set[Path]:
        """A worktree's ignored files may be links into the workspace, so that is asked too."""
        places = self.policy.places
        found: set[Path] = set()
        for root in dict.fromkeys((places.root, places.workspace)):
            inside = [path for path in paths if root in path.parents]
            paths = [path for path in paths if root not in path.parents]
            if names := [str(path.relative_to(root)) for path in inside]:
                found |= {root / name for name in await ignored(root, names, in_git=bool(self.repository))}
        return found
