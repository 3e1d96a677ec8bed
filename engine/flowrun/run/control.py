"""The one way in to a live run, for the terminal and whatever else steers it."""

import asyncio
import signal

from flowrun.core.errors import Suspend
from flowrun.run.schedule.questions import Question, Questions
from flowrun.run.schedule.scheduler import Scheduler


class Control:
    """Use it on the run's own event loop. What a command brings about is recorded, so replay stays exact."""

    def __init__(self, scheduler: Scheduler, questions: Questions) -> None:
        self.task: asyncio.Task[None] | None = None
        """The one that executes the attempt, while it does."""
        self._scheduler = scheduler
        self._questions = questions

    def interrupt(self, number: int = signal.SIGINT) -> None:
        """Stops the run at once, as this signal does."""
        if self.task:
            self.task.cancel(number)

    def suspend(self, reason: str) -> None:
        """Stops the run once the requests and tool calls under way have finished."""
        self._scheduler.halt.stop(Suspend(reason))
        self._scheduler.wake.set()

    def stop_call(self, call: int) -> bool:
        """The call fails, and gives the script null. False unless it is queued or running."""
        return self._scheduler.fail(call, "stopped by the user")

    @property
    def questions(self) -> list[Question]:
        """Those that the run waits on."""
        return self._questions.waiting

    def answer(self, question: Question, text: str) -> bool:
        """False if it has been answered meanwhile, or `text` is none of its choices."""
        return self._questions.answer(question, text)
