"""Reads files of ignore patterns, for where git cannot be asked: outside a repository, and in a layer."""

import functools
import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import open_regular
from flowrun.core.text import decode
from flowrun.policy.patterns import ANY_FOLDERS, gitignore_regex

_LARGEST = 1 << 20


@dataclass(frozen=True, slots=True)
class _Patterns:
    """Consecutive lines of one file that all ignore, or all take back."""

    start: int
    """Where in an absolute path the part that they are about begins."""
    names: re.Pattern[str]
    paths: re.Pattern[str]
    ignores: bool


Chain = tuple[_Patterns, ...]
"""All that holds in one folder, the strongest first."""


def top_level_filter(root: Path, defaults: Sequence[str]) -> Callable[[str], bool]:
    """By `defaults` and the top .gitignore alone. Takes a relative path; a folder's ends in a slash."""
    chain = _load(os.path.realpath(root / ".gitignore"), "") + _compile(tuple(defaults), "")

    @functools.cache
    def named(path: str) -> bool:
        return is_ignored(chain, f"/{path}", path[path.rfind("/", 0, -1) + 1 :])

    def skips(path: str) -> bool:
        return any(named(path[: name.end()]) for name in re.finditer("[^/]+/?", path))

    return skips


def is_ignored(chain: Chain, path: str, name: str) -> bool:
    """A folder's path and name end in a slash."""
    for patterns in chain:
        if patterns.names.fullmatch(name) or patterns.paths.fullmatch(path[patterns.start :]):
            return patterns.ignores
    return False


class Ignores:
    def __init__(self, excludes: tuple[str, ...], changes: Mapping[str, str | None], *, nested: bool) -> None:
        """`excludes` are git's further files of patterns. With `nested`, a repository inside another is
        under the outer one's patterns too."""
        self._excludes = excludes
        self._changes = changes
        self._nested = nested

    def enter(self, chain: Chain, folder: str) -> Chain:
        """What holds inside `folder`, given what holds around it."""
        if os.path.lexists(f"{folder}/.git"):
            chain = chain if self._nested else ()
            for file in dict.fromkeys((*self._excludes, f"{folder}/.git/info/exclude")):
                chain = _load(os.path.realpath(file), folder) + chain
        own = self._changes.get(f"{folder}/.gitignore", f"{folder}/.gitignore")
        return _load(own, folder) + chain if own else chain

    def at(self, folder: str, root: str) -> Chain | None:
        """What holds inside `folder`, which is `root` or below it. None if it is itself ignored."""
        above = root
        while above and not os.path.lexists(f"{above}/.git"):
            above = above.rpartition("/")[0]
        top = above or root
        chain = self._descend(self.enter((), top), top, root)
        # A workspace that an outer repository ignores as a whole still has files worth listing.
        return self._descend(self.enter((), root) if chain is None else chain, root, folder)

    def _descend(self, chain: Chain, start: str, end: str) -> Chain | None:
        folder = start.rstrip("/")
        for name in filter(None, end[len(start) :].split("/")):
            folder += f"/{name}"
            if is_ignored(chain, f"{folder}/", f"{name}/"):
                return None
            chain = self.enter(chain, folder)
        return chain


def _load(file: str, folder: str) -> Chain:
    try:
        with open_regular(file) as opened:
            return _compile(tuple(decode(opened.read(_LARGEST)).split("\n")), folder)
    except OSError:
        return ()


@functools.lru_cache(maxsize=4096)
def _compile(lines: tuple[str, ...], folder: str) -> Chain:
    parsed = [(line, *found) for line in lines if (found := gitignore_regex(line))]
    chain = []
    for ignores, group in itertools.groupby(parsed, key=lambda one: one[2]):
        names, paths = ["(?!)"], ["(?!)"]
        for line, source, _ in group:
            # Most patterns are about a name alone, and matching those against it is many times faster.
            if source.startswith(ANY_FOLDERS) and "/" not in line.rstrip().rstrip("/"):
                names.append(source.removeprefix(ANY_FOLDERS))
            else:
                paths.append(source)
        by_name, by_path = (re.compile("|".join(one), re.DOTALL) for one in (names, paths))
        chain.append(_Patterns(len(folder.rstrip("/")) + 1, by_name, by_path, ignores))
    return tuple(reversed(chain))
