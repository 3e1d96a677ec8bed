"""The patterns that say where instructions apply: a rule's `paths`, and `claudeMdExcludes`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowrun.policy.patterns import expand_braces, gitignore_regex

_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


@dataclass(frozen=True)
class Scope:
    """Claude Code reads a rule's `paths` as the lines of a .gitignore, in any letter case."""

    lines: list[tuple[re.Pattern[str], bool]]

    @classmethod
    def parse(cls, paths: Any) -> "Scope | None":
        """None for a rule that is about every file."""
        items = [one for one in (paths if isinstance(paths, list) else [paths]) if isinstance(one, str)]
        parts = (part.strip() for item in items for part in _COMMA_OUTSIDE_BRACES.split(item))
        patterns = [part.removesuffix("/**") for part in parts if part]
        return None if set(patterns) <= {"**"} else cls(_compile(patterns, re.IGNORECASE))

    def holds(self, relative: Path) -> bool:
        return next((plain for line, plain in reversed(self.lines) if line.match(str(relative))), False)


class Excludes:
    """Globs, each of which must match the whole of an absolute path."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._lines = _compile((f"/{glob.lstrip('/')}" for glob in globs), re.NOFLAG)

    def __contains__(self, path: Path) -> bool:
        return any(line.fullmatch(str(path)[1:]) for line, _ in self._lines)


def _compile(patterns: Iterable[str], flags: re.RegexFlag) -> list[tuple[re.Pattern[str], bool]]:
    """One that makes no sense matches nothing, and the others still hold."""
    lines = []
    for pattern in patterns:
        with suppress(ValueError):
            found = filter(None, map(gitignore_regex, expand_braces(pattern)))
            lines += [(re.compile(source, re.DOTALL | flags), plain) for source, plain in found]
    return lines
