"""Text files as they are stored. A line ends at a line feed, as it does for git and compilers."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from flowrun.core.text import encoding_of

_BLOCK = 1 << 20
_LONGEST_LINE = 16 << 20
_SNIFFED = 8192
_NARROW = ("utf-8", "cp1252")
# Three letters in a row that are not ASCII, leaving aside the quotes, dashes and spaces of Western text.
_FOREIGN_WORD = re.compile(rb"(?:[\x81-\x84\x86-\x90\x98-\x9f][@-~]?|[\xa1-\xaa\xac-\xba\xbc-\xff]){3,}")
_WORD = re.compile(rb"[\x80-\xff][@-~\x80-\xff]*")
_ISO_2022 = re.compile(rb"\x1b\$[@AB()]")


class NotText(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Format:
    codec: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"
    """The commonest line ending."""
    is_unknown: bool = False
    """It seems to be in some other encoding, for which `codec` only stands in."""

    @classmethod
    def of(cls, data: bytes) -> "Format":
        """The format of a file that begins with `data`. Raises NotText."""
        codec, mark = _codec_and_mark(data)
        sample = data[len(mark) : _BLOCK].decode(codec, "replace")
        feeds, pairs = sample.count("\n"), sample.count("\r\n")
        newline = "\r\n" if pairs * 2 > feeds else "\r" if not feeds and "\r" in sample else "\n"
        return cls(codec, mark, newline, is_unknown=codec in _NARROW and not mark and _seems_foreign(data))

    def decode(self, data: bytes) -> str:
        """Bytes that are not text come through as surrogates, for `encode` to put back."""
        return data.removeprefix(self.mark).decode(self.codec, self._errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.removeprefix("\ufeff" if self.mark else "").encode(self.codec, self._errors)

    @property
    def _errors(self) -> str:
        return "surrogateescape" if self.codec in _NARROW else "surrogatepass"


def _seems_foreign(data: bytes) -> bool:
    """A guess, which only ever refuses. Western text and a stray byte or two make no such long words."""
    try:
        # Not final, since `data` may stop in the middle of a character.
        codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        words = (word for word in _WORD.findall(data) if word.decode(errors="ignore").encode() != word)
        return any(map(_FOREIGN_WORD.search, words))
    return bool(_ISO_2022.search(data))


def _codec_and_mark(data: bytes) -> tuple[str, bytes]:
    codec = encoding_of(data)
    if codec == "utf-8-sig":
        return "utf-8", codecs.BOM_UTF8
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data[0] == 0xFF else "-be"
        return codec, "\ufeff".encode(codec)
    if codec in _NARROW and b"\0" in data[:_SNIFFED]:
        raise NotText
    return codec, b""


def text_blocks(file: BinaryIO) -> Iterator[str]:
    """A file of any size, with plain newlines. A block ends with a line, unless the line is huge.

    Raises NotText.
    """
    data = file.read(_BLOCK)
    codec, mark = _codec_and_mark(data[:_SNIFFED])
    data = data.removeprefix(mark)
    wide = None if codec in _NARROW else codecs.getincrementaldecoder(codec)("replace")
    pending, returns_only = "", None
    while data:
        if wide:
            text = wide.decode(data)
        else:
            data += file.readline(_LONGEST_LINE)
            # A file's first accent may be in any block.
            text = data.decode("cp1252" if not mark and encoding_of(data) == "cp1252" else "utf-8", "replace")
        if returns_only is None:
            returns_only = "\n" not in text
        text = (pending + text).replace("\r\n", "\n")
        text = text.replace("\r", "\n") if returns_only else text
        data = file.read(_BLOCK)
        end = text.rfind("\n") + 1 if data and len(text) < _LONGEST_LINE else len(text)
        pending = text[end:]
        if end:
            yield text[:end]


def numbered_lines(file: BinaryIO, first: int = 1) -> Iterator[tuple[int, str]]:
    """The lines from number `first` on. Of a huge line, only its start."""
    number, continued = 1, False
    for block in text_blocks(file):
        ends = block.count("\n")
        if number + ends >= first:
            lines = block.removesuffix("\n").split("\n")
            skipped = max(first - number, int(continued))
            yield from enumerate(lines[skipped:], number + skipped)
        number, continued = number + ends, not block.endswith("\n")
