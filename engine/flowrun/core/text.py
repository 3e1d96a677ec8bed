"""Text as people save it, and as it is safe to pass on."""

import difflib
import json
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from flowrun.core.errors import UsageError

# Deeper values overflow the interpreter's stack and the JSON parsers on the way to the record.
MAX_DEPTH = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Colours and styles, with what compilers and test runners send beside them: erasing to the line's end, a
# reset of the character set, and links.
_COLOUR = re.compile(r"\x1b(\[[\d;:]*[mK]|\(B|\]8;[^\x07\x1b\n]*(\x07|\x1b\\))")


def encoding_of(data: bytes, declared: str | None = None) -> str:
    """The codec of any text. A byte order mark, or the zeros of UTF-16, outranks a `declared` one."""
    codec = json.detect_encoding(data)
    # json takes any zero in the first two bytes for UTF-16 or UTF-32, but binary files begin so too.
    plain = codec.startswith("utf-16-") and re.fullmatch("[\t-~]{2,}", data[:16].decode(codec, "replace"))
    if plain or codec in ("utf-8-sig", "utf-16", "utf-32"):
        return codec
    # The detectors that know Windows-1252 all garble UTF-8 that has one stray byte.
    return declared or ("utf-8" if data.isascii() or not data.decode(errors="ignore").isascii() else "cp1252")


def decode(data: bytes, declared: str | None = None) -> str:
    """A saved file's text, with no byte order mark and with plain newlines."""
    return data.decode(encoding_of(data, declared), "replace").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, *, limit: int = 8 << 20) -> str:
    """Reads a file that the user named or wrote, of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit / (1 << 20):g} MiB")
    return decode(data)


def well_formed(text: str) -> str:
    """Replaces half an emoji, which UTF-8 cannot carry, with U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain_data(value: Any, depth: int = 0) -> Any:
    """A JSON value made fit to record and send. Raises ValueError where that would lose meaning."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {well_formed(str(key)): plain_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    if value is None or isinstance(value, int | float):
        return value
    raise ValueError(f"a {type(value).__name__} is not JSON")


def parse_json(text: str) -> Any:
    """Strict JSON within the nesting limit. Raises ValueError."""
    try:
        return plain_data(json.loads(text))
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None


def printable(text: str) -> str:
    """Text for a terminal: escape codes and direction marks are spelled out, so none takes effect."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], well_formed(text).replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    """A command's output as a model should read it."""
    return _COLOUR.sub("", text)


def shorten(text: str, width: int) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers near names; empty if there are none."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    return " Did you mean " + " or ".join(f'"{by_folded[one]}"' for one in near) + "?" if near else ""


def clip(text: str, size: int) -> str:
    """About `size` characters, with the middle left out."""
    return text if len(text) <= size else f"{text[: size // 2]}\n[…]\n{text[-size // 2 :]}"


def map_text(value: Any, change: Callable[[str], str], *, keys: Callable[[str], str] = str) -> Any:
    """A JSON value with each of its strings changed."""
    if isinstance(value, dict):
        return {keys(key): map_text(item, change, keys=keys) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change, keys=keys) for item in value]
    return change(value) if isinstance(value, str) else value
