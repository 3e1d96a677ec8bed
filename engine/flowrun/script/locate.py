"""Sharpens the places that QuickJS reports.

It notes a position only at function calls, operators and some statements, and a fault gets the last one
before it, which may be many lines up. The syntax tree and the message tell the rest.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from tree_sitter import Node

from flowrun.definitions.workflows.syntax import (
    FUNCTIONS,
    Place,
    Source,
    ancestors,
    bound_names,
    parts_of,
    text_of,
    walk,
)

_API_CALL = re.compile(r"agent|parallel|pipeline|workflow|setTimeout|flow\.\w+|.*\.(diff|apply|discard)")
_ABOUT_A_NAME = re.compile(r"'?([\w$]+)'? is (?:not defined|not initialized|read-only)")
_ABOUT_A_PROPERTY = re.compile(r"cannot (?:read|set) property '(.*)' of \w+")
_LOOPS = ("while_statement", "do_statement", "for_statement", "for_in_statement")


def at_call(place: Place) -> Place:
    """For a frame that is calling the API: the start of that call expression, not one of its arguments."""
    for node in _within_function(place):
        if node.type == "call_expression" and _API_CALL.fullmatch(text_of(node.children[0])):
            return place.source.place(node)
    return place


def at_fault(place: Place, message: str) -> Place:
    """For the frame in which an error was made."""
    if fits := _suspects(message):
        return _first_after(place, fits) or place
    around = "call_expression" if message == "not a function" else "new_expression"
    return next((place.source.place(node) for node in _within_function(place) if node.type == around), place)


def at_loop(place: Place) -> Place:
    """For a frame that spun."""
    loops = [node for node in _within_function(place) if node.type in _LOOPS]
    if loop := next(filter(_is_open_ended, loops), None):
        return place.source.place(loop)
    return place if loops else _first_after(place, lambda node: node.type in _LOOPS) or place


def only_open_loop(sources: Iterable[Source]) -> list[Place]:
    """The place of a spin that left no stack, if there is but one loop to suspect."""
    return _only(sources, _is_open_ended)


def only_throw(sources: Iterable[Source], thrown: object) -> list[Place]:
    """The place where a value that is no Error, and so has no stack, was thrown, if that is plain."""

    def throws_it(node: Node) -> bool:
        if node.type != "throw_statement" or not (parts := parts_of(node)):
            return False
        if parts[0].type == "string":
            return text_of(parts[0])[1:-1] == thrown
        return parts[0].type == ("template_string" if isinstance(thrown, str) else "object")

    return _only(sources, throws_it)


def at_syntax_error(place: Place, message: str) -> Place:
    """QuickJS has the line of a syntax error right, but not the column."""
    source, row = place.source, place.line - 1
    on_line = [node for node in walk(source.root) if node.start_point.row == row and node.parent]
    quoted = re.findall(r"'(.+?)'", message) if "nexpected" in message else []
    suspects = [node for node in on_line if text_of(node) in quoted and not node.child_count]
    if len(suspects) != 1:
        suspects = [node for node in on_line if node.is_error or node.is_missing]
    if node := next(iter(suspects or on_line), None):
        return source.place(node)
    return source.place_at(place.line, 1)


def declared_twice(source: Source) -> tuple[Place, str] | None:
    """QuickJS gives neither the name nor its line, but that of whatever follows it."""
    for block in walk(source.root):
        declared: dict[str, str] = {}
        for statement in parts_of(block) if block.type in ("program", "statement_block") else ():
            statement = statement.child_by_field_name("declaration") or statement
            for name in bound_names(statement):
                kinds = {declared.get(text_of(name)), statement.type}
                if None not in kinds and kinds & {"lexical_declaration", "class_declaration"}:
                    return source.place(name), text_of(name)
                declared[text_of(name)] = statement.type
    return None


def _suspects(message: str) -> Callable[[Node], bool] | None:
    if named := _ABOUT_A_NAME.fullmatch(message):
        name = named[1]
        return lambda node: node.type in ("identifier", "shorthand_property_identifier") and _uses(node, name)
    if "Symbol.iterator" in message or message.endswith("is not iterable"):
        return lambda node: node.type in ("for_in_statement", "spread_element", "array_pattern")
    if named := _ABOUT_A_PROPERTY.fullmatch(message):
        key = named[1]
        return lambda node: _reads(node, key)
    if message == "Cannot convert undefined or null to object":
        return lambda node: node.type == "object_pattern"
    return None


def _uses(node: Node, name: str) -> bool:
    parent = node.parent
    if parent is None or text_of(node) != name:
        return False
    return parent.child_by_field_name("name") != node and parent.children[0].type != "typeof"


def _reads(node: Node, key: str) -> bool:
    before = node.prev_sibling
    if node.type == "property_identifier":
        return text_of(node) == key and before is not None and before.type == "."
    if node.type != "[" or before is None or node.parent is None or before.type == "optional_chain":
        return False
    index = node.parent.child_by_field_name("index")
    return index is not None and text_of(index).strip("'\"") == key


def _is_open_ended(node: Node) -> bool:
    if node.type == "for_statement":
        return text_of(node.child_by_field_name("condition")) in ("", ";")
    return node.type in ("while_statement", "do_statement")


def _only(sources: Iterable[Source], fits: Callable[[Node], bool]) -> list[Place]:
    places = [source.place(node) for source in sources for node in walk(source.root) if fits(node)]
    return places if len(places) == 1 else []


def _node_at(place: Place) -> Node:
    root = place.source.root
    return root.descendant_for_byte_range(place.offset, place.offset) or root


def _within_function(place: Place) -> Iterator[Node]:
    for node in ancestors(_node_at(place)):
        if node.type in FUNCTIONS:
            return
        yield node


def _first_after(place: Place, fits: Callable[[Node], bool]) -> Place | None:
    """The function around the place goes before those that it holds, unless they share the place's line."""
    around = {node for node in ancestors(_node_at(place)) if node.type in FUNCTIONS}
    later = [node for node in walk(place.source.root) if node.end_byte > place.offset and fits(node)]
    row = place.line - 1
    near = (
        node
        for node in later
        if node.start_point.row == row
        or around.issuperset(one for one in ancestors(node) if one.type in FUNCTIONS)
    )
    found = next(near, None) or next(iter(later), None)
    return place.source.place(found) if found else None
