"""The content that the workers of one machine have fetched, by digest."""

import asyncio
import contextlib
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from flowrun.environment.remote.manifest import digest_of
from flowrun.environment.remote.store import Store, inflated
from flowrun.environment.remote.wire import Parcel, WorkerTrouble

KEPT_SECONDS = 7 * 86_400


class Lacking(Exception):
    def __init__(self, digests: list[str]) -> None:
        self.digests = digests


class ContentCache:
    """All but `fetch` are slow."""

    def __init__(self, folder: Path, store: Store) -> None:
        self._folder, self._store = folder, store
        folder.mkdir(parents=True, exist_ok=True)

    def require(self, digests: Iterable[str]) -> None:
        """Raises Lacking."""
        if lacking := [one for one in dict.fromkeys(digests) if not self._touch(one)]:
            raise Lacking(lacking)

    def read(self, digest: str) -> bytes:
        """Raises Lacking, also for what a crash has left damaged."""
        with contextlib.suppress(FileNotFoundError):
            if digest_of(data := (self._folder / digest).read_bytes()) == digest:
                return data
            (self._folder / digest).unlink()
        raise Lacking([digest])

    async def fetch(self, run: str, parcels: Sequence[Parcel]) -> None:
        by_pack = defaultdict(list)
        for parcel in await asyncio.to_thread(
            lambda: [one for one in parcels if not self._touch(one.digest)]
        ):
            by_pack[parcel.pack].append(parcel)
        for listed in by_pack.values():
            await asyncio.to_thread(self._save, listed, await self._store.parts(run, listed))

    def prune(self) -> None:
        for entry in list(os.scandir(self._folder)):
            with contextlib.suppress(FileNotFoundError):
                if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                    os.unlink(entry)

    def _touch(self, digest: str) -> bool:
        try:
            os.utime(f"{self._folder}/{digest}")
        except FileNotFoundError:
            return False
        return True

    def _save(self, parcels: Sequence[Parcel], parts: Sequence[bytes]) -> None:
        for parcel, part in zip(parcels, parts, strict=True):
            if digest_of(data := inflated(part)) != parcel.digest:
                raise WorkerTrouble(
                    f"the store {self._store.url} holds content that does not match its digest"
                )
            descriptor, draft = tempfile.mkstemp(dir=self._folder)
            with open(descriptor, "wb") as file:
                file.write(data)
            os.rename(draft, f"{self._folder}/{parcel.digest}")
