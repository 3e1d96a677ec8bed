"""What Claude Code would refuse, which is an error here, or ignore, which is a warning."""

from collections.abc import Iterator
from typing import Any

from tree_sitter import Node

from flowrun.authoring.check.findings import Diagnostic, Severity
from flowrun.authoring.check.names import ADDED
from flowrun.definitions.workflows.literals import NotLiteral, literal
from flowrun.definitions.workflows.meta import meta_node
from flowrun.definitions.workflows.scopes import Scopes, arguments_of, field_text, value_of
from flowrun.definitions.workflows.syntax import Place, ancestors, parts_of
from flowrun.run.calls.options import OPTION_NAMES

_MAX_BYTES = 512 << 10
_ITS_OPTIONS = (
    *("label", "phase", "schema", "effort", "model", "agentType"),
    *("stallMs", "isolation", "disallowedTools", "bashCommandClamp"),
)
_Remark = tuple[Node, Severity, str]


def check_portable(scopes: Scopes) -> Iterator[Diagnostic]:
    source = scopes.source
    if len(source.data) > _MAX_BYTES:
        yield Diagnostic(Place(source, 0), "error", "Claude Code refuses a script of more than 512 KiB")
    for node, severity, does in (*_file(scopes), *_globals(scopes), *_options(scopes), *_parallel(scopes)):
        yield Diagnostic(source.place(node), severity, f"Claude Code {does}")


def _file(scopes: Scopes) -> Iterator[_Remark]:
    root, meta = scopes.source.root, meta_node(scopes.source)
    statements = [node for node in parts_of(root) if node.type != "hash_bang_line"]
    holder = next((node for node in ancestors(meta) if node.parent == root), None)
    for statement in statements:
        if statement.type in ("import_statement", "export_statement") and statement != holder:
            yield statement, "error", "refuses imports, and every export but meta"
    if meta is None or holder is None:
        yield root, "error", "refuses a script with no `export const meta = { name, description }`"
        return
    if holder != statements[0]:
        yield holder, "error", "refuses a meta that is not the first statement"
    try:
        literal(meta)
    except NotLiteral as error:
        yield error.node, "error", "refuses a meta that is not a pure literal"
    members = scopes.members(meta)[0]
    for key in ("name", "description"):
        if key not in members:
            yield meta, "error", f"refuses a meta with no {key}"
    if "args" in members:
        yield members["args"], "warning", "ignores meta.args, so args is not typed, checked or given defaults"
    binding = scopes.bindings.get(meta.parent.children[0]) if meta.parent else None
    for use in binding.uses if binding else ():
        yield use, "error", "hides meta from the script's body"


def _globals(scopes: Scopes) -> Iterator[_Remark]:
    for name in ADDED:
        uses = scopes.globals.get(name, [])
        tested = any(use.prev_sibling and use.prev_sibling.type == "typeof" for use in uses)
        for use in uses:
            yield use, "warning" if tested else "error", f"has no {name}"
    for name in ("Date.now", "Math.random", "Date"):
        for call in scopes.calls(name):
            yield call, "error", f"throws on {name}()"
    for use in scopes.globals.get("Date", ()):
        if use.parent and use.parent.type == "new_expression" and not arguments_of(use.parent):
            yield use.parent, "error", "throws on new Date()"


def _options(scopes: Scopes) -> Iterator[_Remark]:
    for options in (options for call in scopes.calls("agent") for options in arguments_of(call)[1:2]):
        for name, member in scopes.members(options)[0].items():
            if name in OPTION_NAMES and name not in _ITS_OPTIONS:
                yield member, "warning", f"ignores the option {name}"
            elif name == "schema" and isinstance(schema := scopes.value(value_of(member)), dict):
                if schema.get("type") != "object":
                    yield member, "error", "refuses a schema whose root is not of type object"
                for keyword in _unknown_keywords(schema):
                    yield member, "error", f'refuses the schema keyword "{keyword}"'


def _unknown_keywords(schema: dict[str, Any]) -> Iterator[str]:
    from jsonschema import Draft7Validator
    from referencing.jsonschema import DRAFT7

    known = {*Draft7Validator.META_SCHEMA["properties"], "$defs", "nullable", "deprecated", "writeOnly"}
    pending: list[Any] = [schema]
    while pending:
        if isinstance(part := pending.pop(), dict):
            yield from (keyword for keyword in part if keyword not in known)
            try:
                pending += DRAFT7.subresources_of(part)
            except (AttributeError, TypeError):
                # A malformed schema has its own finding.
                return


def _parallel(scopes: Scopes) -> Iterator[_Remark]:
    calls = {call for name in ("agent", "workflow", "pipeline", "parallel") for call in scopes.calls(name)}
    for given in (given for call in scopes.calls("parallel") for given in arguments_of(call)[:1]):
        items = scopes.follow(given)
        if field_text(items.child_by_field_name("function"), "property") == "map":
            made = [callback.child_by_field_name("body") for callback in arguments_of(items)]
        else:
            made = [*parts_of(items)] if items.type == "array" else []
        for item in made:
            if item and item in calls:
                yield item, "error", "refuses a promise in parallel(). Put () => before it"
