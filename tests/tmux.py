"""Real terminals, on a tmux server of the test's own."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import require, wait_for


class Tmux:
    def __init__(self, folder):
        self._folder = folder
        self._names = itertools.count()
        command = folder / "flowrun"
        command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m flowrun "$@"\n')
        command.chmod(0o755)

    def __call__(self, *args, check=True):
        server = ["tmux", "-u", "-f", "/dev/null", "-S", self._folder / "socket"]
        return subprocess.run([*server, *map(str, args)], capture_output=True, text=True, check=check).stdout

    def terminal(self):
        """With a shell, which has `flowrun`."""
        pane = self.pane(f"PATH={self._folder}:$PATH PS1='$ ' LC_ALL=C.UTF-8 exec bash --norc --noprofile")
        pane.shows(r"^\$")
        return pane

    def pane(self, command="exec sleep 600"):
        name = f"t{next(self._names)}"
        self("start-server", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off")
        self("new-session", "-d", "-s", name, "-x", 100, "-y", 30, command)
        return Pane(self, name)


class Pane:
    def __init__(self, tmux, name):
        self._tmux = tmux
        self._name = name

    def _do(self, verb, *args):
        return self._tmux(verb, "-t", self._name, *args)

    def capture(self, *flags):
        return self._do("capture-pane", "-p", *flags).rstrip()

    @property
    def scrollback(self):
        return self.capture("-J", "-S", "-")

    def fact(self, *names):
        return self._do("display-message", "-p", "".join(f"#{{{name}}}" for name in names)).strip()

    @property
    def is_ordinary(self):
        """It has its usual screen, cursor and wrapping, and its keys send signals."""
        with self.device() as device:
            signals = termios.tcgetattr(device)[3] & termios.ISIG
        return signals and self.fact("alternate_on", "cursor_flag", "wrap_flag") == "011"

    @contextmanager
    def device(self):
        descriptor = os.open(self.fact("pane_tty"), os.O_RDWR | os.O_NOCTTY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def fork(self, flow, *args, streams=(0, 1, 2)):
        """Quicker than a shell's command, but with no job control."""
        with self.device() as device:
            return flow.fork(*args, terminal=device, streams=streams)

    def press(self, *keys):
        self._do("send-keys", *keys)

    def type(self, text):
        self._do("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text + "\r")

    def flowrun(self, *args):
        self.enter(f'flowrun {shlex.join(map(str, args))}; echo "exit $?"')

    def shows(self, pattern):
        """Waits for it, and gives the screen."""
        try:
            wait_for(lambda: re.search(pattern, self.capture(), re.MULTILINE))
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.capture()}") from None
        return self.capture()

    def resize(self, columns, rows):
        self._do("resize-window", "-x", columns, "-y", rows)

    def close(self):
        self._do("kill-session")


@pytest.fixture
def tmux(flow):
    require(shutil.which("tmux"), "needs tmux")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        tmux = Tmux(Path(folder))
        try:
            yield tmux
        finally:
            tmux("kill-server", check=False)
