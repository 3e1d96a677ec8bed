"""Shows a live run until it ends: on the screen while this command has the terminal, else as plain lines."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Literal

from flowrun.cli.live.keyboard import open_keyboard, signal_job, taking_turn
from flowrun.record.events import QuestionAsked
from flowrun.record.runs import RunFiles
from flowrun.record.shown import note_shown
from flowrun.record.store import Record
from flowrun.run.schedule.questions import choose
from flowrun.run.steering import client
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
    with (
        Record(files.record) as record,
        open_keyboard() as keyboard,
        handling(suspends.append, signal.SIGTSTP),
    ):
        feed = Feed(record, after=first_event - 1, brief=keyboard is not None)
        # Until here, a foreground run holds Ctrl-Z back.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
        why = None
        while not is_over(_SECONDS_BETWEEN_LOOKS):
            feed.catch_up()
            feed.print_log()
            if suspends:
                with during("paused"):
                    _suspend()
                suspends.clear()
                continue
            why = None
            if keyboard and (time.monotonic() > due or feed.state.questions):
                from flowrun.views.screen.app import Screen

                with taking_turn(keyboard) as ours:
                    if ours:
                        with during("screen"):
                            screen = Screen(feed, _Remote(files), keyboard)
                            why = screen.show(until=lambda: bool(suspends) or is_over(0))
                if why in ("interrupt", "suspend"):
                    signal_job(keyboard, signal.SIGINT if why == "interrupt" else signal.SIGTSTP)
            if why == "detach":
                break
            if why in ("interrupt", "gone"):
                keyboard = None
            if why is None and feed.state.questions not in ([], told):
                told = feed.state.questions
                stderr().lines(waiting_lines(feed.state))
                note_shown(files, told[0].id)
        feed.catch_up()
        feed.print_log()
    return why != "detach"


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
