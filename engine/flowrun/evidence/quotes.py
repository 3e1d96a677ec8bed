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
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")
# What Read, cat -n and grep -n put before a line.
_LINE_PREFIX = re.compile(r"^[ \t]*(?:L?\d+(?:\t| ?[→|:])|[^\s:]+[:-]\d+[:-])", re.MULTILINE)
_CONTEXT_PREFIX = re.compile(rf"{_LINE_PREFIX.pattern}|^\d+-", re.MULTILINE)
_BARE_NUMBER = re.compile(r"^[ \t]*(\d+)(?:[ -]|$)", re.MULTILINE)


def find(quote: str, text: str, *, from_line_start: bool = False, any_length: bool = False) -> list[int]:
    """The lines, from 0, on which the quote begins. "..." stands for what was left out."""
    lines = [spaced(line) for line in _COLOUR.sub("", text).split("\n")]
    bare = _CODE_MARKS.sub(lambda found: found[1] or found[2], quote.strip())
    for parts in ([quote], _GAP.split(bare), _ELLIPSIS.split(bare)):
        needles = [spaced(_COLOUR.sub("", part)) for part in parts if part.strip()]
        if any_length or any(map(substantial, needles)):
            found = _find_in_order(needles, lines, from_line_start=from_line_start)
        else:
            # A short quote would be found in almost anything, so it counts only as whole lines.
            whole = [spaced(line) for line in "\n".join(parts).strip().split("\n")]
            found = [at for at, line in enumerate(lines) if line and lines[at : at + len(whole)] == whole]
        if found:
            return found
    return []


def find_in_file(quote: str, text: str, first_line: int) -> list[int]:
    """As `find`, but gives line numbers, and forgives the quote's own."""
    # In "404: retry" the number may be the file's own. It is not if the rest starts a line.
    if found := find(quote, text) or find(unnumbered(quote), text, from_line_start=True):
        return [first_line + offset for offset in found]
    # Otherwise it is dropped only if it is that line's number, and takes the place of no other figure.
    lines = text.split("\n")
    for prefix in (_LINE_PREFIX, _BARE_NUMBER):
        if start := prefix.match(quote.lstrip("`\n")):
            offset = int(re.findall(r"\d+", start[0])[-1][:12]) - first_line
            rest = prefix.sub("", quote.strip("`"))
            if offset in find(rest, text, from_line_start=True) or (
                offset in find(rest, text) and not prefix.match(lines[offset])
            ):
                return [first_line + offset]
    return []


def unnumbered(text: str) -> str:
    return _LINE_PREFIX.sub("", text)


def without_numbers(output: str) -> str:
    """As `unnumbered`, and for grep's lines of context too. In a quote, "5-" could be a subtraction."""
    return _CONTEXT_PREFIX.sub("", _COLOUR.sub("", output))


def spaced(text: str) -> str:
    """Its tokens, each followed by one space."""
    return "".join(f"{token} " for token in _TOKEN.findall(text.translate(_TYPOGRAPHY)))


def substantial(quote: str) -> bool:
    words = quote.split()
    return len("".join(words)) >= (6 if len(words) > 1 else 8) and sum(map(str.isalnum, quote)) >= 3


def _find_in_order(needles: list[str], lines: list[str], *, from_line_start: bool) -> list[int]:
    if not needles:
        return []
    whole, ends = " " + "".join(lines), list(itertools.accumulate(map(len, lines)))
    line_starts = {0, *ends}

    def places(needle: str, last: int) -> list[int]:
        hits = re.finditer(f"(?= {re.escape(needle)})", whole[: last + 1])
        return [hit.start() for hit in hits if not from_line_start or hit.start() in line_starts]

    last = len(whole)
    for needle in reversed(needles[1:]):
        if not (found := places(needle, last)):
            return []
        last = found[-1]
    return [bisect.bisect_right(ends, place) for place in places(needles[0], last)]
