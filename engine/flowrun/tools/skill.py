"""Skill: loads a skill's instructions."""

from collections.abc import Awaitable, Callable
from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.text import did_you_mean, shorten
from flowrun.core.tool_results import ToolResult
from flowrun.definitions.skills import Skill, skill_named
from flowrun.tools.base import STRING, ToolContext, tool_spec

_LONGEST_LISTING = 12_000
_WIDTHS = (1536, 500, 250, 120, 60, 0)
"""Of a description. The first is taken at which the listing fits."""


class SkillTool:
    def __init__(self, skills: dict[str, Skill], late: Callable[[], Awaitable[dict[str, Skill]]]) -> None:
        """`late` gives those that the agent has been told of since it began."""
        self._skills = skills
        self._late = late
        listing = _listing([one for one in skills.values() if one.scope is None])
        self.spec = tool_spec(
            "Skill",
            f"Loads the instructions of a skill that fits the task:\n{listing}",
            required={"skill": STRING},
            optional={"args": STRING},
        )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        name = arguments["skill"]
        skill = skill_named(self._skills | await self._late(), name)
        if skill is None:
            raise ToolError(f'no skill "{name}".{did_you_mean(name, self._skills)}')
        context.policy.lists.check_skill(*skill.names)
        return ToolResult(text=skill.filled(arguments.get("args", "")))


def _listing(skills: list[Skill]) -> str:
    """Every request carries it, so descriptions shrink as skills grow in number, and then names go."""
    for width in _WIDTHS:
        listing = "\n".join(_line(skill, width) for skill in skills)
        if len(listing) <= _LONGEST_LISTING:
            return listing
    lines = listing[:_LONGEST_LISTING].split("\n")[:-1]
    return "\n".join([*lines, f"There are {len(skills) - len(lines):,} more, which also load by name."])


def _line(skill: Skill, width: int) -> str:
    about = f": {shorten(skill.description, width)}" if width and skill.description else ""
    return f"- {shorten(skill.name, 200)}{about}"
