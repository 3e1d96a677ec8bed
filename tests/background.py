"""Live runs for tests to steer. None outlives its test."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from flowrun.record.runs import RunFiles, all_runs
from flowrun.record.store import Record
from flowrun.run.steering.client import stop_run, wait_for_end
from tests.harness import wait_for


class Background:
    def __init__(self, flow, threads):
        self.flow = flow
        self.id = None
        self._threads = threads

    @property
    def files(self):
        return RunFiles(self.flow.state, self.id)

    @property
    def state(self):
        """Unlike `show`, this does not count as a person's reading of a question."""
        with Record(self.files.record) as record:
            return self.files.read(record)

    def start(self, source, *flags):
        return self._detached(self.flow.run(source, "--detach", *flags))

    def resume(self, *flags):
        return self._detached(self.flow.cli("resume", self.id, "--detach", *flags))

    def in_thread(self, source):
        """Much quicker than `start`, but takes its settings from config.toml, and cannot be killed."""

        def execute():
            attempt = self.flow.attempt(source, waits=True)
            self.id = attempt.state.created.id
            asyncio.run(attempt.execute())

        self.id = None
        running = self._threads.submit(execute)
        wait_for(lambda: self.id or (running.done() and running.result()))
        return self.id

    def until(self, condition):
        wait_for(lambda: condition(self.state) or not self.files.is_live())
        assert condition(self.state), self.state.ended

    def question(self):
        """Waits for one, and reads it as a person would."""
        self.until(lambda state: state.questions)
        return self.flow.show(self.id)["questions"][0]

    def answer(self, text):
        question = self.question()
        out = self.flow.cli("answer", self.id, text)
        assert out.code == 0, out.stderr
        return question

    def wait(self):
        assert wait_for_end(self.files, 60), self.state.questions
        return self.flow.cli("wait", self.id)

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
    with ThreadPoolExecutor() as threads:
        yield Background(flow, threads)
        for files in all_runs(flow.state):
            if files.is_live():
                stop_run(files)
