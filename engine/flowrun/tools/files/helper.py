"""A helper process: runs the calls that arrive on standard input, one at a time."""

import os
import pickle
import signal
import sys
from typing import Any

from flowrun.errors import ToolError


def framed(value: Any) -> bytes:
    data = pickle.dumps(value)
    return len(data).to_bytes(8) + data


def main() -> None:
    engine = int(sys.argv[1])
    # There may be more helpers than cores, and the engine's streams come first.
    os.nice(5)

    def end_with_the_engine(*_: object) -> None:
        if os.getppid() != engine:
            os._exit(1)

    # A signal, unlike a thread, gets a turn in the middle of a slow match.
    signal.signal(signal.SIGALRM, end_with_the_engine)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        function, arguments = pickle.loads(sys.stdin.buffer.read(size))
        try:
            answer = function(*arguments)
        except ToolError as error:
            answer = error
        except Exception as error:
            answer = ToolError(getattr(error, "strerror", None) or f"{type(error).__name__}: {error}")
        sys.stdout.buffer.write(framed(answer))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
