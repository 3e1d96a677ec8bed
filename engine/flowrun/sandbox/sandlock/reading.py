"""The system calls that look at files."""

import ctypes
import errno
import os
import stat
import struct
from functools import partial

from flowrun.sandbox.sandlock.calls import Call, Responder
from flowrun.sandbox.sandlock.kernel import (
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    IS_X86,
    LIBC,
    borrow,
    checked,
    failure,
    signed,
    system_call,
)
from flowrun.sandbox.sandlock.numbers import NUMBERS
from flowrun.sandbox.sandlock.overlay import Overlay
from flowrun.sandbox.sandlock.paths import AT, PLAIN, Paths, Spot
from flowrun.sandbox.sandlock.view import link_to

_STAT_BYTES, _STATX_BYTES, _STATFS_BYTES, _LONGEST_ATTRIBUTE = 144 if IS_X86 else 128, 256, 120, 65536
_IN_DONT_FOLLOW = 0x02000000


class Reading:
    def __init__(self, paths: Paths, overlay: Overlay) -> None:
        self._paths = paths
        self._overlay = overlay
        self._watched: dict[int, tuple[str, os.stat_result]] = {}
        """By thread, the real file that it has just begun to watch. `tail` checks that it is still that."""

    def responders(self) -> dict[str, Responder]:
        return {
            "stat": lambda call: self._stat(call, PLAIN, 0, call.args[1]),
            "lstat": lambda call: self._stat(call, PLAIN, AT_SYMLINK_NOFOLLOW, call.args[1]),
            "newfstatat": lambda call: self._stat(call, AT, call.args[3], call.args[2]),
            "statx": lambda call: self._stat(call, AT, call.args[2], call.args[4], mask=call.args[3]),
            "statfs": self._statfs,
            "access": lambda call: self._access(call, PLAIN, 0),
            "faccessat": lambda call: self._access(call, AT, 0),
            "faccessat2": lambda call: self._access(call, AT, call.args[3]),
            "readlink": partial(self._readlink, PLAIN),
            "readlinkat": partial(self._readlink, AT),
            "getcwd": self._getcwd,
            "getxattr": partial(self._attributes, 0, 2),
            "lgetxattr": partial(self._attributes, AT_SYMLINK_NOFOLLOW, 2),
            "listxattr": partial(self._attributes, 0, 1),
            "llistxattr": partial(self._attributes, AT_SYMLINK_NOFOLLOW, 1),
            "inotify_add_watch": self._watch,
        }

    def _stat(self, call: Call, spot: Spot, flags: int, into: int, mask: int | None = None) -> int | None:
        start = AT_FDCWD if spot[0] is None else call.args[spot[0]]
        if self._paths.is_plain(
            path := self._paths.view.absolute(call.thread, start, call.string(call.args[spot[1]]))
        ):
            return None
        node = self._paths.find(call, spot, flags, path).existing()
        if node.host == path and not (node.is_own and node.is_folder):
            return None
        # A real folder that the agent changed keeps its identity, as `find` and `rm` check.
        host, real = node.host, node.is_folder and node.is_own and node.real_folder()
        if real and node.status and real.st_ctime_ns > node.status.st_ctime_ns:
            host = node.entrance
        if self._watched and (watched := self._watched.pop(call.thread, None)) and watched[0] == node.path:
            real = watched[1]
        room = ctypes.create_string_buffer(_STAT_BYTES if mask is None else _STATX_BYTES)
        if mask is None:
            checked(LIBC.syscall(NUMBERS["newfstatat"], AT_FDCWD, os.fsencode(host), room, signed(flags)))
            if real:
                struct.pack_into("QQ", room, 0, real.st_dev, real.st_ino)
        else:
            system_call(NUMBERS["statx"], AT_FDCWD, os.fsencode(host), flags, mask, room)
            if real:
                struct.pack_into("Q", room, 32, real.st_ino)
                struct.pack_into("II", room, 136, os.major(real.st_dev), os.minor(real.st_dev))
        call.write(into, room.raw)
        return 0

    def _statfs(self, call: Call) -> int:
        room = ctypes.create_string_buffer(_STATFS_BYTES)
        system_call(call.number, os.fsencode(self._paths.find(call, PLAIN).existing().host), room)
        call.write(call.args[1], room.raw)
        return 0

    def _access(self, call: Call, spot: Spot, flags: int) -> int:
        node, wanted = self._paths.find(call, spot, flags).existing(), call.args[spot[1] + 1] & 7
        if wanted & os.W_OK and not node.is_own and stat.S_IFMT(node.mode) in (stat.S_IFREG, stat.S_IFDIR):
            self._overlay.check_writable(node)
            wanted &= ~os.W_OK
        follow = not flags & AT_SYMLINK_NOFOLLOW
        if wanted and not os.access(node.host, wanted, effective_ids=True, follow_symlinks=follow):
            raise failure(errno.EACCES)
        return 0

    def _readlink(self, spot: Spot, call: Call) -> int | None:
        # With no path, it reads the link that the descriptor stands for.
        if not (path := call.string(call.args[spot[1]])) or self._paths.is_plain(path):
            return None
        node = self._paths.find(call, spot, AT_SYMLINK_NOFOLLOW, path).existing()
        into, room = call.args[spot[1] + 1], signed(call.args[spot[1] + 2])
        if not stat.S_ISLNK(node.mode) or room <= 0:
            raise failure(errno.EINVAL)
        call.write(into, text := os.fsencode(self._paths.view.read_link(node, call.thread))[:room])
        return len(text)

    def _getcwd(self, call: Call) -> int | None:
        host = os.readlink(link_to(call.thread, AT_FDCWD))
        if host.endswith(" (deleted)") or (path := self._paths.view.path_now(host)) == host:
            return None
        if len(text := os.fsencode(path) + b"\0") > call.args[1]:
            raise failure(errno.ERANGE)
        call.write(call.args[0], text)
        return len(text)

    def _attributes(self, flags: int, into_at: int, call: Call) -> int:
        host = os.fsencode(self._paths.find(call, PLAIN, flags).existing().host)
        name = [os.fsencode(call.string(call.args[1]))] if into_at == 2 else []
        room = ctypes.create_string_buffer(min(call.args[into_at + 1], _LONGEST_ATTRIBUTE))
        length = system_call(call.number, host, *name, room, len(room))
        call.write(call.args[into_at], room.raw[:length])
        return length

    def _watch(self, call: Call) -> int:
        events = call.args[2] & 0xFFFFFFFF
        node = self._paths.find(call, (None, 1), AT_SYMLINK_NOFOLLOW * bool(events & _IN_DONT_FOLLOW))
        # What commands do to a file or in a folder happens on its upper side.
        host, is_file = node.existing().host, stat.S_ISREG(node.mode)
        if node.upper and node.status and not node.is_own and (is_file or node.is_folder):
            host = self._overlay.stand_in(node)
            self._watched[call.thread] = (node.path, node.status)
        watcher = borrow(call.thread, call.args[0])
        try:
            return system_call(call.number, watcher, os.fsencode(host), events)
        finally:
            os.close(watcher)
