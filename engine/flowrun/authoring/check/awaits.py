"""Calls whose promises nobody waits for."""

from collections.abc import Iterator

from tree_sitter import Node

from flowrun.authoring.check.findings import Diagnostic
from flowrun.authoring.check.names import STEPS
from flowrun.definitions.workflows.scopes import Scopes, field_text
from flowrun.definitions.workflows.syntax import FUNCTIONS, ancestors

_PROMISING = ("agent", "parallel", "pipeline", "workflow", *(f"flow.{step}" for step in STEPS))
_CHAINING = ("then", "catch", "finally")
_TESTS = ("if_statement", "while_statement")
_DROPPED = "nobody awaits this {}(), so it is abandoned when the script returns. Put await before it"
_MISUSED = "this {}() is not awaited, so the script uses a promise and not its result. Put await before it"
_IN_A_LOOP = "nobody awaits this {}(): {}() does not wait for it. Use parallel() or pipeline()"


def check_awaits(scopes: Scopes) -> Iterator[Diagnostic]:
    for name in _PROMISING:
        for call in scopes.calls(name):
            if problem := _problem_with(call, scopes):
                yield Diagnostic(scopes.source.place(call), "warning", problem.format(name))
            elif method := _careless_loop(call):
                yield Diagnostic(scopes.source.place(call), "warning", _IN_A_LOOP.format(name, method))


def _problem_with(promise: Node, scopes: Scopes) -> str | None:
    """None where the promise is awaited, or goes where that cannot be told."""
    user = _user_of(promise)
    if user.type == "expression_statement":
        return _DROPPED
    name = user.child_by_field_name("name") if user.type == "variable_declarator" else None
    if name and (binding := scopes.bindings.get(name)):
        if not binding.uses:
            return None if any(node.type == "export_statement" for node in ancestors(user)) else _DROPPED
        return _MISUSED if all(_takes_a_value(_user_of(use)) for use in binding.uses) else None
    return _MISUSED if name or _takes_a_value(user) else None


def _user_of(promise: Node) -> Node:
    """What gets the promise, past parentheses and `.then()`."""
    node = promise
    while node.parent:
        node = node.parent
        if field_text(node, "property") in _CHAINING and node.parent:
            node = node.parent
        elif node.type != "parenthesized_expression":
            break
    return node


def _takes_a_value(user: Node) -> bool:
    if user.type == "arguments" and user.parent:
        return field_text(user.parent, "function") in ("log", "JSON.stringify", "JSON.parse")
    is_operand = field_text(user, "operator") in ("+", "!")
    return is_operand or user.type in ("member_expression", "template_substitution", *_TESTS)


def _careless_loop(call: Node) -> str | None:
    """The array method, such as forEach, that starts this call and drops its promise."""
    callback = next((node for node in ancestors(call) if node.type in FUNCTIONS), None)
    if callback is None or callback.parent is None or (loop := callback.parent.parent) is None:
        return None
    name = field_text(loop.child_by_field_name("function"), "property")
    user = _user_of(call)
    is_the_callbacks = user == callback or user.type in ("await_expression", "return_statement")
    dropped = name == "map" and _user_of(loop).type in ("expression_statement", "await_expression")
    return name if is_the_callbacks and (name == "forEach" or dropped) else None
