"""The text of small, plain files. Opening one costs more than searching it, so some are kept in memory."""

import contextlib
import itertools
import os

from inotify_simple import flags

from flowrun.core.disk import READING
from flowrun.environment.files.listing.watching import MountTable, open_inotify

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
    """Each is kept until anything opens, changes, renames or deletes its file, by any of its names.

    It is not kept a second time, since keeping a text costs more than reading it.
    """

    def __init__(self) -> None:
        self._inotify, self._watches_left = open_inotify()
        self._bytes_left = _MOST_BYTES
        self._mounts = MountTable()
        self._folders: dict[tuple[int, int], _Texts] = {}
        """By identity and not by path, since a file is not told that its folder has moved."""
        self._watched: dict[int, tuple[_Texts, str]] = {}

    def read(self, runs: list[list[str]]) -> list[tuple[str, str | None]]:
        """Each path with its text, if that is kept or can be. The paths of a run have one folder."""
        self._drop_used()
        found: list[tuple[str, str | None]] = []
        for paths in filter(None, runs):
            start = paths[0].rindex("/") + 1
            names = [path[start:] for path in paths]
            texts = self._in_folder(paths[0][:start], names) if self._watched or self._has_room else {}
            found += zip(paths, map(texts.get, names), strict=True)
        return found

    @property
    def _has_room(self) -> bool:
        return self._watches_left > 0 and self._bytes_left > 0

    def _drop_used(self) -> None:
        events = self._inotify.read(timeout=0) if self._inotify else []
        known, self._mounts = self._mounts, MountTable()
        is_complete = known == self._mounts and not any(one.mask & flags.Q_OVERFLOW for one in events)
        for watch in [one.wd for one in events] if is_complete else list(self._watched):
            if watch in self._watched:
                texts, name = self._watched.pop(watch)
                texts[name] = None

    def _in_folder(self, path: str, names: list[str]) -> _Texts:
        try:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return {}
        try:
            status = os.fstat(folder)
            texts = self._folders.get(identity := (status.st_dev, status.st_ino), {})
            if (missing := [name for name in names if name not in texts]) and self._mounts.is_local(path):
                for name in itertools.takewhile(lambda _: self._has_room, missing):
                    self._folders[identity] = texts
                    self._keep(texts, name, folder)
            return texts
        finally:
            os.close(folder)

    def _keep(self, texts: _Texts, name: str, folder: int) -> None:
        assert self._inotify
        texts[name] = None
        self._watches_left -= 1
        with contextlib.suppress(OSError):
            descriptor = os.open(name, READING, dir_fd=folder)
            try:
                # Watched before it is read, so that no change falls between the two.
                watch = self._inotify.add_watch(f"/proc/self/fd/{descriptor}", _ANY_USE)
                if watch not in self._watched and (text := _read(descriptor)) is not None:
                    texts[name], self._watched[watch] = text, (texts, name)
                    self._bytes_left -= len(text)
            finally:
                os.close(descriptor)


def _read(descriptor: int) -> str | None:
    try:
        data = os.read(descriptor, _SMALL)
    except OSError:
        return None
    is_plain = len(data) < _SMALL and data.isascii() and _NUL not in data and _RETURN not in data
    return data.decode() if is_plain else None
