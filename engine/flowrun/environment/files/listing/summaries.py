"""What was worked out of a folder and all below it, kept for as long as nothing there changes."""

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from flowrun.environment.files.listing.folders import Folder, Listing

T = TypeVar("T")


class Summaries(Generic[T]):
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._known: WeakKeyDictionary[Folder, tuple[int, T]] = WeakKeyDictionary()

    def of(
        self,
        top: str,
        inner: Callable[[str, Folder], list[str]],
        summary: Callable[[str, Folder, dict[str, T]], T],
    ) -> T:
        """`inner` gives the folders to enter, and `summary` gets theirs. Both must go by names alone."""
        # No recursion, since there may be more levels than Python has frames.
        waiting = [top]
        while waiting:
            if not self._is_known(path := waiting[-1]):
                paths = inner(path, folder := self._listing.folder(path))
                if missing := [one for one in paths if not self._is_known(one)]:
                    waiting += missing
                    continue
                below = {one: self._known[self._listing.folder(one)][1] for one in paths}
                self._known[folder] = (folder.version, summary(path, folder, below))
            waiting.pop()
        return self._known[self._listing.folder(top)][1]

    def _is_known(self, path: str) -> bool:
        folder = self._listing.folder(path)
        return folder in self._known and self._known[folder][0] == folder.version
