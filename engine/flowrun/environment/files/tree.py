"""The files as one agent sees them: the real ones, under its shell's layer, less what is hidden."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from flowrun.policy.visibility import Visibility, nearest, within
from flowrun.workspace.gitignore import Chain, Ignores, is_ignored

Kind = Literal["file", "folder", "link"]

SECRET_CAUSE = "it is an ignored .env file, or lies in such a folder"


def named_like_secret(path: str) -> bool:
    """A quick test: whether any name in an absolute path is `.env*`."""
    return "/.env" in path.lower()


def _is_environment(folder: str) -> bool:
    """A venv or a conda environment, which people also call `.env`."""
    return any(os.path.exists(f"{folder}/{sign}") for sign in ("pyvenv.cfg", "conda-meta"))


@dataclass(frozen=True)
class GitFacts:
    excludes: tuple[str, ...] = ()
    """Files of ignore patterns beside the .gitignore files, the weakest first."""
    tracked: frozenset[str] = frozenset()
    """Files that are tracked although a pattern names them, and their folders, relative to the workspace."""
    folders: tuple[str, ...] = ()
    """Where git keeps its state."""


@dataclass(frozen=True)
class Tree:
    visibility: Visibility
    git: GitFacts
    secrets: frozenset[str]
    """Found ignored earlier in the run. Editing a .gitignore does not uncover them."""
    changes: Mapping[str, str | None] = field(default_factory=dict)
    """Where the layer holds each file that it changed; None if it deleted it."""

    def is_secret(self, path: str) -> bool:
        """The real files decide, whatever the agent's shell did to its copies."""
        if not named_like_secret(path) or (path in self.visibility.roots and os.path.isdir(path)):
            return False
        folder, _, name = path.rpartition("/")
        base = nearest(folder, self.visibility.roots) or folder
        named, above = [], path
        while len(above) > len(base):
            if above in self.secrets and os.path.lexists(above):
                return True
            named += [above] * named_like_secret(above[above.rfind("/") :])
            above = above.rpartition("/")[0]
        if all(map(_is_environment, named)) or not os.path.lexists(path):
            return False
        slash = "/" * (os.path.isdir(path) and not os.path.islink(path))
        chain = Ignores(self.git.excludes, {}, nested=True).at(folder, self._root_of(folder))
        return (chain is None or is_ignored(chain, path + slash, name + slash)) and not self._is_tracked(path)

    def walk(
        self, start: str, depth: int | None = None, left_out: list[str] | None = None
    ) -> Iterator[tuple[str, Kind]]:
        """The files and symlinks below a folder, by name.

        What is ignored is left out, unless `start` is, and is added to `left_out` unless it is hidden.
        """
        ignores = Ignores(self.git.excludes, self.changes, nested=False)
        waiting: list[tuple[str, Kind, Chain | None, int]] = []

        def look_into(folder: str, chain: Chain | None, level: int, *, tracked_only: bool = False) -> None:
            for name, kind in sorted(self._entries(folder).items(), reverse=True):
                path, slash = f"{folder}/{name}", "/" * (kind == "folder")
                ignored = tracked_only or (
                    chain is not None and is_ignored(chain, path + slash, name + slash)
                )
                if name == ".git" or self._is_closed(path, kind == "folder") or self.is_secret(path):
                    continue
                if ignored and not self._is_tracked(path):
                    if left_out is not None:
                        left_out.append(path + slash)
                    continue
                if ignored:
                    only_tracked.add(path)
                waiting.append((path, kind, chain, level))

        only_tracked: set[str] = set()
        look_into(start.rstrip("/"), ignores.at(start, self._root_of(start)), 1)
        while waiting:
            path, kind, chain, level = waiting.pop()
            if kind != "folder":
                yield path, kind
            elif depth is None or level < depth:
                inside = None if chain is None else ignores.enter(chain, path)
                look_into(path, inside, level + 1, tracked_only=path in only_tracked)

    def hidden(self) -> tuple[list[str], list[str]]:
        """All that a shell must not see below the open folders, and which of it are secrets."""
        hidden: list[str] = []
        secrets: list[str] = []
        for root in self.visibility.roots:
            if os.path.isdir(root):
                hidden += self._hidden_below(root.rstrip("/"), secrets)[0]
        return list(dict.fromkeys(hidden)), secrets

    def _hidden_below(self, folder: str, secrets: list[str]) -> tuple[list[str], bool]:
        """Also tells whether anything there is visible."""
        visibility = self.visibility
        try:
            entries = list(os.scandir(folder or "/"))
        except PermissionError:
            # What cannot be listed may still be opened by name.
            return [folder] * (folder not in visibility.roots), False
        except OSError:
            return [], False
        hidden, shows = [], False
        for entry in entries:
            path, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
            is_secret = self.is_secret(path)
            if path in visibility.roots:
                shows = True
            elif is_secret or self._is_closed(path, is_folder):
                secrets += [path] * is_secret
                hidden += self._behind(path) if entry.is_symlink() else [path]
            elif is_folder and (entry.name != ".git" or visibility.has_rules):
                below, any_shown = self._hidden_below(path, secrets)
                # One entry for a folder with nothing to show keeps a list of allowed paths affordable.
                hidden += [path] if below and not any_shown and visibility.allowed else below
                shows |= any_shown
            else:
                shows = True
        return hidden, shows

    def _behind(self, link: str) -> list[str]:
        """A shell can only be kept from a hidden symlink by hiding what it leads to."""
        target, visibility = os.path.realpath(link), self.visibility
        merely_unlisted = visibility.why_hidden(link) and not visibility.why_hidden(link, is_folder=True)
        opened = nearest(target, visibility.roots) and not any(
            within(root, target) for root in visibility.roots
        )
        return [target] if opened and not merely_unlisted and os.path.exists(target) else []

    def _is_closed(self, path: str, is_folder: bool) -> bool:
        """For a path whose folder is visible."""
        visibility = self.visibility
        return visibility.may_hide(path) and visibility.why_hidden(path, is_folder=is_folder) is not None

    def _is_tracked(self, path: str) -> bool:
        spot = self.visibility.spot(path) if self.git.tracked else None
        return spot is not None and spot.in_project and spot.relative in self.git.tracked

    def _root_of(self, path: str) -> str:
        return nearest(path, self.visibility.projects) or nearest(path, self.visibility.roots) or path

    def _entries(self, folder: str) -> dict[str, Kind]:
        found: dict[str, Kind | None] = {}
        try:
            # The layer may have a folder where the real tree has a symlink.
            if folder not in self._changed or os.path.realpath(folder or "/") == (folder or "/"):
                with os.scandir(folder or "/") as entries:
                    found = {entry.name: _kind(entry) for entry in entries}
        except OSError:
            pass
        found |= self._changed.get(folder, {})
        return {name: kind for name, kind in found.items() if kind}

    @cached_property
    def _changed(self) -> dict[str, dict[str, Kind | None]]:
        """The layer's entries, by folder."""
        changed: dict[str, dict[str, Kind | None]] = {}
        for path, held in self.changes.items():
            folder, _, name = path.rpartition("/")
            changed.setdefault(folder, {})[name] = _kind(Path(held)) if held else None
        for path, held in self.changes.items():
            folder = path.rpartition("/")[0]
            while held and folder:
                folder, _, name = folder.rpartition("/")
                changed.setdefault(folder, {})[name] = "folder"
        return changed


def _kind(entry: os.DirEntry[str] | Path) -> Kind | None:
    if entry.is_symlink():
        return "link"
    return "file" if entry.is_file() else "folder" if entry.is_dir() else None
