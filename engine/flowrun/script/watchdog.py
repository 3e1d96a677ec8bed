"""Stops the worker when its script spins or outgrows its memory, or when its parent has died."""

import os
import resource
import signal
import sys
from collections.abc import Callable

MEMORY_LIMIT = 512 << 20
_BEAT_SECONDS = 0.05
_GRACE_SECONDS = 3
# Waiting for the host to take a request is not the script's fault, unless the requests never end.
_EXCUSED_WRITES = 100_000


class Watchdog:
    """Counts heartbeats and not the clock, so that a machine that slept does not look like a spin."""

    def __init__(self, spin_seconds: float, halt: Callable[[bytes], None]) -> None:
        self._spin_seconds = spin_seconds
        self._halt = halt
        self._parent = os.getppid()
        self._beats = self._writes = 0
        self._watching = self._writing = self._excused = self._halting = False
        signal.signal(signal.SIGALRM, self._beat)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)

    def watch(self) -> None:
        """The script is about to run."""
        self._beats = self._writes = 0
        self._excused = False
        # Native code that never looks for signals is ended by the kernel.
        signal.setitimer(signal.ITIMER_PROF, min(self._spin_seconds, 1e8) + _GRACE_SECONDS)
        if not self._watching:
            self._watching = True
            signal.setitimer(signal.ITIMER_REAL, _BEAT_SECONDS, _BEAT_SECONDS)

    def yielded(self) -> None:
        """The wait for the rest of a tick is not the script's time."""
        self._beats, self._excused = 0, True
        self._check_memory()

    def rest(self) -> None:
        self._watching = False
        signal.setitimer(signal.ITIMER_REAL, 0)

    def begin_write(self, *, excused: bool) -> None:
        self._writes += excused
        self._excused = excused and self._writes <= _EXCUSED_WRITES
        self._writing = True

    def end_write(self) -> None:
        self._writing = self._excused = False
        self._check_spin()

    def _check_memory(self) -> None:
        if _peak_memory() > MEMORY_LIMIT:
            self._stop(b"memory")

    def _beat(self, number: int, frame: object) -> None:
        if os.getppid() != self._parent:
            os._exit(1)
        self._beats += not self._excused
        # A message that is half written must be finished first.
        if not self._writing:
            self._check_memory()
            self._check_spin()

    def _check_spin(self) -> None:
        if self._watching and (self._beats - 1) * _BEAT_SECONDS >= self._spin_seconds:
            self._stop(b"spin")

    def _stop(self, cause: bytes) -> None:
        if not self._halting:
            self._halting = True
            self._halt(cause)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
