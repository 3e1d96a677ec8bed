"""Sets one agent to work: its folder, its tools, its executor, and what a resume left of it."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from flowrun.core.errors import CallFailed, CallRejected, Suspend, ToolError
from flowrun.core.messages import Effort
from flowrun.evidence.kinds import wants_attachments
from flowrun.executors.base import Executor, Task, Turn
from flowrun.executors.results import EvidenceCheck, Results
from flowrun.executors.toolbox import Toolbox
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
        limit = asyncio.timeout(options.timeout_ms / 1000 if options.timeout_ms else None)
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
        finally:
            if own_tree:
                await self.worktrees.drop_untouched(own_tree)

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
        options = plan.options
        requests = Requests(
            call=call.id,
            model=call.model or "",
            models=self.models,
            limits=self.limits,
            quotas=self.quotas,
            recorder=self.recorder,
            group=group,
            program=program,
            stall_seconds=options.stall_ms / 1000 if options.stall_ms else None,
        )
        plugin_root, skills = self.prefixes.surroundings(plan)
        folders = [*(skill.folder for skill in skills.values()), *self.prefixes.memory_folders(plan)]
        async with self.contexts.open(
            call, plan, root=root, plugin_root=plugin_root, skills=folders
        ) as context:
            search = WebSearch(requests.model, requests.complete)
            tools = await self.supply.tools(
                context, search, skills, await self.prefixes.briefing(plan, context)
            )
            task, transcript = self._begin(
                call,
                plan,
                context,
                tools,
                shared_head=len(group.text or "") if group else 0,
                via=program.name if program else None,
            )
            evidence = _evidence_check(context, plan, task) if options.evidence and not self.dry_run else None
            results = Results(plan.schema, evidence, transcript)
            transcript.follow(tools.briefing.apply)
            toolbox = Toolbox(tools, results, transcript, self.halt.check)
            await self.executor(requests.turn).run(task, toolbox, transcript)
        if results.answer is None:
            raise CallFailed("ended with no answer")
        if options.evidence and self.dry_run:
            _simulate_checks(results.answer.result, call.key)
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
    ) -> tuple[Task, Transcript]:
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
        self.recorder.add(started, hold=True)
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
        return task, Transcript(call.id, past, self.recorder)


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
