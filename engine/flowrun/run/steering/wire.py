"""What both ends of a run's socket share. A connection carries one line of JSON each way."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from flowrun.core.data import Data

LONGEST_LINE = 1 << 20
# The limit of macOS, which is a little below that of Linux.
_LONGEST_ADDRESS = 103


class Order(Data):
    token: str
    """From the run's lock file, which only its user can read, and no sandbox shows."""
    verb: Literal["stop", "stop_call", "answer"]
    number: int = 0
    """Of the call or the question."""
    text: str = ""


class Receipt(Data):
    error: str | None = None


@contextmanager
def address_of(socket: Path) -> Iterator[str]:
    """A path to the socket that is short enough to bind or connect to, however long FLOWRUN_HOME is."""
    if len(os.fsencode(socket)) <= _LONGEST_ADDRESS:
        yield str(socket)
        return
    with tempfile.TemporaryDirectory(prefix="flowrun-", dir="/tmp") as folder:
        os.symlink(socket.parent, f"{folder}/runs")
        yield f"{folder}/runs/{socket.name}"
