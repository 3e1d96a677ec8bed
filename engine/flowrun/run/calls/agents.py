"""Sets one agent to work: its folder, its tools, its executor, and what a resume left of it."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from flowrun.core.errors import CallFailed, CallRejected, RecordError, Suspend, ToolError
from flowrun.core.messages import Effort
from flowrun.evidence.kinds import wants_attachments
from flowrun.executors.base import Executor, Task, Turn
from flowrun.executors.results import EvidenceCheck, Results
from flowrun.executors.toolbox import Toolbox, ToolRunner
from flowrun.executors.transcript import Transcript
from flowrun.models.installed.session import ProgramSession
from flowrun.models.installed.sessions import ProgramSessions
from flowrun.models.pool import ModelPool
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.calls.contexts import Contexts
from flowrun.run.calls.plans import AgentPlan
from flowrun.run.calls.prefixes import Prefixes
from flowrun.run.calls.reach import Reach
from flowrun.run.calls.requests import Requests
from flowrun.run.calls.worktrees import RunWorktrees
from flowrun.run.reuse.earlier import NotReused
from flowrun.run.reuse.retrace import Retrace
from flowrun.run.reuse.reuse import Reuse
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.limits import Limits
from flowrun.run.schedule.quotas import Quotas
from flowrun.run.schedule.time_limits import TimeLimits
from flowrun.tools.base import ToolContext
from flowrun.tools.supply import AgentTools, ToolSupply
from flowrun.tools.web.search import WebSearch

DEFAULT_MAX_TURNS = 100


@dataclass(kw_only=True)
class Agents:
    recorder: Recorder
    executor: Callable[[Turn], Executor]
    contexts: Contexts
    prefixes: Prefixes
    supply: ToolSupply
    worktrees: RunWorktrees
    models: ModelPool
    reach: Reach
    programs: ProgramSessions
    limits: Limits
    quotas: Quotas
    time_limits: TimeLimits
    halt: Halt
    reuse: Reuse | None
    dry_run: bool

    async def run(self, call: CallState, plan: AgentPlan, group: CacheGroup | None) -> e.CallFinished:
        options = plan.options
        if not call.started_seq:
            self.limits.check_budget()
        await self.reach.check(plan)
        await self.models.load_price(plan.model)
        isolated = options.isolation or (plan.agent_type.isolated and not options.worktree)
        own_tree = f"agent-{call.id}" if isolated and not self.dry_run else None
        root = await self._root(own_tree, options.worktree)
        try:
            return await self._reused(call, plan, root) or await self._live(call, plan, group, root)
        finally:
            if own_tree:
                await self.worktrees.drop_untouched(own_tree)

    async def _live(
        self, call: CallState, plan: AgentPlan, group: CacheGroup | None, root: Path
    ) -> e.CallFinished:
        options = plan.options
        limit = _time_limit(plan)
        try:
            session = self.programs.open(call.id, model=plan.model, name=plan.model_name)
            async with session as program, limit:
                with self.time_limits.keeping(call.id, limit):
                    return await self._work(call, plan, group, root, program)
        except TimeoutError:
            if not limit.expired():
                raise
            if call.throttled:
                # It never had its time, so the script must not take it for lost.
                raise Suspend(
                    f'"{call.label}" ran out of time while its model failed: {call.activity}'
                ) from None
            raise CallFailed(f"timed out after {options.timeout_ms:g} ms (timeoutMs)") from None

    async def _reused(self, call: CallState, plan: AgentPlan, root: Path) -> e.CallFinished | None:
        if self.reuse is None or call.turns:
            return None
        equipped = False

        def only_look() -> None:
            if equipped:
                raise NotReused("it would now make changes, reach outside the sandbox or need a grant")

        try:
            earlier = self.reuse.candidate(call, via := self.models.program(plan.model))
            requests = self._requests(call, plan, None, None)
            async with self._equipped(call, plan, root, requests, only_look) as (context, tools):
                equipped = True
                task, started, _ = self._begin(call, plan, context, tools, shared_head=0, via=via)

                def execute(retrace: Retrace) -> Awaitable[e.CallFinished]:
                    transcript = Transcript(call.id, [], retrace)
                    transcript.follow(tools.briefing.apply)
                    return self._execute(plan, task, context, retrace.turn, retrace, transcript)

                try:
                    async with _time_limit(plan) as limit:
                        with self.time_limits.keeping(call.id, limit):
                            events, answer = await self.reuse.take(
                                call, earlier, task=task, policy=context.policy, tools=tools, execute=execute
                            )
                except TimeoutError:
                    raise NotReused("its tools now take longer than its timeoutMs") from None
        except (NotReused, CallFailed, RecordError) as cause:
            detail = cause.detail if isinstance(cause, NotReused) else ""
            self.recorder.add(e.ReuseDeclined(call=call.id, why=str(cause), detail=detail), hold=True)
            return None
        for event in (started, *events):
            self.recorder.add(event, hold=True)
        return answer

    async def _root(self, own_tree: str | None, given_tree: str | None) -> Path:
        try:
            if own_tree:
                return (await self.worktrees.open(own_tree, dirty=False)).path
            if given_tree and not self.dry_run:
                return (await self.worktrees.get(given_tree)).path
        except ToolError as error:
            raise CallRejected(str(error)) from None
        return self.contexts.workspace

    async def _work(
        self,
        call: CallState,
        plan: AgentPlan,
        group: CacheGroup | None,
        root: Path,
        program: ProgramSession | None,
    ) -> e.CallFinished:
        requests = self._requests(call, plan, group, program)
        async with self._equipped(call, plan, root, requests) as (context, tools):
            task, started, past = self._begin(
                call,
                plan,
                context,
                tools,
                shared_head=len(group.text or "") if group else 0,
                via=program.name if program else None,
            )
            self.recorder.add(started, hold=True)
            transcript = Transcript(call.id, past, self.recorder)
            transcript.follow(tools.briefing.apply)
            answer = await self._execute(plan, task, context, requests.turn, tools, transcript)
        if plan.options.evidence and self.dry_run:
            _simulate_checks(answer.result, call.key)
        return answer

    def _requests(
        self, call: CallState, plan: AgentPlan, group: CacheGroup | None, program: ProgramSession | None
    ) -> Requests:
        return Requests(
            call=call.id,
            model=call.model or "",
            models=self.models,
            limits=self.limits,
            quotas=self.quotas,
            recorder=self.recorder,
            group=group,
            program=program,
            stall_seconds=plan.options.stall_ms / 1000 if plan.options.stall_ms else None,
        )

    @asynccontextmanager
    async def _equipped(
        self,
        call: CallState,
        plan: AgentPlan,
        root: Path,
        requests: Requests,
        before_acting: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[tuple[ToolContext, AgentTools]]:
        plugin_root, skills = self.prefixes.surroundings(plan)
        folders = [*(skill.folder for skill in skills.values()), *self.prefixes.memory_folders(plan)]
        async with self.contexts.open(
            call, plan, root=root, plugin_root=plugin_root, skills=folders, before_acting=before_acting
        ) as context:
            search = WebSearch(requests.model, requests.complete)
            briefing = await self.prefixes.briefing(plan, context)
            yield context, await self.supply.tools(context, search, skills, briefing)

    async def _execute(
        self,
        plan: AgentPlan,
        task: Task,
        context: ToolContext,
        turn: Turn,
        tools: ToolRunner,
        transcript: Transcript,
    ) -> e.CallFinished:
        cites = plan.options.evidence and not self.dry_run
        results = Results(plan.schema, _evidence_check(context, plan, task) if cites else None, transcript)
        await self.executor(turn).run(task, Toolbox(tools, results, transcript, self.halt.check), transcript)
        if results.answer is None:
            raise CallFailed("ended with no answer")
        return results.answer

    def _begin(
        self,
        call: CallState,
        plan: AgentPlan,
        context: ToolContext,
        tools: AgentTools,
        *,
        shared_head: int,
        via: str | None,
    ) -> tuple[Task, e.CallStarted, list[e.Event]]:
        """Also gives what the record has of the call so far."""
        self.recorder.flush()
        self.halt.check()
        past = self.recorder.record.call_events(call.id)
        prefix, grants, policy = self.prefixes.opening(plan, context.policy, tools)
        if call.turns:
            # Thinking blocks are bound to the very system prompt, tools and messages that they came with.
            earlier = next(event for event in reversed(past) if isinstance(event, e.CallStarted))
            prefix, shared_head = self.prefixes.recorded(earlier.prefix or ""), earlier.shared_head
        started = e.CallStarted(
            call=call.id,
            prefix=prefix.digest,
            via=via,
            shared_head=shared_head,
            grants=grants,
            held=context.policy.given(grants),
            policy=policy,
        )
        task = Task(
            key=call.key,
            label=call.label,
            prompt=cast(e.CallIssued, past[0]).prompt,
            shared_head=shared_head,
            model=plan.model,
            effort=plan.options.effort or cast(Effort | None, plan.agent_type.effort),
            system=prefix.system,
            tools=prefix.tools,
            max_turns=plan.options.max_turns or plan.agent_type.max_turns or DEFAULT_MAX_TURNS,
            json_schema=plan.schema.tool_schema if plan.schema else None,
        )
        return task, started, past


def _time_limit(plan: AgentPlan) -> asyncio.Timeout:
    return asyncio.timeout(plan.options.timeout_ms / 1000 if plan.options.timeout_ms else None)


def _evidence_check(context: ToolContext, plan: AgentPlan, task: Task) -> EvidenceCheck:
    from flowrun.evidence.check import check_evidence

    return partial(
        check_evidence,
        files=context.environment,
        root=str(context.policy.places.root),
        prompt=task.prompt,
        attaches=plan.schema is not None and wants_attachments(plan.schema.schema),
    )


def _simulate_checks(value: Any, key: str) -> None:
    from flowrun.evidence.check import citations

    chance = random.Random(key)
    for _, citation in citations(value):
        if isinstance(citation, dict):
            citation["checked"] = chance.random() < 0.9
