"""Live runs for tests to steer. None outlives its test."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

import pytest

from flowrun.record.runs import RunFiles, all_runs
from flowrun.record.store import Record
from flowrun.run.steering.client import stop_run, wait_for_end
from tests.harness import wait_for


class Background:
    def __init__(self, flow, threads, monkeypatch):
        self.flow = flow
        self.id = None
        self._threads = threads
        self._monkeypatch = monkeypatch
        self._attempt = None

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

    def in_thread(self, source, *, reuse=None):
        """Much quicker than `start`, but takes its settings from config.toml, and cannot be killed."""

        def execute():
            attempt = self._attempt = self.flow.attempt(source, reuse=reuse, waits=True)
            self.id = attempt.state.created.id
            asyncio.run(attempt.execute())

        self.id = None
        running = self._threads.submit(execute)
        wait_for(lambda: self.id or (running.done() and running.result()))
        return self.id

    def pass_time(self, seconds):
        """Puts the clocks of a run in a thread forward, so that a test of time limits need not be timed."""
        loop = self._attempt.control.task.get_loop()
        for clock in (loop, time):
            self._monkeypatch.setattr(clock, "time", lambda now=clock.time: now() + seconds)
        loop.call_soon_threadsafe(lambda: None)

    def events(self, kind):
        with Record(self.files.record) as record:
            return list(record.all(kind))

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

    def signal(self, number):
        """The run's process is the one that owns its lock. Readers open that file too."""
        for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
            with suppress(OSError):
                if descriptor.readlink() == self.files.lock and _holds_alone(descriptor):
                    os.kill(int(descriptor.parts[2]), number)

    def kill(self, number=SIGKILL):
        self.signal(number)
        assert wait_for_end(self.files, 60)

    def _detached(self, out):
        assert out.code == 0, out.stderr
        self.id = out.stdout.strip()
        return self.id


def _holds_alone(descriptor):
    return " WRITE " in (descriptor.parents[1] / "fdinfo" / descriptor.name).read_text()


@pytest.fixture
def live(flow, monkeypatch):
    with ThreadPoolExecutor() as threads:
        yield Background(flow, threads, monkeypatch)
        for files in all_runs(flow.state):
            if files.is_live():
                stop_run(files)
