"""Runs an attempt in a process of its own, which outlives its starter and the terminal."""

import asyncio
import copyreg
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from flowrun.core.errors import FlowrunError, Suspend, UsageError
from flowrun.record import events as e
from flowrun.record.state import RunState
from flowrun.run.attempt import Attempt
from flowrun.run.hooks import Hooks
from flowrun.script.loader import Workflow, load

# A syntax tree cannot be pickled, so the other process loads the file again.
copyreg.pickle(Workflow, lambda workflow: (load, (workflow.path,)))


def detach(open_attempt: Callable[[Hooks], Attempt], **changes: Any) -> str:
    """Gives the run's id once it has begun. Raises whatever kept it from beginning.

    `open_attempt` is a functools.partial of `start` or `resume` in run/launch.py. `changes` are fields
    of Hooks, and are pickled too.
    """
    starter = subprocess.run(
        # With -P, no file of the current folder can pass for a module.
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((open_attempt, changes)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    if not starter.stdout:
        raise FlowrunError("the run's process ended before the run began. Try it in the foreground")
    told: str | FlowrunError = pickle.loads(starter.stdout)
    if isinstance(told, FlowrunError):
        raise told
    return told


def _main(opener: bytes, report: IO[bytes]) -> None:
    def tell(what: str | FlowrunError) -> bool:
        """False if the starter has gone without hearing anything."""
        try:
            if not report.closed:
                with report:
                    pickle.dump(what, report)
        except BrokenPipeError:
            return False
        return True

    def listener(event: e.Event, state: RunState) -> None:
        # Only after the replay can the next command stop a call that the resume has taken up.
        if isinstance(event, e.ReplayEnded) and not tell(state.created.id):
            # After Ctrl-C, nobody knows that the run would go on spending.
            attempt.control.stop()
        elif isinstance(event, e.AttemptEnded):
            tell(state.created.id)

    try:
        open_attempt, changes = pickle.loads(opener)
        attempt = open_attempt(replace(Hooks(listener=listener, waits=True), **changes))
        asyncio.run(_execute(attempt))
    except FlowrunError as error:
        kind = next(one for one in (UsageError, Suspend, FlowrunError) if isinstance(error, one))
        tell(kind(str(error)))
    except Exception as error:
        tell(FlowrunError(f"the run could not begin: {error!r}"))


async def _execute(attempt: Attempt) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, attempt.control.interrupt, number)
    with suppress(asyncio.CancelledError):
        await attempt.execute()


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    # The run is nobody's child, so a starter that lives long has no process to collect.
    if os.fork():
        os._exit(0)
    gc.set_threshold(25_000, 8, 20)
    pipe = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nothing:
        for stream in (0, 1):
            os.dup2(nothing.fileno(), stream)
    _main(given, pipe)
