"""A foreground run's engine as a child process, so that the command can end while the run goes on."""

import os
import signal
import sys
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Literal

from flowrun.record.events import AttemptStarted, Event
from flowrun.record.state import RunState

# Back to the ordinary screen, with a cursor, wrapping, and no marks around pasted text.
_RESET = b"\x1b[?1049l\x1b[?25h\x1b[?7h\x1b[?2004l\x1b[0m"


def split() -> "EngineProcess | Lifeline":
    """Forks, so no thread may have been started. The parent gets the first, and the child the second."""
    ours, theirs = Pipe()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if pid := os.fork():
        theirs.close()
        return EngineProcess(pid, ours)
    ours.close()
    # The terminal's signals now reach only the parent, which passes them on for as long as it is there.
    os.setsid()
    return Lifeline(theirs)


class EngineProcess:
    def __init__(self, pid: int, line: Connection) -> None:
        self._pid = pid
        self._line = line

    def begun(self) -> tuple[str, int] | None:
        """Waits for the run's id and the number of the attempt's first event. None if it never begins."""
        try:
            begun: tuple[str, int] | None = self._line.recv()
        except (EOFError, OSError):
            return None
        return begun

    def is_over(self, seconds: float) -> bool:
        return self._line.poll(seconds)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._pid, number)

    @contextmanager
    def during(self, state: Literal["screen", "paused"]) -> Iterator[None]:
        self._tell(state)
        try:
            yield
        finally:
            self._tell("plain")

    def detach(self) -> None:
        self._tell("detached")

    def finish(self) -> int:
        """Lets it print its result. Gives its exit code, or the signal that killed it as a negative one."""
        self._tell("free")
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    def _tell(self, state: str) -> None:
        with suppress(OSError):
            self._line.send(state)


class Lifeline:
    """The engine's end. Unless it was detached, the engine does not outlive the command."""

    def __init__(self, line: Connection) -> None:
        self._line = line
        self._begun = False
        self._modes = termios.tcgetattr(2)
        self._free = threading.Event()
        self._going = threading.Event()
        self._going.set()
        # SIGSTOP would leave it stopped for ever if the command were killed meanwhile.
        signal.signal(signal.SIGTSTP, lambda *_: self._going.wait())
        self.on_detach: Callable[[], None] = lambda: None
        threading.Thread(target=self._listen, name="flowrun-lifeline", daemon=True).start()

    def __call__(self, event: Event, state: RunState) -> None:
        if isinstance(event, AttemptStarted) and not self._begun:
            self._begun = True
            self._tell((state.created.id, event.seq))

    def wait_for_terminal(self) -> None:
        self._tell(None)
        self._free.wait()

    def _tell(self, message: object) -> None:
        with suppress(OSError):
            self._line.send(message)

    def _listen(self) -> None:
        state = "plain"
        while state != "detached":
            try:
                state = self._line.recv()
            except (EOFError, OSError):
                self._die(mend_terminal=state == "screen")
            if state == "paused":
                self._going.clear()
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTSTP)
            else:
                self._going.set()
            if state == "free":
                self._free.set()
        with open(os.devnull, "r+b") as nowhere:
            for stream in (0, 1, 2):
                os.dup2(nowhere.fileno(), stream)
        self.on_detach()
        self._free.set()

    def _die(self, *, mend_terminal: bool) -> None:
        with suppress(OSError, termios.error):
            if mend_terminal:
                # A shell that has taken the terminal back has set its own modes, with signals on.
                if not termios.tcgetattr(2)[3] & termios.ISIG:
                    termios.tcsetattr(2, termios.TCSANOW, self._modes)
                # A terminal that takes no output must not keep the run alive.
                threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGKILL)).start()
                os.write(2, _RESET)
        os.kill(os.getpid(), signal.SIGKILL)
