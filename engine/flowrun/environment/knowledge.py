"""Which version of each real file an agent knows, so that it never overwrites one that it has not seen."""

import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from flowrun.core.disk import status_of
from flowrun.workspace.swapping import Identity, identity_of
from flowrun.workspace.updates import Written


class Knowledge:
    def __init__(self) -> None:
        self.began = time.time_ns()
        """When the agent first started. Its task was set on the files as they were then."""
        self._known: dict[Path, Identity] = {}

    def covers(self, path: Path, status: os.stat_result | None) -> bool:
        if path in self._known:
            return self._known[path] == identity_of(status)
        return status is None or not self.began < status.st_ctime_ns <= time.time_ns()

    def learn(self, path: Path, version: Identity) -> None:
        self._known[path] = version

    def covered(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path in paths if self.covers(path, status_of(path))}

    def follow(self, written: Written, covered: Collection[Path]) -> None:
        """An agent that changes a part of a file knows the result only if it knew the rest."""
        self._known |= {path: version for path, version in written.items() if path in covered}
