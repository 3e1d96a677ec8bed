"""Runs in the background, for tests. None outlives its test."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from flowrun.record.runs import RunFiles, all_runs
from flowrun.run.steering.client import stop_run, wait_for_end
from tests.harness import wait_for


class Background:
    def __init__(self, flow):
        self.flow = flow
        self.id = None

    @property
    def files(self):
        return RunFiles(self.flow.state, self.id)

    def start(self, source, *flags):
        return self._detached(self.flow.run(source, "--detach", *flags))

    def resume(self, *flags):
        return self._detached(self.flow.cli("resume", self.id, "--detach", *flags))

    def question(self):
        """Waits for one, and reads it as a person would."""
        wait_for(lambda: self.flow.show(self.id)["questions"] or not self.files.is_live())
        shown = self.flow.show(self.id)
        assert shown["questions"], shown
        return shown["questions"][0]

    def kill(self, number=signal.SIGKILL):
        """The run's process is the one that has its lock file open."""
        for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
            with suppress(OSError):
                if descriptor.readlink() == self.files.lock:
                    os.kill(int(descriptor.parts[2]), number)
        assert wait_for_end(self.files, 60)

    def _detached(self, out):
        assert out.code == 0, out.stderr
        self.id = out.stdout.strip()
        return self.id


@pytest.fixture
def live(flow):
    yield Background(flow)
    for files in all_runs(flow.state):
        if files.is_live():
            stop_run(files)
