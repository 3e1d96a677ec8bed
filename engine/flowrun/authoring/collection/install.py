"""Adds, updates and removes collections. Nothing of a collection is run."""

import filecmp
import os
from dataclasses import dataclass
from pathlib import Path

from flowrun.authoring.collection.copying import copy_safely
from flowrun.authoring.collection.layout import find_roots, is_name, own_name, workflow_files
from flowrun.authoring.collection.shelf import ORIGIN_FILE, Provenance, Shelf
from flowrun.authoring.collection.source import CollectionSource, Fetched, fetch
from flowrun.core.errors import UsageError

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


async def add(text: str, *, name: str | None, update: bool) -> list[Installed]:
    """`text` is a source or, for an update, the name of a collection. Nothing changes unless all is well."""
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
        for number, root in enumerate(_roots(fetched, only_top=bool(name))):
            ready = shelf.scratch / f"ready-{number}"
            one = _stage(shelf, fetched, root=root, ready=ready, name=name, update=update)
            if any(other.name.casefold() == one.name.casefold() for other in staged.values()):
                raise UsageError(
                    f'two plugins are called "{one.name}". Add one: {one.origin.source} --name NAME'
                )
            staged[ready] = one
        for ready, one in staged.items():
            shelf.put(one.name, ready)
        return list(staged.values())


async def remove(name: str) -> str:
    async with Shelf.opened() as shelf:
        return shelf.remove(name)


def _roots(fetched: Fetched, *, only_top: bool) -> list[Path]:
    source = fetched.source
    top = Path(os.path.realpath(fetched.top / source.folder))
    if not top.is_dir() or not top.is_relative_to(fetched.top):
        raise UsageError(f'{source.public_location} has no folder "{source.folder}"')
    roots = find_roots(top)
    if not roots:
        raise _no_workflows(source, fetched)
    if only_top and top in roots:
        return [top]
    if only_top and len(roots) > 1:
        choices = "".join(f"\n  {source.within(str(root.relative_to(top)))}" for root in roots)
        raise UsageError(f"{source} holds several plugins, and a name fits only one. Add one of:{choices}")
    return roots


def _stage(
    shelf: Shelf, fetched: Fetched, *, root: Path, ready: Path, name: str | None, update: bool
) -> Installed:
    """Copies `root` to `ready`, and settles its name."""
    source = fetched.source
    own = CollectionSource(source.public_location, source.ref).within(str(root.relative_to(fetched.top)))
    left_out = copy_safely(root, ready, top=fetched.top, source=own)
    if not workflow_files(ready):
        raise _no_workflows(own, fetched)
    origin = Provenance(own, fetched.commit)
    origin.write(ready)

    from_here = [installed for installed in shelf.names() if shelf.came_from(installed, own)]
    wanted = name or own_name(ready, f"{own.location}/{own.folder}")
    if update and not name and from_here and shelf.find(wanted) not in from_here:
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


def _no_workflows(source: CollectionSource, fetched: Fetched) -> UsageError:
    hint = ". Only what is committed counts" if fetched.uncommitted else ""
    places = "workflows/, .claude/workflows/ or .flowrun/workflows/"
    return UsageError(f"{source} has no workflows: there is no .js or .mjs file in {places}{hint}")
