"""A copy kept as the upper folder of an overlay: changed files, and a mark for each deleted one."""

import os
import stat
from pathlib import Path

from flowrun.core.disk import is_folder, is_too_deep, remove_tree, status_of, walk_own
from flowrun.sandbox.copies import Copied, make_like


class UpperFolder:
    def __init__(self, real: Path, folder: Path, deleted: int, untouched: Path | None = None) -> None:
        """`deleted` is the mode of a mark. `untouched` lists copies by inode and time of change."""
        self._untouched = untouched
        self.real = self.seen_at = real
        self._deleted = deleted
        self.folder = folder
        make_like(folder, real)

    def locate(self, relative: Path) -> Path | None:
        here, real, covered = self.folder, self.real, False
        for depth, name in enumerate(relative.parts, 1):
            here, real = here / name, real / name
            if (status := status_of(here)) is None:
                return None if covered else self.real / relative
            if not stat.S_ISDIR(status.st_mode):
                return here if depth == len(relative.parts) and status.st_mode != self._deleted else None
            covered = covered or not is_folder(real)
        return here if covered else real

    def own_folder(self, relative: Path) -> Path | None:
        return None

    def scan(self) -> dict[Path, Copied]:
        untouched = set(os.listdir(self._untouched) if self._untouched else ())
        return {
            relative: Copied(None)
            if status.st_mode == self._deleted
            else Copied(self.folder / relative, status, f"{status.st_ino}-{status.st_ctime_ns}" in untouched)
            for relative, status in walk_own(self.folder, self._is_followed)
        }

    def _is_followed(self, folder: Path) -> bool:
        return not is_too_deep(self.real / folder.relative_to(self.folder))

    def drop(self, relative: Path) -> None:
        for parent in reversed(relative.parents[:-1]):
            here, real = self.folder / parent, self.real / parent
            if is_folder(here):
                continue
            if status_of(here) is None or not is_folder(real):
                return
            here.unlink()
            make_like(here, real)
            for name in os.listdir(real):
                os.mknod(here / name, self._deleted)
        path = self.folder / relative
        if is_folder(path) and is_folder(self.real / relative):
            # It stays, since a process may stand in it.
            make_like(path, self.real / relative)
        else:
            remove_tree(path, ignore_errors=True)

    def catch_up(self) -> None:
        """Commands are shown the real files themselves, so there is nothing to copy."""
