"""The run, as one live call sees it: its policy, its requests, and its effects."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from flowrun.core.disk import remove_tree
from flowrun.core.messages import Reply, Request, Usage
from flowrun.policy.grants import Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.state import CallState
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.services import Services
from flowrun.tools.base import ToolContext


class CallHost:
    """Is the Host of the call's tools, the Watcher of its requests, and the Outside of its agent."""

    def __init__(
        self, services: Services, call: CallState, head: CacheGroup | None, stall_seconds: float | None
    ) -> None:
        self.call = call
        self.model = call.model or ""
        self.pages = services.hooks.pages
        self.warn = services.warn
        self.record = services.recorder.add
        self.carry_on = services.halt.check
        self._services = services
        self._head = head
        self._leading = False
        self._stall_seconds = stall_seconds

    @asynccontextmanager
    async def tools(
        self, narrowing: Narrowing, root: Path, readable: Sequence[Path], plugin_root: Path | None
    ) -> AsyncIterator[ToolContext]:
        services, files = self._services, self._services.files
        places = Places(
            workspace=services.workspace,
            root=root,
            home=services.user_home,
            state=files.home,
            worktrees=files.worktrees,
            shared_temp=files.shared_temp,
            artifacts=files.artifacts,
            private=files.calls / str(self.call.id),
            readable=tuple(folder for folder in readable if folder not in services.shared_folders),
            scripts=services.scripts,
            plugin_root=plugin_root,
        )
        self._policy = Policy(services.ceiling, narrowing, places)
        try:
            async with services.workbench.context(self._policy, self) as context:
                yield context
        finally:
            if places.private.exists():
                await asyncio.to_thread(remove_tree, places.private)

    async def ask(self, grant: Grant, reason: str) -> bool:
        self.record(e.GrantAsked(call=self.call.id, grant=str(grant)))
        who = f'"{self.call.label}"' if self.call.kind == "agent" else "the workflow"
        return await self._services.questions.grant(grant, who, reason)

    @asynccontextmanager
    async def effect(self, paths: Sequence[Path] | None, *, lasting: bool = False) -> AsyncIterator[None]:
        granted = [Path(grant.target) for grant in self._policy.held("write") if grant.target]
        async with self._services.changes.effect(
            self.call.id, paths, self._policy.places, granted, lasting=lasting
        ):
            # An effect that the record does not know of would be repeated blindly.
            if self._services.recorder.failure:
                self.carry_on()
            yield

    async def turn(self, request: Request) -> e.Replied:
        self._leading = bool(self._head and await self._head.wait())
        try:
            reply = await self._services.models.complete(request, self, stall_seconds=self._stall_seconds)
        finally:
            self._let_siblings_go(warm=False)
        replied = e.Replied(
            call=self.call.id,
            content=reply.content,
            stop_reason=reply.stop_reason,
            usage=reply.usage,
            cost=self._cost(self.model, reply.usage),
        )
        self.record(replied, hold=True)
        return replied

    async def complete(self, request: Request) -> Reply:
        reply = await self._services.models.complete(request, self, stall_seconds=self._stall_seconds)
        self.record(
            e.Billed(call=self.call.id, usage=reply.usage, cost=self._cost(request.model, reply.usage))
        )
        return reply

    def sending(self) -> None:
        self.carry_on()
        self._services.limits.check_cost(self.model)

    def started(self) -> None:
        self._let_siblings_go(warm=True)

    def retrying(self, reason: str, delay: float, usage: Usage) -> None:
        cost = self._cost(self.model, usage) if usage.prompt_tokens or usage.output_tokens else 0.0
        self.record(e.Retried(call=self.call.id, reason=reason, delay=delay, usage=usage, cost=cost))

    def cancelled(self, usage: Usage) -> None:
        if usage.prompt_tokens or usage.output_tokens:
            self.record(e.Billed(call=self.call.id, usage=usage, cost=self._cost(self.model, usage)))

    def _let_siblings_go(self, *, warm: bool) -> None:
        if self._head and self._leading:
            self._head.release(warm=warm)
        self._head, self._leading = None, False

    def _cost(self, model: str, usage: Usage) -> float | None:
        return self._services.models.cost(model, usage)
