"""The system calls that name a socket's address.

Landlock guards neither UDP nor a Unix socket's file. So each call is made here, on the caller's socket, with
a copy of the address that the caller can no longer change.
"""

import contextlib
import ctypes
import errno
import itertools
import os
import socket
import stat
import struct
from collections.abc import Callable
from functools import partial

from flowrun.sandbox.sandlock.calls import Call, Responder
from flowrun.sandbox.sandlock.kernel import (
    AT_SYMLINK_NOFOLLOW,
    LIBC,
    borrow,
    checked,
    failure,
    open_exactly,
    signed,
    system_call,
)
from flowrun.sandbox.sandlock.network import Network
from flowrun.sandbox.sandlock.numbers import NUMBERS
from flowrun.sandbox.sandlock.overlay import Overlay
from flowrun.sandbox.sandlock.paths import PLAIN, Paths
from flowrun.sandbox.sandlock.writing import masked

_UNIX = struct.pack("H", socket.AF_UNIX)
_MESSAGE, _CONTROL = struct.Struct("PIPNPNi0P"), struct.Struct("Nii")
_LONGEST_ADDRESS, _MOST_BYTES, _MOST_PARTS, _ZERO_COPY = 128, 4 << 20, 1024, 0x4000000

_Prepare = Callable[[Call, int, contextlib.ExitStack], Responder]
"""Gives what makes the call on a borrowed socket. What that needs open is left on the stack."""


class Sockets:
    def __init__(self, paths: Paths, overlay: Overlay, network: Network) -> None:
        self._paths = paths
        self._overlay = overlay
        self._network = network
        self._numbers = itertools.count()
        self._names: dict[bytes, bytes] = {}
        """The address that a command bound each socket to, by the one that the kernel has."""

    def responders(self) -> dict[str, Responder]:
        return {
            **dict.fromkeys(("socket", "socketpair"), self._network.socket),
            "listen": self._network.note_own,
            "bind": self._bind,
            **dict.fromkeys(("getsockname", "getpeername"), self._name),
            "connect": partial(self._make, self._connect),
            "sendto": partial(self._make, self._sendto),
            **dict.fromkeys(("sendmsg", "sendmmsg"), partial(self._make, self._sendmsg)),
        }

    def _bind(self, call: Call) -> int | None:
        address = _address(call, *call.args[1:3])
        if not (path := _file_of(address)):
            self._network.note_own(call)
            return None
        if (node := self._paths.find(call, PLAIN, AT_SYMLINK_NOFOLLOW, path)).host:
            raise failure(errno.EADDRINUSE)
        with contextlib.ExitStack() as stack:
            upper = stack.enter_context(self._overlay.making(node))
            theirs = _closing(stack, borrow(call.thread, call.args[0]))
            folder = _closing(stack, open_exactly(os.path.dirname(upper), os.O_PATH))
            # The upper path may be too long for an address.
            short = f"/proc/self/fd/{folder}/.flowrun-{os.getpid()}-{next(self._numbers)}"
            checked(LIBC.bind(theirs, bound := _address_of(short), len(bound)))
            os.chmod(short, masked(call, 0o777))
            os.rename(short, upper)
        self._names[bound] = _address_of(path)
        return 0

    def _name(self, call: Call) -> int | None:
        if not self._names:
            return None
        room, length = ctypes.create_string_buffer(_LONGEST_ADDRESS), ctypes.c_int(_LONGEST_ADDRESS)
        with contextlib.ExitStack() as stack:
            theirs = _closing(stack, borrow(call.thread, call.args[0]))
            system_call(call.number, theirs, room, ctypes.byref(length))
        if (given := self._names.get(room.raw[: length.value])) is None:
            return None
        call.write(call.args[1], given[: int.from_bytes(call.read(call.args[2], 4), "little")])
        call.write(call.args[2], struct.pack("i", len(given)))
        return 0

    def _make(self, prepare: _Prepare, call: Call) -> int | None:
        with contextlib.ExitStack() as stack:
            theirs = _closing(stack, borrow(call.thread, call.args[0]))
            make = prepare(call, theirs, stack)
            held = stack.pop_all()

        def finish(call: Call) -> int | None:
            with held:
                return make(call)

        # Even for a socket that does not block, since another thread of the caller's may change that.
        return call.later(finish)

    def _allowed(
        self, call: Call, theirs: int, stack: contextlib.ExitStack, address: bytes, *, lasting: bool
    ) -> bytes:
        """The address that the kernel is given for a command's."""
        if path := _file_of(address):
            path = _file_of(self._names.get(_address_of(path), address))
            node = self._paths.find(call, PLAIN, 0, path).existing()
            if not (node.is_own and stat.S_ISSOCK(node.mode)):
                raise failure(errno.ECONNREFUSED)
            return _address_of(f"/proc/self/fd/{_closing(stack, open_exactly(node.host, os.O_PATH))}")
        # With no family, connect undoes a connection, but a datagram takes the address for IPv4.
        is_undoing = lasting and address[:2] == bytes(2)
        if (
            address
            and not is_undoing
            and _option(theirs, socket.SO_DOMAIN) in (socket.AF_INET, socket.AF_INET6)
        ):
            is_stream = _option(theirs, socket.SO_TYPE) == socket.SOCK_STREAM
            if not is_stream:
                self._network.note_own(call)
            self._network.check(address, is_stream=is_stream, lasting=lasting)
        return address

    def _connect(self, call: Call, theirs: int, stack: contextlib.ExitStack) -> Responder:
        address = self._allowed(call, theirs, stack, _address(call, *call.args[1:3]), lasting=True)
        return lambda _: checked(LIBC.connect(theirs, address, len(address)))

    def _sendto(self, call: Call, theirs: int, stack: contextlib.ExitStack) -> Responder:
        address = self._allowed(call, theirs, stack, _address(call, *call.args[4:6]), lasting=False)
        data = call.read(call.args[1], min(call.args[2], _MOST_BYTES))
        return lambda _: _send(theirs, address, data, b"", call.args[3])

    def _sendmsg(self, call: Call, theirs: int, stack: contextlib.ExitStack) -> Responder:
        """Of several messages it sends the first, and the caller comes again with the rest."""
        is_several = call.number == NUMBERS["sendmmsg"]
        if is_several and not signed(call.args[2]):
            return lambda _: 0
        name, length, parts, count, extras, size, _ = _MESSAGE.unpack(call.read(call.args[1], _MESSAGE.size))
        if count > _MOST_PARTS or size > _MOST_BYTES:
            raise failure(errno.EMSGSIZE)
        address = self._allowed(call, theirs, stack, _address(call, name, length), lasting=False)
        data = bytearray()
        for start, length in struct.iter_unpack("PN", call.read(parts, 16 * count)):
            data += call.read(start, min(length, _MOST_BYTES - len(data)))
        control = _as_mine(call, stack, bytearray(call.read(extras, size)))

        def send(call: Call) -> int:
            sent = _send(theirs, address, bytes(data), control, call.args[2 + is_several])
            if is_several:
                call.write(call.args[1] + _MESSAGE.size, struct.pack("I", sent))
            return 1 if is_several else sent

        return send


def _as_mine(call: Call, stack: contextlib.ExitStack, control: bytearray) -> bytes:
    """A message's descriptors and process id, as they must be for the launcher to send them."""
    at = 0
    while at + _CONTROL.size <= len(control):
        length, level, kind = _CONTROL.unpack_from(control, at)
        if not _CONTROL.size <= length <= len(control) - at:
            raise failure(errno.EINVAL)
        if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
            for one in range(at + _CONTROL.size, at + length - 3, 4):
                mine = _closing(stack, borrow(call.thread, *struct.unpack_from("i", control, one)))
                struct.pack_into("i", control, one, mine)
        elif (level, kind) == (socket.SOL_SOCKET, socket.SCM_CREDENTIALS):
            struct.pack_into("i", control, at + _CONTROL.size, os.getpid())
        at += (length + 7) // 8 * 8
    return bytes(control)


def _send(descriptor: int, address: bytes, data: bytes, control: bytes, flags: int) -> int:
    part = struct.pack("PN", _place(data), len(data))
    message = _MESSAGE.pack(_place(address), len(address), _place(part), 1, _place(control), len(control), 0)
    return system_call(NUMBERS["sendmsg"], descriptor, message, signed(flags) & ~_ZERO_COPY)


def _place(data: bytes) -> int:
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0 if data else 0


def _option(descriptor: int, name: int) -> int:
    value, size = ctypes.c_int(), ctypes.c_int(4)
    checked(LIBC.getsockopt(descriptor, socket.SOL_SOCKET, name, ctypes.byref(value), ctypes.byref(size)))
    return value.value


def _address(call: Call, start: int, length: int) -> bytes:
    return call.read(start, min(length & 0xFFFFFFFF, _LONGEST_ADDRESS)) if start else b""


def _file_of(address: bytes) -> str:
    """Empty unless it is a Unix socket's with a path."""
    return os.fsdecode(address[2:].partition(b"\0")[0]) if address.startswith(_UNIX) else ""


def _address_of(path: str) -> bytes:
    return _UNIX + os.fsencode(path) + b"\0"


def _closing(stack: contextlib.ExitStack, descriptor: int) -> int:
    stack.callback(os.close, descriptor)
    return descriptor
