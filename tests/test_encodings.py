import io
import random
import struct

import pytest

from flowrun.core.text import decode
from flowrun.environment.files.encoding import Format, NotText, text_blocks

WESTERN = ["café", "€", "“so”", "½", "Größe", "à", "total", "1", "\n"]
ANY = [*WESTERN, "日本語", "😀", "Привет", "→"]
# Each of these leads some detector to another encoding, or to none.
MISLEADING = ['<meta charset="koi8-r">', "# coding: latin-1\n", "\x1b$B", "+/v8", "~{ab~}", "GIF89a", "\1\2"]


def texts(words):
    chance = random.Random(1)
    return [" ".join(chance.choices(words, k=chance.choice([1, 2, 5, 200]))) for _ in range(200)]


def read(data):
    return "".join(text_blocks(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("codec", "mark", "start", "words"),
    [
        ("utf-8", "", "", ANY + MISLEADING),
        ("cp1252", "", "", WESTERN + MISLEADING),
        *((f"utf-{form}", "\ufeff", "", ANY) for form in ("8", "16-le", "16-be", "32-le", "32-be")),
        *((f"utf-{form}", "", "return `", ANY) for form in ("16-le", "16-be")),
    ],
)
def test_a_saved_text_reads_as_written_and_is_stored_as_it_was(codec, mark, start, words):
    for text in texts(words):
        data = (mark + start + text).replace("\n", "\r\n").encode(codec)
        stored = Format.of(data)
        assert decode(data) == read(data) == start + text
        assert stored.encode(stored.decode(data)) == data


@pytest.mark.parametrize("stray", [b"\xe9", b"\x81", b"\xc3"])
def test_a_stray_byte_leaves_the_rest_utf8(stray):
    for text in texts(ANY):
        data = f"é{text}".encode() + stray
        stored = Format.of(data)
        assert decode(data) == read(data) == f"é{text}\ufffd"
        assert stored.encode("ü" + stored.decode(data)) == "ü".encode() + data


def test_an_accent_far_into_a_windows_file_is_read():
    assert read(b"plain\n" * 400_000 + b"caf\xe9").endswith("plain\ncafé")


@pytest.mark.parametrize(
    "data",
    [b"a\0", b"a\0bcd\0", b"\0asm\1\0\0\0", b"\0\0\0\x18ftypmp42", struct.pack("<4h", 65, 900, 7, 2000)],
)
def test_a_binary_file_that_begins_like_utf16_or_utf32_is_refused(data):
    with pytest.raises(NotText):
        read(data)


def test_utf8_that_begins_with_a_zero_is_still_utf8():
    assert decode("\0 café".encode()) == "\0 café"


def test_a_declared_encoding_yields_only_to_unicode_that_shows_itself():
    assert decode("Привет".encode("koi8-r"), "koi8-r") == "Привет"
    assert decode("Привет".encode("utf-8-sig"), "koi8-r") == "Привет"
