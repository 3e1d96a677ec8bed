"""A worktree as the user's repository knows it: its entry, its branch and its first files."""

import asyncio
import contextlib
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import remove_tree
from flowrun.workspace.git import commit_of, export, find_repository, git, split_paths
from flowrun.workspace.listing import GITLINK, prefixes, unignored
from flowrun.workspace.locks import locked

_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "flowrun"), ("EMAIL", "flowrun@localhost"))
}


@dataclass(frozen=True, slots=True)
class Checkout:
    top: Path
    """Its name is one of a kind, so that git gives the entry the same."""
    common_dir: Path
    branch: str

    @property
    def git_dir(self) -> Path:
        return self.common_dir / "worktrees" / self.top.name

    @property
    def environment(self) -> dict[str, str]:
        """Spares git from reading the worktree's .git file, which an agent may have rewritten."""
        folders = {"GIT_DIR": self.git_dir, "GIT_COMMON_DIR": self.common_dir, "GIT_WORK_TREE": self.top}
        return {name: str(folder) for name, folder in folders.items()}

    async def add(self, repository: Repository, commit: str | None) -> str:
        """Makes the entry and the branch, with no files. Gives the commit that the branch starts at."""
        if commit is None:
            tree = (await git(repository.top, "mktree", stdin=b"")).decode().strip()
            made = await git(repository.top, "commit-tree", "-m", "Start from nothing", tree, env=_NOBODY)
            commit = made.decode().strip()
        # git trips over the half-made entry of a worktree that is being added at the same moment.
        async with locked(self.common_dir):
            arguments = ("--quiet", "--no-checkout", "-b", self.branch, str(self.top), commit)
            await git(repository.top, "worktree", "add", *arguments)
        return commit

    async def fill_from_head(self, repository: Repository, workspace: Path) -> None:
        await git(self.top, "read-tree", "--reset", "-u", "HEAD")
        inside = self.top / workspace.relative_to(repository.top)
        inside.mkdir(parents=True, exist_ok=True)
        await _fill_submodules(workspace, inside, await git(inside, "ls-files", "-z", "--stage"))

    async def fill_from_files(self, repository: Repository, workspace: Path, exclude: Sequence[Path]) -> None:
        """Copies the workspace and the index. The rest of the repository is as it is staged."""
        indexes = [*repository.git_dir.glob("index"), *repository.git_dir.glob("sharedindex.*")]
        await asyncio.to_thread(_copy_files, repository.git_dir, self.git_dir, [one.name for one in indexes])
        inside = self.top / workspace.relative_to(repository.top)
        if inside != self.top:
            await git(self.top, "checkout-index", "--all")
            await asyncio.to_thread(remove_tree, inside)
            inside.mkdir(parents=True)
        left_out = prefixes(workspace, exclude)
        paths = [path for path in await unignored(workspace) if not path.startswith(left_out)]
        await asyncio.to_thread(_copy_files, workspace, inside, paths)
        # Without its folder, a submodule that was never fetched would show as deleted.
        for path, _ in _submodules(await git(inside, "ls-files", "-z", "--stage")):
            if (workspace / path).is_dir() and (workspace / path).resolve() == workspace / path:
                (inside / path).mkdir(parents=True, exist_ok=True)
        # Or else each `git status` of an agent would read every file.
        await git(self.top, "update-index", "-q", "--ignore-submodules", "--refresh", check=False)

    async def remove(self) -> None:
        """Removes whatever there is of this worktree. `git worktree prune` would take the user's too."""
        await asyncio.to_thread(remove_tree, self.top)
        if not self.common_dir.is_dir():
            return
        async with locked(self.common_dir):
            await asyncio.to_thread(remove_tree, self.git_dir)
            with contextlib.suppress(OSError):
                self.git_dir.parent.rmdir()
            ref, env = f"refs/heads/{self.branch}", {"GIT_DIR": str(self.common_dir)}
            with contextlib.suppress(OSError):
                (self.common_dir / f"{ref}.lock").unlink()
            # An empty line is a branch that exists, and that the user has not checked out since.
            if await git(self.common_dir, "for-each-ref", "--format=%(worktreepath)", ref, env=env) == b"\n":
                await git(self.common_dir, "update-ref", "--no-deref", "-d", ref, env=env)


def _copy_files(source: Path, target: Path, paths: Iterable[str]) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(source / path, target / path, follow_symlinks=False)


def _submodules(index: bytes) -> list[tuple[str, str]]:
    """The path and the commit of each, from the output of `ls-files -z --stage`."""
    entries = (entry.partition("\t") for entry in split_paths(index) if entry.startswith(GITLINK))
    return [(path, head.split()[1]) for head, _, path in entries]


async def _fill_submodules(source: Path, target: Path, index: bytes) -> None:
    """Writes out, as plain files, each submodule whose recorded commit the user has fetched."""
    for path, commit in _submodules(index):
        found = await find_repository(source / path)
        if found and found.top == source / path and await commit_of(found.top, commit):
            inner = await export(found.top, commit, target / path)
            await _fill_submodules(found.top, target / path, inner)
