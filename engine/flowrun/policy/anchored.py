"""The path rules of Claude Code's settings, each of which counts from a folder of its own."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flowrun.policy.patterns import Spot, compile_patterns, escaped, expand_braces, split_pattern

# Matching slows steeply with each, and the rule may be a stranger's.
_MOST_WILDCARDS = 7


@dataclass(frozen=True, slots=True)
class AnchoredRule:
    text: str
    patterns: tuple[str, ...]
    """Gitignore patterns, from the root of the file system."""
    regex: re.Pattern[str]
    clues: frozenset[str]
    """A path that it matches has one of these in it, once its case is folded."""
    spared: tuple["AnchoredRule", ...] = ()
    """What later `!` rules take out of it."""

    @classmethod
    def parse(cls, text: str, pattern: str, folders: Iterable[Path]) -> "AnchoredRule":
        """`pattern` counts from each of `folders`. Raises ValueError."""
        if len(re.findall(r"\*+", pattern)) > _MOST_WILDCARDS:
            raise ValueError(f"it has more than the limit of {_MOST_WILDCARDS} wildcards")
        patterns = tuple(dict.fromkeys(one for folder in folders for one in _below(folder, pattern)))
        clues = frozenset(_clue(one) for braced in patterns for one in expand_braces(braced))
        return cls(text, patterns, compile_patterns(patterns, any_case=True), clues)

    def sparing(self, other: "AnchoredRule") -> "AnchoredRule":
        return replace(self, spared=(*self.spared, other))

    def matches(self, spot: Spot) -> bool:
        path = spot.original[1:]
        if not (path and self.regex.match(path)):
            return False
        # As in a .gitignore, nothing is spared inside a folder that is denied as a whole.
        is_spared = any(one.regex.fullmatch(path) for one in self.spared)
        return not is_spared or bool(self.regex.match(os.path.dirname(path.rstrip("/")) + "/"))

    @property
    def named(self) -> Sequence[str]:
        """The paths that it spells out in full."""
        return [one.rstrip("/") for one in self.patterns if not re.search(r"[*?\[\\{]", one)]


def _clue(pattern: str) -> str:
    """Its last piece of plain text, short of any class of characters."""
    pieces = re.findall(r"[^/*?\\]+", pattern.partition("[")[0])
    return pieces[-1].strip().casefold() if pieces else ""


def _below(folder: Path, pattern: str) -> list[str]:
    """The pattern under the folder as it is named, and under where symlinks lead."""
    pattern = re.sub(r"(?<=[^/])/\*\*$", "", pattern)
    floats = "/" not in pattern.rstrip("/") and pattern not in (".", "..")
    head, rest = split_pattern(pattern.strip("/") or "**")
    if not re.search(r"[*?\[\\{]", rest):
        head, rest = head + rest, ""
    start, slash = os.path.normpath(folder / head), "/" * pattern.endswith("/") * (pattern != "/")
    found = [os.path.join(escaped(one), rest).rstrip("/") + slash for one in (start, os.path.realpath(start))]
    if floats:
        found += [
            os.path.join(escaped(one), "**", pattern) for one in (str(folder), os.path.realpath(folder))
        ]
    return found
