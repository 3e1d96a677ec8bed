"""Names that nothing defines."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from flowrun.authoring.check.findings import Diagnostic, Severity
from flowrun.core.data import Verdict
from flowrun.core.text import did_you_mean
from flowrun.definitions.workflows.scopes import UNKNOWN, Scopes, arguments_of, field_text
from flowrun.definitions.workflows.syntax import ancestors, text_of
from flowrun.script.faults import NODE_ADVICE
from flowrun.script.loader import dukpy_folder
from flowrun.script.quickjs import Engine, Runtime

DIALECT = ("agent", "parallel", "pipeline", "phase", "log", "workflow", "args", "budget", "console")
ADDED = ("flow", "URL", "URLSearchParams", "structuredClone")
STEPS = ("exec", "experiment", "read", "glob", "hidden", "fetch", "screenshot", "worktree", "need", "ask")
_OUTCOMES: tuple[Verdict, ...] = ("confirmed", "rejected", "unverified")
_MEMBERS = {"flow": (*STEPS, "csv", "verdict"), "budget": ("total", "spent", "remaining")}
_PRESENT = ("setTimeout", "clearTimeout", "Intl", "arguments")
_REMOVED = ("call_python", "dukpy", "performance")


def known_globals(files: Sequence[Scopes]) -> set[str]:
    """JavaScript's own, the API, and those that the script makes or tests for with `typeof`."""
    runtime = Runtime(Engine(dukpy_folder()), {})
    known = set(runtime.evaluate(b"Object.getOwnPropertyNames(globalThis).join()").split(","))
    runtime.close()
    # The parser takes `await (f)(x)` for a call of something named await.
    known = {*known.difference(_REMOVED), *DIALECT, *ADDED, *_PRESENT, "await"}
    for scopes in files:
        known.update(name for name, uses in scopes.globals.items() if any(map(_is_tested, uses)))
        known.update(text_of(name) for name in _members_used(scopes, "globalThis"))
    return known


def check_names(scopes: Scopes, known: set[str]) -> Iterator[Diagnostic]:
    place = scopes.source.place
    for name, uses in scopes.globals.items():
        if name not in known:
            defined = {*known, *map(text_of, scopes.bindings)}
            hint = f" {NODE_ADVICE[name]}." if name in NODE_ADVICE else did_you_mean(name, defined)
            for use in uses:
                yield Diagnostic(place(use), severity_at(use), f'unknown global "{name}".{hint}')
    for owner, members in _MEMBERS.items():
        for member in _members_used(scopes, owner):
            if text_of(member) not in members:
                is_called = member.parent and _is_callee(member.parent)
                message = f'{owner} has no "{text_of(member)}".{did_you_mean(text_of(member), members)}'
                yield Diagnostic(place(member), severity_at(member) if is_called else "warning", message)
    for call in scopes.calls("flow.verdict"):
        for choice in (choice for first in arguments_of(call)[:1] for choice in scopes.choices(first)):
            if (outcome := scopes.value(choice)) not in (UNKNOWN, *_OUTCOMES):
                message = f"flow.verdict() takes 'confirmed', 'rejected' or 'unverified', not {outcome!r}"
                yield Diagnostic(place(choice), "error", message)


def severity_at(node: Node) -> Severity:
    """A failure that the script catches may be meant, as when it falls back on another agent type."""
    for outer in ancestors(node):
        parent = outer.parent
        if parent and parent.child_by_field_name("handler") and parent.child_by_field_name("body") == outer:
            return "warning"
        if field_text(outer, "property") == "catch":
            return "warning"
    return "error"


def _is_callee(callee: Node) -> bool:
    return callee.next_sibling is not None and callee.next_sibling.type == "arguments"


def _members_used(scopes: Scopes, owner: str) -> Iterator[Node]:
    for use in scopes.globals.get(owner, ()):
        if use.parent and (name := use.parent.child_by_field_name("property")):
            yield name


def _is_tested(use: Node) -> bool:
    outer = next(node for node in ancestors(use.parent) if node.type != "parenthesized_expression")
    return outer.children[0].type == "typeof"
