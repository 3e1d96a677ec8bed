"""Turns an agent's policy into what its sandbox shows."""

import asyncio
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import ancestry, outermost
from flowrun.environment.files.shared import SharedFiles
from flowrun.policy.grants import Grant, split_host
from flowrun.policy.policy import Policy
from flowrun.sandbox.base import Spec
from flowrun.sandbox.session import PYTHON, SUPERVISOR
from flowrun.sandbox.toolchain import Toolchain
from flowrun.workspace.index import Index

NETWORK = Grant("network")
_NEEDED = {above for one in (PYTHON, SUPERVISOR, Path(sys.base_prefix, "lib")) for above in ancestry(one)}
"""No sandbox starts without these, so a rule such as `Read(~/.*)` spares them."""


async def build_spec(
    policy: Policy,
    private: Path,
    toolchain: Toolchain,
    repository: Repository | None,
    hidden: list[Path],
    shared: SharedFiles,
) -> Spec:
    index = await shared.index(repository) if repository and hidden else Index(b"")
    return await asyncio.to_thread(_assemble, policy, private, toolchain, repository, hidden, index)


def _assemble(
    policy: Policy,
    private: Path,
    toolchain: Toolchain,
    repository: Repository | None,
    hidden: list[Path],
    index: Index,
) -> Spec:
    places = policy.places
    git_dirs = [repository.git_dir, repository.common_dir] if repository else []
    granted = [Path(grant.target) for grant in policy.held("write") if grant.target]
    outside = [path for path in granted if not path.is_relative_to(places.root)]
    # A missing path with a suffix is meant as a file, which only Write can make.
    outside = [path for path in outside if path.exists() or not path.suffix]
    for folder in (places.shared_temp, places.worktrees, places.artifacts, *outside):
        if not os.path.lexists(folder):
            folder.mkdir(parents=True, exist_ok=True)

    top = repository.top if repository else places.root
    projects = outermost([places.workspace, *git_dirs, *outside])
    # A worktree or the temp folder may lie in a hidden part of another folder.
    layered = [top, *(one for one in projects if not one.is_relative_to(top)), places.shared_temp]
    layered = [one for one in dict.fromkeys(layered) if one != top or _stands_alone(top, layered, hidden)]

    closed_off, inside = set(hidden), os.path.join(top, "")
    tracked = {path for path in hidden if index.holds(str(path).removeprefix(inside))}

    def is_covered(path: Path, by: list[Path]) -> bool:
        above = next((one for one in ancestry(path) if one in by or one in closed_off), None)
        return above in by

    roots = [root for root in policy.readable_roots() if root.exists() and not is_covered(root, layered)]
    readable = [root for root in roots if not is_covered(root.parent, roots) or root == root.parent]
    shown = [*layered, *readable]
    programs, caches = (
        [
            path
            for path in paths
            if not is_covered(path, shown)
            if path in _NEEDED or not policy.hides(path, is_folder=True)
        ]
        for paths in (toolchain.programs, toolchain.caches)
    )
    if places.bases:
        taken = [*map(places.seen, (*shown, private)), *places.bases]
        programs, caches = (list(_beside(paths, taken)) for paths in (programs, caches))
    # The system's folders are too large to search, so there only a path that a rule spells out is hidden.
    denied = [grant.target for grant in policy.ceiling.denied if grant.kind == "read" and grant.target]
    spelled = [*denied, *(one for rule in policy.denials.reads for one in rule.named)]
    named = set(map(Path, spelled)) - _NEEDED
    closed = [
        places.state,
        *toolchain.hidden,
        *(one for one in named if one.exists() and one == one.resolve()),
    ]
    closed = [path for path in closed if path not in shown and is_covered(path.parent, [*programs, *caches])]
    services = [split_host(grant.target) for grant in policy.held("service") if grant.target]
    return Spec(
        root=places.root,
        private=private,
        layered=tuple(layered),
        temp=places.shared_temp,
        readable=tuple(readable),
        programs=tuple(programs),
        caches=tuple(caches),
        hidden=tuple(sorted({*hidden, *closed})),
        # Were a tracked file to seem absent, `git commit -a` would record its deletion.
        absent=tuple(sorted(closed_off - tracked)),
        granted=tuple(outside),
        lands=policy.writes_for_real,
        direct=tuple(path for path in outside if _is_unruled(path, policy, hidden)),
        repository=repository,
        bases=places.bases,
        network=policy.decide(NETWORK) == "allow",
        services=tuple((host, port) for host, port in services if port),
    )


def _beside(folders: Iterable[Path], taken: list[Path]) -> Iterator[Path]:
    """A worker's own folders, less the places that the run's files take, as one in /opt or /usr/src does."""
    for folder in folders:
        if any(map(folder.is_relative_to, taken)):
            yield from [folder] * (folder in _NEEDED)
        elif folder.is_dir() and any(one.is_relative_to(folder) for one in taken):
            yield from _beside(sorted(folder.iterdir()), taken)
        else:
            yield folder


def _is_unruled(folder: Path, policy: Policy, hidden: list[Path]) -> bool:
    guarded = (*hidden, *policy.protected(), policy.places.workspace, policy.places.state)
    meets = any(one.is_relative_to(folder) or folder.is_relative_to(one) for one in guarded)
    return not meets and not policy.limits_writes


def _stands_alone(top: Path, layered: list[Path], hidden: list[Path]) -> bool:
    """False if a granted folder holds the working folder: then that one's layer serves for both."""
    return next((one in hidden for one in top.parents if one in layered or one in hidden), True)
