"""The installed collections. Each is replaced whole or not at all."""

import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from flowrun.authoring.collection.source import CollectionSource
from flowrun.core.disk import remove_tree
from flowrun.core.errors import UsageError
from flowrun.core.folders import collections_home
from flowrun.core.text import did_you_mean
from flowrun.workspace.locks import locked

ORIGIN_FILE = ".flowrun-origin.json"


@dataclass(frozen=True, slots=True)
class Provenance:
    source: CollectionSource
    commit: str | None

    def write(self, root: Path) -> None:
        # The source may bring something of this name, to steer its own updates.
        file = root / ORIGIN_FILE
        remove_tree(file)
        file.write_text(json.dumps(asdict(self), indent=2) + "\n")


class Shelf:
    def __init__(self, home: Path) -> None:
        self.home = home
        # Beside the collections, so that nothing half made is ever listed as one.
        self.scratch = home.with_name(f"{home.name}.work")
        self._replaced = self.scratch / "replaced"

    @classmethod
    @contextlib.asynccontextmanager
    async def opened(cls) -> AsyncIterator["Shelf"]:
        shelf = cls(collections_home().resolve())
        shelf.home.mkdir(parents=True, exist_ok=True)
        async with locked(shelf.home):
            shelf._tidy()
            shelf._replaced.mkdir(parents=True)
            try:
                yield shelf
            finally:
                shelf._tidy()

    def names(self) -> list[str]:
        return sorted(folder.name for folder in self.home.iterdir() if folder.is_dir())

    def find(self, name: str) -> str | None:
        """The installed spelling of a name. Letter case does not tell two apart."""
        return next((one for one in self.names() if one.casefold() == name.casefold()), None)

    def unknown(self, name: str) -> UsageError:
        names = self.names()
        hint = did_you_mean(name, names) or f" Installed: {', '.join(names) or 'none'}"
        return UsageError(f'no collection is called "{name}".{hint}')

    def origin(self, name: str) -> Provenance | None:
        """None for a folder that `flowrun add` did not put here."""
        try:
            saved = json.loads((self.home / name / ORIGIN_FILE).read_bytes())
            return Provenance(CollectionSource(**saved["source"]), saved["commit"])
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def came_from(self, name: str, source: CollectionSource) -> bool:
        """Whether it was installed from that location and folder, at whatever ref."""
        old = self.origin(name)
        return old is not None and replace(old.source, ref=source.ref) == source

    def put(self, name: str, ready: Path) -> None:
        if (self.home / name).exists():
            (self.home / name).rename(self._replaced / name)
        ready.rename(self.home / name)

    def remove(self, name: str) -> str:
        """Gives its installed spelling."""
        found = self.find(name)
        if found is None:
            raise self.unknown(name)
        (self.home / found).rename(self.scratch / "removed")
        return found

    def _tidy(self) -> None:
        """Puts back a collection whose replacement never arrived."""
        for old in self._replaced.glob("*"):
            if not (self.home / old.name).exists():
                old.rename(self.home / old.name)
        remove_tree(self.scratch)
