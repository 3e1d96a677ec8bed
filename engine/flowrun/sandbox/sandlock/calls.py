"""A system call that waits for an answer, and the loop that gives them."""

import _thread
import contextlib
import ctypes
import errno
import fcntl
import os
import struct
import sys
from collections.abc import Callable, Mapping

from flowrun.sandbox.sandlock.kernel import LIBC, failure
from flowrun.sandbox.sandlock.numbers import NUMBERS

_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_AT_NUMBER, _AND_ANSWER, _SAME_PROCESSOR = 1, 2, 1
_REQUEST, _REPLY = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI")
_LONGEST_PATH = 4096
_Span = ctypes.c_size_t * 2
_ONE, _NO_FLAGS = ctypes.c_ulong(1), ctypes.c_ulong(0)
_text = ctypes.create_string_buffer(_LONGEST_PATH)
_mine, _theirs = _Span(ctypes.addressof(_text), _LONGEST_PATH), _Span()

ANSWERED = -1
"""The result of a responder that has answered by itself, or will."""


class Call:
    __slots__ = ("_id", "_listener", "args", "number", "thread")

    def __init__(self, listener: int, request: bytearray) -> None:
        fields = _REQUEST.unpack(request)
        self._listener, self._id = listener, fields[0]
        self.thread: int = fields[1]
        self.number: int = fields[2]
        self.args: tuple[int, ...] = fields[3:]

    def read(self, address: int, length: int) -> bytes:
        room = ctypes.create_string_buffer(length)
        self._copy(LIBC.process_vm_readv, room, address)
        return room.raw

    def write(self, address: int, data: bytes) -> None:
        self._copy(LIBC.process_vm_writev, ctypes.create_string_buffer(data, len(data)), address)

    def _copy(self, how: Callable[..., int], mine: ctypes.Array[ctypes.c_char], address: int) -> None:
        here, there = _Span(ctypes.addressof(mine), len(mine)), _Span(address, len(mine))
        if how(self.thread, here, _ONE, there, _ONE, _NO_FLAGS) != len(mine):
            raise failure(errno.EFAULT)

    def string(self, address: int) -> str:
        """For the loop's own thread alone, as it reads into one buffer. Most paths are short."""
        for length in (256, _LONGEST_PATH):
            _theirs[0], _theirs[1] = address, length
            got = LIBC.process_vm_readv(self.thread, _mine, _ONE, _theirs, _ONE, _NO_FLAGS)
            if len(text := _text.value) < got:
                return text.decode("utf-8", "surrogateescape")
        raise failure(errno.ENAMETOOLONG if got == _LONGEST_PATH else errno.EFAULT)

    def give(self, descriptor: int, flags: int) -> int:
        """Answers with a descriptor, which becomes the caller's."""
        try:
            request = struct.pack("QIIII", self._id, _AND_ANSWER, descriptor, 0, flags & os.O_CLOEXEC)
            fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)
        finally:
            os.close(descriptor)
        return ANSWERED

    def replace(self, number: int, descriptor: int, flags: int) -> None:
        """Makes the caller's descriptor `number` a duplicate of `descriptor`."""
        request = struct.pack("QIIII", self._id, _AT_NUMBER, descriptor, number, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)

    def answer(self, result: int | None, error: int = 0) -> None:
        try:  # noqa: SIM105, as this is on the path of every call
            fcntl.ioctl(self._listener, _SEND, _REPLY.pack(self._id, result or 0, -error, result is None))
        except FileNotFoundError:
            pass  # The caller was killed.

    def answer_by(self, responder: "Responder") -> None:
        try:
            if (result := responder(self)) != ANSWERED:
                self.answer(result)
        except OSError as error:
            self.answer(0, error.errno or errno.EPERM)
        except Exception as error:
            print(f"system call {self.number}: {error!r}", file=sys.stderr)
            self.answer(0, errno.EINVAL)

    def later(self, responder: "Responder") -> int:
        """For what may have to wait, so that other calls are answered meanwhile."""
        _thread.start_new_thread(self.answer_by, (responder,))
        return ANSWERED


Responder = Callable[[Call], int | None]
"""Gives the system call's result, or None to let the kernel run it. Raises OSError for its errno."""


def serve(
    listener: int,
    responders: Mapping[str, Responder],
    wait: Callable[[int], None],
    prepare: Callable[[Call], None],
) -> None:
    by_number = {NUMBERS[name]: one for name, one in responders.items() if name in NUMBERS}
    # The caller and the launcher take turns, which is several times quicker on one processor.
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _SAME_PROCESSOR)
    while True:
        wait(listener)
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, request)
        except (FileNotFoundError, InterruptedError):
            continue
        prepare(call := Call(listener, request))
        call.answer_by(by_number[call.number])
