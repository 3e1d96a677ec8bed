"""One worktree: what was changed in it, and how that reaches the workspace.

An agent could write anything there, so only its files' bytes are believed.
"""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypedDict

from flowrun.core.disk import remove_tree
from flowrun.core.errors import ToolError
from flowrun.workspace.caches import written_after
from flowrun.workspace.git import commit_of, git, split_paths
from flowrun.workspace.listing import look_up, parents
from flowrun.workspace.locks import locked
from flowrun.workspace.swapping import identity_at
from flowrun.workspace.updates import Conflict, Update, Written
from flowrun.workspace.worktrees.checkout import Checkout
from flowrun.workspace.worktrees.merge import merge
from flowrun.workspace.worktrees.versions import Versions
from flowrun.workspace.writing import Writer, to_the_end

STATE_FILE = "state.json"


class Applied(TypedDict):
    applied: bool
    files: list[str]
    conflicts: list[str]


@dataclass
class WorktreeState:
    top: str
    common_dir: str
    branch: str
    prefix: str
    """Where the workspace is in its repository."""
    start: str = ""
    """The commit that the branch began at."""
    base: str = ""
    """The tree of the files as they were at first. Empty until the worktree is ready, and once it is not."""
    lent: list[str] = field(default_factory=list)
    """The ignored paths that it got from the workspace, which are no part of its work."""
    applied: str = ""
    """The tree of the files as they were when last applied."""
    sealed: int = 0
    """When it became ready, in nanoseconds."""


class Worktree:
    def __init__(self, workspace: Path, private: Path, state: WorktreeState, writer: Writer) -> None:
        self.id = private.name
        self.path = Path(state.top, state.prefix)
        """The folder that corresponds to the workspace."""
        self.state = state
        self.checkout = Checkout(Path(state.top), Path(state.common_dir), state.branch)
        self._workspace = workspace
        self._private = private
        self._writer = writer
        self._versions = Versions(private / "history")
        self._one_at_a_time = asyncio.Lock()

    @property
    def ready(self) -> bool:
        return bool(self.state.base)

    @property
    def is_taken_away(self) -> bool:
        """Its folder is no longer here. Whoever moved it needs its entry in git and its branch."""
        return self.ready and not os.path.lexists(self.checkout.top)

    @property
    def branch(self) -> str:
        """Its own, unless an agent has switched to another."""
        with contextlib.suppress(OSError):
            head = (self.checkout.git_dir / "HEAD").read_text(errors="replace").strip()
            name = head.removeprefix("ref: refs/heads/")
            if name != head and not name.startswith("."):
                return name
        return self.state.branch

    def save(self) -> None:
        self._private.mkdir(parents=True, exist_ok=True)
        (partial := self._private / "state.partial").write_text(json.dumps(asdict(self.state)))
        partial.replace(self._private / STATE_FILE)

    async def seal(self) -> None:
        """Takes the files as they are now for the base of every diff."""
        object_format = "sha1" if len(self.state.start) == 40 else "sha256"
        await self._versions.create(self.checkout.common_dir / "objects", object_format)
        self.state.base = await self._record()
        self.state.sealed = time.time_ns()
        self.save()

    async def touched(self) -> bool:
        """Whether discarding it would lose anything: a changed file, even an ignored one, or a commit.

        One that the user has locked with git counts too.
        """
        async with self._using("inspect") as now:
            if (self.checkout.git_dir / "locked").exists():
                return True
            names = ("HEAD", f"refs/heads/{self.state.branch}")
            commits = {await commit_of(self.path, name, env=self.checkout.environment) for name in names}
            if now != self.state.base or commits != {self.state.start}:
                return True
            # The user can also edit the part of the repository that is around the workspace.
            top, inside = self.checkout.top, Path(self.state.prefix)
            written = await asyncio.to_thread(lambda: set(written_after(top, self.state.sealed)))
            known = await self._versions.paths(self.state.base) if written else []
            return bool(written.difference(str(inside / path) for path in known))

    async def diff(self) -> str:
        """A patch of all that has changed since it was opened, committed or not."""
        async with self._using("read") as now:
            return await self._versions.patch(self.state.base, now)

    async def changed_paths(self) -> list[str]:
        """The files of the diff, and any others that `apply` would change back."""
        async with self._using("read") as now:
            trees = {self.state.base, self.state.applied or self.state.base}
            return sorted({path for tree in trees for path in await self._versions.changed_paths(tree, now)})

    async def apply(self, written: Written | None = None) -> Applied:
        """Brings what has not been applied yet into the workspace: all of it, or on a conflict nothing.

        `written` is told what that left at each path.
        """
        async with self._using("apply") as now, locked(self.checkout.common_dir):
            changes = await self._versions.changes(self.state.applied or self.state.base, now)
            updates, conflicts = await merge(self._workspace, changes, self._private)
            if changes and not conflicts:
                try:
                    await to_the_end(
                        lambda: self._carry_out(updates, now, {} if written is None else written)
                    )
                except Conflict as conflict:
                    conflicts = [os.path.relpath(path, self._workspace) for path in conflict.paths]
            if conflicts:
                return {"applied": False, "files": [], "conflicts": conflicts}
            files = await self._versions.changed_paths(self.state.base, now)
            return {"applied": True, "files": files, "conflicts": []}

    async def discard(self) -> None:
        """Removes the worktree and its branch. What was applied stays."""
        async with self._one_at_a_time:
            with reporting(f"cannot remove the worktree {self.path}"):
                if not self._private.exists():
                    return
                is_taken_away, self.state.base = self.is_taken_away, ""
                if not is_taken_away:
                    self.save()
                    await self.checkout.remove()
                await asyncio.to_thread(remove_tree, self._private)

    def _carry_out(self, updates: list[Update], tree: str, written: Written) -> None:
        """The note that it was applied is part of the change, so that the two never disagree."""
        file, state = self._private.resolve() / STATE_FILE, replace(self.state, applied=tree)
        note = Update(path=file, base=identity_at(file), content=[json.dumps(asdict(state)).encode()])
        written |= self._writer.write([*updates, note])
        del written[file]
        self.state.applied = tree

    @contextlib.asynccontextmanager
    async def _using(self, verb: str) -> AsyncIterator[str]:
        """Gives the tree of the files as they are now."""
        async with self._one_at_a_time:
            failure = f"cannot {verb} the worktree {self.path}"
            if not self.ready:
                raise ToolError(f"{failure}: it has been discarded")
            if not self.path.is_dir() or self.path.resolve() != self.path:
                raise ToolError(f"{failure}: its folder is gone")
            with reporting(failure):
                yield await self._record()

    async def _record(self) -> str:
        known = await self._versions.paths(self.state.base) if self.ready else []
        staged = split_paths(await git(self.path, "ls-files", "-z", env=self.checkout.environment))
        listed = await self._unignored(self.checkout.top, self.path)
        lent = set(self.state.lent)

        def select() -> list[str]:
            new = {*staged, *listed}.difference(known)
            own = [path for path in new if not lent or lent.isdisjoint([path, *parents(path)])]
            return sorted(look_up(self.path, [*known, *own])[0])

        return await self._versions.record(self.path, await asyncio.to_thread(select))

    async def _unignored(self, top: Path, folder: Path) -> list[str]:
        """By the user's own ignore rules. A repository that an agent made inside is just a folder."""
        env = {
            "GIT_DIR": self.state.common_dir,
            "GIT_WORK_TREE": str(top),
            "GIT_INDEX_FILE": str(self._private / "no-index"),
        }
        paths = split_paths(await git(folder, "ls-files", "-z", "--others", "--exclude-standard", env=env))
        for nested in [path for path in paths if path.endswith("/") and path != "./"]:
            paths += [nested + path for path in await self._unignored(folder / nested, folder / nested)]
        return paths


@contextlib.contextmanager
def reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise ToolError(f"{failure}: {error.strerror or error}{where}") from None
