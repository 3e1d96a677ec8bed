"""The engine's end of a process that the fork server makes."""

import asyncio
import atexit
import contextlib
import marshal
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

_BOOT = "import sys; sys.path += sys.argv[1:]; from flowrun.core.processes.server import main; main()"
_EXIT_SECONDS = 1

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The event loop's end, and the child's. That one blocks, whatever default timeout a program has set."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    theirs.setblocking(True)
    return ours, theirs


class Child:
    """It has no environment, and a terminal's Ctrl-C does not reach it."""

    def __init__(self, stdin: _Streams, stdout: _Streams, channel: socket.socket) -> None:
        self.stdin, self.stdout = stdin[1], stdout[0]
        self._pipes = (stdin[1], stdout[1])
        self._channel = channel
        self._ending = asyncio.create_task(_read_all(channel))
        self._ending.add_done_callback(lambda _: channel.close())

    @classmethod
    async def start(cls, module: str, *arguments: str | float, preload: Sequence[str] = ()) -> Self:
        """Calls `module.main(stdin, *arguments)` there. The server keeps `preload` for later children.

        Raises OSError.
        """
        with contextlib.ExitStack() as on_failure:
            ours, theirs = [], []
            with contextlib.ExitStack() as handed_over:
                # One for each direction, or a failed write would lose what the child said before it ended.
                for _ in range(3):
                    near, far = socket_pair()
                    ours.append(on_failure.enter_context(near))
                    theirs.append(handed_over.enter_context(far).fileno())
                ours[-1].sendall(marshal.dumps((module, arguments, tuple(preload))))
                _SERVER.send(theirs)
            streams = []
            for near in ours[:2]:
                streams.append(await asyncio.open_unix_connection(sock=near))
                on_failure.callback(streams[-1][1].close)
            on_failure.pop_all()
        return cls(streams[0], streams[1], ours[2])

    @property
    def running(self) -> bool:
        return not self._ending.done()

    async def ending(self) -> tuple[int | None, str]:
        """Waits for its exit code, which is None if the server gave none, and its last line of errors."""
        said, _, code = (await asyncio.shield(self._ending)).partition(b"\0")
        return int(code) if code else None, said.decode(errors="replace").strip().rpartition("\n")[2]

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    async def close(self) -> None:
        """Kills it, and waits until it is gone."""
        self.kill()
        for pipe in self._pipes:
            pipe.transport.abort()
        await asyncio.shield(self._ending)


async def _read_all(channel: socket.socket) -> bytes:
    """Not with a StreamReader, which drops what it holds when the connection is reset."""
    said = bytearray()
    with contextlib.suppress(OSError):
        while more := await asyncio.get_running_loop().sock_recv(channel, 4096):
            said += more
    return bytes(said)


class _Server:
    """Started when first needed, and again if it has died. It keeps nothing of any run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._user = (0, 0)
        atexit.register(self._stop)
        os.register_at_fork(after_in_child=self._disown)

    def send(self, streams: list[int]) -> None:
        with self._lock:
            # A program that gives up root must not keep root's helpers.
            user = (os.geteuid(), os.getegid())
            if self._running is None or self._running[0].poll() is not None or user != self._user:
                self._stop()
                self._running, self._user = _launch(streams), user
            else:
                socket.send_fds(self._running[1], [b"!"], streams)

    def _disown(self) -> None:
        """A fork of the host starts a server of its own."""
        self._lock = threading.Lock()
        running, self._running = self._running, None
        if running:
            running[1].close()
            # Popen learns that the process is not ours, and does not warn of it.
            running[0].poll()

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[1].close()
            # Waited for, so that its children's time counts as this process's.
            with contextlib.suppress(subprocess.TimeoutExpired):
                running[0].wait(_EXIT_SECONDS)


def _launch(streams: list[int]) -> tuple[subprocess.Popen[bytes], socket.socket]:
    search_path = [str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)]
    control, theirs = socket_pair()
    control.setblocking(True)
    with theirs, contextlib.ExitStack() as on_failure:
        on_failure.enter_context(control)
        socket.send_fds(control, [b"!"], streams)
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, *search_path],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=streams[-1],
            env={},
            cwd="/",
            # Not a session of its own, in which Linux would weigh a helper's niceness against no one.
            process_group=0,
        )
        on_failure.pop_all()
    return process, control


_SERVER = _Server()
