"""The terminal's keys, which other programs and the shell may want too."""

import fcntl
import os
import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

from flowrun.views.terminal import stderr


@contextmanager
def open_keyboard() -> Iterator[TextIO | None]:
    """Standard input may be a pipe, as for `verify.js -`, while the terminal still has keys."""
    with ExitStack() as stack:
        keyboard = sys.stdin if sys.stdin is not None and sys.stdin.isatty() else None
        with suppress(OSError):
            keyboard = keyboard or stack.enter_context(open("/dev/tty", encoding="utf-8"))
        yield keyboard if stderr().is_smart else None


@contextmanager
def taking_turn(keyboard: TextIO) -> Iterator[bool]:
    """False in a job in the background, and while a pager or another view has the keys."""
    with ExitStack() as stack:
        free = _foreground_job(keyboard) in (None, os.getpgrp())
        try:
            stack.callback(os.close, device := os.open(os.ttyname(2), os.O_RDONLY | os.O_NOCTTY))
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        except OSError:
            # After su, or in a container, the device may not open by name. Its mode alone must then tell.
            pass
        try:
            free = free and bool(termios.tcgetattr(keyboard)[3] & termios.ICANON)
        except termios.error:
            free = False
        yield free


def signal_job(keyboard: TextIO, number: int) -> None:
    """As the terminal does when no screen takes the key: a script around this command gets it too."""
    os.kill(0 if _foreground_job(keyboard) == os.getpgrp() else os.getpid(), number)


def _foreground_job(keyboard: TextIO) -> int | None:
    """None if the terminal does not control this process."""
    try:
        return os.tcgetpgrp(keyboard.fileno())
    except OSError:
        return None
