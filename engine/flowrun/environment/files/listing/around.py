"""What to hide of a checkout of which the workspace is only one folder.

git needs the whole checkout, or it takes the rest for deleted. Outside the workspace the shell gets only
what git's history would show it anyway, and the packages that a monorepo keeps at its top.
"""

import os
import sys
import unicodedata

from flowrun.environment.files.listing.folders import Folder, Listing
from flowrun.environment.files.listing.summaries import Summaries
from flowrun.policy.visibility import within
from flowrun.workspace.index import Index

_SHOWN = ("node_modules", ".venv", "venv", ".git")


class Surroundings:
    def __init__(self, listing: Listing, root: str, top: str, index: Index) -> None:
        self._listing, self._root, self._top = listing, root, top
        self._summaries = Summaries[list[str]](listing)
        self._files = {_as_git_compares(os.path.join(top, os.fsdecode(name))) for name in index.names}
        self._folders: set[str] = set()
        for path in self._files:
            while (path := os.path.dirname(path)) not in self._folders:
                self._folders.add(path)

    def untracked(self) -> list[str]:
        return self._summaries.of(self._top, self._inner, self._untracked_in)

    def _inner(self, path: str, folder: Folder) -> list[str]:
        inside = (os.path.join(path, name) for name, kind in folder.entries.items() if kind == "folder")
        return [
            one
            for one in inside
            if one != self._root and (within(self._root, one) or _as_git_compares(one) in self._folders)
        ]

    def _untracked_in(self, path: str, folder: Folder, below: dict[str, list[str]]) -> list[str]:
        found = [path] * bool(folder.error and not within(self._root, path))
        for name, kind in folder.entries.items():
            if (one := os.path.join(path, name)) in below:
                found += below[one]
            elif one != self._root and kind != "link" and name not in _SHOWN and not self._has(one, kind):
                found.append(one)
        return found

    def _has(self, path: str, kind: str) -> bool:
        """The only folder that git's index can have is a submodule."""
        if _as_git_compares(path) not in self._files:
            return False
        return kind != "folder" or not (names := self._listing.folder(path).entries) or ".git" in names


def _as_git_compares(path: str) -> str:
    return unicodedata.normalize("NFC", path).lower() if sys.platform == "darwin" else path
