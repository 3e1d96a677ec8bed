"""Adds, updates and removes collections. Nothing of a collection is run."""

import filecmp
import json
import os
from dataclasses import dataclass
from pathlib import Path

from flowrun.authoring.collection.copying import copy_safely
from flowrun.authoring.collection.layout import (
    Offer,
    find_offer,
    is_name,
    is_useful,
    manifest_faults,
    own_name,
)
from flowrun.authoring.collection.shelf import ORIGIN_FILE, Provenance, Shelf
from flowrun.authoring.collection.source import CollectionSource, Fetched, fetch
from flowrun.core.disk import remove_tree
from flowrun.core.errors import UsageError
from flowrun.core.text import printable
from flowrun.definitions.plugins import MANIFEST, Plugin, json_object
from flowrun.definitions.workflows.catalog import workflow_files

_NAME_RULE = 'It takes letters, digits, ".", "_" and "-", and "flowrun" is for the bundled workflows'


@dataclass(frozen=True, slots=True, kw_only=True)
class Installed:
    name: str
    root: Path
    origin: Provenance
    uncommitted: bool
    left_out: list[str]
    changes: dict[str, str] | None
    """For an update, each file that was "added", "changed" or "removed"."""


async def add(text: str, *, name: str | None, update: bool) -> tuple[list[Installed], list[str]]:
    """`text` is a source or, for an update, the name of a collection. Nothing changes unless all is well.

    Also gives the plugins of a marketplace that were passed over.
    """
    if name is not None and not is_name(name):
        raise UsageError(f'"{name}" cannot be the name of a collection. {_NAME_RULE}')
    async with Shelf.opened() as shelf:
        known = shelf.find(text) if update and name is None else None
        if known:
            origin = shelf.origin(known)
            if origin is None:
                raise UsageError(
                    f'"{known}" has no recorded source. Use: flowrun add SOURCE --update --name {known}'
                )
            source, name = CollectionSource.parse(str(origin.source)), known
        elif update and is_name(text) and not os.path.isdir(text):
            raise shelf.unknown(text)
        else:
            source = CollectionSource.parse(text)
        fetched = await fetch(source, shelf.scratch)
        staged: dict[Path, Installed] = {}
        top = _top(fetched)
        offer = find_offer(top, fetched.top)
        if not offer.plugins:
            raise _nothing_in(source, fetched, [*manifest_faults(Plugin.at(top)), *offer.passed_over])
        for number, plugin in enumerate([_only(offer, name, top, source)] if name else offer.plugins):
            ready = shelf.scratch / f"ready-{number}"
            one = _stage(shelf, fetched, offer=offer, plugin=plugin, ready=ready, name=name, update=update)
            if any(other.name.casefold() == one.name.casefold() for other in staged.values()):
                raise UsageError(
                    f'two plugins are called "{one.name}". Add one: {one.origin.source} --name NAME'
                )
            staged[ready] = one
        for ready, one in staged.items():
            shelf.put(one.name, ready)
        return list(staged.values()), [] if name else offer.passed_over


async def remove(name: str) -> str:
    async with Shelf.opened() as shelf:
        return shelf.remove(name)


def _top(fetched: Fetched) -> Path:
    source = fetched.source
    top = Path(os.path.realpath(fetched.top / source.folder))
    if not top.exists() or not top.is_relative_to(fetched.top):
        raise UsageError(f'{source.public_location} has no folder "{source.folder}", and no such file')
    return top


def _only(offer: Offer, name: str, top: Path, source: CollectionSource) -> Plugin:
    """The one plugin that a name is meant for."""
    at_top = [one for one in offer.plugins if one.root == top]
    called = [one for one in at_top or offer.plugins if one.name.casefold() == name.casefold()]
    for plugins in (called, at_top, offer.plugins, list(filter(workflow_files, offer.plugins))):
        if len(plugins) == 1:
            return plugins[0]
    choices = "".join(
        f"\n  {source.within(str(one.root.relative_to(top)))} --name {printable(one.name)}"
        for one in offer.plugins
    )
    raise UsageError(f"{source} holds several plugins, and a name fits only one. Add one of:{choices}")


def _copy(
    plugin: Plugin, ready: Path, *, files: list[Path] | None, top: Path, source: CollectionSource
) -> list[str]:
    """Says what was left out. The copy's manifest also has what a marketplace or a search added to it."""
    left_out = manifest_faults(plugin)
    for part in files or [plugin.root]:
        target = ready / part.relative_to(plugin.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        left_out += copy_safely(part, target, top=top, source=source)
    manifest = ready / MANIFEST
    if (merged := json_object(manifest) | plugin.manifest) != json_object(manifest):
        # Either may be a link to another part of the copy.
        remove_tree(manifest if manifest.parent.is_dir() else manifest.parent)
        manifest.parent.mkdir(exist_ok=True)
        manifest.write_text(json.dumps(merged, indent=2) + "\n")
    return left_out


def _stage(
    shelf: Shelf,
    fetched: Fetched,
    *,
    offer: Offer,
    plugin: Plugin,
    ready: Path,
    name: str | None,
    update: bool,
) -> Installed:
    """Copies the plugin to `ready`, and settles its name."""
    source = fetched.source
    folder = source.folder if offer.files else str(plugin.root.relative_to(fetched.top))
    own = CollectionSource(source.public_location, source.ref).within(folder)
    left_out = _copy(plugin, ready, files=offer.files, top=fetched.top, source=own)
    if not is_useful(Plugin.at(ready)):
        raise _nothing_in(own, fetched, left_out)
    origin = Provenance(own, fetched.commit)
    origin.write(ready)

    from_here = [installed for installed in shelf.names() if shelf.came_from(installed, own)]
    wanted = name or own_name(Plugin.at(ready), f"{own.location}/{own.folder}")
    alone = sum(other.root == plugin.root for other in offer.plugins) == 1
    if update and alone and not name and from_here and shelf.find(wanted) not in from_here:
        wanted = from_here[0]
    if not is_name(wanted):
        raise UsageError(f'{own} cannot be called "{wanted}". {_NAME_RULE}. Choose a name with --name')
    taken = shelf.find(wanted)
    if taken and not (update and (name or taken in from_here)):
        if taken in from_here:
            raise UsageError(f'"{taken}" is already installed. To replace it, add --update')
        raise UsageError(
            f'another collection is called "{taken}". Choose a name with --name, '
            f"or replace that one with --update --name {taken}"
        )
    final = taken or wanted
    return Installed(
        name=final,
        root=shelf.home / final,
        origin=origin,
        uncommitted=fetched.uncommitted,
        left_out=left_out,
        changes=_changes(shelf.home / taken, ready) if taken else None,
    )


def installed_files(root: Path) -> list[str]:
    files = (Path(parent, name) for parent, _, names in os.walk(root) for name in names)
    return sorted(
        str(file.relative_to(root)) for file in files if file.is_file() and file.name != ORIGIN_FILE
    )


def _changes(old: Path, new: Path) -> dict[str, str]:
    before, after = set(installed_files(old)), set(installed_files(new))
    return {
        path: "added" if path not in before else "removed" if path not in after else "changed"
        for path in sorted(before | after)
        if path not in before or path not in after or not filecmp.cmp(old / path, new / path, shallow=False)
    }


def _nothing_in(source: CollectionSource, fetched: Fetched, left_out: list[str]) -> UsageError:
    hint = " Only what is committed counts." if fetched.uncommitted else ""
    causes = "".join(f"\n  Left out: {printable(one)}" for one in left_out[:20])
    return UsageError(
        f"{source} has no workflows and no agent files: there is no script in workflows/, none that exports "
        f"meta, and no Markdown file in agents/.{hint}{causes}"
    )
