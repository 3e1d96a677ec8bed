"""What tools keep in the temp folder for themselves, which no other agent needs.

This is a guess from names, so it never covers what may be all that is left of a real file.
"""

import filecmp
import re
import stat
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from flowrun.core.disk import status_of
from flowrun.environment.layer import Change

_NAMES = re.compile(r"pytest-of-|pymp-|node-compile-cache|v8-compile-cache|jest_|go-build|hsperfdata_")


def litter_among(changes: Sequence[Change], temp: Path) -> set[Path]:
    """Whole folders, less each that holds a copy of a file which these changes replace or delete. Slow."""
    by_top: defaultdict[str, list[Change]] = defaultdict(list)
    others = []
    for change in changes:
        names = change.path.relative_to(temp).parts if change.path.is_relative_to(temp) else ()
        if names and _NAMES.match(names[0]) and (names[1:] or change.entry.is_folder):
            by_top[names[0]].append(change)
        elif change.existed:
            others.append(change.path)
    by_size: defaultdict[int, list[Path]] = defaultdict(list)
    for path in others if by_top else ():
        if (status := status_of(path)) and stat.S_ISREG(status.st_mode) and status.st_size:
            by_size[status.st_size].append(path)

    def is_copy(change: Change) -> bool:
        source, status = change.entry.source, change.entry.status
        if not (source and status and stat.S_ISREG(status.st_mode)):
            return False
        try:
            return any(filecmp.cmp(source, one, shallow=False) for one in by_size.get(status.st_size, ()))
        except OSError:
            return True

    return {one.path for listed in by_top.values() if not any(map(is_copy, listed)) for one in listed}
