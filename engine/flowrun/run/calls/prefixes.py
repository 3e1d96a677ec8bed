"""The system prompt and the list of tools with which an agent's requests begin. Each is recorded once."""

import datetime
from pathlib import Path
from typing import Any

from flowrun.core.messages import RESULT_TOOL, ToolSpec
from flowrun.core.tool_results import sections
from flowrun.definitions.instructions.library import InstructionLibrary
from flowrun.definitions.plugins import plugin_of
from flowrun.definitions.skills import Skill, find_skills, skill_named
from flowrun.evidence.kinds import offer
from flowrun.executors import prompts
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.run.calls.plans import AgentPlan, digest_of
from flowrun.tools.base import ToolContext
from flowrun.tools.briefing.briefing import Briefing
from flowrun.tools.briefing.touched import FILE_TOOLS
from flowrun.tools.supply import AgentTools
from flowrun.workspace.venvs import venv_in

_Opening = tuple[e.PrefixRecorded, list[str], dict[str, Any]]
"""An agent's system prompt and tools, its grants, and its policy as it is recorded."""


class Prefixes:
    def __init__(self, workspace: Path, recorder: Recorder, *, no_project: bool, confined: bool) -> None:
        self._confined = confined
        self._workspace = workspace
        self._recorder = recorder
        self._no_project = no_project
        self._instructions = InstructionLibrary(workspace, recorder.warn, no_project=no_project)
        self._date = datetime.date.today().isoformat()
        self._recorded = {one.digest: one.seq for one in recorder.record.all(e.PrefixRecorded, full=False)}
        self._openings: dict[tuple[Any, ...], _Opening] = {}
        self._surroundings: dict[tuple[Path, str | None], tuple[Path | None, dict[str, Skill]]] = {}

    def surroundings(self, plan: AgentPlan) -> tuple[Path | None, dict[str, Skill]]:
        """The plugin that the call belongs to, and the skills that it can use."""
        key = (plan.workflow.path, plan.agent_type.plugin_root)
        if key not in self._surroundings:
            plugin = plugin_of(plan.workflow.path)
            root = Path(key[1]) if key[1] else plugin.root if plugin else None
            self._surroundings[key] = root, find_skills(self._workspace, root, no_project=self._no_project)
        return self._surroundings[key]

    def memory_folders(self, plan: AgentPlan) -> list[Path]:
        """Those to open to the agent."""
        memory = self._instructions.memory(plan.agent_type)
        return memory.to_open(self._workspace) if memory else []

    async def briefing(self, plan: AgentPlan, context: ToolContext) -> Briefing:
        briefing = Briefing(self._instructions, plan.agent_type, context, self.surroundings(plan)[1])
        await briefing.prepare()
        return briefing

    def recorded(self, digest: str) -> e.PrefixRecorded:
        return self._recorder.record.get(e.PrefixRecorded, self._recorded[digest])

    def opening(self, plan: AgentPlan, policy: Policy, tools: AgentTools) -> _Opening:
        """Siblings share it, until the user's answer about a grant changes what they are offered."""
        root = policy.places.root
        key = (
            plan.digest,
            plan.workflow.path,
            root,
            tools.names,
            policy.ceiling.answered,
            tools.briefing.notes,
        )
        if key not in self._openings:
            shown = plan.narrowing.model_dump(exclude_defaults=True) | {"folder": str(root)}
            self._openings[key] = self._prefix(plan, policy, tools.specs, tools.briefing), tools.grants, shown
        return self._openings[key]

    def _prefix(
        self, plan: AgentPlan, policy: Policy, specs: list[ToolSpec], briefing: Briefing
    ) -> e.PrefixRecorded:
        root, names = policy.places.root, [spec.name for spec in specs]
        notices = []
        if "Bash" in names and self._confined:
            notices.append(prompts.shell_notice(policy.decide(Grant("network")), venv_in(root)))
        if briefing.goes_on and set(names).intersection(FILE_TOOLS):
            notices.append(prompts.LATER_INSTRUCTIONS)
        if plan.schema:
            description, schema = prompts.RESULT_DESCRIPTION, plan.schema.tool_schema
            if plan.options.evidence:
                schema, fields = offer(schema, names)
                notices.append(prompts.evidence_notice(fields))
            specs = [*specs, ToolSpec(name=RESULT_TOOL, description=description, input_schema=schema)]
        role = [plan.agent_type.prompt]
        for name in plan.agent_type.skills:
            if skill := skill_named(self.surroundings(plan)[1], name):
                role.append(skill.text)
            else:
                self._recorder.warn(
                    f'agent type "{plan.agent_type.name}" names the skill "{name}", which is missing'
                )
        if memory := briefing.memory:
            may_write = memory.is_writable(policy)
            role.append(prompts.memory_notice(str(memory.index), briefing.notes, may_write=may_write))
        system = prompts.system_prompt(
            role=role,
            instructions=sections(briefing.opening),
            folder=str(root),
            date=self._date,
            structured=plan.schema is not None,
            notices=notices,
        )
        digest = digest_of(system, [spec.model_dump() for spec in specs])
        prefix = e.PrefixRecorded(digest=digest, system=system, tools=specs)
        if digest not in self._recorded:
            self._recorder.add(prefix, hold=True)
            self._recorded[digest] = prefix.seq
        return prefix
