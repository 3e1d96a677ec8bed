"""Finds the plugins in a source's files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowrun.core.errors import UsageError
from flowrun.core.text import read_text, shorten
from flowrun.definitions.agent_types import plugin_types
from flowrun.definitions.front_matter import split_front_matter
from flowrun.definitions.plugins import KINDS, MANIFEST, Plugin, inside, json_object, marketplace_entries
from flowrun.definitions.workflows.catalog import declares_meta, is_script, workflow_files
from flowrun.script.loader import is_bundled, load

_DEEPEST = 4
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@dataclass(frozen=True, slots=True)
class Offer:
    """What a source has to install."""

    plugins: list[Plugin]
    passed_over: list[str] = field(default_factory=list)
    """The other plugins of its marketplace, each with why."""
    files: list[Path] | None = None
    """All that is to be copied, if the source is one file."""


def find_offer(top: Path, whole: Path) -> Offer:
    """`top` is the file or folder that the user chose, of the files in `whole`."""
    if top.is_file():
        return _one_file(top, whole)
    markets = [top, *(folder for folder in top.parents if folder.is_relative_to(whole))]
    entries = [entry for folder in markets for entry in marketplace_entries(folder)]
    listed = [_listed(entry, root, entries) for entry, root in entries if root and root.is_relative_to(top)]
    roots = {one.root for one in listed}
    others = [Plugin.at(folder) for folder in _folders(top) if folder not in roots]
    declared = [one for one in others if one.root.parent == top / "plugins" or (one.root / MANIFEST).exists()]
    found = [one for one in (*listed, *declared) if is_useful(one)]
    # Beside plugins, a repository's own agent files serve its upkeep, and are not on offer.
    found += [one for one in others if one.root == top and one not in found and workflow_files(one)]
    if not any(map(workflow_files, found)):
        found += [one for one in others if workflow_files(one)]
    if not listed and all(one.root == top and not workflow_files(one) for one in found):
        found = list(filter(is_useful, [_loose(top)]))
    passed_over = [f"{one.name} (it has no workflows or agent files)" for one in listed if one not in found]
    passed_over += [_elsewhere(entry) for entry, root in marketplace_entries(top) if root is None]
    return Offer(sorted(found, key=lambda one: one.root), passed_over)


def is_useful(plugin: Plugin) -> bool:
    return bool(workflow_files(plugin) or plugin_types(plugin))


def manifest_faults(plugin: Plugin) -> list[str]:
    if (manifest := inside(plugin.root, MANIFEST)) and not json_object(manifest):
        return [f"{MANIFEST} (it is empty, or no JSON object)"]
    return [
        f"{shorten(str(text), 200)} (the manifest lists it under {kind}, but it is missing or leads out)"
        for kind in KINDS
        for text in plugin.declared(kind)
        if not inside(plugin.root, text)
    ]


def own_name(plugin: Plugin, place: str) -> str:
    """The name in the plugin's manifest, else the last word of `place`, reduced to what a name may hold."""
    declared = plugin.manifest.get("name")
    words = [word for word in re.split(r"[/:]", place) if word not in ("", ".git", ".claude", ".flowrun")]
    name = declared if isinstance(declared, str) and declared else "".join(words[-1:]).removesuffix(".git")
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")[:64]


def is_name(name: str) -> bool:
    """`flowrun:` always means the bundled workflows."""
    return bool(_NAME.fullmatch(name)) and name.casefold() != "flowrun"


def _listed(entry: dict[str, Any], root: Path, entries: list[tuple[dict[str, Any], Path | None]]) -> Plugin:
    plugin = Plugin.at(root, entry=entry)
    if sum(other == root for _, other in entries) == 1:
        return plugin
    # Only their entries tell apart the plugins of one folder.
    name = str(entry.get("name"))
    return Plugin(name, root, plugin.manifest | {"name": name})


def _elsewhere(entry: dict[str, Any]) -> str:
    match entry.get("source"):
        case {"repo": str(repository)}:
            why = f"it is in another repository: https://github.com/{repository}"
        case {"url": str(url)}:
            why = f"it is in another repository: {url}"
        case _:
            why = "its source is no folder of this marketplace"
    return f"{entry.get('name')} ({why})"


def _folders(top: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(top):
        yield (folder := Path(parent))
        searched = len(folder.relative_to(top).parts) < _DEEPEST
        folders[:] = sorted(
            name for name in folders if searched and not name.startswith((".", "node_modules"))
        )


def _loose(top: Path) -> Plugin:
    """With no usual folder to go by, files are told by what they declare."""
    files = [
        file
        for folder in (*_folders(top), top / ".claude")
        for file in sorted(folder.glob("*"))
        if file.is_file() and inside(top, str(file))
    ]
    plugin = Plugin.at(top)
    manifest = _manifest(
        top,
        workflows=[file for file in files if is_script(file.name) and declares_meta(file)],
        agents=[] if plugin_types(plugin) else [file for file in files if _declares_agent(file)],
    )
    return Plugin(plugin.name, top, plugin.manifest | manifest)


def _one_file(file: Path, whole: Path) -> Offer:
    name = {"name": file.stem.removesuffix(".workflow")}
    if not is_script(file.name):
        if not _declares_agent(file):
            raise UsageError(
                f"{file.name} is neither a workflow (.js or .mjs) nor an agent file "
                "(.md, with a name and a description in its front matter)"
            )
        return Offer(
            [Plugin(file.stem, file.parent, name | _manifest(file.parent, agents=[file]))], files=[file]
        )
    files = [one for one in load(file).files if one == file or not is_bundled(one)]
    for other in files:
        if not other.is_relative_to(whole):
            raise UsageError(
                f"{file.name} imports {other}, which is not beside it. Add a folder that has both"
            )
    root = Path(os.path.commonpath([one.parent for one in files]))
    return Offer([Plugin(file.stem, root, name | _manifest(root, workflows=[file]))], files=files)


def _declares_agent(file: Path) -> bool:
    if file.suffix.lower() != ".md" or file.name.lower() == "skill.md":
        return False
    try:
        keys = split_front_matter(read_text(file))[0] or {}
    except UsageError:
        return False
    return bool(keys.get("name") and keys.get("description"))


def _manifest(root: Path, **kinds: list[Path]) -> dict[str, Any]:
    return {kind: [f"./{one.relative_to(root)}" for one in files] for kind, files in kinds.items() if files}
