"""Finds a quote in a text, as honest agents copy one."""

import bisect
import itertools
import re

# Whole words and numbers, so that "LIMIT = 10" is not found in "LIMIT = 1000".
_TOKEN = re.compile(r"[A-Za-z0-9_]+(?:(?<=\d)[.,]\d+)*|\S")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"")
_CODE_MARKS = re.compile(r"\A```\w*\n(.*)\n```\Z|\A`([^`]+)`\Z", re.DOTALL)
_GAP = re.compile(r"^\s*(?:\.\.\.|…)\s*$", re.MULTILINE)
# What Read, cat -n and grep -n put before a line.
_LINE_PREFIX = re.compile(r"^[ \t]*(?:L?\d+(?:\t| ?[→|:])|[^\s:]+[:-]\d+[:-])", re.MULTILINE)
_BARE_NUMBER = re.compile(r"^[ \t]*(\d+)(?:[ -]|$)", re.MULTILINE)


def find(quote: str, text: str) -> list[int]:
    """The lines, from 0, on which the quote begins. A line of "..." stands for lines left out."""
    lines = [spaced(line) for line in _COLOUR.sub("", text).split("\n")]
    bare = _CODE_MARKS.sub(lambda found: found[1] or found[2], quote.strip())
    for parts in ([quote], _GAP.split(bare)):
        if found := _find_in_order([spaced(_COLOUR.sub("", part)) for part in parts if part.strip()], lines):
            return found
    return []


def find_in_file(quote: str, text: str, first_line: int) -> list[int]:
    """As `find`, but gives line numbers, and forgives the quote's own."""
    for spelling in (quote, unnumbered(quote)):
        if found := find(spelling, text):
            return [first_line + offset for offset in found]
    # A number with no mark after it may be a figure, so it is dropped only if it is that line's number.
    if number := _BARE_NUMBER.match(quote):
        found = find(_BARE_NUMBER.sub("", quote), text)
        return [first_line + offset for offset in found if str(first_line + offset) == number[1]]
    return []


def unnumbered(text: str) -> str:
    return _LINE_PREFIX.sub("", text)


def spaced(text: str) -> str:
    """Its tokens, each followed by one space."""
    return "".join(f"{token} " for token in _TOKEN.findall(text.translate(_TYPOGRAPHY)))


def substantial(quote: str) -> bool:
    """Shorter than this, a quote would be found in almost anything."""
    words = quote.split()
    return len("".join(words)) >= (6 if len(words) > 1 else 8) and sum(map(str.isalnum, quote)) >= 3


def _find_in_order(needles: list[str], lines: list[str]) -> list[int]:
    if not needles:
        return []
    if not any(map(substantial, needles)):
        # A bare figure is evidence only as a whole line, such as a program's one line of output.
        is_figure = len(needles) == 1 and len(needles[0]) > 4 and any(map(str.isdigit, needles[0]))
        return [number for number, line in enumerate(lines) if is_figure and line == needles[0]]
    whole, ends = " " + "".join(lines), list(itertools.accumulate(map(len, lines)))
    last = len(whole)
    for needle in reversed(needles[1:]):
        if (last := whole.rfind(" " + needle, 0, last + 1)) < 0:
            return []
    hits = re.finditer(f"(?= {re.escape(needles[0])})", whole[: last + 1])
    return [bisect.bisect_right(ends, hit.start()) for hit in hits]
