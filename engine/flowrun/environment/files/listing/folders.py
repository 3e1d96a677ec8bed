"""The names in folders. Each folder is listed once, and again only when it has changed."""

import errno
import os
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from flowrun.core.disk import status_of
from flowrun.environment.files.listing.watching import FolderWatcher

Kind = Literal["file", "folder", "link", "other"]

PATH_MAX = os.pathconf("/", "PC_PATH_MAX")
_LONGEST_NAME = 255
# A folder this fresh could change again before the file system's clock moves on.
_FRESH_NS = 2 * 10**9
_MOST_DEPARTURES = 50_000


@dataclass(eq=False)
class Folder:
    entries: dict[str, Kind] = field(default_factory=dict)
    inodes: dict[str, int] = field(default_factory=dict)
    error: int | None = None
    """Why it could not be listed, though it is there."""
    identity: tuple[int, int] | None = None
    """None if it is not there."""
    times: tuple[int, int] | None = None
    """None if they cannot vouch for the entries."""
    version: int = 0
    """Rises with every change in it or below it."""


class Listing:
    """It is as true as the last `refresh`, or truer. Paths are absolute."""

    def __init__(self, watcher: FolderWatcher) -> None:
        self._watcher = watcher
        self._folders: dict[str, Folder] = {}
        self._polled: set[str] = set()
        """The folders of which events would not tell every change."""
        self._refreshed = self._known_since = time.time_ns()
        self._departures: dict[str, int] = {}
        """Each with a moment at which it had not left yet."""

    def folder(self, path: str) -> Folder:
        if (folder := self._folders.get(path)) is None:
            folder = self._folders[path] = self._read(path)
        return folder

    def refresh(self) -> None:
        began = time.time_ns()
        changed, departed, complete = self._watcher.notices()
        for path in departed:
            self._depart(path)
        changed.update(filter(self._may_have_changed, self._polled) if complete else self._folders)
        for path in sorted(changed):
            if path in self._folders:
                self._read_again(path)
        self._refreshed = began

    def departed(self, since: int) -> list[str] | None:
        """What was deleted, renamed or replaced after the first refresh that followed `since`.

        `FOLDER/*` says that a folder came, with whatever is in it. Of very many departures, only their
        folders are remembered. None if the listing is younger than `since`.
        """
        if since <= self._known_since:
            return None
        return [path for path, moment in self._departures.items() if moment >= since]

    def _may_have_changed(self, path: str) -> bool:
        folder, status = self._folders[path], status_of(path)
        return status is None or (folder.identity, folder.times) != _marks(status)

    def _read(self, path: str) -> Folder:
        folder, is_local = Folder(), self._watcher.mounts.is_local(path)
        # Watched first, so that no change falls between the two.
        watched = is_local and self._watcher.watch(path)
        try:
            if stat.S_ISDIR((status := os.lstat(path)).st_mode):
                folder.identity, times = _marks(status)
                settled = status.st_ctime_ns < time.time_ns() - _FRESH_NS
                if len(os.fsencode(path)) + 1 + _LONGEST_NAME >= PATH_MAX:
                    raise OSError(errno.ENAMETOOLONG, "a file in it might not be reached by its path")
                with os.scandir(path) as entries:
                    for entry in entries:
                        folder.entries[entry.name], folder.inodes[entry.name] = kind_of(entry), entry.inode()
                folder.times = times if is_local and settled else None
        except (FileNotFoundError, NotADirectoryError):
            folder = Folder()
        except OSError as error:
            folder = Folder(error=error.errno, identity=folder.identity)
        # Only the folder above can tell that this one has left.
        above = self._folders.get(os.path.dirname(path))
        is_child = above is not None and above.entries.get(os.path.basename(path)) == "folder"
        is_followed = watched and is_child and folder.identity and not folder.error
        (self._polled.discard if is_followed else self._polled.add)(path)
        return folder

    def _read_again(self, path: str) -> None:
        old, new = self._folders[path], self._read(path)
        if new.identity != old.identity or not (new.identity or new.error):
            (self._depart if old.identity else self._forget)(path)
            return
        if (old.entries, old.inodes, old.error) != (new.entries, new.inodes, new.error):
            for name, kind in old.entries.items():
                if (kind, old.inodes[name]) != (new.entries.get(name), new.inodes.get(name)):
                    self._depart(os.path.join(path, name))
            for name in new.entries.keys() - old.entries.keys():
                if new.entries[name] == "folder":
                    self._depart(os.path.join(path, name, "*"))
            self._note_change(path)
        old.entries, old.inodes, old.error, old.times = new.entries, new.inodes, new.error, new.times

    def _depart(self, path: str) -> None:
        self._departures.pop(path, None)
        self._departures[path] = self._refreshed
        while len(self._departures) > _MOST_DEPARTURES:
            for oldest in list(self._departures)[: _MOST_DEPARTURES // 2]:
                moment, above = self._departures.pop(oldest, 0), os.path.dirname(oldest)
                self._departures[above] = max(moment, self._departures.pop(above, 0))
        if path in self._folders:
            self._forget(path)

    def _forget(self, top: str) -> None:
        self._note_change(top)
        waiting = [top]
        while waiting:
            if folder := self._folders.pop(path := waiting.pop(), None):
                self._polled.discard(path)
                self._watcher.forget(path)
                waiting += [os.path.join(path, name) for name in folder.entries]

    def _note_change(self, path: str) -> None:
        while folder := self._folders.get(path):
            folder.version += 1
            path = os.path.dirname(path) if path != "/" else ""


def _marks(status: os.stat_result) -> tuple[tuple[int, int], tuple[int, int]]:
    return (status.st_dev, status.st_ino), (status.st_mtime_ns, status.st_ctime_ns)


def kind_of(entry: os.DirEntry[str] | Path) -> Kind:
    if entry.is_symlink():
        return "link"
    return "file" if entry.is_file() else "folder" if entry.is_dir() else "other"
