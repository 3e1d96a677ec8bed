"""Which of a copy's files a set-up has read, as Linux tells it. What it made holds only while those do."""

import asyncio
import contextlib
import os
import stat
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from pathlib import Path

from inotify_simple import INotify, flags

from flowrun.environment.remote.manifest import Shelf, digest_of
from flowrun.environment.remote.wire import encoded

Inputs = dict[str, str]
"""A digest of each file, by its path from the top, which begins with a slash. A path that also ends with one
stands for the names of that folder's files."""


@contextlib.asynccontextmanager
async def files_opened(top: Path, files: Shelf) -> AsyncIterator[set[str]]:
    """The set is complete once this is left. Where Linux cannot tell, it is all of them."""
    opened: set[str] = set()
    folders: dict[int, str] = {}

    def watch() -> None:
        for folder in {path.rpartition("/")[0] for path in files}:
            with contextlib.suppress(FileNotFoundError):
                folders[inotify.add_watch(f"{top}{folder}", flags.OPEN | flags.DONT_FOLLOW)] = folder

    def drain() -> None:
        for number, mask, _, name in inotify.read(timeout=0):
            if mask & flags.Q_OVERFLOW:
                opened.update(files)
            elif (path := f"{folders.get(number)}/{name}") in files:
                opened.add(path)

    with contextlib.ExitStack() as stack:
        try:
            inotify = stack.enter_context(INotify())
            await asyncio.to_thread(watch)
        except OSError:
            opened.update(files)
        else:
            loop = asyncio.get_running_loop()
            loop.add_reader(inotify.fileno(), drain)
            stack.callback(loop.remove_reader, inotify.fileno())
            stack.callback(drain)
        yield opened


def files_below(top: str, entries: Shelf, leaving: Iterable[str]) -> Shelf:
    """By their paths from `top`, with no folders and nothing of git's. Slow."""
    left = tuple(f"{one}/" for one in leaving)
    return {
        name: entry
        for path, entry in entries.items()
        if path.startswith(f"{top}/") and not path.startswith(left) and not stat.S_ISDIR(entry.mode)
        if "/.git/" not in (name := path.removeprefix(top))
    }


def inputs_of(opened: set[str], files: Shelf) -> Inputs:
    """What reads every file of a folder, as of patches, would read a new one too. Slow."""
    # Linux names only the file that a link led to.
    opened = opened | {path for path, one in files.items() if one.target}
    whole = [folder for folder, paths in _by_folder(files).items() if opened.issuperset(paths)]
    return _digests([*opened, *whole], files)


def still_hold(inputs: Inputs, files: Shelf) -> bool:
    """Slow."""
    return _digests(inputs, files) == inputs


def _digests(paths: Collection[str], files: Shelf) -> Inputs:
    names = _by_folder(files) if any(path.endswith("/") for path in paths) else {}
    contents = {path: (one.chunks, one.target) for path in paths if (one := files.get(path))}
    return {path: digest_of(encoded(contents.get(path) or sorted(names.get(path, ())))) for path in paths}


def _by_folder(files: Shelf) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in files:
        found[os.path.join(os.path.dirname(path), "")].append(path)
    return found
