"""Has the kernel make a system call with other arguments.

No process can start a program or enter a folder for another, and seccomp cannot change a call. So the caller
is traced for a moment, and starts the call anew with registers that point to what was written for it.
"""

import contextlib
import ctypes
import errno
import os
import resource
import struct
from collections.abc import Mapping

from flowrun.sandbox.sandlock.calls import ANSWERED, Call
from flowrun.sandbox.sandlock.kernel import IS_X86, failure, system_call
from flowrun.sandbox.sandlock.numbers import NUMBERS

_DETACH, _STEP, _GET_REGISTERS, _SET_REGISTERS, _SEIZE, _INTERRUPT = 17, 24, 0x4204, 0x4205, 0x4206, 0x4207
_MARK_STEPS, _AT_STEP, _ANY_THREAD, _START_ANEW = 1, 0x85, 0x40000000, 513
_ARGUMENTS, _REGISTERS = ((14, 13, 12), 27) if IS_X86 else ((0, 1, 2), 34)
_STACK_START, _LARGEST_STACK = 25, 64 << 20

Argument = str | list[str | int]
"""A string, or a list of strings and of addresses of the caller's own strings."""


class Redirects:
    def __init__(self) -> None:
        self._expected: dict[int, tuple[int, int]] = {}
        self._used = 0

    def is_second_try(self, call: Call) -> bool:
        expected = self._expected.get(call.thread)
        if expected is None or call.args[expected[0]] != expected[1]:
            return False
        del self._expected[call.thread]
        return True

    def send(self, call: Call, replaced: Mapping[int, Argument]) -> int:
        start = self._free_memory(call.thread)
        data = bytearray()

        def place(one: Argument | int) -> int:
            if isinstance(one, int):
                return one
            if isinstance(one, str):
                packed = os.fsencode(one) + b"\0"
            else:
                packed = struct.pack(f"{len(one) + 1}Q", *map(place, one), 0)
            address = start + len(data)
            data.extend(packed + bytes(-len(packed) % 8))
            return address

        addresses = {at: place(one) for at, one in replaced.items()}
        self._used += len(data)
        # Unlike process_vm_writev, this makes the stack grow.
        with open(f"/proc/{call.thread}/mem", "wb", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, start)
        self._expected[call.thread] = next(iter(addresses.items()))
        return call.later(lambda call: _start_anew(call, addresses))

    def _free_memory(self, thread: int) -> int:
        """Far down the main stack, since a thread's own may have no room. Threads get different places."""
        with open(f"/proc/{thread}/stat", "rb") as file:
            top = int(file.read().rpartition(b")")[2].split()[_STACK_START])
        limits = (resource.prlimit(one, resource.RLIMIT_STACK)[0] for one in (0, thread))
        size = min(_LARGEST_STACK, *(one if one > 0 else _LARGEST_STACK for one in limits))
        return (top - size * 3 // 4 + self._used % (size // 16)) & ~7


def _start_anew(call: Call, addresses: Mapping[int, int]) -> int:
    thread = call.thread
    _trace(_SEIZE, thread, _MARK_STEPS)
    _trace(_INTERRUPT, thread)
    call.answer(0, _START_ANEW)
    with contextlib.suppress(OSError):
        signal = _wait(thread)
        before = _set(thread, addresses)
        # The caller may count on its registers afterwards. A new program has none to put back.
        if call.number not in (NUMBERS["execve"], NUMBERS["execveat"]):
            held = signal
            for _ in ("it enters the call", "it leaves the call"):
                while True:
                    _trace(_STEP, thread)
                    if (signal := _wait(thread)) == _AT_STEP:
                        break
                    held = signal or held
            # On arm64 the first register now holds the result.
            _set(thread, {at: value for at, value in before.items() if IS_X86 or at})
            signal = held
        _trace(_DETACH, thread, signal)
    return ANSWERED


def _trace(request: int, thread: int, data: object = 0, address: int = 0) -> None:
    system_call(NUMBERS["ptrace"], request, thread, address, data)


def _wait(thread: int) -> int:
    """The signal that stopped it, if any did."""
    status = os.waitpid(thread, _ANY_THREAD)[1]
    if not os.WIFSTOPPED(status):
        raise failure(errno.ESRCH)
    return 0 if status >> 16 else os.WSTOPSIG(status)


def _set(thread: int, values: Mapping[int, int]) -> dict[int, int]:
    """Gives the values that these arguments had."""
    registers = (ctypes.c_uint64 * _REGISTERS)()
    span = (ctypes.c_size_t * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    _trace(_GET_REGISTERS, thread, span, address=1)
    before = {at: registers[_ARGUMENTS[at]] for at in values}
    for at, value in values.items():
        registers[_ARGUMENTS[at]] = value
    _trace(_SET_REGISTERS, thread, span, address=1)
    return before
