"""Lists the folders that hold other names than the host's."""

import errno
import os
import struct

from flowrun.sandbox.sandlock.calls import Call
from flowrun.sandbox.sandlock.kernel import borrow, failure
from flowrun.sandbox.sandlock.overlay import Overlay
from flowrun.sandbox.sandlock.paths import Paths
from flowrun.sandbox.sandlock.view import PathNode, status_of

# A listing's place is kept as its descriptor's offset, with numbers that no file system is likely to use.
_END = 1 << 30
# For `seekdir`, each entry also has a place of its own, counted from here.
_FIRST = 1 << 29
_MOST_UNFINISHED = 4096


class Listings:
    def __init__(self, paths: Paths, overlay: Overlay) -> None:
        self._paths = paths
        self._overlay = overlay
        self._unfinished: dict[int, list[bytes]] = {}
        self._last = _END

    def getdents(self, call: Call) -> int | None:
        folder, view = self._paths.open_file(call, call.args[0]), self._paths.view
        is_merged = folder.is_own and status_of(folder.lower)
        if not folder.is_folder or not (is_merged or folder.path in view.mounted_in or view.hides_in(folder)):
            return None
        theirs = borrow(call.thread, call.args[0])
        try:
            if (offset := os.lseek(theirs, 0, os.SEEK_CUR)) == _END:
                return 0
            # One that the kernel began, before anything in the folder was changed, is its to finish.
            left = self._unfinished.pop(offset, None) if offset else self._records(folder)
            if _FIRST < offset < _END and not (left := self._records(folder)[: _FIRST - offset]):
                return 0
            if left is None:
                return None
            data = bytearray()
            while left and len(data) + len(left[-1]) <= call.args[2] & 0xFFFFFFFF:
                data += left.pop()
            if not data:
                raise failure(errno.EINVAL)
            call.write(call.args[1], bytes(data))
            os.lseek(theirs, self._keep(left) if left else _END, os.SEEK_SET)
            return len(data)
        finally:
            os.close(theirs)

    def _keep(self, left: list[bytes]) -> int:
        if len(self._unfinished) >= _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._last += 1
        self._unfinished[self._last] = left
        return self._last

    def _records(self, folder: PathNode) -> list[bytes]:
        """The last comes first."""
        found: list[bytes] = []
        for name, node in {".": folder, "..": folder, **self._overlay.entries(folder)}.items():
            assert node.status is not None
            text = os.fsencode(name)
            size = (len(text) + 27) // 8 * 8
            fields = (node.status.st_ino, _FIRST + len(found) + 1, size, node.mode >> 12, text)
            found.append(struct.pack(f"=QqHB{size - 19}s", *fields))
        return found[::-1]
