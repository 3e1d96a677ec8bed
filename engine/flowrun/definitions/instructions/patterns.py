"""The patterns that say where instructions apply: a rule's `paths`, and `claudeMdExcludes`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowrun.policy.patterns import expand_braces, gitignore_regex

_UP_TO_A_COMMA = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_MOST_PATTERNS = 1000
# Matching takes time by the power of this number.
_MOST_STARS = 6


@dataclass(frozen=True)
class RuleScope:
    """Claude Code reads a rule's `paths` as the lines of a .gitignore, in any letter case."""

    lines: list[tuple[re.Pattern[str], bool]]

    @classmethod
    def parse(cls, paths: Any) -> "RuleScope | None":
        """None for a rule that is about every file. Raises ValueError."""
        items = [one for one in (paths if isinstance(paths, list) else [paths]) if isinstance(one, str)]
        parts = (part.strip() for item in items for part in _UP_TO_A_COMMA.findall(item))
        patterns = [part.removesuffix("/**") for part in parts if part]
        return None if set(patterns) <= {"**"} else cls(_compile(patterns, re.IGNORECASE))

    def holds(self, relative: Path) -> bool:
        return next((plain for line, plain in reversed(self.lines) if line.match(str(relative))), False)


class Excludes:
    """Globs, each of which must match the whole of an absolute path. Raises ValueError."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._lines = _compile((f"/{glob.lstrip('/')}" for glob in globs), re.NOFLAG)

    def __contains__(self, path: Path) -> bool:
        return any(line.fullmatch(str(path)[1:]) for line, _ in self._lines)


def _compile(patterns: Iterable[str], flags: re.RegexFlag) -> list[tuple[re.Pattern[str], bool]]:
    """One that makes no sense matches nothing, and the others still hold."""
    expanded: list[str] = []
    for pattern in patterns:
        expanded += (choices := expand_braces(pattern))
        stars = max(len(re.findall(r"\*+", one)) for one in choices)
        if len(expanded) > _MOST_PATTERNS or stars > _MOST_STARS:
            raise ValueError(
                f"the limit is {_MOST_PATTERNS:,} patterns, with {_MOST_STARS} wildcards in each"
            )
    found = filter(None, map(gitignore_regex, expanded))
    return [(re.compile(source, re.DOTALL | flags), plain) for source, plain in found]
