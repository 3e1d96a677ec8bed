"""Gitignore patterns as regular expressions, and the path rules made of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from flowrun.policy.places import Places

ANY_FOLDERS = "^(?:.+/)?"
"""How the expression for a pattern that matches at any depth begins."""

_MOST_EXPANSIONS = 4096
_FOLDER_MARK = "(?P<ps_d>/)"
_SHORTHANDS = {".": f"{ANY_FOLDERS}[^/]+/?", _FOLDER_MARK: f"{ANY_FOLDERS}[^/]+/", "/": "^.+/.+"}


def gitignore_regex(pattern: str) -> tuple[str, bool] | None:
    """The pattern's expression, and False if it is a `!` pattern. None for a blank, a comment or nonsense.

    It is for relative paths, in which a folder's ends in a slash, and wants re.DOTALL. It matches all of a
    path that the pattern names, and the start of any path below that.
    """
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        source, plain = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        if source is None:
            return None
        source = _SHORTHANDS.get(source) or (f"{source}.+" if source.endswith("/") else source)
        # Named groups would clash once several patterns are joined.
        source = source.replace(_FOLDER_MARK, "/")
        re.compile(source)
    except (ValueError, re.error):
        return None
    return source, bool(plain)


@dataclass(frozen=True, slots=True)
class Spot:
    """One path, in each form that a pattern may be about. A folder's ends in a slash."""

    absolute: str
    relative: str | None
    """To the nearest folder that the policy opens."""
    in_project: bool
    """That folder is the workspace or a worktree."""
    original: str
    """For a path in a worktree, the one that it is a copy of. Empty in the run's other folders."""
    others: tuple[str, ...] = ()
    """Further relative forms, where it is not known which is the right one."""


@dataclass(frozen=True, slots=True)
class PathRule:
    text: str
    absolute: re.Pattern[str] | None
    relative: re.Pattern[str] | None
    floats: bool
    """It matches at any depth, and so outside the project too."""

    @classmethod
    def parse(cls, text: str, pattern: str, places: Places, *, denies: bool) -> "PathRule":
        """Raises ValueError. In doubt a rule that denies matches more, and one that allows less."""
        if pattern.startswith("!") or ".." in pattern.split("/"):
            raise ValueError('a path pattern cannot start with "!" or hold ".."')
        absolute = relative = None
        if pattern == "~" or pattern.startswith("~/"):
            absolute = escaped(str(places.seen(places.home)).rstrip("/")) + pattern[1:]
        elif pattern.startswith("//"):
            absolute = pattern[1:]
        else:
            relative = re.sub(r"^\.(/+|$)", "/", pattern)
            # One slash means the project's top, but people write it for the file system's too.
            # That reading must not make `/app/**` hide the whole of a workspace at /app.
            named = re.fullmatch(r"(/[^*?[{]+?)(/\*\*?|/)?", pattern)
            whole = named is not None and places.seen(places.workspace).is_relative_to(named[1])
            absolute = pattern if denies and re.match(r"/[^*?[{/]+/", pattern) and not whole else None
        floats = relative is not None and (relative.startswith("**/") or "/" not in relative.rstrip("/"))
        return cls(text, _compile(absolute, any_case=denies), _compile(relative, any_case=denies), floats)

    def matches(self, spot: Spot) -> bool:
        if self.absolute and self.absolute.match(spot.absolute[1:]):
            return True
        if not (self.relative and spot.relative and (spot.in_project or self.floats)):
            return False
        return any(map(self.relative.match, (spot.relative, *spot.others)))


def _compile(pattern: str | None, *, any_case: bool) -> re.Pattern[str] | None:
    return None if pattern is None else compile_patterns([pattern], any_case=any_case)


def compile_patterns(patterns: Iterable[str], *, any_case: bool) -> re.Pattern[str]:
    """Raises ValueError."""
    plain = [one for pattern in patterns for one in expand_braces(pattern)]
    found = [gitignore_regex("**" if one == "/" else re.sub("^#", r"\#", one)) for one in plain]
    if None in found:
        raise ValueError("it is not a gitignore pattern")
    return re.compile(
        "|".join(one[0] for one in found if one), re.DOTALL | (re.IGNORECASE if any_case else 0)
    )


def escaped(path: str) -> str:
    """The pattern that matches just this path."""
    return re.sub(r"[][*?{\\]", r"\\\g<0>", path)


def expand_braces(pattern: str) -> list[str]:
    """`*.{js,ts}` gives `*.js` and `*.ts`. Raises ValueError if they give too many."""
    done: list[str] = []
    waiting = [pattern]
    for _ in range(_MOST_EXPANSIONS):
        if not waiting:
            return list(dict.fromkeys(done))
        one = waiting.pop()
        if found := re.search(r"(?<!\\)\{([^{},]*,[^{}]*)\}", one):
            choices = reversed(found[1].split(","))
            waiting += [one[: found.start()] + choice + one[found.end() :] for choice in choices]
        else:
            done.append(one)
    raise ValueError("its braces give too many patterns")


def split_pattern(pattern: str) -> tuple[str, str]:
    """The folder that a pattern without braces names outright, and the pattern for what is below it."""
    names = (pattern + "**" * pattern.endswith("/")).split("/")
    plain = next((at for at, name in enumerate(names) if re.search(r"[*?\[\\]", name)), len(names) - 1)
    return "/".join(names[:plain]) + "/" * (plain > 0), "/".join(filter(None, names[plain:]))
