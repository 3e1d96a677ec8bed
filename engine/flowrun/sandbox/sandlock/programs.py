"""The system calls that start a program or enter a folder."""

import contextlib
import errno
import json
import os
import re
import stat
from collections.abc import Collection

from flowrun.sandbox.sandlock.calls import Call, Responder
from flowrun.sandbox.sandlock.kernel import failure, open_exactly, signed
from flowrun.sandbox.sandlock.overlay import copy_file
from flowrun.sandbox.sandlock.paths import AT, PLAIN, Paths, Spot
from flowrun.sandbox.sandlock.redirect import Argument
from flowrun.sandbox.sandlock.view import PathNode, ancestry, status_of

_FIRST_LINE = re.compile(rb"#![ \t]*([^ \t\n\0]+)[ \t]*([^\n\0]*?)[ \t]*(?:[\n\0]|\Z)")
_MOST_INTERPRETERS, _PAGE = 5, 4096


class Programs:
    def __init__(self, paths: Paths, granted: Collection[str], copies: str, stale: str) -> None:
        """The kernel may read what is under `granted`. Any other real program is started from `copies`.

        flowrun makes the file `stale` before each command, with what `View.refresh` takes.
        """
        self._paths = paths
        self._granted = set(granted)
        self._copies = copies
        self._stale = stale

    def responders(self) -> dict[str, Responder]:
        return {
            "chdir": self._enter,
            "execve": lambda call: self._start(call, PLAIN, 0),
            "execveat": lambda call: self._start(call, AT, call.args[4]),
        }

    def _enter(self, call: Call) -> int | None:
        # Each command begins with this call.
        with contextlib.suppress(FileNotFoundError):
            os.rename(self._stale, taken := f"{self._stale}.taken")
            with open(taken, "rb") as file:
                self._paths.view.refresh(*json.load(file))
        if self._paths.redirects.is_second_try(call):
            return None
        path = call.string(call.args[0])
        return self._paths.hand_over(
            call, PLAIN, path, self._paths.find(call, PLAIN, 0, path).existing().entrance
        )

    def _start(self, call: Call, spot: Spot, flags: int) -> int | None:
        paths = self._paths
        if paths.redirects.is_second_try(call):
            return None
        given = path = call.string(call.args[spot[1]])
        node = paths.find(call, spot, flags, path).existing()
        if not stat.S_ISREG(node.mode):
            return paths.hand_over(call, spot, path, node.host)
        if spot == AT and not path.startswith("/") and signed(call.args[0]) >= 0:
            path = node.path
        as_it_is = self._is_readable(node) and paths.kernel_finds(call, spot, given, node.host)
        # The kernel would look for a script's interpreter among the real files, and tell it the host's path.
        words, interpreters = [path], 0
        while line := _interpreter(node):
            if (interpreters := interpreters + 1) > _MOST_INTERPRETERS:
                raise failure(errno.ELOOP)
            words[:0] = line
            node = paths.find(call, PLAIN, 0, line[0]).existing()
            as_it_is &= self._is_readable(node) and paths.kernel_finds(call, PLAIN, line[0], node.host)
        if as_it_is:
            return None
        replaced: dict[int, Argument] = {spot[1]: node.host if self._is_readable(node) else self._copy(node)}
        if interpreters:
            replaced[spot[1] + 1] = [*words, *_addresses(call, call.args[spot[1] + 1])[1:]]
        return paths.redirects.send(call, replaced)

    def _is_readable(self, node: PathNode) -> bool:
        return node.is_own or not self._granted.isdisjoint(ancestry(node.host))

    def _copy(self, node: PathNode) -> str:
        copy = self._copies + node.path
        if (made := status_of(copy)) and node.status:
            is_alike = (made.st_size, made.st_mtime_ns) == (node.status.st_size, node.status.st_mtime_ns)
            if is_alike and made.st_ctime_ns > node.status.st_ctime_ns:
                return copy
            os.unlink(copy)
        for folder in reversed([*ancestry(node.path)][1:]):
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._copies + folder, 0o700)
        copy_file(node.host, copy)
        return copy


def _interpreter(program: PathNode) -> list[str]:
    """The one or two words after a script's #!."""
    if not stat.S_ISREG(program.mode) or not os.access(program.host, os.X_OK, effective_ids=True):
        raise failure(errno.EACCES)
    descriptor = open_exactly(program.host, os.O_RDONLY)
    try:
        found = _FIRST_LINE.match(os.read(descriptor, 255))
    finally:
        os.close(descriptor)
    return [os.fsdecode(word) for word in found.groups() if word] if found else []


def _addresses(call: Call, start: int) -> list[int]:
    """Those of a list that ends with 0. Page by page, since the one after it may not be mapped."""
    found: list[int] = []
    while start:
        page = memoryview(call.read(start, (_PAGE - start % _PAGE + 7) // 8 * 8)).cast("Q").tolist()
        if 0 in page:
            return found + page[: page.index(0)]
        found += page
        start += 8 * len(page)
    return found
