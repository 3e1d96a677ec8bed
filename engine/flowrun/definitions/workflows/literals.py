"""The value of an expression that is known without running anything."""

import math
import re
from collections.abc import Callable
from typing import Any

from tree_sitter import Node

from flowrun.core.text import MAX_DEPTH, well_formed
from flowrun.definitions.workflows.syntax import parts_of, text_of

_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_ESCAPE = re.compile(
    r"\\(?:u\{0*(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S
)
# Constants that each use the one before twice would otherwise take for ever.
_MAX_NODES = 100_000


class NotLiteral(Exception):
    def __init__(self, node: Node) -> None:
        self.node = node


def literal(node: Node, constant: Callable[[Node], Node | None] = lambda name: None) -> Any:
    """Raises NotLiteral. `constant` gives the expression that an identifier stands for."""
    return _Reader(constant).value(node, 0)


def key_of(member: Node) -> str | None:
    """The name of an object's member, unless it is computed or spread."""
    key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
    if key.type == "string":
        return str(literal(key))
    named = key.type in ("property_identifier", "shorthand_property_identifier", "number")
    return text_of(key) if named else None


class _Reader:
    def __init__(self, constant: Callable[[Node], Node | None]) -> None:
        self._constant = constant
        self._visited = 0

    def value(self, node: Node, depth: int) -> Any:
        self._visited += 1
        if depth > MAX_DEPTH or self._visited > _MAX_NODES or node.has_error:
            raise NotLiteral(node)
        depth += 1
        parts = parts_of(node)
        match node.type:
            case kind if kind in _CONSTANTS:
                return _CONSTANTS[kind]
            case "number":
                return _number(node)
            case "string" | "template_string":
                return well_formed("".join(self._piece(part, depth) for part in parts))
            case "array":
                return [item for part in parts for item in self._items(part, depth)]
            case "object":
                return {key: item for part in parts for key, item in self._members(part, depth).items()}
            case "parenthesized_expression":
                return self.value(parts[0], depth)
            case "unary_expression" if text_of(node.child_by_field_name("operator")) in "-+":
                if parts[0].type == "number":
                    return _number(parts[0]) * (-1 if text_of(node)[0] == "-" else 1)
            case "binary_expression" if text_of(node.child_by_field_name("operator")) == "+":
                return self._typed(parts[0], str, depth - 1) + self._typed(parts[1], str, depth)
            case "identifier" | "shorthand_property_identifier" if bound := self._constant(node):
                return self.value(bound, depth)
        raise NotLiteral(node)

    def _typed(self, node: Node, kinds: type | tuple[type, ...], depth: int) -> Any:
        try:
            value = self.value(node, depth)
        except RecursionError:
            raise NotLiteral(node) from None
        if not isinstance(value, kinds) or isinstance(value, bool):
            raise NotLiteral(node)
        return value

    def _piece(self, part: Node, depth: int) -> str:
        if part.type == "template_substitution":
            return str(self._typed(parts_of(part)[0], (str, int), depth))
        return _ESCAPE.sub(_unescaped, text_of(part))

    def _items(self, part: Node, depth: int) -> Any:
        if part.type == "spread_element":
            return self._typed(parts_of(part)[0], list, depth)
        return [self.value(part, depth)]

    def _members(self, part: Node, depth: int) -> Any:
        if part.type == "spread_element":
            return self._typed(parts_of(part)[0], dict, depth)
        key, value = key_of(part), part.child_by_field_name("value") or part
        if key is None:
            raise NotLiteral(part)
        return {} if value.type == "undefined" else {key: self.value(value, depth)}


def _unescaped(found: re.Match[str]) -> str:
    code = found[1] or found[2] or found[3]
    return chr(int(code, 16)) if code else _ESCAPES.get(found[4], found[4])


def _number(node: Node) -> int | float:
    text = text_of(node).replace("_", "")
    try:
        number = float(int(text, 0) if text[:2].lower() in ("0x", "0o", "0b") else text)
    except (ValueError, OverflowError):
        raise NotLiteral(node) from None
    if not math.isfinite(number):
        raise NotLiteral(node)
    return int(number) if number.is_integer() and abs(number) < 1e21 else number
