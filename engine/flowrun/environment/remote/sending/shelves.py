"""The entries of all that travels, kept so that a change costs one shelf."""

import os
import zlib
from collections.abc import Iterator

from flowrun.environment.remote.manifest import SHELVES, FileEntry, Shelf
from flowrun.environment.remote.sending.contents import Contents
from flowrun.environment.remote.wire import encoded


class Shelves:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._shelves: list[Shelf] = [{} for _ in range(SHELVES)]
        self._digests = [""] * SHELVES

    def put(self, path: str, entry: FileEntry | None) -> None:
        number = zlib.crc32(os.fsencode(path)) % SHELVES
        if self._shelves[number].get(path) != entry:
            self._digests[number] = ""
            if entry is None:
                del self._shelves[number][path]
            else:
                self._shelves[number][path] = entry

    def without_content(self) -> Iterator[str]:
        for shelf in self._shelves:
            yield from (path for path, entry in shelf.items() if not self._contents.has(entry))

    def digests(self) -> list[str]:
        """Slow."""
        for number, shelf in enumerate(self._shelves):
            if not self._digests[number]:
                self._digests[number] = self._contents.keep(encoded(dict(sorted(shelf.items()))))
        return list(self._digests)
