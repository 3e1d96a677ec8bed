"""Starts processes against the API double, and measures them."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.harness import ROOT, descendants


@dataclass
class Measured:
    started: float
    seconds: float
    cpu: float
    """Of the process and its children."""
    megabytes: float
    """The sum of their peaks."""
    stdout: str
    server: dict = field(default_factory=dict)


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.workspace = folder / "workspace"
        self.workspace.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "FLOWRUN_HOME": str(folder / "state"),
            "ANTHROPIC_API_KEY": "dummy-key-for-benchmarks",
            # Only the API double's address is ever put here.
            "ANTHROPIC_BASE_URL": "",
        }

    def script(self, source):
        path = self.folder / "bench.js"
        path.write_text(source)
        return path

    def flowrun(self, *args, **server):
        return self.python("-m", "flowrun", *args, **server)

    def python(self, *args, **server):
        """Runs one process against a fresh server with these options."""
        command = [sys.executable, "-m", "tests.benchmarks.server", json.dumps(server)]
        with subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as api:
            self.environment["ANTHROPIC_BASE_URL"] = api.stdout.readline().strip()
            measured = self._measure([sys.executable, *map(str, args)])
            measured.server = json.loads(api.communicate("\n")[0])
        assert not measured.server["invalid"], measured.server["invalid"][:3]
        return measured

    def record_bytes(self):
        return max((self.folder / "state/runs").glob("*.sqlite"), key=os.path.getmtime).stat().st_size

    def _measure(self, command):
        peaks, done = {}, threading.Event()
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            started = time.time()
            process = subprocess.Popen(
                command,
                cwd=self.workspace,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
            threading.Thread(target=_watch_memory, args=(process.pid, peaks, done)).start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.time() - started, os.waitstatus_to_exitcode(status)
            done.set()
            stdout.seek(0)
            stderr.seek(0)
            assert process.returncode == 0, stderr.read()[-2000:]
            return Measured(
                started, seconds, usage.ru_utime + usage.ru_stime, sum(peaks.values()) / 1e3, stdout.read()
            )


def _watch_memory(pid, peaks, done):
    while not done.wait(0.5):
        for one in (pid, *descendants(pid)):
            with contextlib.suppress(OSError, IndexError):
                peaks[one] = int(Path(f"/proc/{one}/status").read_text().split("VmHWM:")[1].split()[0])
