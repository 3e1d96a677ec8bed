"""The system calls that open or change files."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterator
from functools import partial

from flowrun.sandbox.sandlock.calls import Call, Responder
from flowrun.sandbox.sandlock.kernel import (
    AT_EMPTY_PATH,
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    failure,
    open_exactly,
    signed,
    status_field,
    system_call,
)
from flowrun.sandbox.sandlock.numbers import NUMBERS
from flowrun.sandbox.sandlock.overlay import Overlay
from flowrun.sandbox.sandlock.paths import AT, PLAIN, Paths, Spot
from flowrun.sandbox.sandlock.processes import open_terminal
from flowrun.sandbox.sandlock.view import PathNode, link_to

_AT_REMOVEDIR, _AT_SYMLINK_FOLLOW, _LONGEST_ATTRIBUTE = 0x200, 0x400, 65536
_KNOWN_FLAGS, _EXCLUSIVE = 0o37777703, os.O_CREAT | os.O_EXCL
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_SECOND: Spot = (None, 1)
_SECOND_AT: Spot = (2, 3)
_OWN_SETTING = re.compile(r"/proc/\d+/(task/\d+/)?(comm|oom_score_adj|coredump_filter)")


def masked(call: Call, mode: int) -> int:
    """The mode of a new file. The launcher's own umask is 0."""
    return mode & 0o1777 & ~int(status_field(call.thread, b"Umask"), 8)


class Writing:
    def __init__(self, paths: Paths, overlay: Overlay, own: tuple[str, ...]) -> None:
        """`own` are the host's folders and files that commands may change."""
        self._paths = paths
        self._overlay = overlay
        self._own = tuple(f"{one}/" for one in own)

    def responders(self) -> dict[str, Responder]:
        find, held, link_itself = self._paths.find, self._paths.open_file, AT_SYMLINK_NOFOLLOW
        return {
            "open": lambda call: self._open(call, PLAIN, *call.args[1:3]),
            "openat": lambda call: self._open(call, AT, *call.args[2:4]),
            "creat": lambda call: self._open(
                call, PLAIN, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, call.args[1]
            ),
            "mkdir": partial(self._mkdir, PLAIN),
            "mkdirat": partial(self._mkdir, AT),
            "mknod": partial(self._mknod, PLAIN),
            "mknodat": partial(self._mknod, AT),
            "symlink": partial(self._symlink, _SECOND),
            "symlinkat": partial(self._symlink, (1, 2)),
            "link": lambda call: self._link(call, PLAIN, _SECOND, 0),
            "linkat": lambda call: self._link(call, AT, _SECOND_AT, call.args[4]),
            "rmdir": lambda call: self._remove(call, PLAIN, _AT_REMOVEDIR),
            "unlink": lambda call: self._remove(call, PLAIN, 0),
            "unlinkat": lambda call: self._remove(call, AT, call.args[2]),
            "rename": lambda call: self._rename(call, PLAIN, _SECOND, 0),
            "renameat": lambda call: self._rename(call, AT, _SECOND_AT, 0),
            "renameat2": lambda call: self._rename(call, AT, _SECOND_AT, signed(call.args[4])),
            "flock": self._lock,
            "fcntl": self._lock,
            "truncate": self._truncate,
            "chmod": lambda call: self._chmod(find(call, PLAIN), call.args[1]),
            "fchmod": lambda call: self._chmod(held(call, call.args[0]), call.args[1]),
            "fchmodat": lambda call: self._chmod(find(call, AT), call.args[2]),
            "chown": lambda call: _chown(find(call, PLAIN), call.args[1]),
            "lchown": lambda call: _chown(find(call, PLAIN, link_itself), call.args[1]),
            "fchown": lambda call: _chown(held(call, call.args[0]), call.args[1]),
            "fchownat": lambda call: _chown(find(call, AT, call.args[4]), call.args[2]),
            "utimensat": self._utimensat,
            "setxattr": lambda call: self._set_attribute(call, find(call, PLAIN)),
            "lsetxattr": lambda call: self._set_attribute(call, find(call, PLAIN, link_itself)),
            "fsetxattr": lambda call: self._set_attribute(call, held(call, call.args[0])),
            "removexattr": lambda call: self._remove_attribute(call, find(call, PLAIN)),
            "lremovexattr": lambda call: self._remove_attribute(call, find(call, PLAIN, link_itself)),
            "fremovexattr": lambda call: self._remove_attribute(call, held(call, call.args[0])),
        }

    def _open(self, call: Call, spot: Spot, flags: int, mode: int) -> int | None:
        path, flags = call.string(call.args[spot[1]]), flags & _KNOWN_FLAGS
        if path == "/dev/null" or (not flags & (_CHANGING | os.O_CREAT) and self._paths.is_plain(path)):
            return None
        follow = not flags & os.O_NOFOLLOW and flags & _EXCLUSIVE != _EXCLUSIVE
        node = self._paths.find(call, spot, 0 if follow else AT_SYMLINK_NOFOLLOW, path)
        if flags & os.O_CREAT and (not node.host or flags & os.O_EXCL):
            if path.endswith("/"):
                raise failure(errno.EISDIR)
            with self._overlay.making(node) as upper:
                made = open_exactly(upper, flags, masked(call, mode))
            return call.give(made, flags)
        host, is_file = node.existing().entrance, stat.S_ISREG(node.mode)
        if node.path.startswith("/dev/pts/") and node.path[9:].isdigit() and not flags & os.O_PATH:
            return call.give(open_terminal(int(node.path[9:]), flags), flags)
        if flags & os.O_PATH or not (is_file or node.is_folder):
            # Such a descriptor cannot be handed over, and opening a pipe has to wait for its other end.
            return self._paths.hand_over(call, spot, path, host, follow)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            return call.give(open_exactly(self._overlay.own(node), flags, masked(call, mode)), flags)
        if node.is_folder and flags & (_CHANGING | os.O_CREAT):
            raise failure(errno.EISDIR)
        if is_file and flags & os.O_DIRECTORY:
            raise failure(errno.ENOTDIR)
        if flags & _CHANGING and not node.is_own and not _OWN_SETTING.fullmatch(node.path):
            self._overlay.check_writable(node)
            host = self._overlay.own(node, content=not flags & os.O_TRUNC)
        elif is_file and node.upper and node.status and not node.is_own:
            self._overlay.descriptors.opened.add(node.status.st_ino)
        return call.give(open_exactly(host, flags & ~os.O_CREAT), flags)

    def _lock(self, call: Call) -> None:
        """A lock is taken on the copy, where a writer's would be, and not on the user's file."""
        node, descriptors = (
            self._paths.open_file(call, number := signed(call.args[0])),
            self._overlay.descriptors,
        )
        if node.upper and (node.is_folder or stat.S_ISREG(node.mode)):
            copy = self._overlay.stand_in(node)
            if os.readlink(link_to(call.thread, number)) != copy:
                descriptors.move([(call.thread, number)], copy)
        descriptors.sweep()

    def _mkdir(self, spot: Spot, call: Call) -> int:
        with self._overlay.making(self._paths.entry(call, spot)) as upper:
            os.mkdir(upper, masked(call, call.args[spot[1] + 1]))
        return 0

    def _mknod(self, spot: Spot, call: Call) -> int:
        mode = call.args[spot[1] + 1] & 0o170777
        if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
            raise failure(errno.EPERM)
        with self._overlay.making(self._paths.entry(call, spot)) as upper:
            os.mknod(upper, stat.S_IFMT(mode) | masked(call, mode))
        return 0

    def _symlink(self, spot: Spot, call: Call) -> int:
        with self._overlay.making(self._paths.entry(call, spot)) as upper:
            os.symlink(call.string(call.args[0]), upper)
        return 0

    def _link(self, call: Call, source: Spot, target: Spot, flags: int) -> int:
        how = flags & AT_EMPTY_PATH | (0 if flags & _AT_SYMLINK_FOLLOW else AT_SYMLINK_NOFOLLOW)
        old, new = self._paths.find(call, source, how).existing(), self._paths.entry(call, target)
        # A copy has another inode, which `git clone` notices. For this error it copies by itself.
        if not (old.is_own or old.path.startswith("/proc/") or self._overlay.share_a_mount(old, new)):
            raise failure(errno.EXDEV)
        with self._overlay.making(new) as upper, self._pinned(old) as own:
            system_call(NUMBERS["linkat"], AT_FDCWD, own, AT_FDCWD, os.fsencode(upper), _AT_SYMLINK_FOLLOW)
        return 0

    def _named(self, call: Call, spot: Spot) -> PathNode:
        if call.string(call.args[spot[1]]).rstrip("/").rpartition("/")[2] in (".", ".."):
            raise failure(errno.EINVAL)
        return self._paths.entry(call, spot)

    def _remove(self, call: Call, spot: Spot, flags: int) -> int:
        self._overlay.remove(self._named(call, spot), folder=bool(flags & _AT_REMOVEDIR))
        return 0

    def _rename(self, call: Call, source: Spot, target: Spot, flags: int) -> int:
        self._overlay.rename(self._named(call, source), self._named(call, target), flags)
        return 0

    @contextlib.contextmanager
    def _pinned(self, node: PathNode) -> Iterator[bytes]:
        """A lasting path to the agent's own file, since Landlock guards no mode, time or attribute."""
        if node.path.startswith("/proc/"):
            descriptor = os.open(node.existing().host, os.O_PATH)
        else:
            descriptor = os.open(self._overlay.own(node), os.O_PATH | os.O_NOFOLLOW)
        try:
            where = os.readlink(pinned := f"/proc/self/fd/{descriptor}")
            if not f"{where}/".startswith((*self._own, "/memfd:", "pipe:", "socket:")):
                raise failure(errno.EPERM)
            yield pinned.encode()
        finally:
            os.close(descriptor)

    def _truncate(self, call: Call) -> int:
        if not (node := self._paths.find(call, PLAIN).existing()).is_own:
            self._overlay.check_writable(node)
        with self._pinned(node) as own:
            return system_call(call.number, own, call.args[1])

    def _chmod(self, node: PathNode, mode: int) -> int:
        with self._pinned(node) as own:
            os.chmod(
                own, mode & (0o777 if stat.S_ISSOCK(node.mode) else 0o3777 if node.is_folder else 0o1777)
            )
        return 0

    def _utimensat(self, call: Call) -> int:
        times = call.read(call.args[2], 32) if call.args[2] else None
        paths = self._paths
        node = paths.find(call, AT, call.args[3]) if call.args[1] else paths.open_file(call, call.args[0])
        with self._pinned(node) as own:
            return system_call(call.number, AT_FDCWD, own, times, 0)

    def _set_attribute(self, call: Call, node: PathNode) -> int:
        if call.args[3] > _LONGEST_ATTRIBUTE:
            raise failure(errno.E2BIG)
        with self._pinned(node) as own:
            os.setxattr(own, call.string(call.args[1]), call.read(*call.args[2:4]), signed(call.args[4]))
        return 0

    def _remove_attribute(self, call: Call, node: PathNode) -> int:
        with self._pinned(node) as own:
            os.removexattr(own, call.string(call.args[1]))
        return 0


def _chown(node: PathNode, owner: int) -> int:
    """With no capabilities there is no other owner to give a file to, so nothing needs doing."""
    if node.existing() and signed(owner) not in (-1, os.geteuid()):
        raise failure(errno.EPERM)
    return 0
