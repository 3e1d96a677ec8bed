"""Which changes to files one effect is credited with."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from flowrun.core.disk import is_folder, status_of
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.workspace.snapshot import HEAD
from flowrun.workspace.swapping import identity_at
from flowrun.workspace.updates import Written

Tokens = dict[str, str]
_Look = Callable[[Path, list[str] | None], Awaitable[Tokens]]
"""Gives the tokens of a folder's files, or of those that are named."""

_NOT_ONLY_OURS = "?"
"""The token of a file that somebody else changed too."""


class Credit(NamedTuple):
    files: dict[str, str | None]
    differs: bool
    touched: bool
    """Unlike `differs`, this shows a change to an ignored file."""
    temp: list[str]


async def watch_all(look: _Look, policy: Policy) -> Callable[[], Awaitable[Credit]]:
    """For what writes by itself, so that only a look before and after can tell what changed."""
    granted = [Path(grant.target) for grant in policy.held("write") if grant.target]
    folders = [policy.places.root, policy.places.shared_temp, *granted]
    before = [await look(folder, None) for folder in folders]

    async def outcome() -> Credit:
        after = [await look(folder, None) for folder in folders]
        project, temp, *outside = map(differing, before, after)
        differs = bool(project) or any(outside)
        return Credit({path: after[0].get(path) for path in project}, differs, differs, temp)

    return outcome


async def watch_paths(
    look: _Look,
    places: Places,
    paths: Sequence[Path],
    written: Written,
    expected: Mapping[str, str | None] | None,
) -> Callable[[], Awaitable[Credit]]:
    """The effect is credited with what it has `written`, for as long as that is there, and nothing else.

    A file that was not as `expected` holds a change of somebody else's, which must not pass for the run's.
    """
    root, temp, began = places.root, places.shared_temp, time.time_ns()
    counted = _names(root, (path for path in paths if not path.is_relative_to(temp)))
    # A change to git's state moves HEAD, and one to .gitignore changes which files count.
    whole = any(_steers_head(path) or path.name in ("index", ".gitignore") for path in paths)
    before = await look(root, None if whole else list(counted))
    mixed = {name for name in counted if expected is not None and before.get(name) != expected.get(name)}

    def credit(after: Tokens, names: dict[str, Path]) -> Credit:
        ours = still_as_written(root, written) - mixed
        removed_caches = {name for name in names.keys() - counted if written[names[name]] is None}
        changed = set(differing(before, after)) if whole and written else set()
        listed = [name for name in names if name in before or name in after or name in removed_caches]
        files = {
            name: after.get(name) if name in ours else _NOT_ONLY_OURS for name in {*listed, *changed & {HEAD}}
        }
        for name in changed - files.keys():
            status = status_of(root / name)
            if (name in before) != (name in after) and status and status.st_ctime_ns < began:
                files[name] = after.get(name)
        done = [path for path in paths if path in written and not path.is_relative_to(temp)]
        differs = any(
            before.get(name) != files[name] for name in files if name in counted or name not in names
        )
        differs |= not all(path.is_relative_to(root) for path in done)
        return Credit(files, differs, bool(done), list(_names(temp, written.keys() & paths)))

    async def outcome() -> Credit:
        names = _names(root, (path for path in written if not path.is_relative_to(temp)))
        return await asyncio.to_thread(credit, await look(root, None if whole else list(names)), names)

    return outcome


def still_as_written(root: Path, written: Written) -> set[str]:
    """The names, from `root`, of what nobody has changed since. HEAD is one if the refs are."""
    intact = {
        path
        for path, identity in written.items()
        # A path that was removed may now lead through a symlink, to another file.
        if identity_at(path) == identity or is_folder(path) or path.parent.resolve() != path.parent
    }
    refs = set(filter(_steers_head, written))
    return {*_names(root, intact), *[HEAD] * bool(refs and refs <= intact)}


def differing(before: Mapping[str, str | None], after: Tokens) -> list[str]:
    return [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]


def _names(root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    return {str(path.relative_to(root)): path for path in paths if path.is_relative_to(root)}


def _steers_head(path: Path) -> bool:
    return path.name in ("HEAD", "packed-refs", "tables.list") or "refs" in path.parts
