"""The names in git's index."""

import bisect
import os
from functools import cached_property


class Index:
    def __init__(self, listed: bytes) -> None:
        self.listed = listed
        """As `git ls-files -z` gives them."""

    @cached_property
    def names(self) -> list[bytes]:
        return sorted(self.listed.split(b"\0")[:-1])

    def holds(self, relative: str) -> bool:
        """Whether that is a tracked file, or a folder with one."""
        name = os.fsencode(relative)
        return self._first_from(name) == name or self._first_from(name + b"/").startswith(name + b"/")

    def _first_from(self, name: bytes) -> bytes:
        at = bisect.bisect_left(self.names, name)
        return self.names[at] if at < len(self.names) else b""
