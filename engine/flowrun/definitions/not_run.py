"""What Claude Code would run or apply in this project, and flowrun does not."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from flowrun.core.errors import UsageError
from flowrun.core.text import read_text
from flowrun.definitions.boundaries import project_places, user_places
from flowrun.definitions.claude_plugins import enabled_plugins
from flowrun.definitions.claude_settings import SettingsFile, shown_name
from flowrun.definitions.front_matter import markdown_files, split_front_matter
from flowrun.definitions.plugins import MANIFEST, Plugin, collections, plugin_of
from flowrun.definitions.skills import find_skills

# Keys that only change Claude Code's own interface, login or updates are no concern of a workflow.
_OF_SETTINGS = (
    *("hooks", "env", "sandbox", "worktree", "language", "attribution", "apiKeyHelper"),
    *("model", "effortLevel", "fallbackModel", "availableModels", "modelOverrides"),
    *("allowedMcpServers", "deniedMcpServers", "enabledMcpjsonServers", "enableAllProjectMcpServers"),
    "disableWorkflows",
)
_OF_PERMISSIONS = ("allow", "ask", "defaultMode", "additionalDirectories")
_OF_AGENTS = ("hooks", "mcpServers", "permissionMode")
_OF_SKILLS = ("hooks", "context", "model", "effort", "disallowed-tools")
_OF_PLUGINS = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json", "lspServers": ".lsp.json"}
_INLINE_COMMAND = re.compile(r"(?<!\S)!`[^`\n]+`|^```!", re.MULTILINE)
_NAMED = 3


def not_run(
    workspace: Path, workflow: Path, source: str, files: Sequence[SettingsFile], *, no_project: bool
) -> list[str]:
    """A sentence that names each thing once, with where it is, if there is any. `source` is the script."""
    own = plugin_of(workflow)
    plugins = [*filter(None, [own]), *enabled_plugins(workspace, no_project=no_project)]
    plugins += [one for one in collections() if f"{one.name}:" in source]
    of_agents = ({} if no_project else project_places(workspace, "agents")) | user_places("agents")
    of_agents |= {
        place: one.root for one in plugins if one.name != "flowrun" for place in one.places("agents")
    }
    agents = [path for place, boundary in of_agents.items() for path in markdown_files(place, boundary)]
    skills = find_skills(workspace, own.root if own else None, no_project=no_project).values()
    found = [
        *(pair for file in files for pair in _in_settings(file)),
        *(pair for plugin in plugins for pair in _in_plugin(plugin)),
        *(pair for path in agents for pair in _in_markdown(path, _OF_AGENTS)),
        *(pair for one in skills for pair in _in_markdown(one.path, _OF_SKILLS)),
        *(("!`commands`", one.path) for one in skills if _INLINE_COMMAND.search(one.body)),
    ]
    places: defaultdict[str, list[str]] = defaultdict(list)
    for what, path in dict.fromkeys(found):
        places[what].append(shown_name(path, workspace))
    # Things that are in the same files share one mention of them.
    things: defaultdict[str, list[str]] = defaultdict(list)
    for what, names in places.items():
        more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
        things[", ".join(names[:_NAMED]) + more].append(what)
    listed = "; ".join(f"{', '.join(what)} ({where})" for where, what in things.items())
    return [f"flowrun does not run or apply these, as Claude Code would: {listed}"] * bool(listed)


def _in_settings(file: SettingsFile) -> Iterator[tuple[str, Path]]:
    permissions = file.values.get("permissions") or {}
    yield from ((key, file.path) for key in _OF_SETTINGS if _is_set(file.values.get(key)))
    yield from ((f"permissions.{key}", file.path) for key in _OF_PERMISSIONS if _is_set(permissions.get(key)))


def _in_plugin(plugin: Plugin) -> Iterator[tuple[str, Path]]:
    for key, name in _OF_PLUGINS.items():
        if os.path.isfile(plugin.root / name) and (key == "hooks" or os.path.isfile(plugin.root / MANIFEST)):
            yield key, plugin.root / name
        elif plugin.manifest.get(key):
            yield key, plugin.root / MANIFEST


def _in_markdown(path: Path, keys: Sequence[str]) -> Iterator[tuple[str, Path]]:
    try:
        text = read_text(path)
    except UsageError:
        return
    # Parsing is slow, and few files have any of the keys.
    if re.search(rf"^\W*({'|'.join(keys).replace('-', '.?')})\W*:", text, re.IGNORECASE | re.MULTILINE):
        values = split_front_matter(text)[0] or {}
        yield from ((key, path) for key in keys if _is_set(values.get(key.lower().replace("-", ""))))


def _is_set(value: Any) -> bool:
    return bool(value) and value not in ("default", "inherit", "plan")
