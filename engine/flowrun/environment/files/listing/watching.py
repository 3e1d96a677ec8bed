"""Has Linux say in which folders names have come or gone."""

import contextlib
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from inotify_simple import INotify, flags

# On a network's or a virtual machine's shared folder, neither events nor times tell of every change.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs", "overlay"}
_LEAVING = flags.DELETE | flags.MOVED_FROM
_OF_NAMES = _LEAVING | flags.CREATE | flags.MOVED_TO | flags.ATTRIB | flags.ONLYDIR | flags.DONT_FOLLOW


def open_inotify() -> tuple[INotify | None, int]:
    """Also how many watches to use: a quarter of the user's, since their editor needs some too."""
    with contextlib.suppress(OSError):
        if sys.platform == "linux":
            most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
            return INotify(), most
    return None, 0


def _mounts() -> dict[str, tuple[str, str]]:
    try:
        lines = os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]
    except OSError:
        return {}
    mounts = {}
    for fields in (line.split(" ") for line in lines):
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4])
        mounts[point] = (fields[0], fields[fields.index("-") + 1])
    return mounts


@dataclass(frozen=True)
class MountTable:
    """As they are now. A new one changes what a path leads to, with no event."""

    points: dict[str, tuple[str, str]] = field(default_factory=_mounts)
    """The id and the type of the file system at each."""

    def is_local(self, folder: str) -> bool:
        """Whether a change there is sure to show, as an event and in the folder's times."""
        while folder and folder not in self.points:
            folder = folder.rpartition("/")[0]
        return (mount := self.points.get(folder or "/")) is None or mount[1] in _LOCAL


class Notices(NamedTuple):
    changed: set[str]
    """Folders to list again."""
    departed: list[str]
    complete: bool
    """False if any folder may have changed."""


class FolderWatcher:
    """With no inotify, or with `most` watches in use, it watches nothing more."""

    def __init__(self, most: int | None = None, *, contents: bool = False) -> None:
        """With `contents`, a change to a file is one to its folder."""
        self._contents = flags.MODIFY | flags.CLOSE_WRITE if contents else 0
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self.mounts = MountTable()
        self._inotify, allowed = (None, 0) if most == 0 else open_inotify()
        self._most = most or allowed

    def watch(self, folder: str) -> bool:
        """Whether the folder that now has this path is watched from here on."""
        if self._inotify and (folder in self._watches or len(self._watches) < self._most):
            with contextlib.suppress(OSError):
                watch = self._inotify.add_watch(folder, _OF_NAMES | self._contents)
                # One folder can have two paths, by a bind mount or by moving, but only one watch.
                if watch not in self._folders:
                    self.forget(folder)
                    self._folders[watch], self._watches[folder] = folder, watch
                if self._folders[watch] == folder:
                    return True
        self.forget(folder)
        return False

    def forget(self, folder: str) -> None:
        if self._inotify and (watch := self._watches.pop(folder, None)):
            del self._folders[watch]
            with contextlib.suppress(OSError):
                self._inotify.rm_watch(watch)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def notices(self) -> Notices:
        """All since the last call. The kernel queues an event before the call that causes it returns."""
        known, self.mounts = self.mounts, MountTable()
        changed, departed, complete = set(), [], known == self.mounts
        if self._inotify:
            for watch, mask, _, name in self._inotify.read(timeout=0):
                complete = complete and not mask & flags.Q_OVERFLOW
                # A folder's mode decides whether it can be listed. A file's is of no interest.
                if (folder := self._folders.get(watch)) and (self._contents or mask != flags.ATTRIB):
                    changed.add(folder)
                    departed += [os.path.join(folder, name)] * bool(mask & _LEAVING)
        return Notices(changed, departed, complete)
