"""One file of instructions: its text, the files that it imports, and the paths that it is about."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from flowrun.core.disk import open_checked, status_of
from flowrun.core.text import decode
from flowrun.definitions.front_matter import split_front_matter
from flowrun.definitions.instructions.patterns import RuleScope

_LARGEST = 1 << 20
_MENTION = re.compile(r"(?<!\S)@((?:\\ |\S)+)")
_PUNCTUATION = re.compile(r"""(?:'s)?[.,;:!?)\]"']{0,4}$""")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)


@dataclass(frozen=True)
class File:
    path: Path
    real: Path
    """Where its links lead."""
    size: int

    @classmethod
    def at(cls, path: Path) -> "File | None":
        status = status_of(real := os.path.realpath(path)) if os.path.isfile(path) else None
        return status and cls(Path(os.path.normpath(path)), Path(real), status.st_size)

    def read(self) -> str:
        """Raises OSError or ValueError."""
        with open_checked(self.real) as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise ValueError(f"it is larger than the limit of {_LARGEST >> 20} MiB")
        if "\0" in (text := decode(data)):
            raise ValueError("it is not text")
        return text


@dataclass(frozen=True)
class ParsedFile:
    text: str
    imports: list[File]
    scope: RuleScope | None


def read_document(file: File) -> ParsedFile:
    """Raises OSError or ValueError."""
    whole = file.read()
    keys, body = split_front_matter(whole)
    body, mentions = _parse(body) if "@" in body or "<!--" in body else (body, [])
    found = (next(_files_named(one, file), None) for one in dict.fromkeys(mentions))
    # In any other kind of file, what looks like front matter or a comment is content.
    is_markdown = ".md" in (file.path.suffix.lower(), file.real.suffix.lower())
    return ParsedFile(
        text=(body if is_markdown else whole).strip(),
        imports=[one for one in found if one],
        scope=RuleScope.parse((keys or {}).get("paths")),
    )


def _parse(text: str) -> tuple[str, list[str]]:
    """The text without the comments that are blocks of their own, and each `@path` of its prose."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    prose: list[str] = []
    dropped: set[int] = set()
    for token in MarkdownIt().parse(text):
        prose += [child.content for child in token.children or () if child.type == "text"]
        if token.type == "html_block" and token.map and token.content.lstrip().startswith("<!--"):
            first, end = token.map
            rest = _COMMENT.sub("", "\n".join(lines[first:end]))
            prose.append(rest.partition("<!--")[0])
            lines[first] = rest
            dropped.update(range(first + 1, end))
    kept = "\n".join(line for number, line in enumerate(lines) if number not in dropped)
    return kept, [mention for one in prose for mention in _MENTION.findall(one)]


def _files_named(mention: str, importer: File) -> Iterator[File]:
    name = mention.partition("#")[0].replace("\\ ", " ").replace("\\", "/")
    # A sentence may go on right after the path.
    spellings = dict.fromkeys((name, _PUNCTUATION.sub("", name)))
    for folder, spelling in product(dict.fromkeys((importer.real.parent, importer.path.parent)), spellings):
        if file := File.at(folder / os.path.expanduser(spelling)):
            yield file
