"""The content that one attempt offers. A piece goes into the store when a worker first asks for it."""

import asyncio
import stat
import threading
import zlib
from collections.abc import Iterable
from pathlib import Path

from flowrun.core.disk import open_regular
from flowrun.environment.remote.manifest import CHUNK_BYTES, FileEntry, digest_of
from flowrun.environment.remote.store import Store
from flowrun.environment.remote.wire import Parcel

_PACK_BYTES = 16 << 20


class Outdated(Exception):
    """Files changed between being described and being sent."""


class Contents:
    def __init__(self, store: Store, run: str, spool: Path) -> None:
        self.spool = spool
        """For content that no lasting file holds."""
        self.outdated: list[str] = []
        """Each file that was found to have changed. From then on its content is kept as it is read."""
        self._store, self._run = store, run
        self._sources: dict[str, tuple[str, int, int]] = {}
        self._stored: dict[str, Parcel] = {}
        self._kept: set[str] = set()
        self._storing, self._keeping = asyncio.Lock(), threading.Lock()

    def keep(self, data: bytes) -> str:
        """Slow."""
        with self._keeping:
            # Not by whether the file exists, since a killed attempt may have left half of it.
            if (digest := digest_of(data)) not in self._kept:
                self.spool.mkdir(parents=True, exist_ok=True)
                (file := self.spool / digest).write_bytes(data)
                self._kept.add(digest)
                self._sources[digest] = (str(file), 0, len(data))
        return digest

    def made_of(self, data: bytes, time: int = 0) -> FileEntry:
        """A file that is not on the disk as such. Slow."""
        pieces = (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))
        return FileEntry(stat.S_IFREG | 0o644, time, tuple(map(self.keep, pieces)))

    def chunks_of(self, path: str) -> tuple[str, ...]:
        """Raises OSError. Slow."""
        chunks, start = [], 0
        with open_regular(path) as file:
            while data := file.read(CHUNK_BYTES):
                if path in self.outdated:
                    chunks.append(self.keep(data))
                else:
                    chunks.append(digest_of(data))
                    if chunks[-1] not in self._kept:
                        self._sources[chunks[-1]] = (path, start, len(data))
                start += len(data)
        return tuple(chunks)

    def has(self, entry: FileEntry) -> bool:
        return all(chunk in self._sources or chunk in self._stored for chunk in entry.chunks)

    async def parcels(self, wanted: list[str]) -> list[Parcel]:
        """Raises Outdated or WorkerTrouble."""
        async with self._storing:
            waiting = [one for one in dict.fromkeys(wanted) if one not in self._stored]
            while waiting:
                pieces = await asyncio.to_thread(self._pack, waiting)
                await self._put(pieces.items())
        if not all(one in self._stored for one in wanted):
            raise Outdated
        return [self._stored[one] for one in wanted]

    async def _put(self, pieces: Iterable[tuple[str, bytes]]) -> None:
        if data := b"".join(piece for _, piece in pieces):
            pack, start = await self._store.put(self._run, data), 0
            for digest, piece in pieces:
                self._stored[digest] = Parcel(digest, pack, start, len(piece))
                start += len(piece)

    def _pack(self, waiting: list[str]) -> dict[str, bytes]:
        """Takes from `waiting`. Only what still has its digest goes, whatever has taken a file's place."""
        pieces, size = {}, 0
        while waiting and size < _PACK_BYTES:
            if (digest := waiting.pop()) not in self._sources:
                continue
            path, start, length = self._sources[digest]
            try:
                with open_regular(path) as file:
                    file.seek(start)
                    data = file.read(length)
            except OSError:
                data = b""
            if digest_of(data) == digest:
                pieces[digest] = zlib.compress(data, 1)
                size += len(pieces[digest])
            else:
                del self._sources[digest]
                self._kept.discard(digest)
                self.outdated.append(path)
        return pieces
