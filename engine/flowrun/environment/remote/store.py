"""The shared folder or bucket. Each run has a part of its own, so removing one takes nothing from another."""

import asyncio
import contextlib
import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from flowrun.core.disk import open_folder, remove_tree
from flowrun.core.text import shorten
from flowrun.environment.remote.manifest import digest_of
from flowrun.environment.remote.wire import Parcel, WorkerTrouble

_LARGEST_INLINE = 256 << 10
"""A payload of Temporal holds 2 MiB, and its database keeps each."""
_LARGEST = 512 << 20
_ENVELOPE = re.compile(rb"([0-9a-z]{1,32}) ([0-9a-f]{64})?\n")


def inflated(data: bytes) -> bytes:
    """Raises WorkerTrouble."""
    inflater = zlib.decompressobj()
    with contextlib.suppress(zlib.error):
        whole = inflater.decompress(data, _LARGEST)
        if inflater.eof:
            return whole
    raise WorkerTrouble(f"something that was sent is damaged, or larger than {_LARGEST >> 20} MiB")


class Store:
    """Its methods raise WorkerTrouble."""

    def __init__(self, url: str) -> None:
        self.url = url
        with self._explained():
            self._objects: LocalStore | S3Store = (
                S3Store.from_url(url, retry_config={"retry_timeout": timedelta(seconds=30)})
                if url.startswith("s3://")
                else LocalStore(url, mkdir=True)
            )

    async def check(self) -> None:
        with self._explained():
            await obstore.list_with_delimiter_async(self._objects, "runs/none")

    async def put(self, run: str, data: bytes) -> str:
        with self._explained():
            self._check_folder(run)
            await obstore.put_async(self._objects, f"runs/{run}/{(name := digest_of(data))}", data)
        return name

    async def parts(self, run: str, parcels: Sequence[Parcel]) -> list[bytes]:
        """They are of one pack."""
        with self._explained():
            found = await obstore.get_ranges_async(
                self._objects,
                f"runs/{run}/{parcels[0].pack}",
                starts=[one.start for one in parcels],
                lengths=[one.length for one in parcels],
                coalesce=4096,
            )
        return [bytes(one) for one in found]

    async def free(self, run: str) -> None:
        with self._explained():
            if isinstance(self._objects, LocalStore):
                # The library would follow a symlink that was left there, and delete what is behind it.
                self._check_folder("")
                await asyncio.to_thread(remove_tree, Path(self.url, "runs", run))
                return
            async for batch in obstore.list(self._objects, f"runs/{run}"):
                await obstore.delete_async(self._objects, [one["path"] for one in batch])

    async def wrap(self, run: str, message: bytes) -> bytes:
        """A payload that holds the message, or else says where in the store it is."""
        packed = zlib.compress(message, 1)
        if len(packed) <= _LARGEST_INLINE:
            return f"{run} \n".encode() + packed
        return f"{run} {await self.put(run, packed)}\n".encode()

    async def unwrap(self, payload: bytes) -> tuple[str, bytes]:
        """The run, and the message."""
        if not (head := _ENVELOPE.match(payload)):
            raise WorkerTrouble("a message is not one of flowrun's")
        run, packed = head[1].decode(), payload[head.end() :]
        if name := (head[2] or b"").decode():
            with self._explained():
                found = await obstore.get_async(self._objects, f"runs/{run}/{name}")
                packed = bytes(await found.bytes_async()) if found.meta["size"] <= _LARGEST else b""
            if digest_of(packed) != name:
                raise WorkerTrouble(f"the store {self.url} holds a damaged message")
        return run, inflated(packed)

    def _check_folder(self, run: str) -> None:
        """Raises OSError if a symlink lies on the way."""
        if isinstance(self._objects, LocalStore):
            with open_folder(Path(self.url, "runs", run), create=True):
                pass

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise WorkerTrouble(
                f"the store {self.url} does not exist, or lacks what the other side put in it. The run and "
                "its workers must name the same store"
            ) from None
        except (BaseError, OSError, ValueError, OverflowError) as error:
            cause = shorten(str(error).partition("\n\nDebug source")[0], 300)
            raise WorkerTrouble(f"cannot use the store {self.url}: {cause}") from None
