"""Runs in a helper process that lasts for a run, and keeps the listing that its agents share."""

import collections
import functools

from flowrun.environment.files.listing.around import Surroundings
from flowrun.environment.files.listing.folders import Listing
from flowrun.environment.files.listing.hiding import Hider
from flowrun.environment.files.listing.walking import Changes, Walk, Walker
from flowrun.environment.files.listing.watching import FolderWatcher
from flowrun.environment.files.tree import Tree
from flowrun.policy.visibility import Visibility
from flowrun.workspace.index import Index

_VIEWS: collections.deque[tuple[Visibility, Hider, Walker]] = collections.deque(maxlen=32)
"""What was worked out for the agents that asked last, the latest first."""


def hidden(tree: Tree, *around: str) -> tuple[list[str], list[str], list[str]]:
    return _current(tree.visibility)[0].hidden(tree, *around)


def untracked_around(root: str, top: str, listed: bytes) -> list[str]:
    _listing().refresh()
    return _surroundings(root, top, listed).untracked()


def walk(tree: Tree, start: str, depth: int | None, changes: Changes) -> Walk:
    return _current(tree.visibility)[1].walk(tree, start, depth, changes)


def departed(roots: tuple[str, ...], since: int) -> list[str]:
    _listing().refresh()
    paths = _listing().departed(since)
    return list(roots) if paths is None else paths


@functools.cache
def _listing() -> Listing:
    return Listing(FolderWatcher())


@functools.lru_cache(maxsize=1)
def _surroundings(root: str, top: str, listed: bytes) -> Surroundings:
    return Surroundings(_listing(), root, top, Index(listed))


def _current(visibility: Visibility) -> tuple[Hider, Walker]:
    (listing := _listing()).refresh()
    if view := next((one for one in _VIEWS if one[0] == visibility), None):
        _VIEWS.remove(view)
    _VIEWS.appendleft(view or (visibility, Hider(listing), Walker(listing)))
    return _VIEWS[0][1:]
