"""Finds all that an agent's shell must not see. After the first time it looks only at what has changed."""

import errno
import os
from functools import partial
from typing import NamedTuple

from flowrun.environment.files.listing.folders import PATH_MAX, Folder, Listing
from flowrun.environment.files.listing.summaries import Summaries
from flowrun.environment.files.tree import Tree, is_environment
from flowrun.policy.visibility import Visibility, named_like_secret, nearest, within

_MOST_LEVELS = 100


class _Survey(NamedTuple):
    """What names alone tell of all that is below a folder."""

    closed: list[str]
    links: list[str]
    """The closed ones."""
    suspects: list[str]
    """Named like secrets. Whether they are depends on what other files hold, so it is never kept."""
    shows: bool
    """Something there is visible."""


class Hider:
    """For trees of one visibility."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._surveys = Summaries[_Survey](listing)

    def hidden(self, tree: Tree, *around: str) -> tuple[list[str], list[str], list[str]]:
        """All that a shell must not see below the open folders, the secrets in it, and the other suspects.

        `around` are further folders that it is shown.
        """
        roots = tree.visibility.roots
        hidden: list[str] = []
        secrets: list[str] = []
        cleared: list[str] = []
        waiting = [
            (os.path.realpath(root) if os.path.islink(root) else root, False) for root in (*roots, *around)
        ]
        while waiting:
            top, all_suspect = waiting.pop()
            if all_suspect:
                survey = _survey_of(tree, top, folder := self._listing.folder(top), {})
                suspects = [f"{top}/{name}" for name in folder.entries]
                cleared.append(f"{top}/")
            else:
                survey = self._surveys.of(top, partial(_inner_folders, tree), partial(_survey_of, tree))
                suspects = survey.suspects
            hidden += survey.closed
            hidden += [target for link in survey.links for target in _behind(tree.visibility, link)]
            for path in set(suspects).difference(roots):
                is_link = os.path.islink(path)
                is_folder = not is_link and os.path.isdir(path)
                secrets += [path] * (is_secret := tree.is_secret(path))
                cleared += [path] * (is_link or (not is_secret and os.path.lexists(path)))
                if tree.is_closed(path, is_folder):
                    continue
                if is_secret:
                    hidden += _behind(tree.visibility, path) if is_link else [path]
                elif is_folder and (not path.endswith("/.git") or tree.visibility.has_rules):
                    begins = named_like_secret(path[path.rfind("/") :]) and not is_environment(path)
                    waiting.append((path, all_suspect or begins))
        return list(dict.fromkeys(_within_reach(path, roots) for path in hidden)), secrets, cleared


def _inner_folders(tree: Tree, path: str, folder: Folder) -> list[str]:
    visibility, start = tree.visibility, path.rstrip("/")
    return [
        one
        for name, kind in folder.entries.items()
        if kind == "folder" and (name != ".git" or visibility.has_rules) and not named_like_secret(f"/{name}")
        if (one := f"{start}/{name}") not in visibility.roots and not tree.is_closed(one, True)
    ]


def _survey_of(tree: Tree, path: str, folder: Folder, below: dict[str, _Survey]) -> _Survey:
    visibility, start = tree.visibility, path.rstrip("/")
    if folder.error and path in visibility.roots and folder.error != errno.EACCES:
        raise OSError(folder.error, f"cannot list {path}: {os.strerror(folder.error)}")
    # What cannot be listed may still be opened by name.
    closed = [path] if folder.error and path not in visibility.roots else []
    links, suspects, shows = [], [], False
    for name, kind in folder.entries.items():
        one = f"{start}/{name}"
        if inner := below.get(one):
            # One entry for a folder with nothing to show keeps a list of allowed paths affordable.
            closed += [one] if inner.closed and not inner.shows and visibility.allowed else inner.closed
            links += inner.links
            suspects += inner.suspects
            shows |= inner.shows
            continue
        if named_like_secret(f"/{name}"):
            suspects.append(one)
        if tree.is_closed(one, kind == "folder") and one not in visibility.roots:
            (links if kind == "link" else closed).append(one)
        else:
            shows = True
    return _Survey(closed, links, suspects, shows)


def _behind(visibility: Visibility, link: str) -> list[str]:
    """A shell can only be kept from a hidden symlink by hiding what it leads to."""
    target = os.path.realpath(link)
    merely_unlisted = visibility.why_hidden(link) and not visibility.why_hidden(link, is_folder=True)
    opened = nearest(target, visibility.roots) and not any(within(root, target) for root in visibility.roots)
    return [target] if opened and not merely_unlisted and os.path.exists(target) else []


def _within_reach(path: str, roots: tuple[str, ...]) -> str:
    """The path, or else a folder above it: a sandbox needs room to put a path of its own before it."""
    if path.count("/") <= _MOST_LEVELS and len(os.fsencode(path)) <= PATH_MAX // 2:
        return path
    root = (nearest(path, roots) or "").rstrip("/")
    names = path[len(root) + 1 :].split("/")[:_MOST_LEVELS]
    while len(names) > 1 and len(os.fsencode("/".join([root, *names]))) > PATH_MAX // 2:
        names.pop()
    return "/".join([root, *names])
