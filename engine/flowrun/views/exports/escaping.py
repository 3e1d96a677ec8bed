"""A run's text in Markdown, where it must stay text."""

import re

from flowrun.core.text import printable

# An underscore inside a word means nothing to Markdown. A list or a heading starts only a line.
_PUNCTUATION = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^( ?[0-9]+(?=[.)](?: |$))| ?(?=[#+=:-]))")
# What a forge would turn into a link or a notification, even when it is escaped.
_LINKED = re.compile(
    r"((?:(?:https?://|ftp://|www\.)[^\s`|<>\[\]()\\\"']+|[\w.+-]{0,64}@\w[\w./-]*|#\d+|\bGH-\d+)+)",
    re.IGNORECASE,
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def text(value: str) -> str:
    """One line that shows as it is, in a paragraph or a table."""
    parts = _LINKED.split(re.sub(r"\s+", " ", printable(value)))
    escaped = "".join(
        f"`{part}`" if index % 2 else _PUNCTUATION.sub(r"\\\g<0>", part).translate(_ENTITIES)
        for index, part in enumerate(parts)
    )
    return _BLOCK_START.sub(r"\1\\", escaped)


def code(value: str) -> str:
    value = " ".join(printable(value).split())
    return text(value) if not value or re.search("[`|<]", value) else f"`{value}`"


def code_block(value: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", value)), default=0))
    return f"{fence}{language}\n{printable(value)}\n{fence}"
