"""A case's throwaway workspace: building it, and telling what a run did to it."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from flowrun.core.errors import UsageError
from flowrun.core.folders import bundled, project_folders
from flowrun.workspace.git import commit_of, git, split_paths
from flowrun.workspace.snapshot import HEAD, Snapshots

_PROJECT_PARTS = ("agents", "commands", "skills", "workflows")
# With a fixed date and no config of the user's, the first commit has the same id on every machine.
_PLAIN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2000-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z",
}


@dataclass
class Throwaway:
    root: Path
    _before: dict[str, str]
    _first_commit: str | None

    @classmethod
    async def build(cls, root: Path, spec: Mapping[str, Any], *, base: Path, workflow: Path) -> Self:
        """`base` is the folder that `copy` counts from. Raises UsageError."""
        root.mkdir()
        try:
            if "copy" in spec:
                await copy_files(base / spec["copy"], root)
            _write(root, spec.get("files", {}))
            if versioned := spec.get("git", "uncommitted" in spec):
                await commit_all(root)
            _write(root, spec.get("uncommitted", {}))
            copied = list(_copy_project_parts(workflow, root))
            if versioned:
                (root / ".git/info").mkdir(exist_ok=True)
                (root / ".git/info/exclude").write_text("".join(f"/{path}\n" for path in copied))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot build the workspace: {error}") from None
        return cls(root, await files_of(root), await commit_of(root) if versioned else None)

    async def changed(self) -> list[str]:
        after = await files_of(self.root)
        changed = (path for path in self._before | after if self._before.get(path) != after.get(path))
        # Whether Python writes these depends on the machine.
        return sorted(path for path in changed if "__pycache__" not in path.split("/"))

    async def commits(self) -> list[str]:
        if self._first_commit is None:
            raise UsageError("`commits` needs a workspace with `git: true`")
        return split_paths(
            await git(self.root, "log", "-z", "--reverse", "--format=%s", f"{self._first_commit}..")
        )


async def files_of(folder: Path) -> dict[str, str]:
    """Each file that is not ignored, with a token of its content."""
    files = await Snapshots(folder, []).take()
    files.pop(HEAD, None)
    return files


def file_inside(root: Path, relative: str) -> Path:
    path = root / relative
    # Resolved, since a copied folder or the run itself may have left a symlink on the way.
    real = Path(os.path.realpath(path))
    if root not in real.parents or ".git" in map(str.lower, real.relative_to(root).parts):
        raise UsageError(f'"{relative}" is not the path of a file in the workspace')
    return path


def _write(root: Path, files: Mapping[str, str | None]) -> None:
    for relative, text in files.items():
        path = file_inside(root, relative)
        if text is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if text.startswith("#!"):
            path.chmod(0o755)


async def copy_files(source: Path, root: Path, keeps: Callable[[Path], bool] = lambda path: True) -> None:
    source = source.resolve()
    if not source.is_dir():
        raise UsageError(f"there is no folder {source} to copy")
    for relative in await files_of(source):
        if ((path := source / relative).is_symlink() or path.is_file()) and keeps(path):
            target = file_inside(root, relative)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target, follow_symlinks=False)
            if not target.is_symlink():
                target.chmod(target.stat().st_mode | 0o200)


async def commit_all(root: Path) -> None:
    await git(root, "init", "--quiet", "--template=", "--initial-branch=main", env=_PLAIN_GIT)
    with (root / ".git/config").open("a") as config:
        config.write("[user]\n\tname = flowrun test\n\temail = test@flowrun.invalid\n")
    await git(root, "add", "--all", env=_PLAIN_GIT)
    await git(root, "commit", "--quiet", "--allow-empty", "--message=Start", env=_PLAIN_GIT)


def _copy_project_parts(workflow: Path, root: Path) -> Iterator[str]:
    """Copies in what the script's own project would give it, unless the case brings its own."""
    if (project := _project_of(workflow)) is None:
        return
    for part in _PROJECT_PARTS:
        for source, target in zip(project_folders(project, part), project_folders(root, part), strict=True):
            relative = str(target.relative_to(root))
            if source.is_dir() and not os.path.lexists(file_inside(root, relative)):
                shutil.copytree(source.resolve(), target, symlinks=True)
                yield relative


def _project_of(workflow: Path) -> Path | None:
    if workflow.is_relative_to(bundled("workflows")):
        return None
    for folder in workflow.parents:
        if folder == Path.home():
            break
        if any(one.is_dir() for part in _PROJECT_PARTS for one in project_folders(folder, part)):
            return folder
        if (folder / ".git").exists():
            break
    return None
