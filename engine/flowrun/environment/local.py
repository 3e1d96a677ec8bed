"""The Environment on this machine."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from flowrun.core.disk import remove_tree
from flowrun.environment.base import Environment, Excerpt, Host, Matches, PathFacts, Picture
from flowrun.environment.files import editing, reading
from flowrun.environment.files.real import RealFiles
from flowrun.environment.files.view import FileView
from flowrun.environment.searches import Query
from flowrun.environment.shell.keeper import Machine
from flowrun.environment.shell.shell import Shell
from flowrun.policy.policy import Policy


class LocalEnvironment:
    """Hands each request to the part that serves it. All of them see one layer."""

    def __init__(self, view: FileView, shell: Shell, host: Host) -> None:
        self._view, real = view, RealFiles(view)
        self.read_text, self.read_bytes, self.glob = view.read_text, view.read_bytes, view.glob
        self.run, self.tunnel = shell.run, shell.tunnel
        self.real_text, self.really_lacks, self.why_not_absent = real.text, real.lacks, real.why_not_absent
        self._host = host

    async def look_up(self, path: str, verb: str) -> PathFacts:
        return self._view.facts(await self._view.existing(path, verb))

    async def read(self, path: str, *, first: int, limit: int) -> Excerpt | Picture:
        return await reading.read(self._view, path, first=first, limit=limit)

    async def grep(self, path: str, query: Query) -> Matches:
        return await reading.grep(self._view, path, query)

    async def write(self, path: str, content: str) -> bool:
        return await editing.write(self._view, self._host, path, content)

    async def edit(self, path: str, *, old: str, new: str, everywhere: bool) -> int:
        return await editing.edit(self._view, self._host, path, old=old, new=new, everywhere=everywhere)


@asynccontextmanager
async def open_local(machine: Machine, policy: Policy, host: Host) -> AsyncIterator[Environment]:
    """Leaving it ends the call's processes, and discards its layer."""
    shell = Shell(machine, policy, host)
    try:
        yield LocalEnvironment(FileView(policy, machine.shared, shell.layer), shell, host)
    finally:
        try:
            await shell.close()
        finally:
            if policy.places.private.exists():
                await asyncio.to_thread(remove_tree, policy.places.private)
