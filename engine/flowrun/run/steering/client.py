"""Steers a live run from any process or thread but its own.

Each command blocks until it is in the record, and raises UsageError if the run does not confirm that.
"""

import math
import socket
import time
from typing import Any

from flowrun.core.errors import UsageError
from flowrun.core.text import well_formed
from flowrun.record.runs import RunFiles
from flowrun.run.steering.wire import LONGEST_LINE, Order, Receipt, address_of

_PATIENCE = 30.0


def stop_run(files: RunFiles) -> None:
    """On return the run is `interrupted`, and free to be resumed."""
    _send(files, verb="stop")
    if not wait_for_end(files, 2 * _PATIENCE):
        raise UsageError(f"run {files.id} is still stopping. Wait for it with: flowrun wait {files.id}")


def stop_call(files: RunFiles, call: int) -> None:
    _send(files, verb="stop_call", number=call)


def answer_question(files: RunFiles, question: int, text: str) -> None:
    """`question` is the id of the one that the person read."""
    _send(files, verb="answer", number=question, text=well_formed(text))


def wait_for_end(files: RunFiles, seconds: float = math.inf) -> bool:
    """False if the run is still going on after that time."""
    deadline = time.monotonic() + seconds
    while files.is_live():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def _send(files: RunFiles, **fields: Any) -> None:
    try:
        with _connect(files) as connection, connection.makefile("rb") as replies:
            line = Order(token=files.lock.read_text(), **fields).model_dump_json().encode() + b"\n"
            if len(line) > LONGEST_LINE:
                raise UsageError(f"an answer can have at most {LONGEST_LINE >> 20} MB")
            connection.sendall(line)
            receipt = Receipt.model_validate_json(replies.readline())
    except TimeoutError:
        raise UsageError(
            f"run {files.id} does not reply. If Ctrl-Z has paused it, the command takes effect after fg or bg"
        ) from None
    except (OSError, ValueError):
        raise UsageError(
            f"run {files.id} did not confirm the command. See what became of it: flowrun show {files.id}"
        ) from None
    if receipt.error:
        raise UsageError(receipt.error)


def _connect(files: RunFiles) -> socket.socket:
    """A run holds its lock a little before it listens, and a little after."""
    deadline = time.monotonic() + _PATIENCE
    while files.is_live():
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_PATIENCE)
        try:
            with address_of(files.socket) as address:
                connection.connect(address)
            return connection
        except OSError as error:
            connection.close()
            if time.monotonic() >= deadline:
                raise UsageError(f"cannot reach run {files.id} at {files.socket}: {error}") from None
        time.sleep(0.05)
    raise UsageError(f"run {files.id} is not running. See how it ended: flowrun show {files.id}")
