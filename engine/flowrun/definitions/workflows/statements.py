"""A file's imports and exports, and the code that QuickJS gets in their place.

Every edit keeps the length of what it replaces, so that lines and columns stay those of the file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from flowrun.definitions.workflows.literals import literal
from flowrun.definitions.workflows.syntax import Source, bound_names, parts_of, text_of, walk

_DECLARATION_LIKE = ("function_expression", "generator_function", "class")

OPENING = b"let $_fn; export default (async function () {"
"""What stands before a workflow's first line. `$_fn` is for its default export."""


@dataclass(frozen=True)
class Import:
    statement: Node
    specifier_node: Node
    specifier: str
    names: list[tuple[str, Node]]
    """What it takes from the other file."""
    passes_all_on: bool
    as_text: bool


def imports_of(source: Source) -> Iterator[Import]:
    for statement in source.root.children:
        specifier = statement.child_by_field_name("source")
        if specifier is None or specifier.has_error:
            continue
        names = []
        for clause in parts_of(statement):
            for part in parts_of(clause) if clause.type == "import_clause" else [clause]:
                if part.type == "identifier":
                    names.append(("default", part))
                elif part.type in ("named_imports", "export_clause"):
                    names += [(_name(one, "name"), one) for one in parts_of(part)]
        passes_all_on = any(child.type == "*" for child in statement.children)
        attributes = source.data[specifier.end_byte : statement.end_byte]
        as_text = bool(re.search(rb"type\W*:\s*['\"]text['\"]", attributes))
        yield Import(statement, specifier, literal(specifier), names, passes_all_on, as_text)


def exported_names(source: Source) -> dict[str, str]:
    """Each name that the file exports, but through `export *`, with its own name for it."""
    names = {}
    for statement in source.root.children:
        if statement.type != "export_statement":
            continue
        declared = [text_of(name) for name in bound_names(statement.child_by_field_name("declaration"))]
        if any(child.type == "default" for child in statement.children):
            names["default"] = declared[0] if declared else "$_fn"
            continue
        names |= {name: name for name in declared}
        for clause in parts_of(statement):
            if clause.type == "export_clause":
                names |= {
                    _name(one, "alias") or _name(one, "name"): _name(one, "name") for one in parts_of(clause)
                }
            elif clause.type == "namespace_export":
                names[text_of(clause.children[-1]).strip("'\"")] = ""
    return names


def _name(specifier: Node, field: str) -> str:
    return text_of(specifier.child_by_field_name(field)).strip("'\"")


def module_code(source: Source) -> bytes:
    """An imported file stays a module, less the import attributes that QuickJS does not know."""
    code = bytearray(source.data)
    for found in imports_of(source):
        _blank(code, found.specifier_node.end_byte, found.statement.end_byte)
    return bytes(code)


def workflow_code(source: Source) -> bytes:
    """A module whose default export is an async function with the script as its body."""
    code = bytearray(source.data)
    if code.startswith(b"#!"):
        code[:2] = b"//"
    # Imports are hoisted, so they can follow the body.
    hoisted = b""
    for found in imports_of(source):
        statement = found.statement
        if statement.has_error and statement.type == "import_statement":
            continue
        if statement.type == "import_statement":
            hoisted += source.data[statement.start_byte : found.specifier_node.end_byte] + b";\n"
        _blank(code, statement.start_byte, statement.end_byte)
    for keyword in _stray_exports(source):
        _blank(code, keyword.start_byte, keyword.end_byte)
    for statement in reversed(source.root.children):
        if statement.type == "export_statement" and not statement.child_by_field_name("source"):
            _drop_export(code, statement)
    default = exported_names(source).get("default", "undefined").encode()
    ending = b"\n;return typeof %b === 'function' ? %b(arguments[0]) : %b });\n" % (default, default, default)
    return OPENING + code + ending + hoisted


def _stray_exports(source: Source) -> Iterator[Node]:
    """A syntax error hides the statements around it, and it is that error that must be reported."""
    for node in walk(source.root) if source.root.has_error else ():
        if (
            node.type in ("export", "identifier")
            and text_of(node) == "export"
            and not node.start_point.column
        ):
            holder = node.parent
            if not (holder and holder.type == "export_statement" and holder.parent == source.root):
                yield node


def _drop_export(code: bytearray, statement: Node) -> None:
    declaration, value = statement.child_by_field_name("declaration"), statement.child_by_field_name("value")
    kept = declaration or value
    _blank(code, statement.start_byte, kept.start_byte if kept else statement.end_byte)
    if value:
        code[statement.start_byte : statement.start_byte + 6] = b";$_fn="
        # `export default function () {}` ends at its brace, but an assignment would go on to the next line.
        head = value
        while head.child_count and head.type not in _DECLARATION_LIKE:
            head = head.children[0]
        if head.type in _DECLARATION_LIKE:
            code.insert(head.end_byte, ord(";"))


def _blank(code: bytearray, start: int, end: int) -> None:
    """Leaves a semicolon, so that the lines on either side do not join up."""
    if start < end:
        code[start:end] = re.sub(rb"[^\n]", b" ", code[start:end]).replace(b" ", b";", 1)
