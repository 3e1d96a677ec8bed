"""Starts the tests of this folder in a new network namespace, which has nothing but loopback."""

import fcntl
import socket
import struct
import sys

import pytest

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def bring_loopback_up():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this network has more than loopback"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


if __name__ == "__main__":
    bring_loopback_up()
    sys.exit(pytest.main(["-q", "-o", "testpaths=tests/installed", *sys.argv[1:]]))
