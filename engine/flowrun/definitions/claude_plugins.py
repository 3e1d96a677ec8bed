"""The plugins that Claude Code has installed on this machine."""

from pathlib import Path
from typing import Any

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.definitions.claude_settings import settings_files
from flowrun.definitions.plugins import MANIFEST, Plugin, json_object, marketplace_entries


def enabled_plugins(workspace: Path, *, no_project: bool) -> list[Plugin]:
    switches = merged_setting("enabledPlugins", workspace, no_project=no_project)
    records = _object(json_object(folders.claude_home() / "plugins/installed_plugins.json").get("plugins"))
    found = [
        _installed(key, records[key], workspace) for key, on in switches.items() if on and key in records
    ]
    # A folder among the skills that has a manifest is a plugin, with no installing.
    for folder in (folders.claude_home(), *([] if no_project else [workspace / ".claude"])):
        in_place = (
            Plugin.at(manifest.parents[1]) for manifest in sorted(folder.glob(f"skills/*/{MANIFEST}"))
        )
        found += [
            plugin
            for plugin in in_place
            if switches.get(f"{plugin.name}@skills-dir", True)
            # A stranger's link must not make a folder elsewhere readable.
            and (folder == folders.claude_home() or plugin.root.resolve().is_relative_to(workspace))
        ]
    return [plugin for plugin in found if plugin and plugin.name != "flowrun"]


def merged_setting(key: str, workspace: Path, *, no_project: bool) -> dict[str, Any]:
    """An object of Claude Code's settings, whose entries each come from the strongest file."""
    try:
        files = settings_files(workspace, no_project=no_project)
    except UsageError:
        # A run refuses such a file itself, since it may hold deny rules.
        return {}
    return {name: value for file in files for name, value in _object(file.values.get(key)).items()}


def _installed(key: str, records: Any, workspace: Path) -> Plugin | None:
    """`key` is NAME@MARKETPLACE. It has a record for each scope that it was installed in."""
    name, _, market_name = key.rpartition("@")
    market = _object(json_object(folders.claude_home() / "plugins/known_marketplaces.json").get(market_name))
    place = market.get("installLocation")
    entries = marketplace_entries(Path(place)) if isinstance(place, str) else []
    entry, root = next((one for one in entries if one[0].get("name") == name), ({"name": name}, None))
    # The plugins of a marketplace that is a folder of the user's are read where they lie.
    if root is None or _object(market.get("source")).get("source") not in ("directory", "file"):
        projects = [*map(str, folders.project_roots(workspace)), None]
        copies = list(map(_object, records if isinstance(records, list) else [records]))
        copies = [one for project in projects for one in copies if one.get("projectPath") == project] + copies
        root = next((Path(path) for one in copies if isinstance(path := one.get("installPath"), str)), None)
    return Plugin.at(root.resolve(), entry=entry) if root and root.is_absolute() else None


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
