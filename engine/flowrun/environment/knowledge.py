"""Which version of each real file an agent knows, so that it never overwrites one that it has not seen."""

import json
import os
import stat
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
        self.unconfined: list[range] = []
        """The times at which its commands could change real files by themselves."""
        self._known: Written = {}
        self._told: Written = {}

    def covers(self, path: Path, status: os.stat_result | None) -> bool:
        if status and any(status.st_ctime_ns in times for times in self.unconfined):
            return True
        if path in self._known:
            return self._known[path] == identity_of(status)
        return status is None or not self.began < status.st_ctime_ns <= time.time_ns()

    def covered(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path in paths if self.covers(path, status_of(path))}

    def has_read_another(self, path: Path, version: Identity) -> bool:
        return version is not None and stat.S_ISREG(version[0]) and self._known.get(path, version) != version

    def tell(self, path: Path, version: Identity) -> bool:
        """False if it has been told of this version before. It may have looked with its shell since."""
        is_news, self._told[path] = self._told.get(path) != version, version
        return is_news

    def learn(self, path: Path, version: Identity) -> None:
        self._known[path] = version

    def follow(self, written: Written, covered: Collection[Path]) -> None:
        """An agent that changes a part of a file knows the result only if it knew the rest."""
        self._known |= {path: version for path, version in written.items() if path in covered}

    def save(self, file: Path) -> None:
        """For the attempt that goes on with this agent."""
        if self._known:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps([(str(path), version) for path, version in self._known.items()]))

    def load(self, file: Path) -> None:
        self._known = {Path(path): one and tuple(one) for path, one in json.loads(file.read_bytes())}
        file.unlink()
