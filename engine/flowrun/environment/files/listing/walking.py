"""The files that Glob and Grep take in: the real ones, under a layer, less what is hidden or ignored."""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from flowrun.environment.files.listing.folders import Folder, Kind, Listing, kind_of
from flowrun.environment.files.listing.watching import FolderWatcher
from flowrun.environment.files.tree import Tree
from flowrun.policy.visibility import named_like_secret
from flowrun.workspace.gitignore import Chain, Ignores, is_ignored

Changes = Mapping[str, str | None]
"""Where a layer holds each file that it changed; None if it deleted it."""


@dataclass
class Walk:
    """What is below a folder, by name."""

    runs: list[str] = field(default_factory=list)
    """Paths with a NUL after each. A few long strings pass between processes faster than many short."""
    links: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Left out, though not hidden. A folder ends in a slash."""
    unlisted: list[str] = field(default_factory=list)
    """Folders that could not be looked into."""
    ruled_out: int = 0
    """How many further files a first pass has searched."""

    @property
    def files(self) -> list[str]:
        return "".join(self.runs).split("\0")[:-1]


class _Part(NamedTuple):
    """A run of files, or a folder."""

    text: str
    is_folder: bool
    tracked_only: bool = False


class _Level(NamedTuple):
    parts: list[_Part]
    """The last first."""
    links: list[str]
    ignored: list[str]


def walk_once(tree: Tree, start: str, depth: int | None = None, changes: Changes | None = None) -> Walk:
    return Walker(Listing(FolderWatcher(most=0))).walk(tree, start, depth, changes or {})


class Walker:
    """For trees of one visibility."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._levels: WeakKeyDictionary[Folder, tuple[object, _Level]] = WeakKeyDictionary()

    def walk(self, tree: Tree, start: str, depth: int | None, changes: Changes) -> Walk:
        """What is ignored is left out, unless `start` is."""
        ignores, layered = Ignores(tree.git.excludes, changes, nested=False), _by_folder(changes)
        found = Walk()
        waiting = [(_Part(start, True), ignores.at(start, tree.root_of(start)), 1)]
        while waiting:
            (path, is_folder, tracked_only), chain, number = waiting.pop()
            if not is_folder:
                found.runs.append(path)
                continue
            if depth is not None and number > depth:
                continue
            own = layered.get(path)
            # The layer may have a folder where the real tree has a symlink.
            folder = Folder() if own and os.path.realpath(path) != path else self._listing.folder(path)
            entries = {**folder.entries, **own} if own else folder.entries
            found.unlisted += [path] * (folder.error not in (None, errno.EACCES))
            if chain is not None and number > 1 and (".gitignore" in entries or ".git" in entries):
                chain = ignores.enter(chain, path)
            basis = (folder.version, chain, tracked_only)
            known, level = self._levels.get(folder, (None, None))
            if own or level is None or known != basis:
                level = _level(tree, path, entries, chain, tracked_only=tracked_only)
                # Whether a file is a secret depends on more than the basis.
                if not own and not named_like_secret("/".join([path[len(tree.root_of(path)) :], *entries])):
                    self._levels[folder] = (basis, level)
            found.links += level.links
            found.ignored += level.ignored
            waiting += [(part, chain, number + 1) for part in level.parts]
        return found


def _level(
    tree: Tree, folder: str, entries: Mapping[str, Kind], chain: Chain | None, *, tracked_only: bool
) -> _Level:
    level, run = _Level([], [], []), list[str]()
    for name, kind in sorted(entries.items()):
        path, slash = f"{folder.rstrip('/')}/{name}", "/" * (kind == "folder")
        if kind == "other" or name == ".git" or tree.is_closed(path, bool(slash)) or tree.is_secret(path):
            continue
        ignored = tracked_only or (chain is not None and is_ignored(chain, path + slash, name + slash))
        if ignored and not tree.is_tracked(path):
            level.ignored.append(path + slash)
        elif kind == "link":
            level.links.append(path)
        elif kind == "file":
            run.append(f"{path}\0")
        else:
            level.parts.extend([_Part("".join(run), False)] * bool(run) + [_Part(path, True, ignored)])
            run.clear()
    level.parts.extend([_Part("".join(run), False)] * bool(run))
    level.parts.reverse()
    return level


def _by_folder(changes: Changes) -> dict[str, dict[str, Kind]]:
    """A layer's entries. What it deleted is of no kind that is listed."""
    changed: dict[str, dict[str, Kind]] = {}
    for path, held in changes.items():
        folder, _, name = path.rpartition("/")
        changed.setdefault(folder or "/", {})[name] = kind_of(Path(held)) if held else "other"
    for path, held in changes.items():
        folder = path.rpartition("/")[0]
        while held and folder:
            folder, _, name = folder.rpartition("/")
            changed.setdefault(folder or "/", {})[name] = "folder"
    return changed
