"""Keeps the truth from agents: they work in copies that lack it, and can read nothing else of the user's."""

import json
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from flowrun.authoring.cases.workspace import commit_all, copy_files
from flowrun.authoring.eval.suite import KnownClaim
from flowrun.core.disk import walk
from flowrun.core.errors import UsageError
from flowrun.core.folders import bundled, state_home
from flowrun.core.text import decode
from flowrun.definitions.settings import Settings
from flowrun.workspace.git import git_folders
from flowrun.workspace.own_files import holds_own

_LARGEST_SEARCHED = 32 << 20


async def copy_workspace(source: Path, target: Path, suite: Path, claims: Sequence[KnownClaim]) -> list[Path]:
    """The copy is a repository of one commit, so git looks no further up. Gives the files left out."""
    spellings = {
        spelled
        for one in claims
        for spelled in (json.dumps(one.claim)[1:-1], json.dumps(one.claim, ensure_ascii=False)[1:-1])
    }
    left_out, state = [], state_home()

    def tells(path: Path) -> bool:
        """The suite, an earlier result, or any other version of either, such as an editor's backup."""
        if path.is_symlink():
            return path.resolve() == suite.resolve()
        if path.stat().st_size > _LARGEST_SEARCHED:
            return False
        if path.samefile(suite) or holds_own(path):
            return True
        text = decode(path.read_bytes())
        return '"truth"' in text.lower() and any(spelled in text for spelled in spellings)

    def keeps(path: Path) -> bool:
        if path.is_relative_to(state) and not source.is_relative_to(state):
            return False
        if told := tells(path):
            left_out.append(path)
        return not told

    try:
        target.mkdir(parents=True)
        await copy_files(source, target, keeps)
    except OSError as error:
        raise UsageError(f"cannot copy the workspace {source}: {error}") from None
    if not any(target.iterdir()):
        raise UsageError(
            f"the workspace {source} has no files for agents to see. Those that git ignores do not count"
        )
    await commit_all(target)
    return left_out


def links_out(source: Path, target: Path) -> list[Path]:
    """The workspace's links that lead out of its copy. What is there may tell the truth, and stays."""
    links = (relative for relative, status in walk(target) if stat.S_ISLNK(status.st_mode))
    inside = target.resolve()
    return [source / one for one in links if not Path(os.path.realpath(target / one)).is_relative_to(inside)]


async def telling_paths(suite: Path) -> list[Path]:
    """Agents see the system's programs, and these may lie among them, as an installed flowrun's suites do."""
    real = suite.resolve()
    return [real, *await git_folders(real.parent), bundled("suites").resolve()]


def sealed(settings: Settings, hidden: Sequence[Path]) -> Settings:
    """With no grant, whatever the user's files and variables allow to other runs."""
    deny = [*settings.deny, "web", "mcp", *(f"read={path}" for path in hidden)]
    # What lies among a worker's programs is not known here.
    changes = {"allow": [], "deny": deny, "read_only": True, "sealed": True, "temporal": "", "store": ""}
    return settings.model_copy(update=changes)
