"""The one way in to a live run, for the terminal and whatever else steers it."""

import asyncio
import signal

from flowrun.core.errors import Suspend, UsageError
from flowrun.record.recorder import Recorder
from flowrun.run.schedule.questions import Questions
from flowrun.run.schedule.scheduler import Scheduler


class Control:
    """Use it on the run's own event loop. Other processes reach it through `steering/client.py`.

    A command is in the record when it returns, so replay stays exact. Else it raises UsageError.
    """

    def __init__(self, recorder: Recorder, scheduler: Scheduler, questions: Questions) -> None:
        self.task: asyncio.Task[None] | None = None
        """The one that executes the attempt, while it does."""
        self.stopping = False
        """The task was cancelled by `stop`, and not by the program around the run."""
        self._recorder = recorder
        self._scheduler = scheduler
        self._questions = questions

    def interrupt(self, number: int = signal.SIGINT) -> None:
        """Stops the run at once, as this signal does."""
        self._cancel(number)

    def stop(self) -> None:
        """Stops the run at once, and leaves the program around it alone."""
        self._cancel(None)

    def suspend(self, reason: str) -> None:
        """Stops the run once the requests and tool calls under way have finished."""
        self._scheduler.halt.stop(Suspend(reason))
        self._scheduler.wake.set()

    def wait_for_answers(self) -> None:
        """From now on a question waits for a client, even if there is no person to ask."""
        self._questions.waits = True

    def stop_call(self, call: int) -> None:
        """An agent gives the script null, and a step rejects."""
        if (known := self._recorder.state.calls.get(call)) is None:
            raise UsageError(f"run {self._recorder.state.created.id} has no call {call}")
        if known.status not in ("queued", "running"):
            raise UsageError(f'call {call}, "{known.label}", is not running: it is {known.status}')
        self._scheduler.give_up(known)
        self._confirm()

    def answer(self, question: int, text: str) -> None:
        self._questions.answer(question, text)
        self._confirm()

    def _cancel(self, number: int | None) -> None:
        if self.task and self.task.cancelling():
            # Either it is tidying up, which must not be cut short, or one of its own timeouts has just fired.
            self.task.get_loop().call_later(0.01, self._cancel, number)
        elif self.task:
            self.stopping = number is None
            self.task.cancel(number)

    def _confirm(self) -> None:
        if self._recorder.failure:
            raise UsageError(f"the command may be lost: {self._recorder.failure}")
