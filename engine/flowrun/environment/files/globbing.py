"""Glob patterns: `*` stays within a name, `**` crosses folders, and braces give choices."""

import re

from flowrun.core.errors import ToolError
from flowrun.environment.files.listing.walking import Walk
from flowrun.policy.patterns import expand_braces, gitignore_regex


def choices(pattern: str) -> list[str]:
    try:
        return expand_braces(pattern)
    except ValueError as error:
        raise ToolError(f"cannot use the pattern {pattern}: {error}") from None


def matcher(patterns: list[str]) -> re.Pattern[str]:
    """For gitignore patterns. Brackets also stand for themselves, since routes have names like [id]."""
    found = [
        gitignore_regex(one)
        for pattern in patterns
        for one in (pattern, re.sub(r"(?<!\\)[][]", r"\\\g<0>", pattern))
    ]
    if not any(found):
        raise ToolError(f"{', '.join(patterns)} is not a valid glob pattern")
    return re.compile("|".join(one[0] for one in found if one), re.DOTALL)


def depth_of(patterns: list[str]) -> int | None:
    """How many levels of folders they reach into, if not all."""
    return None if any("**" in one for one in patterns) else max(one.count("/") for one in patterns) + 1


def find_files(walk: Walk, folder: str, patterns: list[str], prefix: str) -> tuple[list[str], list[str]]:
    """The files and the symlinks that match, sorted, with `prefix` in the place of `folder`."""
    wanted, start = matcher([f"/{pattern}" for pattern in patterns]), len(folder.rstrip("/")) + 1
    files, links = (
        sorted(prefix + path[start:] for path in paths if wanted.fullmatch(path[start:]))
        for paths in (walk.files, walk.links)
    )
    return files, links
