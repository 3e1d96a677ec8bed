"""Says what an installed collection brought."""

import os
from collections.abc import Sequence

from flowrun.authoring.collection.install import Installed, installed_files
from flowrun.core.errors import UsageError
from flowrun.core.text import count, printable, shorten
from flowrun.definitions.agent_types import plugin_types
from flowrun.definitions.plugins import Plugin
from flowrun.definitions.workflows.catalog import Catalog, CatalogEntry
from flowrun.script.loader import load

_MOST_LISTED = 20
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_NEVER_STARTED = ("hooks/hooks.json", ".mcp.json", ".claude/settings.json")


def summary(added: list[Installed], passed_over: list[str]) -> str:
    entries = Catalog(added[0].root, no_project=True).entries()
    blocks = [_lines(one, entries) for one in added]
    if passed_over:
        blocks.append([line[2:] for line in _section("Not added", passed_over)])
    return "\n\n".join("\n".join(printable(line).replace("\n", " ") for line in lines) for lines in blocks)


def _lines(installed: Installed, entries: list[CatalogEntry]) -> list[str]:
    root, origin, changes = installed.root, installed.origin, installed.changes
    files = installed_files(root)
    agents: dict[str, str] = {}
    for name, agent in plugin_types(Plugin.at(root)).items():
        agents.setdefault(os.path.relpath(agent.path or "", root), f"{installed.name}:{name}")
    workflows = {path: entry for entry in entries if root in (path := entry.path.resolve()).parents}
    scripts = [
        file
        for file in files
        if root / file not in workflows
        and (file.endswith(_SCRIPT_SUFFIXES) or os.access(root / file, os.X_OK))
    ]
    verb = "Added" if changes is None else "Updated" if changes else "Nothing new in"
    return [
        f"{verb} {installed.name}, from {origin.source}",
        f"  Pinned to commit {origin.commit}"
        if origin.commit
        else "  Copied as it is now, since it is one file or not in git",
        *(["  The folder's uncommitted changes were left out"] if installed.uncommitted else []),
        f"  {count(len(files), 'file')} in {root}",
        *_section("Changes", [f"{how} {path}" for path, how in (changes or {}).items()]),
        *_section("Workflows", list(map(_workflow, workflows.values())), most=len(workflows)),
        *_section("Agent files", [f"{name}  {file}" for file, name in agents.items()]),
        *_section("Helper scripts, which only an agent's shell can run", scripts),
        *_section(
            "Hooks and servers, which are never started", [one for one in _NEVER_STARTED if one in files]
        ),
        *_section("Left out", installed.left_out),
    ]


def _workflow(entry: CatalogEntry) -> str:
    try:
        about = load(entry.path).meta.description
    except UsageError as error:
        about = "does not load: " + str(error).partition("\n")[0].replace(f"{entry.path.parent}/", "")
    return f"{shorten(entry.name, 100)}  {shorten(about, 100)}".rstrip()


def _section(heading: str, items: Sequence[str], *, most: int = _MOST_LISTED) -> list[str]:
    shown = [*items[:most], *([f"and {len(items) - most:,} more"] if len(items) > most else [])]
    return [f"  {heading}:", *(f"    {item}" for item in shown)] if items else []
