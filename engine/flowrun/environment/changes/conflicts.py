"""Which of a command's changes were made from files that somebody else has changed since."""

import os
import stat
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flowrun.core.disk import ancestry, status_of
from flowrun.environment.changes.review import JudgedChange
from flowrun.workspace.swapping import Identity, identity_of
from flowrun.workspace.updates import Written
from flowrun.workspace.writing import Writer

_CLOCK_REALTIME_COARSE = 5


def clock_has_passed(moment: int) -> bool:
    """Whether a file that changes now gets a later time. Linux dates files by a clock that lags."""
    return os.uname().sysname != "Linux" or time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) > moment


class Turn(NamedTuple):
    since: int
    """When the command began."""
    first: int | None
    """If it ran again, when it first began. It may build only on this run's changes since then."""


@dataclass
class Comparison:
    bases: dict[Path, Identity] = field(default_factory=dict)
    """What is now at each path that may be replaced, or that must stay as it is."""
    outdated: dict[Path, bool] = field(default_factory=dict)
    """The others, each with whether this run alone has changed it."""


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The real files as a command saw them."""

    writer: Writer
    turn: Turn
    departed: Collection[Path]
    """What was deleted or renamed away while it ran, and `*` in each folder that came."""
    as_good: Written
    """Versions that are newer than the command, but say the same as those that it saw."""

    def compare(self, changes: Sequence[JudgedChange], relied_on: Collection[Path]) -> Comparison:
        """Times alone do not tell, since the files of a folder that is moved keep theirs. Slow."""
        found = Comparison()
        swept: dict[Path, bool] = {}
        for change in sorted(changes, key=lambda one: len(one.path.parts)):
            path, real = change.path, self._real(change, found)
            is_folder = real is not None and stat.S_ISDIR(real.st_mode)
            if is_folder and change.entry.is_folder:
                found.bases[path] = identity_of(real)
            elif path.parent in swept:
                found.outdated[path] = swept[path] = swept[path.parent]
            elif gone := next((one for one in ancestry(path) if one in self.departed), None):
                found.outdated[path] = self.writer.made(gone, status_of(gone))
            elif real and any(one / "*" in self.departed for one in ancestry(path.parent)):
                found.outdated[path] = self.writer.made(path, real)
            elif not self._note(path, real, change.seen, found) and is_folder:
                swept[path] = found.outdated[path]
        for path in relied_on:
            self._note(path, status_of(path), self.turn.since, found)
        return found

    def _real(self, change: JudgedChange, found: Comparison) -> os.stat_result | None:
        """Under a folder that takes the place of a symlink, the real path leads elsewhere."""
        above = found.bases.get(change.path.parent, (stat.S_IFDIR,))
        return status_of(change.path) if above and stat.S_ISDIR(above[0]) else None

    def _note(self, path: Path, real: os.stat_result | None, seen: int, found: Comparison) -> bool:
        is_ours = self.writer.made(path, real)
        seen = seen if is_ours or self.turn.first is None else min(seen, self.turn.first)
        if real and seen < real.st_ctime_ns <= time.time_ns() and self.as_good.get(path) != identity_of(real):
            found.outdated[path] = is_ours
            return False
        found.bases[path] = identity_of(real)
        return True
