"""The sandbox's processes and their terminals, among all those of the machine."""

import contextlib
import errno
import fcntl
import os

from flowrun.sandbox.sandlock.kernel import borrow, failure, status_field

_NUMBER_OF_TERMINAL, _OPEN_OTHER_END = 0x80045430, 0x5441


def is_inside(thread: str) -> bool:
    """Landlock lets the launcher signal no other process than those, and itself."""
    try:
        os.kill(int(thread), 0)
        return int(status_field(thread, b"Tgid")) != os.getpid()
    except (OSError, OverflowError):
        return False


def open_terminal(number: int, caller: int, flags: int) -> int:
    """/dev/pts/NUMBER, if a process of the sandbox holds its other end. The user's are there too."""
    for process in (str(caller), *filter(str.isdigit, os.listdir("/proc"))):
        for name in os.listdir(f"/proc/{process}/fd") if is_inside(process) else ():
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{process}/fd/{name}").endswith("/ptmx"):
                    held = borrow(int(process), int(name))
                    try:
                        if (
                            int.from_bytes(fcntl.ioctl(held, _NUMBER_OF_TERMINAL, bytes(4)), "little")
                            == number
                        ):
                            return fcntl.ioctl(held, _OPEN_OTHER_END, flags | os.O_NOCTTY)
                    finally:
                        os.close(held)
    raise failure(errno.EACCES)
