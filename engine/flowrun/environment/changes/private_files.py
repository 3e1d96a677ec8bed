"""Files that commands leave in folders which never land: the private home, /var/tmp and /dev/shm.

Paths are given as the shell knows them. Both functions are slow.
"""

import contextlib
import filecmp
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from flowrun.core.disk import Mark, mark_of, status_of, walk

_FOLDERS = {"home": "~", "var-tmp": "/var/tmp", "shm": "/dev/shm"}


def private_marks(private: Path) -> dict[str, Mark]:
    """Of all but what tools keep under names with a dot."""
    return {name: mark_of(status) for name, _, status in _files(private, dotted=False)}


def copy_of_any(private: Path, originals: Sequence[Path], *, dotted: bool) -> str | None:
    """One that has the content of one of these real files."""
    files = list(_files(private, dotted=dotted)) if originals else []
    by_size: dict[int, list[Path]] = {}
    for original in originals if files else ():
        if (status := status_of(original)) and stat.S_ISREG(status.st_mode) and status.st_size:
            by_size.setdefault(status.st_size, []).append(original)
    for name, file, status in files:
        with contextlib.suppress(OSError):
            if any(filecmp.cmp(file, one, shallow=False) for one in by_size.get(status.st_size, ())):
                return name
    return None


def _files(private: Path, *, dotted: bool) -> Iterator[tuple[str, Path, os.stat_result]]:
    def counts(path: Path) -> bool:
        return path.name != ".cache" if dotted else not path.name.startswith(".")

    for folder, shown in _FOLDERS.items():
        for relative, status in walk(private / folder, counts):
            # An empty file holds no work, and may be one that the sandbox made to mount another on.
            if stat.S_ISREG(status.st_mode) and status.st_size and counts(relative):
                yield f"{shown}/{relative}", private / folder / relative, status
