"""The text of small, plain files. Opening one costs more than searching it, so some are kept in memory."""

import contextlib
import os
from collections.abc import Iterator

from inotify_simple import flags

from flowrun.core.disk import READING
from flowrun.environment.files.listing.watching import Mounts, open_inotify

_SMALL = 100_000
_MOST_BYTES = 64 << 20
_NUL, _RETURN = b"\0\r"
# OPEN stands in for the writes to a mapped file, of which there are no events.
_ANY_USE = flags.OPEN | flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.MOVE_SELF | flags.ONESHOT

_Texts = dict[str, str | None]


def plain_text(path: str) -> str | None:
    """None for a file that takes more care."""
    try:
        descriptor = os.open(path, READING)
    except OSError:
        return None
    try:
        return _read(descriptor)
    finally:
        os.close(descriptor)


class KeptTexts:
    """Each is kept until anything opens, changes, renames or deletes its file, by any of its names."""

    def __init__(self) -> None:
        self._inotify, self._most = open_inotify()
        self._mounts = Mounts()
        self._folders: dict[tuple[int, int], _Texts] = {}
        """By identity and not by path, since a file is not told that its folder has moved."""
        self._watched: dict[int, tuple[_Texts, str]] = {}
        self._bytes = 0

    def read(self, runs: list[list[str]]) -> list[tuple[str, str | None]]:
        """Each path with its text, if that is kept or can be. The paths of a run have one folder."""
        self._drop_changed()
        found: list[tuple[str, str | None]] = []
        for paths in filter(None, runs):
            start = paths[0].rindex("/") + 1
            names = [path[start:] for path in paths]
            texts = self._in_folder(paths[0][:start], names) if self._inotify else {}
            found += zip(paths, map(texts.get, names), strict=True)
        return found

    def _drop_changed(self) -> None:
        events = self._inotify.read(timeout=0) if self._inotify else []
        known, self._mounts = self._mounts, Mounts()
        is_complete = known == self._mounts and not any(one.mask & flags.Q_OVERFLOW for one in events)
        for watch in [one.wd for one in events] if is_complete else list(self._watched):
            if watch in self._watched:
                texts, name = self._watched.pop(watch)
                self._bytes -= len(texts.pop(name) or "")
        self._folders = {identity: texts for identity, texts in self._folders.items() if texts}

    def _in_folder(self, folder: str, names: list[str]) -> _Texts:
        with contextlib.suppress(OSError), _opened(folder, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            status = os.fstat(descriptor)
            texts = self._folders.setdefault((status.st_dev, status.st_ino), {})
            if (missing := [name for name in names if name not in texts]) and self._mounts.is_local(folder):
                for name in missing:
                    if len(self._watched) < self._most and self._bytes < _MOST_BYTES:
                        self._keep(texts, name, descriptor)
            return texts
        return {}

    def _keep(self, texts: _Texts, name: str, folder: int) -> None:
        assert self._inotify
        with contextlib.suppress(OSError), _opened(name, READING, folder) as descriptor:
            # Watched before it is read, so that no change falls between the two.
            watch = self._inotify.add_watch(f"/proc/self/fd/{descriptor}", _ANY_USE)
            if watch not in self._watched:
                texts[name] = text = _read(descriptor)
                self._watched[watch] = (texts, name)
                self._bytes += len(text or "")


@contextlib.contextmanager
def _opened(path: str, mode: int, folder: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, mode, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read(descriptor: int) -> str | None:
    try:
        data = os.read(descriptor, _SMALL)
    except OSError:
        return None
    is_plain = len(data) < _SMALL and data.isascii() and _NUL not in data and _RETURN not in data
    return data.decode() if is_plain else None
