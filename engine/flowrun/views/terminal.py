"""Lines for a terminal or a log. Whatever text goes in, none of it acts on the terminal or the CI runner."""

import contextlib
import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TextIO

from flowrun.core.errors import FlowrunError
from flowrun.core.text import printable, shorten, well_formed

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
Span = tuple[str, Style]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_MARKS: dict[str, Span] = {
    "completed": ("✓", "green"),
    "confirmed": ("✓", "green"),
    "failed": ("✗", "red"),
    "rejected": ("✗", "red"),
    "unverified": ("?", "yellow"),
    "running": ("▸", "cyan"),
    "queued": ("·", "dim"),
    "abandoned": ("-", "dim"),
}
# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in it.
_RUNNER_COMMAND = re.compile(r"^([^\S\n]*)(?=::)|(##(?:vso)?)(?=\[)", re.MULTILINE)
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ASCII_SIGNS = str.maketrans("✓✗▸·│×…", "+x>.|x~")
_WIDEST = 120


@dataclass(frozen=True, slots=True)
class Line:
    spans: tuple[Span, ...]
    """The last may have several lines, which hang under its start."""
    wrap: bool
    exact: bool = False
    """Keeps the spaces at the ends of its lines."""


def line(*parts: str | Span, wrap: bool = False) -> Line:
    return Line(tuple((part, "") if isinstance(part, str) else part for part in parts) or (("", ""),), wrap)


def verbatim(text: str) -> Line:
    """Text that must still work when it is copied from the screen."""
    return Line(((text, ""),), wrap=False, exact=True)


def fact(name: str, text: str | Span, *, wrap: bool = True) -> Line:
    """A row of two columns: a short name, and what there is to say under it."""
    return line((f"  {name:9}", "dim"), text, wrap=wrap)


def mark(status: str) -> Span:
    """The sign and colour of a status or an outcome."""
    return _MARKS.get(status, ("!", "yellow"))


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) in ("Mn", "Me", "Cf") for letter in text)


def fit(text: str, width: int) -> str:
    """One printable line, cut or padded to exactly `width` columns."""
    text = shorten(printable(shorten(text, width)), width)
    while cells(text) > width:
        text = text[:-2] + "…"
    return text + " " * (width - cells(text))


def inert(text: str) -> str:
    """Puts a backslash into whatever a CI runner would take for a command."""
    return _RUNNER_COMMAND.sub(r"\1\2\\", text) if "::" in text or "##" in text else text


def json_text(value: Any, *, indent: int | None = None) -> str:
    """Exactly the value, with what could act on a terminal or a CI runner written as escapes."""
    # Many parsers refuse the lone surrogates of a file name that is not UTF-8.
    text = well_formed(json.dumps(value, ensure_ascii=False, indent=indent))
    text = _UNSAFE_IN_JSON.sub(_json_escape, text) if not text.isascii() or "\x7f" in text else text
    return text.replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b")


def _json_escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f")


class Output:
    """One of the standard streams. A reader that goes away is no error."""

    def __init__(self, stream: TextIO | None, *, essential: bool) -> None:
        self._stream = stream
        self._essential = essential
        self.closed = stream is None or stream.closed
        self.is_terminal = stream is not None and not self.closed and stream.isatty()
        self._encoding = (getattr(stream, "encoding", None) or "utf-8").lower()
        able = os.environ.get("TERM") not in ("dumb", "unknown") and self._encoding == "utf-8"
        self.is_smart = self.is_terminal and able
        self.has_colour = self.is_smart and not os.environ.get("NO_COLOR")

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows."""
        if self._stream and self.is_terminal:
            with contextlib.suppress(OSError, ValueError):
                columns, rows = os.get_terminal_size(self._stream.fileno())
                return columns or 80, rows or 24
        return _WIDEST, 24

    @property
    def width(self) -> int:
        return min(self.size[0], _WIDEST)

    def lines(self, lines: Iterable[Line]) -> None:
        self.write(self.render(lines))

    def render(self, lines: Iterable[Line]) -> str:
        width = self.width
        return "".join(row + "\n" for one in lines for row in self._rows(one, width))

    def json(self, pieces: Iterable[str]) -> None:
        """Writes pieces that `json_text` made, as they come, and then a newline."""
        for piece in pieces:
            self.write(piece if self._encoding == "utf-8" else re.sub(r"[^\0-~]", _json_escape, piece))
            if self.closed:
                return
        self.write("\n")

    def write(self, text: str) -> None:
        if self._stream is None or self.closed:
            return
        if self._encoding != "utf-8":
            text = text.translate(_ASCII_SIGNS).encode(self._encoding, "replace").decode(self._encoding)
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.closed = True
            # Python flushes the stream again at exit, and would then complain and change the exit code.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._essential and not isinstance(error, BrokenPipeError):
                raise FlowrunError(f"cannot write to standard output: {error.strerror}") from None

    def _rows(self, one: Line, width: int) -> Iterator[str]:
        for row in rows_of(one, width, _wrapped if one.wrap and self.is_terminal else None):
            painted = "".join(self._paint(*span) for span in row)
            yield inert(painted if one.exact else painted.rstrip())

    def _paint(self, text: str, style: Style) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text and self.has_colour else text


def rows_of(one: Line, width: int, wrap: Callable[[str, int], Iterable[str]] | None) -> Iterator[list[Span]]:
    """Each row that the line takes, as printable spans."""
    *lead, (body, style) = one.spans
    lead = [(printable(text).replace("\n", " "), kind) for text, kind in lead]
    hang = min(sum(cells(text) for text, _ in lead), width // 2)
    for row in printable(body).split("\n"):
        for part in wrap(row, width - hang) if wrap else [row]:
            yield [*lead, (part, style)]
            lead = [(" " * hang, "")]


def folded(row: str, width: int) -> Iterator[str]:
    """For a screen, where no row can run over: a word that is too long is broken too."""
    for part in _wrapped(row.expandtabs(4), width):
        start = used = 0
        for index, letter in enumerate(part if cells(part) > width else ""):
            if used and used + cells(letter) > width:
                yield part[start:index]
                start, used = index, 0
            used += cells(letter)
        yield part[start:]


def _wrapped(row: str, width: int) -> Iterator[str]:
    """Breaks only at spaces, so that a path or a URL can still be copied. textwrap miscounts wide letters."""
    indent = " " * min(len(row) - len(row.lstrip(" -")), width // 2)
    part, used = "", 0
    for word in re.findall(r" *[^ ]+", row):
        if part and used + cells(word) > width:
            yield part
            part, used, word = indent, len(indent), word.lstrip(" ")
        part, used = part + word, used + cells(word)
    yield part


def stdout() -> Output:
    return Output(sys.stdout, essential=True)


def stderr() -> Output:
    return Output(sys.stderr, essential=False)
