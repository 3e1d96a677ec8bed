"""Files that commands leave in folders which never land: the private home, /var/tmp and /dev/shm."""

import contextlib
import filecmp
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from flowrun.core.disk import Mark, mark_of, status_of, walk

_FOLDERS = {"home": "~", "var-tmp": "/var/tmp", "shm": "/dev/shm"}


class PrivateFiles:
    """Paths are given as the shell knows them. All methods are slow."""

    def __init__(self) -> None:
        self._known: dict[str, Mark] = {}

    def new(self, private: Path) -> list[str]:
        """Those written since the last call, but for what tools keep under names with a dot."""
        before = self._known
        self._known = {name: mark_of(status_of(file)) for name, file, _ in _files(private, dotted=False)}
        return [name for name, mark in self._known.items() if before.get(name) != mark]


def copy_of_any(private: Path, originals: Sequence[Path], *, dotted: bool) -> str | None:
    """One that has the content of one of these real files."""
    by_size: dict[int, list[Path]] = {}
    for name, file, size in _files(private, dotted=dotted) if originals else ():
        if not by_size:
            for original in originals:
                status = status_of(original)
                is_file = status is not None and stat.S_ISREG(status.st_mode)
                by_size.setdefault(status.st_size if status and is_file else 0, []).append(original)
        with contextlib.suppress(OSError):
            if size and any(filecmp.cmp(file, one, shallow=False) for one in by_size.get(size, ())):
                return name
    return None


def _files(private: Path, *, dotted: bool) -> Iterator[tuple[str, Path, int]]:
    def counts(path: Path) -> bool:
        return path.name != ".cache" if dotted else not path.name.startswith(".")

    for folder, shown in _FOLDERS.items():
        for relative, status in walk(private / folder, counts):
            if stat.S_ISREG(status.st_mode) and counts(relative):
                yield f"{shown}/{relative}", private / folder / relative, status.st_size
