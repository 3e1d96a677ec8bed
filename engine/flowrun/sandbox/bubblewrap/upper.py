"""The upper folder of the kernel's overlay, which has whiteouts, and opaque folders that hide real ones."""

import contextlib
import os
import stat
from pathlib import Path

from flowrun.core.disk import is_folder, status_of, walk_own
from flowrun.sandbox.copies import Copied
from flowrun.sandbox.upper import UpperFolder

_OPAQUE = "user.overlay.opaque"


def make_whiteout(path: Path) -> None:
    os.mknod(path, stat.S_IFCHR, 0)


def make_opaque(folder: Path) -> None:
    os.setxattr(folder, _OPAQUE, b"y")


class Upper(UpperFolder):
    def __init__(self, real: Path, folder: Path) -> None:
        super().__init__(real, folder, stat.S_IFCHR)

    def locate(self, relative: Path) -> Path | None:
        here, covered = self.folder, False
        for depth, name in enumerate(relative.parts, 1):
            here = here / name
            status = status_of(here)
            if status is None:
                return None if covered else self.real / relative
            if not stat.S_ISDIR(status.st_mode):
                return here if depth == len(relative.parts) and not stat.S_ISCHR(status.st_mode) else None
            covered = (
                covered or _is_opaque(here) or not is_folder(self.real.joinpath(*relative.parts[:depth]))
            )
        return here if covered else self.real / relative

    def own_folder(self, relative: Path) -> Path | None:
        folder = self.folder / relative
        return folder if relative.parts and is_folder(folder) and folder.resolve() == folder else None

    def scan(self) -> dict[Path, Copied]:
        found = {}
        replaced: set[Path] = set()
        for relative, status in walk_own(self.folder, self._is_followed):
            path = self.folder / relative
            found[relative] = Copied(None) if stat.S_ISCHR(status.st_mode) else Copied(path, status)
            if stat.S_ISDIR(status.st_mode) and (relative.parent in replaced or _is_opaque(path)):
                replaced.add(relative)
                self._spell_out(relative)
        return found

    def _spell_out(self, relative: Path) -> None:
        """Turns a folder that hides the real one into one that hides each of its present files.

        Otherwise a real file that is made there later would look like one that a command deleted.
        """
        real = self.real / relative
        if is_folder(real) and real.resolve() == real:
            for name in os.listdir(real):
                with contextlib.suppress(FileExistsError):
                    make_whiteout(self.folder / relative / name)
        with contextlib.suppress(OSError):
            os.removexattr(self.folder / relative, _OPAQUE, follow_symlinks=False)


def _is_opaque(folder: Path) -> bool:
    try:
        return os.getxattr(folder, _OPAQUE, follow_symlinks=False) == b"y"
    except OSError:
        return False
