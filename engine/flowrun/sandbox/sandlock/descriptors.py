"""Moves descriptors from a real file to its copy, so that their holders see later writes and share locks.

A process can be given a descriptor only while it waits for an answer, so each is moved at its next call.
"""

import contextlib
import fcntl
import os
import select
import time

from flowrun.sandbox.sandlock.calls import Call
from flowrun.sandbox.sandlock.kernel import borrow, open_exactly
from flowrun.sandbox.sandlock.processes import open_files, open_files_inside
from flowrun.sandbox.sandlock.view import PathNode

_IS_DUPLICATE, _SWEEP_SECONDS = 1027, 0.05


class _Move:
    """Duplicates share an offset and a lock, so all those of `old` become duplicates of `new`."""

    def __init__(self, old: int, copy: str) -> None:
        self.new = open_exactly(copy, fcntl.fcntl(old, fcntl.F_GETFL))
        self.old = os.dup(old)
        self.offset = 0


class OpenFiles:
    def __init__(self) -> None:
        self.opened: set[int] = set()
        """The inodes of the real files that commands have opened. Nobody holds any other."""
        self._moves: list[_Move] = []
        self._up_to_date: set[int] = set()
        self._next_sweep = 0.0
        self._call: Call

    def holding(self, real: PathNode) -> list[tuple[int, int]]:
        """Each process that has a real file open, with the descriptor."""
        if real.is_own or real.status is None or real.status.st_ino not in self.opened:
            return []
        return [(process, number) for process, number, path in open_files_inside() if path == real.host]

    def move(self, held: list[tuple[int, int]], copy: str) -> None:
        for process, number in held:
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, old := borrow(process, number))
                if not self._move_of(process, number) and not fcntl.fcntl(old, fcntl.F_GETFL) & os.O_PATH:
                    self._moves.append(_Move(old, copy))
                    self._up_to_date.clear()
        self.catch_up(self._call)

    def catch_up(self, call: Call) -> None:
        """Before each call is answered."""
        self._call = call
        if not self._moves or call.thread in self._up_to_date:
            return
        self._up_to_date.add(call.thread)
        for number, _ in open_files(call.thread):
            if move := self._move_of(call.thread, number):
                with contextlib.suppress(OSError):
                    if (offset := os.lseek(move.old, 0, os.SEEK_CUR)) != move.offset:
                        move.offset = os.lseek(move.new, offset, os.SEEK_SET)
                    call.replace(number, move.new, _flags(call.thread, number))

    def wait(self, listener: int) -> None:
        """Sweeps until the next call arrives, since a process may be waiting for a lock that a move holds."""
        while self._moves:
            if time.monotonic() > self._next_sweep:
                self.sweep()
            if select.select([listener], [], [], _SWEEP_SECONDS)[0]:
                return

    def sweep(self) -> None:
        """Lets go of the moves that no process is left to make."""
        if not self._moves:
            return
        real = {os.readlink(f"/proc/self/fd/{move.old}") for move in self._moves}
        needed = {self._move_of(one, number) for one, number, path in open_files_inside() if path in real}
        for move in set(self._moves) - needed:
            self._moves.remove(move)
            os.close(move.old)
            os.close(move.new)
        self._up_to_date.clear()
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS

    def _move_of(self, thread: int, number: int) -> _Move | None:
        try:
            theirs = borrow(thread, number)
        except OSError:
            return None
        try:
            return next((one for one in self._moves if fcntl.fcntl(one.old, _IS_DUPLICATE, theirs)), None)
        finally:
            os.close(theirs)


def _flags(thread: int, number: int) -> int:
    """Only /proc tells whether another process's descriptor closes when it starts a program."""
    with open(f"/proc/{thread}/fdinfo/{number}", "rb") as file:
        return int(file.read().partition(b"flags:")[2].split()[0], 8)
