"""Runs an attempt for a person or a pipeline: progress, questions, signals and the result."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import click

from flowrun.core.errors import Suspend
from flowrun.core.folders import state_home
from flowrun.core.text import printable
from flowrun.record.runs import RunFiles
from flowrun.run.attempt import EXIT_CODES, Attempt
from flowrun.run.hooks import Hooks
from flowrun.run.schedule.questions import choose
from flowrun.views.progress import Progress
from flowrun.views.result import print_result

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_in_foreground(
    open_attempt: Callable[[Hooks], Attempt], *, as_json: bool, quiet: bool, events: str | None
) -> int:
    """Gives the exit code."""
    progress = Progress("jsonl" if events else "quiet" if quiet else "auto")
    attended = not events and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    attempt = open_attempt(Hooks(listener=progress, person=_Terminal(progress) if attended else None))
    try:
        with progress:
            stopped_by = asyncio.run(_until_signalled(attempt))
    except Suspend as reason:
        if not events:
            raise
        progress.refusal(str(reason), attempt.state)
        return EXIT_CODES["suspended"]
    state = attempt.state
    if not attempt.begun or state.ended is None:
        return 128 + (stopped_by or signal.SIGINT)
    if state.ended.error is None:
        print_result(attempt.result, RunFiles(state_home(), state.created.id), state, as_json=as_json)
    progress.summary(state)
    return state.ended.exit_code


async def _until_signalled(attempt: Attempt) -> int | None:
    task = asyncio.create_task(attempt.execute())
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        if len(received) == 1:
            attempt.control.interrupt(number)
        elif len(received) > 2:
            # The record is whole at every moment, so somebody who will not wait loses nothing.
            os._exit(128 + number)

    for number in _SIGNALS:
        # Under nohup the hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    with suppress(asyncio.CancelledError):
        await task
    return received[0] if received else None


class _Terminal:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        import termios

        with self._progress.paused():
            # Keys pressed before the question appeared are no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            click.echo(printable(question), err=True)
            while True:
                click.echo(printable(f"[{'/'.join(choices)}] > " if choices else "> "), err=True, nl=False)
                line = await _read_line()
                if not line:
                    return None
                typed = line.strip()
                begun = [choice for choice in choices if choice.casefold().startswith(typed.casefold())]
                if typed and (answer := choose(typed, choices) or (len(begun) == 1 and begun[0])):
                    return answer


async def _read_line() -> str:
    """Waits on the loop, so that other agents go on and Ctrl-C works. Empty at the end of input."""
    loop, descriptor = asyncio.get_running_loop(), sys.stdin.fileno()
    readable = asyncio.Event()
    loop.add_reader(descriptor, readable.set)
    try:
        await readable.wait()
        return os.read(descriptor, 1 << 16).decode(errors="replace")
    except OSError:
        return ""
    finally:
        loop.remove_reader(descriptor)
