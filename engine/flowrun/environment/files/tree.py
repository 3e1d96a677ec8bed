"""What decides whether one agent sees a real file: its policy, and what git tracks and ignores."""

import os
from dataclasses import dataclass

from flowrun.policy.visibility import Visibility, named_like_secret, nearest
from flowrun.workspace.gitignore import Ignores, is_ignored

SECRET_CAUSE = "it is an ignored .env file, or lies in such a folder"


def is_environment(folder: str) -> bool:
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
        if all(map(is_environment, named)) or not os.path.lexists(path):
            return False
        slash = "/" * (os.path.isdir(path) and not os.path.islink(path))
        chain = Ignores(self.git.excludes, {}, nested=True).at(folder, self.root_of(folder))
        return (chain is None or is_ignored(chain, path + slash, name + slash)) and not self.is_tracked(path)

    def is_closed(self, path: str, is_folder: bool) -> bool:
        """For a path whose folder is visible."""
        visibility = self.visibility
        return visibility.may_hide(path) and visibility.why_hidden(path, is_folder=is_folder) is not None

    def is_tracked(self, path: str) -> bool:
        spot = self.visibility.spot(path) if self.git.tracked else None
        return spot is not None and spot.in_project and spot.relative in self.git.tracked

    def root_of(self, path: str) -> str:
        return nearest(path, self.visibility.projects) or nearest(path, self.visibility.roots) or path
