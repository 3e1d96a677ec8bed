"""The sandbox's processes and their terminals, among all those of the machine."""

import contextlib
import errno
import fcntl
import os
import signal
import struct
from collections.abc import Iterator

from flowrun.sandbox.sandlock.calls import Call
from flowrun.sandbox.sandlock.kernel import borrow, failure, status_field

_NUMBER_OF_TERMINAL, _OPEN_OTHER_END, _SA_RESTART = 0x80045430, 0x5441, 0x10000000


def is_inside(thread: str) -> bool:
    """Landlock lets the launcher signal no other process than those, and itself."""
    try:
        os.kill(int(thread), 0)
        return int(status_field(thread, b"Tgid")) != os.getpid()
    except (OSError, OverflowError):
        return False


def restart_after_children(call: Call) -> None:
    """Adds SA_RESTART to a handler of SIGCHLD.

    Until the launcher has taken a call, a signal ends it. In dash, `test -d` then failed whenever a
    background job happened to end.
    """
    if action := call.args[1]:
        handler, flags = struct.unpack("QQ", call.read(action, 16))
        if handler > signal.SIG_IGN and not flags & _SA_RESTART:
            with contextlib.suppress(OSError):
                call.write(action + 8, struct.pack("Q", flags | _SA_RESTART))


def open_files(thread: int) -> Iterator[tuple[int, str]]:
    """Each descriptor, with the host's path for it."""
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{thread}/fd"):
            with contextlib.suppress(OSError):
                yield int(name), os.readlink(f"/proc/{thread}/fd/{name}")


def open_files_inside() -> Iterator[tuple[int, int, str]]:
    for process in map(int, filter(is_inside, filter(str.isdigit, os.listdir("/proc")))):
        yield from ((process, number, path) for number, path in open_files(process))


def open_terminal(number: int, flags: int) -> int:
    """/dev/pts/NUMBER, if a process of the sandbox holds its other end. The user's are there too."""
    for process, descriptor, path in open_files_inside():
        if path.endswith("/ptmx"):
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, held := borrow(process, descriptor))
                if int.from_bytes(fcntl.ioctl(held, _NUMBER_OF_TERMINAL, bytes(4)), "little") == number:
                    return fcntl.ioctl(held, _OPEN_OTHER_END, flags | os.O_NOCTTY)
    raise failure(errno.EACCES)
