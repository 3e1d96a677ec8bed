"""A helper process: runs the functions that arrive on standard input, one at a time."""

import os
import pickle
import signal
from typing import Any, BinaryIO

from flowrun.core.errors import ToolError


def framed(value: Any) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(8) + data


def main(incoming: BinaryIO) -> None:
    parent = os.getppid()
    # There may be more helpers than cores, and the engine's streams come first.
    os.nice(5)

    def end_with_the_parent(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(1)

    # A signal, unlike a thread, gets a turn in the middle of a slow match.
    signal.signal(signal.SIGALRM, end_with_the_parent)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    with open(1, "wb") as outgoing:
        while size := int.from_bytes(incoming.read(8)):
            function, arguments = pickle.loads(incoming.read(size))
            try:
                answer = function(*arguments)
            except ToolError as error:
                answer = error
            except Exception as error:
                answer = ToolError(getattr(error, "strerror", None) or f"{type(error).__name__}: {error}")
            outgoing.write(framed(answer))
            outgoing.flush()
