"""Sets one agent call to work: its folder, tools and system prompt, and what a resume left of it."""

import asyncio
import datetime
import random
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from flowrun.core.errors import CallFailed, CallRejected, Suspend, ToolError
from flowrun.core.messages import RESULT_TOOL, Effort, ToolSpec
from flowrun.definitions.instructions import project_instructions
from flowrun.definitions.skills import Skill, find_skills, skill_named
from flowrun.definitions.workflows.catalog import plugin_of
from flowrun.executors import prompts
from flowrun.executors.native.loop import Agent, Answer, Task
from flowrun.record import events as e
from flowrun.record.state import CallState
from flowrun.run.calls.host import CallHost
from flowrun.run.calls.plans import AgentPlan, digest_of
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.services import Services
from flowrun.tools.base import Tool
from flowrun.tools.skill import SkillTool
from flowrun.tools.workbench import Toolbox

DEFAULT_MAX_TURNS = 100

_Opening = tuple[e.PrefixRecorded, list[str], dict[str, Any]]
"""An agent's system prompt and tools, its grants, and its policy as it is recorded."""


class Agents:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._recorded = {
            one.digest: one.seq for one in services.recorder.record.all(e.PrefixRecorded, full=False)
        }
        self._openings: dict[tuple[Any, ...], _Opening] = {}
        self._surroundings: dict[tuple[Path, str | None], tuple[Path | None, dict[str, Skill]]] = {}

    async def run(self, call: CallState, plan: AgentPlan, head: CacheGroup | None) -> Answer:
        services, options = self._services, plan.options
        if not call.started_seq:
            services.limits.check_budget()
        own_tree = None
        if options.isolation or (plan.agent_type.isolated and not options.worktree):
            own_tree = f"agent-{call.id}"
        root = await self._root(own_tree, options.worktree)
        limit = asyncio.timeout(options.timeout_ms / 1000 if options.timeout_ms else None)
        try:
            async with limit:
                return await self._work(call, plan, head, root)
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
            if own_tree and not services.settings.dry_run:
                await services.trees.drop_untouched(own_tree)

    async def _root(self, own_tree: str | None, given_tree: str | None) -> Path:
        services = self._services
        try:
            if own_tree and not services.settings.dry_run:
                return (await services.trees.open(own_tree, dirty=False)).path
            if given_tree and not services.settings.dry_run:
                return (await services.trees.get(given_tree)).path
        except ToolError as error:
            raise CallRejected(str(error)) from None
        return services.workspace

    async def _work(self, call: CallState, plan: AgentPlan, head: CacheGroup | None, root: Path) -> Answer:
        services, options, agent_type = self._services, plan.options, plan.agent_type
        host = CallHost(services, call, head, options.stall_ms / 1000 if options.stall_ms else None)
        plugin_root, skills = self._surroundings_of(plan)
        readable = [
            plan.workflow.path.parent,
            *filter(None, [plugin_root]),
            *(one.folder for one in skills.values()),
        ]
        async with host.tools(plan.narrowing, root, readable, plugin_root) as context:
            toolbox = await services.workbench.toolbox(context, self._extra_tools(plan, skills))
            services.recorder.flush()
            host.carry_on()
            past = services.recorder.record.call_events(call.id)
            prefix, grants, policy = self._opening(plan, root, toolbox, skills)
            shared_head = len(head.text or "") if head else 0
            if call.turns:
                # Thinking blocks are bound to the very system prompt, tools and messages that they came with.
                earlier = next(event for event in reversed(past) if isinstance(event, e.CallStarted))
                prefix = services.recorder.record.get(e.PrefixRecorded, self._recorded[earlier.prefix or ""])
                shared_head = earlier.shared_head
            started = e.CallStarted(
                call=call.id, prefix=prefix.digest, shared_head=shared_head, grants=grants, policy=policy
            )
            host.record(started, hold=True)
            task = Task(
                call=call.id,
                key=call.key,
                label=call.label,
                prompt=cast(e.CallIssued, past[0]).prompt,
                shared_head=shared_head,
                model=plan.model,
                effort=options.effort or cast(Effort | None, agent_type.effort),
                system=prefix.system,
                tools=prefix.tools,
                max_turns=options.max_turns or agent_type.max_turns or DEFAULT_MAX_TURNS,
                evidence=options.evidence and not services.settings.dry_run,
            )
            answer = await Agent(task, plan.schema, toolbox, host, past).run()
        if options.evidence and services.settings.dry_run:
            _simulate_checks(answer.value, call.key)
        return answer

    def _surroundings_of(self, plan: AgentPlan) -> tuple[Path | None, dict[str, Skill]]:
        """The plugin that the call belongs to, and the skills that it can use."""
        key = (plan.workflow.path, plan.agent_type.plugin_root)
        if key not in self._surroundings:
            plugin = plugin_of(plan.workflow.path)
            root = Path(key[1]) if key[1] else plugin.root if plugin else None
            services = self._services
            self._surroundings[key] = (
                root,
                find_skills(services.workspace, root, no_project=services.settings.no_project),
            )
        return self._surroundings[key]

    def _extra_tools(self, plan: AgentPlan, skills: dict[str, Skill]) -> list[Tool]:
        read_only = plan.narrowing.read_only or self._services.settings.read_only
        tools = [
            tool for tool in self._services.hooks.tools if not read_only or getattr(tool, "read_only", False)
        ]
        listed = {name: skill for name, skill in skills.items() if skill.listed}
        return [*tools, SkillTool(listed)] if listed else tools

    def _opening(self, plan: AgentPlan, root: Path, toolbox: Toolbox, skills: dict[str, Skill]) -> _Opening:
        """Siblings share it, until the user's answer about a grant changes what they are offered."""
        key = (plan.digest, plan.workflow.path, root, toolbox.names, self._services.questions.decided)
        if key not in self._openings:
            policy = plan.narrowing.model_dump(exclude_defaults=True) | {"folder": str(root)}
            self._openings[key] = self._prefix(plan, root, toolbox.specs, skills), toolbox.grants, policy
        return self._openings[key]

    def _prefix(
        self, plan: AgentPlan, root: Path, specs: list[ToolSpec], skills: dict[str, Skill]
    ) -> e.PrefixRecorded:
        if plan.schema:
            description, schema = prompts.RESULT_DESCRIPTION, plan.schema.tool_schema
            specs = [*specs, ToolSpec(name=RESULT_TOOL, description=description, input_schema=schema)]
        role = [plan.agent_type.prompt]
        for name in plan.agent_type.skills:
            if skill := skill_named(skills, name):
                role.append(skill.text)
            else:
                self._services.warn(
                    f'agent type "{plan.agent_type.name}" names the skill "{name}", which is missing'
                )
        system = prompts.system_prompt(
            role=role,
            instructions=self._instructions if plan.agent_type.instructed else "",
            folder=str(root),
            date=self._date,
            structured=plan.schema is not None,
            evidence=plan.options.evidence,
        )
        digest = digest_of(system, [spec.model_dump() for spec in specs])
        prefix = e.PrefixRecorded(digest=digest, system=system, tools=specs)
        if digest not in self._recorded:
            self._services.recorder.add(prefix, hold=True)
            self._recorded[digest] = prefix.seq
        return prefix

    @cached_property
    def _instructions(self) -> str:
        services = self._services
        return "" if services.settings.no_project else project_instructions(services.workspace, services.warn)

    @cached_property
    def _date(self) -> str:
        return datetime.date.today().isoformat()


def _simulate_checks(value: Any, key: str) -> None:
    from flowrun.evidence.check import citations

    chance = random.Random(key)
    for _, citation in citations(value):
        if isinstance(citation, dict):
            citation["checked"] = chance.random() < 0.9
