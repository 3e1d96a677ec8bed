"""Plugins: folders that bring workflows, agent files, skills and commands under one name."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import parse_json, read_text

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
KINDS = ("workflows", "agents", "skills", "commands")


@dataclass(frozen=True)
class Plugin:
    name: str
    root: Path
    manifest: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def at(cls, root: Path, *, name: str | None = None, entry: dict[str, Any] | None = None) -> "Plugin":
        """`entry` is what a marketplace says of it, which adds to its own manifest."""
        own, entry = json_object(inside(root, MANIFEST)), entry or {}
        manifest = entry | own
        for kind in own.keys() & entry.keys() & set(KINDS):
            manifest[kind] = [*_listed(own[kind]), *_listed(entry[kind])]
        declared = manifest.get("name")
        return cls(name or (declared if isinstance(declared, str) else "") or root.name, root, manifest)

    @property
    def names(self) -> list[str]:
        """Its own scripts know it by its manifest's name, whatever it was installed as."""
        declared = self.manifest.get("name")
        return [self.name, declared] if isinstance(declared, str) and declared != "flowrun" else [self.name]

    def places(self, kind: str) -> list[Path]:
        """The files and folders that hold one of KINDS, the strongest first."""
        declared = self.own_paths(kind)
        # Plugins that share a marketplace's root share its `skills` too, and each names its own.
        if declared and (kind == "commands" or (kind == "skills" and (self.root / MARKETPLACE).exists())):
            return declared
        return list(dict.fromkeys([*declared, self.root / kind, *folders.project_folders(self.root, kind)]))

    def own_paths(self, kind: str) -> list[Path]:
        """Those that its manifest names, less any that is missing or leads out of it."""
        return [path for text in self.declared(kind) if (path := inside(self.root, text))]

    def declared(self, kind: str) -> list[Any]:
        return _listed(self.manifest.get(kind, []))


def inside(root: Path, text: Any) -> Path | None:
    """What a manifest's path names, if that exists and is within `root`."""
    if not isinstance(text, str) or "\0" in text:
        return None
    path = Path(os.path.normpath(root / text.replace("\\", "/")))
    within = path.is_relative_to(root) and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))
    return path if within and os.path.exists(path) else None


def json_object(path: Path | None) -> dict[str, Any]:
    """Empty if the file is missing or holds anything else."""
    try:
        value = parse_json(read_text(path)) if path and os.path.isfile(path) else None
    except (UsageError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def marketplace_entries(top: Path) -> list[tuple[dict[str, Any], Path | None]]:
    """The plugins that a marketplace lists, each with its folder if the marketplace holds it."""
    market = json_object(inside(top, MARKETPLACE))
    base = top
    match market:
        case {"metadata": {"pluginRoot": str(folder)}}:
            base = inside(top, folder) or top
    entries = (one for one in _listed(market.get("plugins")) if isinstance(one, dict))
    return [(one, inside(base, one.get("source")) or inside(top, one.get("source"))) for one in entries]


def collections() -> list[Plugin]:
    """What `flowrun add` installed."""
    try:
        roots = sorted(folders.collections_home().iterdir())
    except OSError:
        return []
    return [Plugin.at(one, name=one.name) for one in roots if one.name[0] != "." and one.name != "flowrun"]


def plugin_of(path: Path) -> Plugin | None:
    """The plugin that a workflow belongs to. A folder with `agents/` beside `workflows/` counts as one."""
    path, shelf = path.resolve(), folders.collections_home().resolve()
    if path.is_relative_to(folders.bundled("workflows")):
        return Plugin("flowrun", folders.bundled("workflows"))
    if path.parent.is_relative_to(shelf) and path.parent != shelf:
        name = path.relative_to(shelf).parts[0]
        return Plugin.at(shelf / name, name=name)
    users = [folder.resolve() for folder in folders.user_folders("workflows")]
    for root in path.parents:
        if root / "workflows" in users:
            break
        if os.path.isfile(root / MANIFEST) or os.path.isdir(root / "agents"):
            plugin = Plugin.at(root)
            places = [root / "workflows", *plugin.own_paths("workflows")]
            if any(place in places for place in (path, *path.parents[:2])):
                name = root.name if plugin.name == "flowrun" else plugin.name
                return None if name == "flowrun" else Plugin(name, root, plugin.manifest)
    return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
