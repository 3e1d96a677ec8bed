"""A private copy of a folder, however a back end keeps it."""

import errno
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from flowrun.core.disk import unlock


@dataclass(frozen=True, slots=True)
class Copied:
    """What a copy holds in place of a real path."""

    source: Path | None
    """None if the path was deleted, with all that is under it."""
    status: os.stat_result | None = None
    untouched: bool = False
    """It was copied only to be locked or watched, and no command has written it."""

    @property
    def is_folder(self) -> bool:
        return self.status is not None and stat.S_ISDIR(self.status.st_mode)


class Copy(Protocol):
    """Paths are relative to the folder. No method follows a symlink that a command made."""

    real: Path
    seen_at: Path
    """Where commands find it: at the real path, or at a clone's own."""

    def locate(self, relative: Path) -> Path | None:
        """The copy's file, the real path if untouched, or None if deleted."""

    def own_folder(self, relative: Path) -> Path | None:
        """The copy's side of a folder, where it has one that the real files may not show through."""

    def scan(self) -> dict[Path, Copied]:
        """Whatever commands touched, parents first. Slow."""

    def drop(self, relative: Path) -> None:
        """Lets the real path show again."""

    def catch_up(self) -> None:
        """Lets changes to the real folder show, before a command. Slow."""


Copies = dict[Path, Copy]
"""By real folder. They outlast any one sandbox."""


def open_copied(entry: Copied) -> BinaryIO:
    """The very file that was scanned, whatever a background process has put in its place since."""
    assert entry.source is not None and entry.status is not None
    unlock(entry.source, entry.status, 0o400)
    file = os.fdopen(os.open(entry.source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    if not os.path.samestat(entry.status, os.fstat(file.fileno())):
        file.close()
        raise OSError(errno.ESTALE, "a process is still changing it")
    if ~entry.status.st_mode & 0o400:
        os.fchmod(file.fileno(), stat.S_IMODE(entry.status.st_mode))
    return file


def make_like(folder: Path, real: Path) -> None:
    """An overlay shows the mode of the topmost folder, so each must have the real one's."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(stat.S_IMODE(real.stat().st_mode) | 0o700)
