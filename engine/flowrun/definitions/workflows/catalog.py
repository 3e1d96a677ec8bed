"""Finds workflows by path or by name."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean, parse_json, read_text, well_formed
from flowrun.definitions.workflows.meta import Meta, read_meta
from flowrun.definitions.workflows.statements import exported_names
from flowrun.definitions.workflows.syntax import FUNCTIONS, LoadError, Source, walk

Origin = Literal["project", "user", "collection", "bundled"]
_SUFFIXES = (".js", ".mjs")


@dataclass(frozen=True)
class Plugin:
    name: str
    root: Path


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    """With its prefix, if it is of a collection."""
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
    origin: Origin
    prefix: str | None = None

    def files(self) -> list[Path]:
        try:
            paths = sorted(self.path.iterdir())
        except (OSError, ValueError):
            return []
        return [
            path for path in paths if _is_script(path.name) and path.name[0] != "." and os.path.isfile(path)
        ]

    def find(self, name: str) -> Path | None:
        files = self.files()
        by_file = [path for path in files if name.casefold() in (path.name.casefold(), path.stem.casefold())]
        by_file.sort(key=lambda path: name not in (path.name, path.stem))
        if _is_script(name):
            return next(iter(by_file), None)
        by_meta = (path for path in (*by_file, *files) if _is_named(path, name))
        return next(by_meta, None) or next((path for path in by_file if _describe(path)), None)


class Catalog:
    def __init__(self, workspace: Path, no_project: bool = False) -> None:
        project = [] if no_project else folders.project_folders(workspace, "workflows")
        self._folders = [
            *(_Folder(folder, "project") for folder in project),
            *(_Folder(folder, "user") for folder in folders.user_folders("workflows")),
            *_collection_folders(),
            _Folder(folders.bundled("workflows"), "bundled", "flowrun"),
        ]

    def find(self, name: str, *, base: Path, near: Path | None = None) -> Path:
        """A path counts from `base`. `near` is a workflow that asks for a child: its siblings count too."""
        path = self._find(name, base, near).resolve()
        # A syntax error quotes its line, which would show the caller any file that it names.
        if near and not _is_script(path.name):
            raise UsageError(f'workflow "{name}" is not a .js or .mjs file')
        return path

    def _find(self, name: str, base: Path, near: Path | None) -> Path:
        path = base / os.path.expanduser(name)
        is_path = "/" in name or _is_script(name)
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
        for folder in self._folders:
            for path in folder.files():
                if path not in entries and (described := _describe(path)):
                    meta, problem = described
                    short = meta.name or well_formed(path.stem)
                    name = f"{folder.prefix}:{short}" if folder.origin == "collection" else short
                    entries[path] = CatalogEntry(
                        name, path, folder.origin, meta, problem, shadowed=name in taken
                    )
                    taken |= {name, short}
        return list(entries.values())

    def _searched(self, near: Path | None) -> list[_Folder]:
        if near is None:
            return self._folders
        if plugin := plugin_of(near):
            # A workflow that came with others means those, whatever else has their names.
            return [_Folder(near.parent, "collection", plugin.name), *self._folders]
        return [*self._folders[:-1], _Folder(near.parent, "user"), self._folders[-1]]

    def _suggestions(self, name: str, path: Path) -> Iterator[str]:
        for neighbour in _Folder(path.parent, "user").files():
            yield os.path.join(os.path.dirname(name), neighbour.name)
        for entry in self.entries():
            if entry.origin == "bundled" and ":" in name:
                yield f"flowrun:{entry.name}"
            else:
                yield entry.path.name if _is_script(name) else entry.name


def plugin_of(path: Path) -> Plugin | None:
    """The collection, or the folder with `agents/` beside `workflows/`, that a workflow belongs to."""
    path, collections = path.resolve(), folders.collections_home().resolve()
    if path.is_relative_to(folders.bundled("workflows")):
        return Plugin("flowrun", folders.bundled("workflows"))
    if path.parent.is_relative_to(collections) and path.parent != collections:
        name = path.relative_to(collections).parts[0]
        return Plugin(name, collections / name)
    root = path.parent.parent
    if path.parent.name != "workflows" or path.parent in map(Path.resolve, folders.user_folders("workflows")):
        return None
    manifest = root / ".claude-plugin" / "plugin.json"
    if os.path.isfile(manifest):
        with contextlib.suppress(UsageError, ValueError):
            match parse_json(read_text(manifest)):
                case {"name": str(name)} if name != "flowrun":
                    return Plugin(name, root)
    elif not os.path.isdir(root / "agents"):
        return None
    return Plugin(root.name, root) if root.name != "flowrun" else None


def collection_roots() -> list[Path]:
    try:
        roots = sorted(folders.collections_home().iterdir())
    except OSError:
        return []
    return [root for root in roots if not root.name.startswith(".")]


def _collection_folders() -> Iterator[_Folder]:
    for root in collection_roots():
        if root.name != "flowrun":
            for folder in (root / "workflows", *folders.project_folders(root, "workflows")):
                yield _Folder(folder, "collection", root.name)


def _is_script(name: str) -> bool:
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
