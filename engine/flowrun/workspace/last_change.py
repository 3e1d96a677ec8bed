"""When anything in some folders was last touched, ignored files and git's state included.

It goes by the time of the last change of status, which every write, rename and chmod sets, and which no
program can set back. So nothing about the files has to be noted beforehand.
"""

import math
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from flowrun.core.disk import status_of

# The clock of file times lags behind the system's, and some file systems keep only whole seconds.
_LAG_SECONDS, _COARSE_LAG_SECONDS = 0.02, 2.0

Excuse = Callable[[str, os.stat_result], float | None]
"""For a path that has changed lately, an earlier time that counts for it instead."""


def changed_by(ctime_ns: int) -> float:
    """The latest moment for which a file's time can stand."""
    return ctime_ns / 1e9 + (_LAG_SECONDS if ctime_ns % 10**9 else _COARSE_LAG_SECONDS)


def last_change(
    roots: Iterable[Path], *, lately: float, excuse: Excuse, skip: Path, is_local: Callable[[str], bool]
) -> float:
    """In seconds since the epoch. Infinite if it cannot be told. Only times after `lately` can be excused."""
    latest, skipped = 0.0, str(skip)
    waiting = [(str(root), status, -1) for root in roots if (status := status_of(root))]
    try:
        while waiting:
            path, status, device_above = waiting.pop()
            moment = changed_by(status.st_ctime_ns)
            if moment > lately and (instead := excuse(path, status)) is not None:
                moment = instead
            latest = max(latest, moment)
            if status.st_dev != device_above and stat.S_ISDIR(status.st_mode) and not is_local(path):
                return math.inf
            if stat.S_ISDIR(status.st_mode):
                waiting += [(*entry, status.st_dev) for entry in _entries(path) if entry[0] != skipped]
    except OSError:
        return math.inf
    return latest


def _entries(folder: str) -> list[tuple[str, os.stat_result]]:
    with os.scandir(folder) as entries:
        return [(entry.path, entry.stat(follow_symlinks=False)) for entry in entries]
