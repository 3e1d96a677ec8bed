"""Plain functions as handlers of the system calls that sandlock itself would let through."""

import ctypes
import errno
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

LIBC = ctypes.CDLL(None, use_errno=True)
# Newer than sandlock's table of names, and numbered alike on every architecture.
_NUMBERS = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469}
# The rest of what it has no name for, as (x86-64, the generic table of arm64 and riscv64).
_BY_MACHINE = {
    "fchmod": (91, 52),
    "fchown": (93, 55),
    "fsetxattr": (190, 7),
    "fremovexattr": (199, 16),
    "creat": (85, None),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
}
_OLD = {
    *("open", "stat", "lstat", "access", "readlink", "mkdir", "rmdir", "unlink", "rename", "link", "symlink"),
    *("chmod", "chown", "lchown", "mknod", "renameat"),
}
"""System calls that only x86-64 is sure to have."""


class SystemCall(Protocol):
    """sandlock's HandlerCtx."""

    pid: int
    syscall_nr: int
    args: tuple[int, ...]

    def read(self, address: int, length: int) -> bytes | None: ...

    def write(self, address: int, data: bytes) -> bool: ...


@dataclass(frozen=True, slots=True)
class Descriptor:
    """A result that becomes a descriptor of the caller's."""

    number: int
    flags: int = 0


Responder = Callable[[SystemCall], int | Descriptor | None]
"""Gives the system call's result, or None to let the kernel run it. Raises OSError for its errno."""


def read(call: SystemCall, address: int, length: int) -> bytes:
    data = call.read(address, length)
    if data is None:
        raise OSError(errno.EFAULT, "")
    return data


def read_string(call: SystemCall, address: int) -> str:
    """Page by page, since the one after the string may not be mapped."""
    text = b""
    while b"\0" not in text:
        if len(text) > 4096:
            raise OSError(errno.ENAMETOOLONG, "")
        text += read(call, address + len(text), min(512, 4096 - (address + len(text)) % 4096))
    return os.fsdecode(text.partition(b"\0")[0])


def checked(result: int) -> int:
    """What a function of LIBC returned, unless it failed."""
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def signed(argument: int) -> int:
    return (argument & 0xFFFFFFFF ^ 0x80000000) - 0x80000000


def handlers(answers: Mapping[str, Responder]) -> list[tuple[str | int, Any]]:
    from sandlock.handler import ExceptionPolicy, Handler, NotifAction

    class Quick(Handler):  # type: ignore[misc]
        on_exception = ExceptionPolicy.DENY_EPERM

        def __init__(self, answer: Responder) -> None:
            self._answer = answer

        def handle(self, call: SystemCall) -> Any:
            try:
                result = self._answer(call)
            except OSError as error:
                return NotifAction.errno(error.errno or errno.EPERM)
            if isinstance(result, Descriptor):
                return NotifAction.inject_fd_send(result.number, result.flags)
            return NotifAction.continue_() if result is None else NotifAction.returns(result)

    class Waiting(Quick):
        """Runs on a thread of its own, so that other system calls are answered meanwhile."""

        async def handle(self, call: SystemCall) -> Any:
            return super().handle(call)

    is_x86 = os.uname().machine == "x86_64"
    keys = {name: None for name in _OLD if not is_x86} | _NUMBERS
    keys |= {name: numbers[not is_x86] for name, numbers in _BY_MACHINE.items()}
    return [
        (key, (Waiting if name == "connect" else Quick)(answer))
        for name, answer in answers.items()
        if (key := keys.get(name, name)) is not None
    ]
