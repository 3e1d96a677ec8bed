"""The work that a workflow's text promises, to compare with what a run of it did."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from tree_sitter import Node

from flowrun.definitions.workflows.literals import NotLiteral, key_of, literal
from flowrun.definitions.workflows.scopes import Scopes, arguments_of, field_text, value_of
from flowrun.definitions.workflows.statements import exported_names
from flowrun.definitions.workflows.syntax import FUNCTIONS, Place, parts_of, text_of, walk
from flowrun.script.loader import Workflow


def phases_of(workflow: Workflow) -> dict[str, bool]:
    """Those of `meta`, or else the titles that the script spells out. True where its text has agents."""
    found: dict[str, bool] = {}
    working = _working_names(workflow.main.root)
    for node in walk(workflow.main.root):
        for title, has_work in _titles(node, working):
            with suppress(NotLiteral):
                name = str(literal(title))
                found[name] = found.get(name, True) and has_work
    return {title: found.get(title, False) for title in workflow.meta.phases or found}


def uncalled_functions(workflow: Workflow) -> list[Place]:
    """The async functions at the top of the script that nothing names, such as a forgotten `main`."""
    if "default" in exported_names(workflow.main):
        return []
    bindings = Scopes(workflow.main).bindings
    return [
        workflow.main.place(name)
        for name, function in _top_functions(workflow.main.root)
        if function.children[0].type == "async" and name in bindings and not bindings[name].uses
    ]


def _titles(node: Node, working: set[str]) -> Iterator[tuple[Node, bool]]:
    if _is_call(node, "phase"):
        section = takewhile(lambda one: not _is_call(one, "phase"), _after(node))
        yield from ((title, not working.isdisjoint(_names(section))) for title in arguments_of(node)[:1])
    elif _is_call(node, "agent"):
        members = (member for options in arguments_of(node)[1:2] for member in parts_of(options))
        yield from ((value_of(one), True) for one in members if one.type == "pair" and key_of(one) == "phase")


def _after(call: Node) -> Iterator[Node]:
    """The rest of its block, without the functions that are only declared there."""
    statement = call.parent
    while statement and (statement := statement.next_named_sibling):
        yield from walk(statement, skip=frozenset(["function_declaration"]))


def _working_names(root: Node) -> set[str]:
    """Those that start agents: the dialect's own, and the script's functions that lead to them."""
    named = {text_of(name): _names(walk(function)) for name, function in _top_functions(root)}
    working = {"agent", "workflow"}
    while more := {name for name, used in named.items() if used & working} - working:
        working |= more
    return working


def _top_functions(root: Node) -> Iterator[tuple[Node, Node]]:
    """Each function that is inside no other and has a name, after that name."""
    for node in walk(root, skip=FUNCTIONS):
        holder = node.parent if node.parent and node.parent.type == "variable_declarator" else node
        if node.type in FUNCTIONS and (name := holder.child_by_field_name("name")):
            yield name, node


def _names(nodes: Iterable[Node]) -> set[str]:
    return {text_of(node) for node in nodes if node.type == "identifier"}


def _is_call(node: Node, name: str) -> bool:
    return node.type == "call_expression" and field_text(node, "function") == name
