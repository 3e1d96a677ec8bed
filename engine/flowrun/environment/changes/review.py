"""Judges what a command changed in the layer: what grant each change takes, and what can never be real."""

import asyncio
import stat
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flowrun.core.disk import ancestry, is_folder, is_too_deep, walk
from flowrun.core.errors import Refused
from flowrun.environment.changes.git_state import GitPath, GitState, same_index
from flowrun.environment.changes.litter import litter_among
from flowrun.environment.layer import Change
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.sandbox.base import Spec
from flowrun.sandbox.copies import Copied
from flowrun.workspace.caches import caches_among
from flowrun.workspace.ignoring import ignored


@dataclass(frozen=True, slots=True)
class JudgedChange(Change):
    """One path's part in a change, with what it takes to land it."""

    whole: Change
    """The change as the layer holds it, which may be the deletion of a folder above."""
    is_cache: bool
    need: Grant | Refused
    git: GitPath | None = None
    is_temp: bool = False
    minor: bool = False
    """Ignored, a cache, a folder, or a temp file: no reason to ask, nor to hold anything else back."""

    @property
    def is_users(self) -> bool:
        return not (self.git or self.is_temp or self.is_cache)


class Review:
    """Serves for one command, which ran in a sandbox of this `spec`."""

    def __init__(self, policy: Policy, spec: Spec) -> None:
        self._policy = policy
        self._repository, self._hidden, self._masked = spec.repository, spec.hidden, spec.masked
        self._git = GitState(policy.places.root, spec.repository)

    async def judge(self, wholes: list[Change]) -> list[JudgedChange]:
        parts = await asyncio.to_thread(lambda: [(one, whole) for whole in wholes for one in _by_path(whole)])
        caches = await self._caches([change.path for change, _ in parts])
        changes = await asyncio.to_thread(self._judge_all, parts, caches)
        if self._masked:
            changes = [await self._guard_index(change) for change in changes]
        minor = await self._ignored(
            [change.path for change in changes if not change.minor and not (change.git and change.git.real)]
        )
        return await asyncio.to_thread(
            lambda: [replace(change, minor=True) if change.path in minor else change for change in changes]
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

    async def project_files(self, changes: list[Change]) -> list[Path]:
        """Those of their paths that are the project's own: not git's, not ignored, no cache."""
        root = self._policy.places.root

        def may_be_own(path: Path) -> bool:
            return path.is_relative_to(root) and not self._git.classify(path)

        own = await asyncio.to_thread(lambda: [change.path for change in changes if may_be_own(change.path)])
        return sorted(set(own) - await self._caches(own) - await self._ignored(own))

    async def _caches(self, paths: list[Path]) -> set[Path]:
        return await caches_among(paths, self._policy.places.root, in_git=bool(self._repository))

    async def _guard_index(self, change: JudgedChange) -> JudgedChange:
        """To git a hidden folder looks deleted, and `git commit -a` would record that."""
        source = change.entry.source
        is_index = self._repository is not None and change.path == self._repository.git_dir / "index"
        if not is_index or source is None or await same_index(change.path, source, self._masked):
            return change
        cause = "it would change or delete tracked files that are hidden from this agent; name the others"
        return replace(change, need=self._refusal(change.path, cause))

    def _judge_all(self, parts: list[tuple[Change, Change]], caches: set[Path]) -> list[JudgedChange]:
        # The run's own folders are open, though they may lie in a hidden one. The deepest decides.
        hides = dict.fromkeys(self._policy.readable_roots(), False) | dict.fromkeys(self._hidden, True)
        above_protected = {above: one for one in self._policy.protected() for above in one.parents}
        litter = litter_among([change for change, _ in parts], self._policy.places.shared_temp)
        judged = []
        for change, whole in parts:
            is_hidden = next((hides[one] for one in ancestry(change.path) if one in hides), False)
            if not is_hidden or change.entry.source is not None:
                cache = change.path in caches
                one = self._judge(change, whole, above_protected, is_hidden=is_hidden, cache=cache)
                if one.path in litter:
                    one = replace(one, need=self._refusal(one.path, "no other agent needs it"))
                judged.append(one)
        return judged

    def _judge(
        self,
        change: Change,
        whole: Change,
        above_protected: dict[Path, Path],
        *,
        is_hidden: bool,
        cache: bool,
    ) -> JudgedChange:
        places, path, status = self._policy.places, change.path, change.entry.status
        judged = partial(
            JudgedChange, path, change.entry, change.existed, change.since, change.seen, whole, cache
        )
        if is_hidden:
            return judged(self._refusal(path, "it is hidden from this agent"))
        is_temp = path.is_relative_to(places.shared_temp)
        if is_too_deep(path):
            cause = "cannot save a path that is over 127 folders deep, or about 3,000 bytes long"
            return judged(Refused(cause), is_temp=is_temp, minor=is_temp)
        is_link = status is not None and stat.S_ISLNK(status.st_mode)
        if status and not (is_link or change.entry.is_folder or stat.S_ISREG(status.st_mode)):
            return judged(self._refusal(path, "it is not a file"), is_temp=is_temp, minor=True)
        if is_temp:
            return judged(WRITE, is_temp=True, minor=True)
        if git := self._git.classify(path):
            minor = git.is_scratch or git.is_remote or change.entry.is_folder or cache
            if git.is_stash and places.root != places.workspace:
                cause = "a worktree shares the user's list of stashes. Commit, or save a patch, instead"
                return judged(self._refusal(path, cause), git)
            # Objects are only ever added.
            if git.open and not is_link and not (git.is_scratch and change.existed):
                return judged(COMMIT, git, minor=minor)
            cause = "git's configuration and hooks are protected" if git.real else "it makes a new repository"
            return judged(self._refusal(path, cause), git, minor=minor)
        minor = cache or (change.entry.is_folder and not change.existed)
        if is_link and path in above_protected:
            return judged(self._refusal(path, f"{above_protected[path]} is protected"))
        try:
            return judged(self._policy.check_write(path), minor=minor)
        except Refused as refusal:
            return judged(refusal, minor=minor)

    def _refusal(self, path: Path, cause: str) -> Refused:
        return Refused(f"cannot change {self._policy.places.name_of(path)}: {cause}")

    async def _ignored(self, paths: list[Path]) -> set[Path]:
        """A worktree's ignored files may be links into the workspace, so that is asked too."""
        places = self._policy.places
        found: set[Path] = set()
        for root in dict.fromkeys((places.root, places.workspace)):
            inside = [path for path in paths if root in path.parents]
            paths = [path for path in paths if root not in path.parents]
            if names := [str(path.relative_to(root)) for path in inside]:
                found |= {root / name for name in await ignored(root, names, in_git=bool(self._repository))}
        return found


def _by_path(change: Change) -> list[Change]:
    """A change as parts that each touch one path: a real folder in its way is emptied file by file."""
    if not change.existed or change.entry.is_folder or not is_folder(change.path):
        return [change]
    inside = [change.path / relative for relative, _ in walk(change.path, lambda one: not is_too_deep(one))]
    return [*(replace(change, path=path, entry=Copied(None)) for path in inside), change]
