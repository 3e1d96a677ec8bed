"""Runs an attempt for a person or a pipeline: progress, questions, signals and the result."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from flowrun.cli.live.watching import STOPPING, choice_begun, handling, say_detached, watch
from flowrun.core.errors import Suspend
from flowrun.core.folders import state_home
from flowrun.core.text import printable
from flowrun.record.runs import RunFiles
from flowrun.run.attempt import EXIT_CODES, Attempt
from flowrun.run.hooks import Hooks
from flowrun.views.document import open_run
from flowrun.views.progress import Progress
from flowrun.views.result import print_result
from flowrun.views.terminal import stderr

if TYPE_CHECKING:
    from flowrun.cli.live.engine import EngineProcess

# A run that is over sooner does not flash the screen.
_SECONDS_BEFORE_SCREEN = 1.0


def run_in_foreground(
    open_attempt: Callable[[Hooks], Attempt], *, as_json: bool, quiet: bool, events: str | None
) -> int:
    """Gives the exit code."""
    progress = Progress("jsonl" if events else "quiet" if quiet else "auto")
    attended = not events and sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    try:
        with ExitStack() as stack:
            if quiet or events or not stderr().is_smart:
                attempt = open_attempt(Hooks(listener=progress, person=_Prompt() if attended else None))
            else:
                from flowrun.cli.live.engine import EngineProcess, split

                if isinstance(side := split(), EngineProcess):
                    return _watch_engine(side, as_json=as_json)
                stack.callback(side.wait_for_terminal)
                attempt = open_attempt(Hooks(listener=side, waits=attended))
                side.on_detach = attempt.control.wait_for_answers
            stopped_by = asyncio.run(until_signalled(attempt.execute(), attempt.control.interrupt))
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
    progress.summary(state, attempt.result)
    return state.ended.exit_code


def _watch_engine(engine: "EngineProcess", *, as_json: bool) -> int:
    """The engine prints the result and the summary itself, so that a record cut short cannot lose them."""
    files = None
    # It would stop this process alone, until `watch` is there to pause the engine too.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    with handling(engine.signal, *STOPPING):
        if begun := engine.begun():
            files = RunFiles(state_home(), begun[0])
            if not watch(
                files,
                first_event=begun[1],
                is_over=engine.is_over,
                delay=_SECONDS_BEFORE_SCREEN,
                during=engine.during,
            ):
                engine.detach()
                return say_detached(files)
        code = engine.finish()
    if code < 0 and files:
        with open_run(files) as document:
            Progress("auto").summary(document.state, document.result)
    return code if code >= 0 else 128 - code


async def until_signalled(work: Coroutine[None, None, None], interrupt: Callable[[int], None]) -> int | None:
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        if len(received) == 1:
            interrupt(number)
        elif len(received) > 2:
            # The record is whole at every moment, so somebody who will not wait loses nothing.
            os._exit(128 + number)

    for number in STOPPING:
        # Under nohup the hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    with suppress(asyncio.CancelledError):
        await task
    return received[0] if received else None


class _Prompt:
    """Asks on a terminal that does not show the live view."""

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        # Keys pressed before the question appeared are no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        click.echo(printable(question), err=True)
        while True:
            click.echo(printable(f"[{'/'.join(choices)}] > " if choices else "> "), err=True, nl=False)
            if not (line := await _read_line()):
                return None
            if line.strip() and (answer := choice_begun(line.strip(), choices)):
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
    except asyncio.CancelledError:
        # What comes next must not follow the prompt on its line.
        stderr().write("\n")
        raise
    finally:
        loop.remove_reader(descriptor)
