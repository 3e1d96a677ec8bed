"""What each name in a file stands for."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tree_sitter import Node

from flowrun.definitions.workflows.literals import NotLiteral, key_of, literal
from flowrun.definitions.workflows.syntax import (
    FUNCTIONS,
    Source,
    ancestors,
    bound_names,
    parts_of,
    text_of,
    walk,
)

UNKNOWN = object()
"""The value of an expression that only running the script would tell."""

_BLOCKS = ("program", "statement_block", "switch_body", "for_statement", "for_in_statement")
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_SPECIFIERS = ("import_specifier", "export_specifier", "namespace_export")
_MUTATORS = ("push", "unshift", "splice", "pop", "shift")
_MAX_HOPS = 20


@dataclass
class Binding:
    name: Node
    uses: list[Node] = field(default_factory=list)

    @cached_property
    def may_change(self) -> bool:
        return any(map(_is_changed, self.uses))


class Scopes:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.globals: dict[str, list[Node]] = defaultdict(list)
        """The uses of each name that the file does not declare."""
        self.bindings: dict[Node, Binding] = {}
        """For each declaration and use of the other names."""
        nodes = list(walk(source.root))
        declared: dict[Node, dict[str, Binding]] = defaultdict(dict)
        for node in nodes:
            for scope, name in _declarations(node):
                self.bindings[name] = declared[scope].setdefault(text_of(name), Binding(name))
        # Handed down, since finding a node's parent takes a walk from the root.
        visible: dict[Node, ChainMap[str, Binding]] = {source.root: ChainMap()}
        for node in nodes:
            names = visible[node]
            if node in declared:
                names = names.new_child(declared[node])
            visible |= dict.fromkeys(node.children, names)
            if _is_use(node) and node not in self.bindings:
                if binding := names.get(word := text_of(node)):
                    self.bindings[node] = binding
                (binding.uses if binding else self.globals[word]).append(node)

    def calls(self, name: str) -> Iterator[Node]:
        """The calls of a global, such as `agent`, or of a member of one, such as `flow.exec`."""
        root, _, member = name.partition(".")
        for use in self.globals.get(root, ()):
            if member and field_text(use.parent, "property") != member:
                continue
            callee = use.parent if member else use
            if callee and (call := callee.parent) and call.child_by_field_name("function") == callee:
                yield call

    def constant(self, name: Node) -> Node | None:
        """The expression that a name was given, unless the script may change its value."""
        binding = self.bindings.get(name)
        declarator = binding.name.parent if binding else None
        if binding is None or declarator is None or declarator.type != "variable_declarator":
            return None
        return None if binding.may_change else declarator.child_by_field_name("value")

    def follow(self, node: Node) -> Node:
        """The expression behind any names and parentheses."""
        for _ in range(_MAX_HOPS):
            behind = parts_of(node)[-1] if node.type == "parenthesized_expression" else self.constant(node)
            if behind is None or behind.type == "variable_declarator":
                break
            node = behind
        return node

    def value(self, node: Node) -> Any:
        try:
            return literal(node, self.constant)
        except NotLiteral:
            return UNKNOWN

    def choices(self, node: Node, hops: int = 0) -> Iterator[Node]:
        """Each expression that a conditional one may come to."""
        behind = self.follow(node)
        if hops < _MAX_HOPS // 2 and behind.type == "ternary_expression":
            branches = parts_of(behind)[1:]
        elif hops < _MAX_HOPS // 2 and field_text(behind, "operator") in ("||", "??"):
            branches = parts_of(behind)
        else:
            yield node
            return
        for branch in branches:
            yield from self.choices(branch, hops + 1)

    def members(self, node: Node, hops: int = 0) -> tuple[dict[str, Node], bool]:
        """An object's members by name, and whether it is sure to have no others."""
        node = self.follow(node)
        if node.type != "object" or hops > _MAX_HOPS // 2:
            return {}, node.type in ("null", "undefined")
        members: dict[str, Node] = {}
        complete = True
        for part in parts_of(node):
            if part.type == "spread_element":
                spread, known = self.members(parts_of(part)[0], hops + 1)
                members |= spread
                complete &= known
            elif (key := key_of(part)) is None:
                complete = False
            else:
                members[key] = part
        return members, complete


def arguments_of(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return parts_of(arguments) if arguments and arguments.type == "arguments" else []


def field_text(node: Node | None, name: str) -> str:
    """Empty if there is no such field."""
    return text_of(node.child_by_field_name(name)) if node else ""


def value_of(member: Node) -> Node:
    return member.child_by_field_name("value") or member


def _declarations(node: Node) -> Iterator[tuple[Node, Node]]:
    """The names that `node` declares, each with its scope."""
    kind, part = node.type, node.child_by_field_name
    if kind == "variable_declaration":
        yield from _within(node, ("program", *FUNCTIONS), node)
    elif kind.endswith("_declaration"):
        yield from _within(node.parent, _BLOCKS, node)
    elif kind == "for_in_statement" and part("kind"):
        is_var = text_of(part("kind")) == "var"
        yield from _within(node, ("program", *FUNCTIONS) if is_var else _BLOCKS, part("left"))
    elif kind in ("function_expression", "generator_function", "class") and node.is_named:
        yield from _within(node, (kind,), part("name"))
    elif kind in ("import_clause", "namespace_import"):
        for name in parts_of(node):
            yield from _within(node, ("program",), name)
    elif kind == "import_specifier":
        yield from _within(node, ("program",), part("alias") or part("name"))
    if kind in FUNCTIONS or kind == "catch_clause":
        yield from _within(node, (kind,), part("parameters") or part("parameter"))


def _within(start: Node | None, kinds: tuple[str, ...], pattern: Node | None) -> Iterator[tuple[Node, Node]]:
    if scope := next((node for node in ancestors(start) if node.type in kinds), None):
        yield from ((scope, name) for name in bound_names(pattern))


def _is_use(node: Node) -> bool:
    return node.type in _NAMES and node.parent is not None and node.parent.type not in _SPECIFIERS


def _is_changed(use: Node) -> bool:
    node, parent = use, use.parent
    while parent and (parent.child_by_field_name("object") == node or parent.type.endswith("_pattern")):
        if field_text(parent, "property") in _MUTATORS:
            return True
        node, parent = parent, parent.parent
    if parent is None:
        return False
    if parent.type == "arguments":
        return field_text(parent.parent, "function") == "Object.assign" and parts_of(parent)[0] == node
    assigns = parent.type.endswith("assignment_expression") and parent.child_by_field_name("left") == node
    return assigns or parent.type == "update_expression" or parent.children[0].type == "delete"
