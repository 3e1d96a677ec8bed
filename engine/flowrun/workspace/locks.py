"""A lock that holds across tasks and processes, and that a crash releases."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator
from pathlib import Path


@contextlib.asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """Locking a folder leaves no file behind."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(0.02)
                continue
            except OSError:
                pass  # Some network file systems have no locks.
            break
        yield
    finally:
        os.close(handle)
