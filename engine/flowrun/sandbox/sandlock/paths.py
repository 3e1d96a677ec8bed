"""The paths in a system call's arguments."""

import errno
import os

from flowrun.sandbox.sandlock.calls import Call
from flowrun.sandbox.sandlock.kernel import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, failure
from flowrun.sandbox.sandlock.redirect import Redirects
from flowrun.sandbox.sandlock.view import PathNode, View, link_to

Spot = tuple[int | None, int]
"""Which arguments of a system call are a descriptor and a path that counts from it."""
PLAIN: Spot = (None, 0)
AT: Spot = (0, 1)


class Paths:
    def __init__(self, view: View, plain: tuple[str, ...]) -> None:
        """Under the folders of `plain`, the kernel finds just what the view holds."""
        self.view = view
        self.redirects = Redirects()
        self._plain = tuple(f"{folder}/" for folder in plain)

    def is_plain(self, path: str) -> bool:
        return path.startswith(self._plain) and "/.." not in path

    def find(self, call: Call, spot: Spot, flags: int = 0, path: str | None = None) -> PathNode:
        """`flags` are those of the calls that end in "at". `path` saves reading it again."""
        path = call.string(call.args[spot[1]]) if path is None else path
        start = AT_FDCWD if spot[0] is None else call.args[spot[0]]
        if not path and flags & AT_EMPTY_PATH:
            return self.open_file(call, start)
        known = self.view.path_of(self.view.absolute(call.thread, start, path))
        return self.view.resolve(known, call.thread, not flags & AT_SYMLINK_NOFOLLOW)

    def entry(self, call: Call, spot: Spot) -> PathNode:
        """For calls that make, move or remove a name. Not even a slash after it makes them follow a link."""
        path = call.string(call.args[spot[1]])
        node = self.find(call, spot, AT_SYMLINK_NOFOLLOW, path.rstrip("/") or path)
        if path.endswith("/") and node.host and not node.is_folder:
            raise failure(errno.ENOTDIR)
        return node

    def open_file(self, call: Call, descriptor: int) -> PathNode:
        link = link_to(call.thread, descriptor)
        try:
            path = os.readlink(link)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None
        if path.startswith("/") and not path.endswith(" (deleted)"):
            return self.view.resolve(self.view.path_now(path), call.thread, False)
        return PathNode(link, link, None)

    def kernel_finds(self, call: Call, spot: Spot, path: str, host: str, follow: bool = True) -> bool:
        """Whether the caller's own path leads to `host` without the view."""
        if not path.startswith("/"):
            start = link_to(call.thread, AT_FDCWD if spot[0] is None else call.args[spot[0]])
            path = f"{start}/{path}" if path else start
        try:
            return os.path.samestat(*(os.stat(one, follow_symlinks=follow) for one in (path, host)))
        except OSError:
            return False

    def hand_over(self, call: Call, spot: Spot, path: str, host: str, follow: bool = True) -> int | None:
        """Has the kernel make the call on `host`."""
        if self.redirects.is_second_try(call) or self.kernel_finds(call, spot, path, host, follow):
            return None
        return self.redirects.send(call, {spot[1]: host})
