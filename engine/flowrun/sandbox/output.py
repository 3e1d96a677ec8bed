"""A command's streams: bounded in memory and on disk, however much it prints."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from io import FileIO
from pathlib import Path
from typing import BinaryIO

SAVED_BYTES = 32 << 20
_LAST_BYTES = 4000
_BLOCK = 1 << 16
_IDLE_SECONDS = 0.01


def rename(data: bytes, renamed: Mapping[bytes, bytes]) -> bytes:
    for old, new in renamed.items():
        data = data.replace(old, new)
    return data


class Capture:
    """Keeps the head and the tail of a stream. Past `limit` bytes it is saved to `overflow` as well."""

    def __init__(self, limit: int, overflow: Path) -> None:
        self.size = 0
        self.saved: Path | None = None
        self._limit = limit
        self._overflow = overflow
        self._head = bytearray()
        self._tail = bytearray()
        self._file: BinaryIO | None = None

    @property
    def truncated(self) -> bool:
        return self.size > self._limit

    def add(self, data: bytes) -> None:
        before, self.size = self.size, self.size + len(data)
        if self.truncated and before < SAVED_BYTES:
            self._save(data[: SAVED_BYTES - before], first=before <= self._limit)
        room = self._limit // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -(self._limit - self._limit // 2)]

    def _save(self, data: bytes, *, first: bool) -> None:
        try:
            if first:
                self._file = self._overflow.open("xb", buffering=0)
                self.saved = self._overflow
                data = bytes(self._head + self._tail) + data
            if self._file is not None:
                self._file.write(data)
        except OSError:
            self.close()
            self.saved = None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def parts(self) -> list[str]:
        """The whole text, or its head and its tail."""
        parts = [self._head, self._tail] if self.truncated else [self._head + self._tail]
        return [part.decode(errors="replace") for part in parts]

    def tail(self) -> str:
        """The last lines, where a program says why it failed."""
        return (self._head[-_LAST_BYTES:] + self._tail[-_LAST_BYTES:])[-_LAST_BYTES:].decode(errors="replace")

    def text(self) -> str:
        return f"\n[... {self.size - self._limit:,} bytes left out ...]\n".join(self.parts())


class Pipe:
    """Feeds a capture. Afterwards it drops what background processes print, so that they live on."""

    def __init__(self, capture: Capture, renamed: Mapping[bytes, bytes]) -> None:
        self._renamed = renamed
        self._unsure = b""
        self._capture: Capture | None = capture
        self._loop = asyncio.get_running_loop()
        self._reading, writing = os.pipe()
        self.writing = FileIO(writing, "w")
        self.closed = False
        os.set_blocking(self._reading, False)
        self._watch()

    def _watch(self) -> None:
        if not self.closed:
            self._loop.add_reader(self._reading, self._read)

    def _read(self) -> bool:
        try:
            data = os.read(self._reading, _BLOCK)
        except BlockingIOError:
            return False
        if not data:
            self.close()
        elif self._capture is not None:
            self._capture.add(self._rename(data))
        else:
            self._loop.remove_reader(self._reading)
            self._loop.call_later(_IDLE_SECONDS, self._watch)
        return bool(data)

    def _rename(self, data: bytes) -> bytes:
        """Holds back an end that may be the start of a path."""
        data = rename(self._unsure + data, self._renamed)
        sure = max(0, len(data) - max(map(len, self._renamed), default=0))
        self._unsure = data[sure:]
        return data[:sure]

    def finish(self) -> None:
        """Takes what the pipe still holds, which is 1 MiB at most, and waits for nothing."""
        for _ in range((1 << 20) // _BLOCK + 1):
            if self.closed or not self._read():
                break
        if self._capture is not None:
            self._capture.add(self._unsure)
            self._capture.close()
        self._capture = None

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._loop.remove_reader(self._reading)
            os.close(self._reading)


@contextlib.asynccontextmanager
async def feeding(data: bytes) -> AsyncIterator[FileIO]:
    """A command's standard input, to which `data` is written for as long as it is read."""
    reading, writing = os.pipe()
    with FileIO(reading) as stdin:
        feed, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, FileIO(writing, "w"))
        feed.write(data)
        feed.close()
        try:
            yield stdin
        finally:
            if feed.get_write_buffer_size():
                feed.abort()
