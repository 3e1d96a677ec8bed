"""Searches files for a regular expression in ripgrep's dialect."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from flowrun.core.disk import open_regular
from flowrun.core.errors import ToolError
from flowrun.environment.files.encoding import NotText, numbered_lines, text_blocks
from flowrun.environment.files.file_types import patterns_of_type
from flowrun.environment.files.globbing import choices, matcher
from flowrun.environment.files.listing.walking import Changes, Walk
from flowrun.environment.files.sieve import sieve, sieve_kept
from flowrun.environment.searches import FileMatches, FoundLine, Matches, Query
from flowrun.policy.visibility import Visibility

if TYPE_CHECKING:
    import regex


MAX_OUTPUT = 20_000
_WIDTH = 500
_BATCH = 200
_SLOW_SECONDS = 3
_MAX_SLOW_FILES = 3
_LARGEST_MULTILINE = 64 << 20

_TOKEN = re.compile(
    r"\\[xu]\{(?P<code>[0-9a-fA-F]{1,6})\}|\\[pP]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]])*\]|\{\d*,?\d*\}|\{",
    re.DOTALL,
)
# In the regex package "{e}" would ask for fuzzy matching.
_SPELLINGS = {r"\<": r"\m", r"\>": r"\M", r"\z": r"\Z", "{": r"\{", "{}": r"\{\}", "{,}": r"\{,\}"}


def narrow(visibility: Visibility, start: str, walk: Walk, changes: Changes, query: Query) -> Walk:
    """A first pass, for a helper that lasts."""
    admits = file_filter(visibility, start, query.globs, query.file_type)
    return sieve_kept(walk, changes, _compile(query), admits if query.globs or query.file_type else None)


def search(visibility: Visibility, start: str, walk: Walk | None, changes: Changes, query: Query) -> Matches:
    """`walk` is what is below `start`, or None if that is a file."""
    expression = _compile(query)
    found, entries, size, slow = Matches(start), 0, 0, 0
    paths = _candidates(visibility, walk, changes, expression, query, found) if walk else [start]
    for path in paths:
        try:
            with open_regular(changes.get(path) or path) as file:
                total, columns = _matching_lines(file, expression, query)
                found.searched += 1
                if not total:
                    continue
                matches = FileMatches(path, total, own=path in changes)
                items: Iterable[FoundLine | None] = (
                    _lines(file, columns, query) if query.mode == "content" else [None]
                )
                for line in items:
                    size += len(path) - len(start) + 20 + (len(line.text) if line else 0)
                    if entries == query.limit or size > MAX_OUTPUT:
                        found.more = True
                        return found
                    entries += 1
                    if not matches.lines:
                        found.files.append(matches)
                    if line:
                        matches.lines.append(line)
        except NotText:
            if not walk:
                raise ToolError("it is a binary file") from None
        except TimeoutError:
            # One minified file should not cost the whole search.
            found.skipped.append(path)
            if (slow := slow + 1) == _MAX_SLOW_FILES:
                break
        except OSError:
            found.skipped.append(path)
    if slow == _MAX_SLOW_FILES or (slow and not found.searched):
        raise ToolError(
            "the pattern is too slow. Avoid nested repetition such as (a|aa)+, or narrow the path"
        )
    return found


def _compile(query: Query) -> "regex.Pattern[str]":
    import regex

    def respell(token: re.Match[str]) -> str:
        if token[0] == r"\n" and not query.multiline:
            raise ToolError("the pattern has a newline, so it needs multiline: true")
        # Left to run over line ends, [^x]* would make the search of a block quadratic.
        if token[0].startswith("[^") and not query.multiline:
            return re.sub(r"^\[\^([]-])?", lambda start: r"[^\n" + re.escape(start[1] or ""), token[0])
        return f"\\U{token['code']:0>8}" if token["code"] else _SPELLINGS.get(token[0], token[0])

    flags = regex.MULTILINE | regex.IGNORECASE * query.any_case | regex.DOTALL * query.multiline
    try:
        return regex.compile(_TOKEN.sub(respell, query.pattern.replace("\n", r"\n")), flags)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ToolError(
            f"the pattern is not a valid regular expression: {error}. Escape ( [ + * ? with \\"
        ) from None


def _candidates(
    visibility: Visibility,
    walk: Walk,
    changes: Changes,
    expression: "regex.Pattern[str]",
    query: Query,
    found: Matches,
) -> Iterator[str]:
    """The files that need a close look. `found` is told of the others."""
    admits = file_filter(visibility, found.start, query.globs, query.file_type)
    files = list(filter(admits, walk.files)) if query.globs or query.file_type else walk.files
    found.skipped += walk.unlisted
    found.searched += walk.ruled_out
    for at in range(0, len(files), _BATCH):
        batch = files[at : at + _BATCH]
        left = sieve(batch, changes, expression)
        found.searched += len(batch) - len(left)
        yield from left
    found.ignored = sorted(
        (one for one in walk.ignored if one.endswith("/") or admits(one)),
        key=lambda one: (one.count("/") - one.endswith("/"), one),
    )


def file_filter(visibility: Visibility, folder: str, patterns: str, file_type: str) -> Callable[[str], bool]:
    """Tells whether a search of `folder` with these filters takes in a file."""
    globs = [one for part in re.findall(r"(?:\{[^}]*\}|[^\s,])+", patterns) for one in choices(part)]
    wanted = [re.sub(r"^\./", "/", one) for one in globs if not one.startswith("!")]
    unwanted = [one[1:] for one in globs if one.startswith("!")]
    by_glob, excluded = (matcher(one) if one else None for one in (wanted, unwanted))
    by_type = matcher(patterns_of_type(file_type)) if file_type else None
    start = len(folder.rstrip("/")) + 1

    def admits(path: str) -> bool:
        name = path[start:]
        if by_type and not by_type.fullmatch(name):
            return False
        # Models write globs from the folder that they search, and from the workspace.
        names = (name, visibility.spot(path).relative or name) if globs else ()
        return (not by_glob or any(map(by_glob.fullmatch, names))) and not (excluded and excluded.match(name))

    return admits


def _matching_lines(
    file: BinaryIO, expression: "regex.Pattern[str]", query: Query
) -> tuple[int, dict[int, int]]:
    """How many lines match, and for as many as could be shown, the column of the match by line number."""
    blocks: Iterable[str] = text_blocks(file)
    if query.multiline:
        if file.seek(0, 2) > _LARGEST_MULTILINE:
            raise OSError
        file.seek(0)
        blocks = ["".join(blocks)]
    total, columns, number = 0, {}, 1
    for block in blocks:
        counted = 0
        for line_start, column in (_spans if query.multiline else _single_lines)(block, expression):
            number += block.count("\n", counted, line_start)
            counted = line_start
            total += 1
            columns[number] = column
            if query.mode == "files_with_matches" or (query.mode == "content" and total > MAX_OUTPUT):
                return total, columns
            if query.mode == "count":
                columns.clear()
        number += block.count("\n", counted)
    return total, columns


def _single_lines(block: str, expression: "regex.Pattern[str]") -> Iterator[tuple[int, int]]:
    """Searches the whole block, which is fast, but accepts only a match that lies within one line."""
    at = 0
    while at < len(block) and (found := expression.search(block, at, timeout=_SLOW_SECONDS)):
        start = block.rfind("\n", 0, found.start()) + 1
        end = _line_end(block, found.start())
        if found.end() > end:
            found = expression.search(block[start:end], timeout=_SLOW_SECONDS)
            if found:
                yield start, found.start()
        elif start < len(block):
            yield start, found.start() - start
        at = end + 1


def _spans(block: str, expression: "regex.Pattern[str]") -> Iterator[tuple[int, int]]:
    at = 0
    for found in expression.finditer(block, timeout=_SLOW_SECONDS):
        if found.end() < at:
            continue
        at = max(at, block.rfind("\n", 0, found.start()) + 1)
        while at < min(max(found.end(), found.start() + 1), len(block)):
            yield at, max(found.start() - at, 0)
            at = _line_end(block, at) + 1


def _line_end(block: str, at: int) -> int:
    end = block.find("\n", at)
    return len(block) if end < 0 else end


def _lines(file: BinaryIO, columns: dict[int, int], query: Query) -> Iterator[FoundLine]:
    file.seek(0)
    waiting = sorted(columns, reverse=True)
    for number, text in numbered_lines(file, max(waiting[-1] - query.before, 1)):
        while waiting and number > waiting[-1] + query.after:
            waiting.pop()
        if not waiting:
            return
        if number >= waiting[-1] - query.before:
            start = max(min(columns.get(number, 0) - _WIDTH // 2, len(text) - _WIDTH), 0)
            yield FoundLine(number, text[start : start + _WIDTH], number in columns, len(text) <= _WIDTH)
