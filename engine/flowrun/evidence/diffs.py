"""Quotes from a diff that an agent was shown, in its prompt or by a command."""

import re

from flowrun.evidence.quotes import find

_HUNK_LINE = re.compile(r"[-+ \\]|@@|$")


def quoted_lines(quote: str, text: str, path: str) -> list[str]:
    """The lines that the quote covers in the diff of this file, with their marks. Empty if it is in none."""
    length = len(quote.strip().split("\n"))
    for lines in _hunks(text, path):
        for side in (lines, *([one for one in lines if not one.startswith(mark)] for mark in "-+")):
            for spelling in (side, [line[1:] for line in side]):
                if found := find(quote, "\n".join(spelling)):
                    return side[found[0] : found[0] + length]
    return []


def _hunks(text: str, path: str) -> list[list[str]]:
    """For each time that `text` has a diff of the file."""
    found = []
    for header in re.finditer(r"(?m)^--- (.*)\n\+\+\+ (.*)\n(?=@@)", text):
        if path in (re.sub(r"^[a-z]/", "", name.strip()) for name in header.groups()):
            lines = text[header.end() :].split("\n")
            end = next((at for at, line in enumerate(lines) if not _HUNK_LINE.match(line)), len(lines))
            found.append(lines[:end])
    return found
