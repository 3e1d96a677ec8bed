"""What the sandbox's tests share. Whatever a command aims at is a folder or a server of the test's own."""

import contextlib
import json
import os
import socket
import stat
import sys
import threading
from pathlib import Path

from flowrun.record import events
from flowrun.record.runs import find_run
from flowrun.record.store import Record

PYTHON = f"{Path(sys._base_executable).resolve()} -S"
"""Quicker to start than the one on PATH, which may be a version manager's script."""


class Listener:
    def __init__(self, address=("127.0.0.1", 0)):
        self.received = []
        self.on_request = lambda: None
        self._socket = socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX)
        self._socket.bind(address)
        self._socket.listen()
        self.port = self._socket.getsockname()[1] if isinstance(address, tuple) else None
        self.url = f"http://127.0.0.1:{self.port}/"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self._socket.accept()[0] as connection:
                    self.received.append(connection.recv(65536))
                    self.on_request()
                    connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nserved")

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def bash(flow, commands, *flags, **options):
    """One agent runs the commands. An entry may also be another tool's (name, input)."""
    uses = [("Bash", {"command": one}) if isinstance(one, str) else one for one in commands]
    return flow.use_tools(uses, *flags, options=options)


def execute(flow, command, *flags, **options):
    """What flow.exec gives a script."""
    out = flow.run(f"return await flow.exec({json.dumps(command)}, {json.dumps(options)})", *flags)
    assert out.code == 0, out.stderr
    return out.result


def state_of(*folders):
    """Every name, byte, mode and time of change under the folders."""
    found = {}
    for path in (one for folder in folders for one in (folder, *folder.rglob("*"))):
        status = path.lstat()
        found[path] = [status.st_mode, status.st_uid]
        if stat.S_ISREG(status.st_mode):
            found[path] += [path.read_bytes(), status.st_mtime_ns, os.listxattr(path)]
        elif stat.S_ISLNK(status.st_mode):
            found[path].append(path.readlink())
    return found


def is_running(marker):
    """Whether any process has `marker` among its arguments."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if marker.encode() in Path("/proc", name, "cmdline").read_bytes().split(b"\0"):
                return True
    return False


def tool_results(flow):
    """The recorded results of the last run's tool calls."""
    with Record(find_run(flow.state, "last").record) as record:
        return [event.result for event in record.all(events.ToolFinished)]
