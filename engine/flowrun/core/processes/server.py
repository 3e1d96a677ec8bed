"""The fork server. A fork costs a fraction of starting Python, and each child is still a fresh process.

multiprocessing has one too, but that one keeps the host's environment and imports its `__main__` again.

Standard input is a socket. Each message there carries three descriptors: a child's standard input and
output, and its channel. The channel brings the request, is the child's standard error, and at last gets a
NUL and the exit code. The child is killed when the other end of its channel is shut, or the host is gone.
"""

import contextlib
import gc
import importlib
import marshal
import os
import selectors
import signal
import socket
import sys
from collections.abc import Sequence

_HOST_CHECK_SECONDS = 0.5


class _Server:
    def __init__(self) -> None:
        self._channels: dict[int, int] = {}
        self._selector = selectors.DefaultSelector()

    def serve(self) -> None:
        control, host = socket.socket(fileno=0), os.getppid()
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for descriptor in (0, woken):
            self._selector.register(descriptor, selectors.EVENT_READ)
        while self._channels or 0 in self._selector.get_map():
            events = self._selector.select(_HOST_CHECK_SECONDS if self._channels else None)
            ready = {key.fd: key.data for key, _ in events}
            # A fork of the host, such as a pool's worker, keeps the channels open after its death.
            if os.getppid() != host:
                for pid in self._channels.values():
                    os.kill(pid, signal.SIGKILL)
                return
            # Before the reaping, after which a pid may be another process's.
            for channel, pid in ready.items():
                if pid:
                    self._selector.unregister(channel)
                    os.kill(pid, signal.SIGKILL)
            if woken in ready:
                os.read(woken, 4096)
                self._reap()
            if 0 in ready:
                message, streams, _, _ = socket.recv_fds(control, 1, 3)
                if message:
                    self._start(streams, wake)
                else:
                    self._selector.unregister(0)

    def _start(self, streams: list[int], wake: int) -> None:
        try:
            _, _, channel = streams
            module, arguments, preload = marshal.loads(os.read(channel, 1 << 16))
            for name in {module, *preload} - sys.modules.keys():
                # A child that needs it fails in the same way, and can say why.
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            # A child's collector would touch, and so copy, every page.
            gc.freeze()
            if not (pid := os.fork()):
                _be_child(module, arguments, streams, max(wake, *streams, *self._channels.values()))
            self._channels[pid] = streams.pop()
            self._selector.register(channel, selectors.EVENT_READ, pid)
        except (OSError, ValueError) as error:
            for stream in streams[2:]:
                _tell(stream, f"it could not start: {error}")
        finally:
            for stream in streams:
                os.close(stream)

    def _reap(self) -> None:
        while self._channels and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            channel = self._channels.pop(ended[0])
            if channel in self._selector.get_map():
                self._selector.unregister(channel)
            _tell(channel, f"\0{os.waitstatus_to_exitcode(ended[1])}")
            os.close(channel)


def _tell(channel: int, text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(channel, text.encode())


def _be_child(module: str, arguments: Sequence[object], streams: list[int], highest: int) -> None:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, highest + 1)
        with open(0, "rb") as incoming:
            importlib.import_module(module).main(incoming, *arguments)
        os._exit(0)
    except BaseException as error:
        _tell(2, f"\n{type(error).__name__}: {error}")
    finally:
        os._exit(1)


def main() -> None:
    # Until here, errors go to the first child's channel, so that a failure to start has a cause.
    os.dup2(1, 2)
    _Server().serve()
    os._exit(0)
