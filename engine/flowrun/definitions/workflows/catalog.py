"""Finds workflows by path or by name."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean, read_text, well_formed
from flowrun.definitions.boundaries import project_places
from flowrun.definitions.claude_plugins import enabled_plugins
from flowrun.definitions.plugins import Plugin, collections, plugin_of
from flowrun.definitions.workflows.meta import Meta, meta_node, read_meta
from flowrun.definitions.workflows.statements import exported_names
from flowrun.definitions.workflows.syntax import FUNCTIONS, LoadError, Source, walk

Origin = Literal["project", "user", "collection", "bundled", "plugin"]
_SUFFIXES = (".js", ".mjs")


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    """With its prefix, if it is of a collection or a plugin."""
    path: Path
    origin: Origin
    meta: Meta
    problem: str | None
    """Why its meta cannot be read."""
    shadowed: bool
    """Whether its name leads to another workflow."""


@dataclass(frozen=True)
class _Folder:
    path: Path
    """A manifest may name a single file."""
    origin: Origin
    prefix: str | None = None
    nested: bool = False
    """Whether it stands for the folders in `path`, where each workflow may have one to itself."""

    def files(self) -> list[Path]:
        if self.nested:
            return [
                path for folder in _children(self.path) for path in _scripts(folder) if declares_meta(path)
            ]
        return [self.path] if os.path.isfile(self.path) and is_script(self.path.name) else _scripts(self.path)

    def find(self, name: str) -> Path | None:
        files = self.files()
        by_file = [path for path in files if name.casefold() in map(str.casefold, _file_names(path))]
        by_file.sort(key=lambda path: name not in (path.name, path.stem))
        if is_script(name):
            return next(iter(by_file), None)
        by_meta = (path for path in (*by_file, *files) if _is_named(path, name))
        return next(by_meta, None) or next((path for path in by_file if _describe(path)), None)


class Catalog:
    def __init__(self, workspace: Path, no_project: bool = False) -> None:
        project = {} if no_project else project_places(workspace, "workflows")
        self._own = [
            *(_Folder(folder, "project") for folder in project),
            *(_Folder(folder, "user") for folder in folders.user_folders("workflows")),
            *_plugin_folders(collections(), "collection"),
        ]
        # These come last, so that none takes a bundled workflow's name by accident.
        self._last = [
            _Folder(folders.bundled("workflows"), "bundled", "flowrun"),
            *(replace(folder, nested=True) for folder in self._own),
            *_plugin_folders(enabled_plugins(workspace, no_project=no_project), "plugin"),
        ]

    def find(self, name: str, *, base: Path, near: Path | None = None) -> Path:
        """A path counts from `base`. `near` is a workflow that asks for a child: its siblings count too."""
        path = self._find(name, base, near).resolve()
        # A syntax error quotes its line, which would show the caller any file that it names.
        if near and not is_script(path.name):
            raise UsageError(f'workflow "{name}" is not a .js or .mjs file')
        return path

    def _find(self, name: str, base: Path, near: Path | None) -> Path:
        path = base / os.path.expanduser(name)
        is_path = "/" in name or is_script(name)
        if is_path and not name.startswith("flowrun:") and os.path.isfile(path):
            return path
        if "/" not in name:
            prefix, _, rest = name.partition(":")
            for folder in self._searched(near):
                if folder.prefix == prefix and rest:
                    found = folder.find(rest)
                else:
                    found = None if prefix == "flowrun" and rest else folder.find(name)
                if found:
                    return found
            if os.path.isfile(path) and not name.startswith("flowrun:"):
                return path
        raise UsageError(
            f'workflow "{name}" not found.{did_you_mean(name, self._suggestions(name, path))} (flowrun list)'
        )

    def entries(self) -> list[CatalogEntry]:
        """Every workflow, in the order of lookup."""
        entries: dict[Path, CatalogEntry] = {}
        taken = set()
        for folder in self._searched(None):
            for path in folder.files():
                if path not in entries and (described := _describe(path)):
                    meta, problem = described
                    short = meta.name or well_formed(path.stem)
                    name = f"{folder.prefix}:{short}" if folder.origin in ("collection", "plugin") else short
                    entries[path] = CatalogEntry(
                        name, path, folder.origin, meta, problem, shadowed=name in taken
                    )
                    taken |= {name, short}
        return list(entries.values())

    def _searched(self, near: Path | None) -> list[_Folder]:
        if near is None:
            return [*self._own, *self._last]
        if plugin := plugin_of(near):
            # A workflow that came with others means those, whatever else has their names.
            named = [replace(plugin, name=name) for name in plugin.names]
            siblings = [_Folder(near.parent, "collection", one.name) for one in named]
            siblings += _plugin_folders(named, "collection")
            return [*siblings, *self._own, *self._last, *(replace(one, nested=True) for one in siblings)]
        return [*self._own, _Folder(near.parent, "user"), *self._last]

    def _suggestions(self, name: str, path: Path) -> Iterator[str]:
        for neighbour in _Folder(path.parent, "user").files():
            yield os.path.join(os.path.dirname(name), neighbour.name)
        for entry in self.entries():
            if entry.origin == "bundled" and ":" in name:
                yield f"flowrun:{entry.name}"
            else:
                yield entry.path.name if is_script(name) else entry.name


def workflow_files(plugin: Plugin) -> list[Path]:
    """The scripts where a plugin keeps its workflows, libraries among them."""
    places = _plugin_folders([plugin], "collection")
    files = (
        path for one in places for nested in (False, True) for path in replace(one, nested=nested).files()
    )
    return list(dict.fromkeys(files))


def declares_meta(path: Path) -> bool:
    """What tells a workflow from other JavaScript, outside the folders that are kept for workflows."""
    try:
        text = read_text(path)
    except UsageError:
        return False
    return "meta" in text and "export" in text and meta_node(Source(path, text)) is not None


def _plugin_folders(plugins: list[Plugin], origin: Origin) -> list[_Folder]:
    return [_Folder(place, origin, plugin.name) for plugin in plugins for place in plugin.places("workflows")]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.name[0] != ".")
    except (OSError, ValueError):
        return []


def _scripts(folder: Path) -> list[Path]:
    return [path for path in _children(folder) if is_script(path.name) and os.path.isfile(path)]


def _file_names(path: Path) -> tuple[str, ...]:
    return path.name, path.stem, path.stem.removesuffix(".workflow")


def is_script(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _is_named(path: Path, name: str) -> bool:
    try:
        text = read_text(path)
        # Most files are ruled out without being parsed.
        return name in text and read_meta(Source(path, text)).name == name
    except UsageError:
        return False


def _describe(path: Path) -> tuple[Meta, str | None] | None:
    """The file's meta, or why it has none. None for a library that lies beside the workflows."""
    try:
        source = Source(path, read_text(path))
        exports = exported_names(source)
        if exports and "meta" not in exports and "default" not in exports and not _has_body(source):
            return None
        return read_meta(source), None
    except LoadError as error:
        return Meta(), f"line {error.place.line}: {error.problem}"
    except UsageError as error:
        return Meta(), str(error)


def _has_body(source: Source) -> bool:
    kinds = ("return_statement", "await_expression")
    return any(node.type in kinds for node in walk(source.root, skip=FUNCTIONS))


def find_workflow(name: str, workspace: Path, *, no_project: bool) -> Path:
    """A path counts from the current folder, as a shell completes it, and else from the workspace."""
    here = Path.cwd()
    base = here if no_project or (here / name).is_file() or not (workspace / name).is_file() else workspace
    return Catalog(workspace, no_project=no_project).find(name, base=base)
