"""Has Linux say in which folders names have come or gone."""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from flowrun.policy.visibility import nearest

# On a network's or a virtual machine's shared folder, neither events nor times tell of every change.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs", "overlay"}


class Notices(NamedTuple):
    changed: set[str]
    """Folders to list again."""
    departed: list[str]
    complete: bool
    """False if any folder may have changed."""


class FolderWatcher:
    """With no inotify, or with `most` watches in use, it watches nothing more."""

    def __init__(self, most: int | None = None) -> None:
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self._mounts = _mounts()
        self._inotify, self._most = None, 0
        if sys.platform == "linux" and most != 0:
            from inotify_simple import INotify, flags

            self._leaving = flags.DELETE | flags.MOVED_FROM
            self._mask = self._leaving | flags.CREATE | flags.MOVED_TO | flags.ATTRIB
            self._mask |= flags.ONLYDIR | flags.DONT_FOLLOW
            with contextlib.suppress(OSError):
                # The user's editor needs watches too.
                self._most = most or int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
                self._inotify = INotify()

    def is_local(self, folder: str) -> bool:
        """Whether a change there is sure to show, as an event and in the folder's times."""
        mount = nearest(folder, self._mounts)
        return mount is None or self._mounts[mount][-1] in _LOCAL

    def watch(self, folder: str) -> bool:
        """Whether the folder that now has this path is watched from here on."""
        if self._inotify and (folder in self._watches or len(self._watches) < self._most):
            with contextlib.suppress(OSError):
                watch = self._inotify.add_watch(folder, self._mask)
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

    def notices(self) -> Notices:
        """All since the last call. The kernel queues an event before the call that causes it returns."""
        known, self._mounts = self._mounts, _mounts()
        changed, departed, complete = set(), [], known == self._mounts
        if self._inotify:
            from inotify_simple import flags

            for watch, mask, _, name in self._inotify.read(timeout=0):
                complete = complete and not mask & flags.Q_OVERFLOW
                # A folder's mode decides whether it can be listed. A file's is of no interest.
                if (folder := self._folders.get(watch)) and mask != flags.ATTRIB:
                    changed.add(folder)
                    departed += [os.path.join(folder, name)] * bool(mask & self._leaving)
        return Notices(changed, departed, complete)


def _mounts() -> dict[str, tuple[str, str]]:
    """The id and the type of the file system at each mount point."""
    try:
        lines = os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]
    except OSError:
        return {}
    mounts = {}
    for fields in (line.split(" ") for line in lines):
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4])
        mounts[point] = (fields[0], fields[fields.index("-") + 1])
    return mounts
