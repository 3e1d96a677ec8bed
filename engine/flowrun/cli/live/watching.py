"""Shows a live run until it ends: on the screen while this command has the terminal, else as plain lines."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Literal, TextIO

from flowrun.record.events import QuestionAsked
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record
from flowrun.run.schedule.questions import choose
from flowrun.run.steering import client
from flowrun.run.steering.reading import note_shown
from flowrun.views.screen.feed import Feed
from flowrun.views.summary import waiting_lines
from flowrun.views.terminal import fact, line, stderr

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Not 0, so that `flowrun verify.js && git push` does not push what nobody has verified.
_DETACHED = 4
_SECONDS_BETWEEN_LOOKS = 0.1


def watch(
    files: RunFiles,
    *,
    first_event: int,
    is_over: Callable[[float], bool],
    delay: float = 0,
    during: Callable[[Literal["screen", "paused"]], AbstractContextManager[None]] = lambda _: nullcontext(),
) -> bool:
    """False if the person detached. `is_over` may wait for the seconds that it is given."""
    due, told, suspends = time.monotonic() + delay, list[QuestionAsked](), list[int]()
    with Record(files.record) as record, _keyboard() as keyboard, handling(suspends.append, signal.SIGTSTP):
        feed = Feed(record, after=first_event - 1, brief=keyboard is not None)
        while not is_over(_SECONDS_BETWEEN_LOOKS):
            feed.catch_up()
            feed.print_log()
            if suspends:
                with during("paused"):
                    _suspend()
                suspends.clear()
            elif (
                keyboard and not _in_background(keyboard) and (time.monotonic() > due or feed.state.questions)
            ):
                from flowrun.views.screen.app import Screen

                with during("screen"):
                    why = Screen(feed, _Remote(files), keyboard).show(lambda: bool(suspends) or is_over(0))
                if why == "detach":
                    feed.print_log()
                    return False
                if why in ("interrupt", "suspend"):
                    _signal_job(keyboard, signal.SIGINT if why == "interrupt" else signal.SIGTSTP)
                if why in ("interrupt", "gone"):
                    keyboard = None
            elif feed.state.questions and feed.state.questions != told:
                told = feed.state.questions
                stderr().lines(waiting_lines(feed.state))
                note_shown(files, told[0].id)
        feed.catch_up()
        feed.print_log()
    return True


def say_detached(files: RunFiles) -> int:
    commands = "\n".join(f"flowrun {verb} {files.id}" for verb in ("attach", "wait", "stop"))
    said = line((f"Detached. Run {files.id} goes on.", "bold"))
    stderr().lines([line(), said, fact("Next", commands, wrap=False)])
    return _DETACHED


def choice_begun(typed: str, choices: Sequence[str]) -> str | None:
    """At a keyboard, the start of a choice is enough."""
    begun = [choice for choice in choices if choice.casefold().startswith(typed.casefold())]
    return choose(typed, choices) or (begun[0] if len(begun) == 1 else None)


@dataclass
class _Remote:
    files: RunFiles

    def stop_run(self) -> None:
        client.stop_run(self.files)

    def stop_call(self, call: int) -> None:
        client.stop_call(self.files, call)

    def answer(self, question: QuestionAsked, typed: str) -> None:
        client.answer_question(self.files, question.id, choice_begun(typed, question.choices) or typed)

    def shown(self, question: QuestionAsked) -> None:
        note_shown(self.files, question.id)


@contextmanager
def _keyboard() -> Iterator[TextIO | None]:
    """Standard input may be a pipe, as for `verify.js -`, while the terminal still has keys."""
    try:
        typed = sys.stdin is not None and sys.stdin.isatty()
        keys = open(0 if typed else "/dev/tty", encoding="utf-8", closefd=not typed)  # noqa: SIM115
    except OSError:
        keys = None
    with keys or nullcontext():
        yield keys if stderr().is_smart else None


def _foreground_job(keyboard: TextIO) -> int | None:
    """None if the terminal does not control this process."""
    try:
        return os.tcgetpgrp(keyboard.fileno())
    except OSError:
        return None


def _in_background(keyboard: TextIO) -> bool:
    return _foreground_job(keyboard) not in (None, os.getpgrp())


def _signal_job(keyboard: TextIO, number: int) -> None:
    """As the terminal does when no screen takes the key: a script around this command gets it too."""
    os.kill(0 if _foreground_job(keyboard) == os.getpgrp() else os.getpid(), number)


def _suspend() -> None:
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)


@contextmanager
def handling(handle: Callable[[int], None], *numbers: int) -> Iterator[None]:
    # Under nohup the hang-up stays ignored.
    wanted = [one for one in numbers if one != signal.SIGHUP or signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, lambda number, _: handle(number)) for one in wanted}
    try:
        yield
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)
