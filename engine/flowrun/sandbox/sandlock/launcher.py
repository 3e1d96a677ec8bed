"""The process that confines the supervisor, and answers the system calls of all that runs under it.

It has flowrun's socket as standard input, hands that to the supervisor, and ends with either of them.
"""

import _thread
import contextlib
import json
import os
import select
import socket
import sys
from collections.abc import Iterable

import sandlock

from flowrun.sandbox import supervisor
from flowrun.sandbox.sandlock import filter
from flowrun.sandbox.sandlock.calls import serve
from flowrun.sandbox.sandlock.descriptors import OpenFiles
from flowrun.sandbox.sandlock.kernel import borrow, give_up_privileges
from flowrun.sandbox.sandlock.listing import Listings
from flowrun.sandbox.sandlock.network import Network
from flowrun.sandbox.sandlock.overlay import Overlay
from flowrun.sandbox.sandlock.paths import Paths
from flowrun.sandbox.sandlock.processes import restart_after_children
from flowrun.sandbox.sandlock.programs import Programs
from flowrun.sandbox.sandlock.reading import Reading
from flowrun.sandbox.sandlock.sockets import Sockets
from flowrun.sandbox.sandlock.view import View
from flowrun.sandbox.sandlock.writing import Writing


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        given = json.load(file)
    view = View(
        {at: tuple(sides) for at, sides in given["mounts"].items()}, given["hidden"], given["origins"]
    )
    descriptors = OpenFiles()
    paths, overlay = Paths(view, tuple(given["plain"])), Overlay(view, descriptors, given["untouched"])
    responders = {
        "rt_sigaction": restart_after_children,
        "getdents64": Listings(paths, overlay).getdents,
        **Reading(paths, overlay).responders(),
        **Writing(paths, overlay, tuple(given["own"])).responders(),
        **Programs(paths, given["granted"], given["programs"], given["stale"]).responders(),
        **Sockets(
            paths, overlay, Network(given["network"], given["services"], given["offline"])
        ).responders(),
    }
    try:
        give_up_privileges(but_file_modes=True)
        _confine(*given["launcher's rights"])
        supervisor.adopt_orphans()
        child, listener = _start_supervisor(given["commands' rights"], responders)
    except (OSError, sandlock.SandlockError) as error:
        sys.exit(f"the kernel refused Landlock, seccomp or pidfd_getfd: {error}")
    os.umask(0)
    _thread.start_new_thread(_end_with, (child,))
    serve(listener, responders, descriptors.wait, descriptors.catch_up)


def _confine(readable: list[str], writable: list[str]) -> None:
    """Landlock also keeps the processes and abstract sockets outside out of reach."""
    with contextlib.ExitStack() as stack:

        def names(paths: list[str]) -> list[str]:
            # A rule for a symlink would hold for wherever it leads.
            found = [one for one in paths if os.path.lexists(one) and not os.path.islink(one)]
            return [one if one.isprintable() else by_descriptor(one) for one in found]

        def by_descriptor(path: str) -> str:
            """sandlock takes UTF-8 only."""
            stack.callback(os.close, descriptor := os.open(path, os.O_PATH))
            return f"/proc/self/fd/{descriptor}"

        sandlock.confine(sandlock.Sandbox(fs_readable=names(readable), fs_writable=names(writable)))


def _start_supervisor(rights: list[list[str]], answered: Iterable[str]) -> tuple[int, int]:
    """Gives its process id, and the descriptor on which system calls arrive."""
    mine, theirs = socket.socketpair()
    if child := os.fork():
        theirs.close()
        with mine:
            if not (number := mine.recv(16)):
                sys.exit(1)
            listener = borrow(child, int(number))
            mine.send(b"!")
        return child, listener
    mine.close()
    give_up_privileges(but_file_modes=False)
    _confine(*rights)
    listener = filter.install(answered)
    with theirs:
        theirs.send(b"%d" % listener)
        if not theirs.recv(1):
            os._exit(1)
    # Whoever holds it can answer for the launcher.
    os.close(listener)
    supervisor.main()
    os._exit(0)


def _end_with(child: int) -> None:
    try:
        watch = select.poll()
        watch.register(0, select.POLLRDHUP)
        watch.register(os.pidfd_open(child), select.POLLIN)
        watch.poll()
        supervisor.end_descendants()
    finally:
        os._exit(0)
