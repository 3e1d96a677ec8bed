"""Skill: loads a skill's instructions."""

from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.text import did_you_mean, shorten
from flowrun.core.tool_results import ToolResult
from flowrun.definitions.skills import Skill, skill_named
from flowrun.tools.base import STRING, ToolContext, tool_spec


class SkillTool:
    def __init__(self, skills: dict[str, Skill]) -> None:
        self._skills = skills
        listing = "\n".join(f"- {one.name}: {shorten(one.description, 250)}" for one in skills.values())
        self.spec = tool_spec(
            "Skill",
            f"Loads the instructions of a skill that fits the task:\n{listing}",
            required={"skill": STRING},
            optional={"args": STRING},
        )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        name = arguments["skill"]
        skill = skill_named(self._skills, name)
        if skill is None:
            raise ToolError(f'no skill "{name}".{did_you_mean(name, self._skills)}')
        context.policy.lists.check_skill(skill.name, skill.folder.name)
        return ToolResult(text=skill.text.replace("$ARGUMENTS", arguments.get("args", "")))
