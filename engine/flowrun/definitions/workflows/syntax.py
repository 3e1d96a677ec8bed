"""A JavaScript file's syntax tree, and places in the file."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from flowrun.core.errors import UsageError
from flowrun.core.text import printable

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "function_declaration",
        "function_expression",
        "generator_function",
        "generator_function_declaration",
        "method_definition",
    }
)
_EXCERPT_WIDTH = 100
# Valid in strings, but errors to the grammar: a NUL, and the backslash in String.raw`C:\users`.
_MISREAD = re.compile(rb"(\\\\)|\x00|\\(?=u(?![0-9a-fA-F]{4}|\{[0-9a-fA-F]+\})|x(?![0-9a-fA-F]{2}))")


@dataclass(frozen=True)
class Place:
    source: "Source"
    offset: int
    """In bytes."""

    @property
    def line(self) -> int:
        return self.source.data.count(b"\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return len(self._before()) + 1

    def __str__(self) -> str:
        return f"{shown_path(self.source.path)}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, or the part of a long one that matters, over a caret."""
        before = self._before()
        after = self.source.data[self.offset :].partition(b"\n")[0].decode(errors="ignore")
        if len(before) > _EXCERPT_WIDTH * 2 // 3:
            before = "…" + before[-_EXCERPT_WIDTH // 2 :]
        if len(before + after) > _EXCERPT_WIDTH:
            after = after[: _EXCERPT_WIDTH - len(before)] + "…"
        before, after = (printable(part.replace("\t", "  ")) for part in (before, after))
        number = str(self.line)
        return f"  {number} | {before}{after}\n  {' ' * len(number)} | {' ' * len(before)}^"

    def report(self, message: str) -> str:
        return f"{self}  {message}\n{self.excerpt()}"

    def _before(self) -> str:
        data = self.source.data
        return data[data.rfind(b"\n", 0, self.offset) + 1 : self.offset].decode(errors="ignore")


class LoadError(UsageError):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(place.report(problem))
        self.place = place
        self.problem = problem


class Source:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self.data = text.encode()

    @cached_property
    def root(self) -> Node:
        return _parse(self.data)

    def place(self, node: Node) -> Place:
        return Place(self, node.start_byte)

    def place_at(self, line: int, byte_column: int) -> Place:
        """The nearest place that is in the file. Both numbers count from 1."""
        starts = self._line_starts
        if line >= len(starts):
            return Place(self, len(self.data.rstrip()))
        line = max(line, 1)
        return Place(self, min(starts[line - 1] + max(byte_column - 1, 0), starts[line] - 1))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer(b"\n", self.data)), len(self.data) + 1]


@lru_cache(maxsize=64)
def _parse(data: bytes) -> Node:
    """Most workflows import the same library."""
    readable = _MISREAD.sub(lambda found: found[1] or b" ", data)
    return Parser(Language(tree_sitter_javascript.language())).parse(readable).root_node


def shown_path(path: Path) -> str:
    """From the current folder, if it is inside that."""
    try:
        return printable(str(path.relative_to(os.getcwd())))
    except (ValueError, OSError):
        return printable(str(path))


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def parts_of(node: Node | None) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def walk(root: Node, *, skip: frozenset[str] = frozenset()) -> Iterator[Node]:
    """Every node in the order of the text, but those inside the kinds in `skip`."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        if node.type not in skip:
            stack.extend(reversed(node.children))


def ancestors(node: Node | None) -> Iterator[Node]:
    """From the node itself outwards."""
    while node:
        yield node
        node = node.parent


def bound_names(node: Node | None) -> Iterator[Node]:
    """The identifiers that a declaration, a pattern or a list of parameters binds."""
    if node is None:
        return
    if node.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield node
    elif node.type in ("assignment_pattern", "object_assignment_pattern"):
        yield from bound_names(node.child_by_field_name("left"))
    elif node.type == "pair_pattern":
        yield from bound_names(node.child_by_field_name("value"))
    elif node.type in FUNCTIONS or node.type in ("variable_declarator", "class_declaration"):
        yield from bound_names(node.child_by_field_name("name"))
    elif node.type.endswith(("_pattern", "_declaration", "_parameters")):
        for part in parts_of(node):
            yield from bound_names(part)
