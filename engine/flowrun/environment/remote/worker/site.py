"""Where the calls of one run work on a worker: a copy of the files, and LocalEnvironment over it."""

import asyncio
import itertools
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from flowrun.core.disk import remove_tree
from flowrun.definitions.settings import Settings
from flowrun.environment.base import Environment, Host, NotSetUp
from flowrun.environment.local import open_local
from flowrun.environment.remote.wire import SEARCH_PATHS, TRAVELLING, CallTerms, WorkOrder
from flowrun.environment.remote.worker.cache import ContentCache
from flowrun.environment.remote.worker.inputs import files_below
from flowrun.environment.remote.worker.mirror import Mirror, below
from flowrun.environment.remote.worker.setup import Kept, SetUp, Sources
from flowrun.environment.shell.keeper import Machine
from flowrun.policy.denials import Denials
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.policy.visibility import nearest, within
from flowrun.sandbox.base import Sandbox
from flowrun.sandbox.toolchain import Toolchain, find_toolchain
from flowrun.workspace.git import git
from flowrun.workspace.writing import to_the_end


class _Guest(Machine):
    """The worker's sandbox, cores and programs, for one run."""

    def __init__(self, host: Machine, settings: Settings, state: Path, variables: Mapping[str, str]) -> None:
        super().__init__(no_sandbox=False, secrets=host.secrets, writer=host.writer, settings=settings)
        self.heavy, self.descriptors, self.shared = host.heavy, host.descriptors, host.shared
        self._host, self._state = host, state
        self.variables = own = {name: text for name, text in os.environ.items() if name not in TRAVELLING}
        own |= {name: variables[name] for name in (*TRAVELLING, "VIRTUAL_ENV") if name in variables}
        for name in {*SEARCH_PATHS}.intersection(variables) - {"VIRTUAL_ENV"}:
            own[name] = os.pathsep.join(filter(None, (variables[name], own.get(name))))

    async def sandbox(self, workspace: Path) -> Sandbox:
        return await self._host.sandbox(workspace)

    async def toolchain(self, home: Path, workspace: Path) -> tuple[Toolchain, dict[str, str]]:
        """Nothing that git says of the copy adds to it."""
        if self._toolchain is None:
            found = await asyncio.to_thread(
                find_toolchain, Path.home().resolve(), workspace, dict(os.environ)
            )
            # Other people's runs are there, and it may lie in a folder such as /opt.
            self._toolchain = replace(found, hidden=(*found.hidden, self._state)), {}
        return self._toolchain


@dataclass
class Provision:
    """What one set-up has added to one working tree."""

    kept: Kept | None = None
    paths: list[str] = field(default_factory=list)
    serial: int = -1
    """Of the last manifest that it is known to fit."""
    is_withdrawn: bool = False


@dataclass(frozen=True, kw_only=True)
class Premises:
    """What all of a worker's sites share."""

    state: Path
    machine: Machine
    settings: Settings
    cache: ContentCache
    setup: SetUp | None


class Site:
    def __init__(self, folder: Path, premises: Premises, variables: Mapping[str, str]) -> None:
        self.folder = folder
        self.used_at = time.monotonic()
        self._premises, self._variables = premises, variables
        self._mirror = Mirror(folder, premises.cache)
        self._machine = self._new_machine()
        self._serial = -1
        self._provisions: dict[str, Provision] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failed: dict[str, tuple[Sources, str]] = {}
        """By working tree. A set-up may fail for want of any file, so any change gives it another try."""
        self._numbers = itertools.count()
        self._changing = asyncio.Lock()
        self._preparing: set[asyncio.Task[Provision]] = set()

    def _new_machine(self) -> Machine:
        return _Guest(self._premises.machine, self._premises.settings, self._premises.state, self._variables)

    async def prepare(self, run: str, order: WorkOrder) -> Provision:
        """Raises Lacking or NotSetUp."""

        async def work() -> Provision:
            await self._catch_up(run, order)
            return await self._provide(order.terms)

        # Other calls need this work too, so it goes on if this one is stopped.
        self._preparing.add(task := asyncio.create_task(work()))
        task.add_done_callback(self._preparing.discard)
        return await asyncio.shield(task)

    async def close(self) -> None:
        for task in self._preparing:
            task.cancel()
        await asyncio.gather(*self._preparing, return_exceptions=True)
        await asyncio.to_thread(remove_tree, self.folder, ignore_errors=True)

    async def _catch_up(self, run: str, order: WorkOrder) -> None:
        """An order that was overtaken gets the newer files, as it would on one machine."""
        self.used_at, mirror = time.monotonic(), self._mirror
        async with self._changing:
            if order.serial <= self._serial:
                return
            await self._premises.cache.fetch(run, order.parcels)
            changed = await to_the_end(partial(mirror.update, order.manifest))
            for sent in mirror.repositories:
                if f"{sent.folders.git_dir}/index" in changed:
                    # Or else each `git status` would read every file.
                    top = below(mirror.base, sent.folders.top)
                    await git(top, "update-index", "-q", "--ignore-submodules", "--refresh", check=False)
            self._serial = order.serial

    async def _provide(self, terms: CallTerms) -> Provision:
        if (setup := self._premises.setup) is None:
            return Provision()
        base, root = self._mirror.base, terms.places.root
        tops = [str(sent.folders.top) for sent in self._mirror.repositories]
        seen = nearest(str(root), tops) or str(root)
        # They lie in the workspace if FLOWRUN_HOME does.
        others = [str(terms.places.state)] * (not within(seen, str(terms.places.state)))
        top = below(base, seen)

        def describe() -> Sources:
            files = files_below(seen, self._mirror.entries, others)
            return setup.sources(files, str(root).removeprefix(seen), terms.places.workspace)

        async def sources_now() -> Sources:
            async with self._changing:
                return await to_the_end(describe)

        async with self._turns[seen]:
            serial, old = self._serial, self._provisions.get(seen)
            if old and old.serial == serial:
                return old
            sources = await sources_now()
            if old and old.kept:
                if await asyncio.to_thread(old.kept.fits, sources):
                    old.serial = serial
                    return old
                self._provisions.pop(seen).is_withdrawn = True
                async with self._changing:
                    await to_the_end(partial(self._mirror.remove_added, old.paths))
            while seen not in self._failed or self._failed[seen][0] != sources:
                try:
                    async with self._places(terms) as places:
                        kept = await setup.run_once(
                            sources,
                            machine=self._new_machine(),
                            places=places,
                            top=top,
                            sources_now=sources_now,
                        )
                except NotSetUp as error:
                    self._failed[seen] = sources, str(error)
                    raise
                if kept:
                    async with self._changing:
                        added = await to_the_end(partial(setup.apply, kept, top, Path(seen)))
                    paths = [str(one).removeprefix(str(base)) for one in added]
                    self._provisions[seen] = Provision(kept, paths, serial)
                    return self._provisions[seen]
                sources = await sources_now()
            raise NotSetUp(self._failed[seen][1])

    @asynccontextmanager
    async def open(self, terms: CallTerms, host: Host) -> AsyncIterator[tuple[Environment, tuple[Path, ...]]]:
        """Also gives the folders that stand for `/`."""
        async with self._places(terms) as places:
            deny = [
                f"{one.kind}={below(places.bases[0], one.target)}"
                if one.kind in ("read", "write") and one.target
                else str(one)
                for one in map(Grant.parse, terms.deny)
                if one.target != "/"
            ]
            ceiling = Ceiling([], deny, read_only=terms.read_only, workspace=places.workspace)
            policy = Policy(ceiling, terms.narrowing, places, Denials(terms.rules, terms.places.home))
            async with open_local(self._machine, policy, host) as environment:
                yield environment, places.bases

    @asynccontextmanager
    async def _places(self, terms: CallTerms) -> AsyncIterator[Places]:
        """The private folder has a base of its own, so that no file that is sent can land in it."""
        base, own, given = (
            self._mirror.base,
            self.folder / f"own-{next(self._numbers)}" / "files",
            terms.places,
        )
        places = Places(
            workspace=below(base, given.workspace),
            root=below(base, given.root),
            home=base if given.home == Path("/") else below(base, given.home),
            state=below(base, given.state),
            worktrees=below(base, given.worktrees),
            shared_temp=below(base, given.shared_temp),
            artifacts=below(base, given.artifacts),
            private=below(own, given.private),
            readable=tuple(below(base, one) for one in given.readable),
            scripts=tuple(below(base, one) for one in given.scripts),
            plugin_root=given.plugin_root and below(base, given.plugin_root),
            checkout=given.checkout and below(base, given.checkout),
            bases=(base, own),
        )
        async with self._changing:
            await asyncio.to_thread(self._mirror.pin, [*places.open, places.root, below(base, given.private)])
        try:
            yield places
        finally:
            await asyncio.to_thread(remove_tree, own.parent, ignore_errors=True)
