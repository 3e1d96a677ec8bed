"""Whether paths are ignored. Where there is a repository, git is asked."""

import asyncio
import functools
import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from flowrun.workspace.git import git, join_paths, split_paths
from flowrun.workspace.gitignore import Ignores, is_ignored


async def ignored(root: Path, paths: Collection[str], *, in_git: bool = True) -> set[str]:
    """Those of `paths`, relative to `root`, that are ignored. In a submodule, its own rules decide."""
    if not in_git:
        return await asyncio.to_thread(_matching, root, paths)
    asked: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        nested = (f"{one}/" for one in Path(path).parents[:-1] if os.path.lexists(root / one / ".git"))
        top = next(nested, "")
        # The dot keeps a name that begins with a colon from being read as an option of the pathspec.
        asked[top].append(f"./{path.removeprefix(top)}")
    found = set()
    for top, names in asked.items():
        output = await git(root / top, "check-ignore", "-z", "--stdin", stdin=join_paths(names), check=False)
        found |= {top + name.removeprefix("./") for name in split_paths(output)}
    return found


def _matching(root: Path, paths: Collection[str]) -> set[str]:
    ignores = Ignores((), {}, nested=False)
    chain_at = functools.cache(lambda folder: ignores.at(str(folder), str(root)))
    return {
        name
        for name in paths
        if (chain := chain_at((path := root / name).parent)) is None
        or is_ignored(chain, str(path), path.name)
    }
