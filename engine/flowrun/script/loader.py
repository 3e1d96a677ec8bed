"""Loads a workflow and all that it imports. Nothing of it runs."""

import importlib.util
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core import folders
from flowrun.core.text import did_you_mean, parse_json, read_text, well_formed
from flowrun.definitions.workflows.meta import Meta, read_meta
from flowrun.definitions.workflows.statements import (
    OPENING,
    Import,
    exported_names,
    imports_of,
    module_code,
    workflow_code,
)
from flowrun.definitions.workflows.syntax import LoadError, Place, Source, text_of, walk
from flowrun.script.locate import at_syntax_error, declared_twice
from flowrun.script.quickjs import Engine, Modules, Runtime, Thrown

_FRAME = re.compile(r"^ +at (?:[^\n]*? \()??(/[^\n]*):(\d+):(\d+)\)?$", re.MULTILINE)
_CODE = (".js", ".mjs")
# Not any file, since a workflow may lie beside secrets that the rules keep from its steps.
_TEXT = (".md", ".txt", ".py", ".sh", ".cjs")
IMPORTABLE = (*_CODE, *_TEXT, ".json")


@dataclass
class Module:
    source: Source
    code: bytes
    imports: dict[str, str] = field(default_factory=dict)
    is_data: bool = False
    """An imported file of JSON or text, which is its default export."""


@dataclass(frozen=True, eq=False)
class Workflow:
    path: Path
    name: str
    meta: Meta
    modules: dict[str, Module]
    """By the name that stack frames give them. The workflow itself is first."""

    @property
    def main(self) -> Source:
        return next(iter(self.modules.values())).source

    @property
    def source(self) -> str:
        return self.main.text

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(module.source.path for module in self.modules.values())


def load(path: Path) -> Workflow:
    """Raises UsageError, which is a LoadError if the fault has a place in a file."""
    path = Path(os.path.realpath(path))
    source = Source(path, read_text(path))
    if not source.text.strip():
        raise LoadError(Place(source, 0), "the file is empty. For a script to start from: flowrun new NAME")
    modules = {module_name(path): Module(source, workflow_code(source))}
    unread = [*modules.values()]
    while unread:
        module = unread.pop()
        for found in _imports(module):
            target = _resolve(found, module.source, path)
            name = module.imports[found.specifier] = module_name(target)
            if name not in modules:
                modules[name] = _read_module(target)
                unread.append(modules[name])
    _check_syntax(modules)
    _check_imported_names(modules)
    meta = read_meta(source)
    return Workflow(path, meta.name or well_formed(path.stem), meta, modules)


def module_name(path: Path) -> str:
    return well_formed(str(path))


def dukpy_folder() -> str:
    spec = importlib.util.find_spec("dukpy")
    assert spec and spec.origin
    return os.path.dirname(spec.origin)


def for_runtime(modules: dict[str, Module]) -> Modules:
    return {name: (module.code, module.imports) for name, module in modules.items()}


def places_in(stack: str, modules: dict[str, Module]) -> Iterator[Place]:
    """The frames of a QuickJS stack that lie in these modules, innermost first."""
    for name, line, column in _FRAME.findall(stack):
        if module := modules.get(name):
            shift = len(OPENING) if line == "1" and module.code.startswith(OPENING) else 0
            yield module.source.place_at(int(line), int(column) - shift)


def is_bundled(path: Path) -> bool:
    return any(path.is_relative_to(folders.bundled(name)) for name in ("workflows", "schemas"))


def _imports(module: Module) -> list[Import]:
    return [] if module.is_data else list(imports_of(module.source))


def _resolve(found: Import, importer: Source, workflow: Path) -> Path:
    specifier, place = found.specifier, importer.place(found.specifier_node)
    if specifier == "flowrun":
        return folders.bundled("workflows") / "lib" / "index.js"
    if not specifier.startswith(("./", "../")) or "\0" in specifier:
        raise LoadError(
            place,
            f"cannot import '{specifier}': a workflow can import only 'flowrun' and files in its own folder, "
            "such as './lib.js'. For files and commands there are flow.read and flow.exec",
        )
    target = Path(os.path.realpath(importer.path.parent / specifier))
    if not (is_bundled(target) if is_bundled(importer.path) else target.is_relative_to(workflow.parent)):
        raise LoadError(place, f"cannot import '{specifier}': it lies outside the workflow's own folder")
    if target == workflow:
        raise LoadError(
            place, "cannot import the workflow itself. Move what is shared into a file of its own"
        )
    if not os.path.isfile(target):
        names = next((files for _, _, files in os.walk(target.parent)), [])
        raise LoadError(
            place, f"cannot import '{specifier}': no such file.{did_you_mean(target.name, names)}"
        )
    if target.suffix.lower() not in (_TEXT if found.as_text else (*_CODE, ".json")):
        raise LoadError(
            place,
            f"cannot import '{specifier}': only .js, .mjs and .json files can be imported, "
            f"and with {{ type: 'text' }} only {', '.join(_TEXT)}",
        )
    return target


def _read_module(path: Path) -> Module:
    source = Source(path, read_text(path))
    if path.suffix.lower() in _CODE:
        return Module(source, module_code(source))
    if path.suffix.lower() in _TEXT:
        return Module(source, f"export default {json.dumps(source.text)}".encode(), is_data=True)
    try:
        parse_json(source.text)
    except json.JSONDecodeError as error:
        offset = len(source.text[: error.pos].encode())
        raise LoadError(Place(source, offset), f"invalid JSON: {error.msg}") from None
    except ValueError as error:
        raise LoadError(Place(source, 0), f"invalid JSON: {error}") from None
    return Module(source, f"export default JSON.parse({json.dumps(source.text)})".encode(), is_data=True)


def _check_syntax(modules: dict[str, Module]) -> None:
    """QuickJS decides what is valid: tree-sitter misses some faults and imagines a few."""
    engine, main = Engine(dukpy_folder()), next(iter(modules))
    error = _compile(engine, for_runtime(modules), main)
    if error is None:
        return
    if str(error).startswith("RangeError"):
        raise LoadError(Place(modules[main].source, 0), "the code is nested too deeply to parse. Flatten it")
    if place := next(places_in(error.stack, modules), None):
        in_wrapper = int(_FRAME.findall(error.stack)[0][1]) > place.source.text.rstrip().count("\n") + 1
        raise _syntax_error(place, str(error), in_wrapper=in_wrapper)
    # A bad regular expression comes with no place.
    for source in (module.source for module in modules.values() if not module.is_data):
        for node in walk(source.root):
            if node.type == "regex" and _compile(engine, {"regex": (node.text or b"", {})}, "regex"):
                raise LoadError(source.place(node), f"{error} in this regular expression")
    raise LoadError(Place(modules[main].source, 0), str(error))


def _compile(engine: Engine, modules: Modules, name: str) -> Thrown | None:
    runtime = Runtime(engine, modules)
    try:
        runtime.compile(name)
    except Thrown as error:
        return error
    finally:
        runtime.close()
    return None


def _syntax_error(place: Place, message: str, *, in_wrapper: bool) -> LoadError:
    """Past a stray brace or the file's end, QuickJS complains of the code that wraps the script."""
    source = place.source
    if "redefinition" in message and (twice := declared_twice(source)):
        return LoadError(twice[0], f'SyntaxError: "{twice[1]}" is already declared')
    place = place if in_wrapper else at_syntax_error(place, message)
    misled = in_wrapper or source.data.startswith((b"export", b"import"), place.offset)
    for node in walk(source.root) if source.root.has_error else ():
        if node.is_error and text_of(node) == "}" and node.start_byte <= place.offset:
            return LoadError(source.place(node), "SyntaxError: this '}' closes nothing")
        if node.is_missing and misled:
            return LoadError(source.place(node), f"SyntaxError: missing '{node.type}'")
        if node.is_error and misled and not any(part.has_error for part in node.children):
            return LoadError(source.place(node), "SyntaxError: what begins here is malformed or never closed")
    if in_wrapper and source.root.has_error:
        return LoadError(place, "SyntaxError: unexpected end of the file")
    return LoadError(place, message)


def _check_imported_names(modules: dict[str, Module]) -> None:
    for module in modules.values():
        for found in _imports(module):
            known = _exports(module.imports[found.specifier], modules, set())
            for name, node in found.names:
                if known is not None and name not in known:
                    problem = f"'{found.specifier}' does not export \"{name}\".{did_you_mean(name, known)}"
                    raise LoadError(module.source.place(node), problem)


def _exports(name: str, modules: dict[str, Module], seen: set[str]) -> set[str] | None:
    """None if that cannot be told."""
    module = modules[name]
    if module.is_data:
        return {"default"}
    if module.source.root.has_error:
        return None
    seen.add(name)
    names = set(exported_names(module.source))
    for found in _imports(module):
        if found.passes_all_on and module.imports[found.specifier] not in seen:
            if (passed := _exports(module.imports[found.specifier], modules, seen)) is None:
                return None
            names |= passed - {"default"}
    return names
