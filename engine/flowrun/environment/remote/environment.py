"""The Environment whose shell is on a worker.

Until its first command it is the local one, so an agent that only reads costs no worker anything. Checks of
evidence always look at the real files here.
"""

import inspect
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from flowrun.core.errors import Suspend
from flowrun.environment.base import Environment, Host, LayerGone, ShellResult
from flowrun.environment.changes.outcome import some_of
from flowrun.environment.local import open_local
from flowrun.environment.remote.pool import Caller, Workers
from flowrun.environment.remote.terms import needs_this_machine, terms_of, why_not_sent
from flowrun.environment.remote.wire import (
    FORWARDED,
    Leave,
    WorkerTrouble,
    WorkReceipt,
    plain,
    typed,
    types_of,
)
from flowrun.environment.searches import Search
from flowrun.policy.policy import Policy
from flowrun.policy.visibility import named_like_secret, nearest, within

_MOST_LOSSES = 5
_NEVER_NEEDED = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache", ".DS_Store"}
"""Not every cache: `.tox` holds programs, and `.cache` whatever people put in it."""
_GONE = "Your background processes and throwaway files (writes that were to be discarded) are gone."
_LOST = f"The machine that ran your commands was lost, and this gave no result. {_GONE} Try it again."


class Seat:
    """One call's place on a worker. The arms of its experiments share it."""

    def __init__(self, workers: Workers, caller: Caller) -> None:
        self.workers, self.caller = workers, caller
        self.id = ""
        """Changes when it moves."""
        self.worker = ""
        self.stays: bool | None = None
        """Whether it works on this machine. None until its first command."""
        self._losses = 0
        self._opened = 0
        self._has_run_here = False

    @asynccontextmanager
    async def open(
        self, policy: Policy, host: Host, began: float | None = None
    ) -> AsyncIterator[Environment]:
        """The first is the call's own environment. Any that is opened inside it is an experiment's arm."""
        number, self._opened = self._opened, self._opened + 1
        if not number:
            self._policy = policy
        try:
            async with open_local(self.workers.machine, policy, host, began) as local:
                yield cast(Environment, RemoteEnvironment(self, number, local, policy, host))
        finally:
            if not number:
                self._leave()
            elif self.worker:
                self.workers.leave(self.worker, Leave(seat=self.id, environment=number))

    async def take(self) -> bool:
        """False if the call's commands run on this machine."""
        if self.stays is None:
            self.stays = needs_this_machine(self._policy)
            if not self.stays and (cause := await why_not_sent(self._policy, self.workers.machine.shared)):
                self.workers.warn(f"calls stay on this machine, since {cause}")
                self.stays = True
        if not (self.stays or self.worker):
            id = secrets.token_hex(8)
            self.worker, self.id = await self.workers.claim(id, self.caller), id
            self.caller.placed(self.worker)
            self._has_run_here = False
        return not self.stays

    def lose(self, cause: str) -> None:
        worker, self._losses = self.worker, self._losses + 1
        self._leave()
        if self._losses >= _MOST_LOSSES:
            raise Suspend(f"a call failed on a worker {self._losses} times, last on {worker}: {cause}")
        self.workers.warn(f"calls move on from the worker {worker}, and their commands start again: {cause}")

    def come_back(self) -> None:
        self._leave()
        self.stays = True
        self.note_here()

    def note_here(self) -> None:
        if not self._has_run_here:
            self.caller.placed(None)
        self._has_run_here = True

    def _leave(self) -> None:
        if self.worker:
            self.workers.leave(self.worker, Leave(seat=self.id))
        self.worker = self.id = ""


class RemoteEnvironment:
    def __init__(self, seat: Seat, number: int, local: Environment, policy: Policy, host: Host) -> None:
        self._seat, self._number, self._local, self._policy, self._host = seat, number, local, policy, host
        self._layer_on = ""
        """The seat that has its layer, once a command has run there."""
        self._provided: list[str] = []
        self._staged: list[Callable[[], Awaitable[Any]]] = []
        """Would put in place here what has been staged there."""

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, method) if method in FORWARDED else getattr(self._local, method)

    @asynccontextmanager
    async def tunnel(self, port: int) -> AsyncIterator[int]:
        if self._layer_on:
            self._layer_on = ""
            self._seat.come_back()
            raise LayerGone(
                f"Your shell has moved to the browser's machine. {_GONE} Start your server again."
            )
        async with self._local.tunnel(port) as entrance:
            yield entrance

    async def why_not_absent(self, search: Search, place: str | None) -> str | None:
        # A search may have been empty only because the worker lacks a file.
        is_sure = search.sure and not self._lacks()
        return await self._local.why_not_absent(replace(search, sure=is_sure), place)

    async def _call(self, method: str, *args: Any, **keywords: Any) -> Any:
        here, seat = partial(getattr(self._local, method), *args, **keywords), self._seat
        _, *given = (
            inspect.signature(getattr(Environment, method)).bind(None, *args, **keywords).arguments.items()
        )
        arguments, is_command = dict(given), method in ("run", "stage")
        if self._layer_on not in ("", seat.id):
            self._layer_on = ""
            raise LayerGone(_LOST)
        if not is_command and (not self._layer_on or await self._is_only_here(arguments)):
            return await here()
        while await seat.take():
            try:
                receipt = await self._send(method, arguments)
            except WorkerTrouble as trouble:
                seat.lose(str(trouble))
                # With no earlier command to rest on, and no grant to have an effect with, it can start again.
                if self._layer_on or self._number:
                    self._layer_on = ""
                    raise LayerGone(_LOST) from None
                continue
            self._layer_on, self._provided = seat.id, receipt.provided
            if receipt.error:
                raise receipt.error.raised()
            value = typed(types_of(method)["return"], receipt.value)
            self._staged += [here] * (method == "stage")
            if not isinstance(value, ShellResult):
                return value
            value = replace(value, lacks=(lacks := self._lacks()))
            if not (lacks and value.code):
                return value
            told = f"lacks these ignored files of the project: {some_of(lacks)}"
            if not (seat.caller.is_step or self._number):
                return replace(value, notes=[*value.notes, f"It ran on another machine, which {told}."])
            # Neither a script nor an experiment could tell this from a failure of the code.
            seat.workers.warn(
                f"a command failed on a worker and ran again on this machine, since the worker {told}"
            )
            if self._number:
                seat.note_here()
                break
            seat.come_back()
        self._layer_on = ""
        while self._staged:
            await self._staged.pop(0)()
        return await here()

    async def _send(self, method: str, arguments: dict[str, Any]) -> WorkReceipt:
        seat = self._seat
        receipt = await seat.workers.send(
            seat.worker,
            self._policy,
            seat.caller,
            seat=seat.id,
            environment=self._number,
            terms=await terms_of(self._policy, seat.workers.machine.shared),
            method=method,
            arguments={name: plain(types_of(method)[name], value) for name, value in arguments.items()},
        )
        for warning in receipt.warnings:
            self._host.warn(warning)
        return receipt

    def _left_behind(self) -> list[str]:
        listed = list(self._seat.workers.survey_for(self._policy).ignored.values())
        ignored = (path for paths in listed for path in paths)
        return [
            one
            for one in ignored
            if not any(within(one, made) or within(made, one) for made in self._provided)
        ]

    def _lacks(self) -> list[str]:
        places = self._policy.places
        top = str(places.open[0] if places.root == places.workspace else places.root)
        # Each working tree has packages of its own, which the commands of another do not use.
        trees = (top, str(places.open[0]), str(places.worktrees))
        names = (places.name_of(one) for one in self._left_behind() if nearest(one, trees) in (top, None))
        return sorted(name for name in names if _NEVER_NEEDED.isdisjoint(name.split("/")))

    async def _is_only_here(self, arguments: dict[str, Any]) -> bool:
        """Whether a file tool is asked about something that did not travel."""
        asked = arguments.get("path") or os.path.join(
            arguments.get("folder", ""), arguments.get("pattern", "")
        )
        path = os.path.normpath(self._policy.places.root / asked)
        if named_like_secret(path):
            tree = await self._seat.workers.machine.shared.tree(self._policy)
            if tree.is_secret(path):
                return True
        return any(within(path, one) for one in self._left_behind())
