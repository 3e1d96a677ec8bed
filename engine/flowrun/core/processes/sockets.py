"""Sockets that lead to a child process."""

import socket


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The event loop's end, and the child's. That one blocks, whatever default timeout a program has set."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    theirs.setblocking(True)
    return ours, theirs
