"""Puts together each call's tools, and runs them under its policy."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from flowrun.core.errors import FlowrunError, Refused, ToolError, shortage_behind
from flowrun.core.messages import ToolSpec
from flowrun.core.text import did_you_mean
from flowrun.core.tool_results import ToolResult
from flowrun.definitions.skills import Skill
from flowrun.tools.arguments import ArgumentChecker
from flowrun.tools.base import Tool, ToolContext
from flowrun.tools.bash import Bash
from flowrun.tools.briefing.briefing import Briefing
from flowrun.tools.browser import screenshot
from flowrun.tools.edit import Edit
from flowrun.tools.experiments.tool import ExperimentTool
from flowrun.tools.glob import Glob
from flowrun.tools.grep import Grep
from flowrun.tools.mcp.servers import McpServers
from flowrun.tools.read import Read
from flowrun.tools.skill import SkillTool
from flowrun.tools.web.fetch import WebFetch
from flowrun.tools.web.search import WebSearch
from flowrun.tools.write import Write

_BASIC: tuple[Tool, ...] = (Read(), Glob(), Grep(), Bash(), Write(), Edit(), WebFetch())
BUILT_IN_NAMES = (*(tool.spec.name for tool in _BASIC), "WebSearch", "Screenshot", "Skill")
_USERS = {
    "write": ("Write", "Edit", "Bash"),
    "commit": ("Bash",),
    "network": ("Bash",),
    "web": ("WebFetch", "WebSearch", "Screenshot"),
    "mcp": ("mcp",),
}


class ToolSupply:
    """What the tools of one run share."""

    def __init__(
        self, mcp: McpServers, own: Sequence[Tool], shell_problem: Callable[[Path], Awaitable[str | None]]
    ) -> None:
        """`own` are the tools of a Python caller."""
        self._mcp = mcp
        self._own = own
        self._shell_problem = shell_problem
        self._checker = ArgumentChecker()
        self._browser = [screenshot.Screenshot()] if screenshot.available() else []
        self.close = mcp.close

    async def tools(
        self, context: ToolContext, search: WebSearch, skills: dict[str, Skill], briefing: Briefing
    ) -> "AgentTools":
        policy = context.policy
        tools: list[Tool] = [*_BASIC, search, *self._browser]
        # Only on request, and it is a shell by another name.
        if policy.lists.asks_for("Experiment") and policy.offers("Bash") and not self._has_own("Experiment"):
            tools.append(ExperimentTool())
        tools += [tool for tool in self._own if not policy.read_only or getattr(tool, "read_only", False)]
        if listed := {name: skill for name, skill in skills.items() if skill.listed}:
            tools.append(SkillTool(listed, briefing.late_skills))
        if not policy.dry_run:
            await self._checker.load()
            tools += await self._mcp.tools(policy, context.host)
            if policy.offers("Bash") and (problem := await self._shell_problem(policy.places.workspace)):
                context.host.warn(problem)
                return AgentTools(tools, context, self._checker, briefing, unlisted=("Bash", "Experiment"))
        return AgentTools(tools, context, self._checker, briefing)

    def _has_own(self, name: str) -> bool:
        return any(tool.spec.name.lower() == name.lower() for tool in self._own)


class AgentTools:
    """One agent's tools."""

    def __init__(
        self,
        tools: Sequence[Tool],
        context: ToolContext,
        checker: ArgumentChecker,
        briefing: Briefing,
        unlisted: Collection[str] = (),
    ):
        self._tools = {tool.spec.name: tool for tool in tools}
        self._context = context
        self._checker = checker
        self.briefing = briefing
        self.names = tuple(name for name in self._tools if name not in unlisted)

    @cached_property
    def specs(self) -> list[ToolSpec]:
        return [self._tools[name].spec for name in self.names if not self._withheld(name)]

    @property
    def grants(self) -> list[str]:
        """Those that it holds or could ask for, and has a tool to use."""
        offered = {"mcp" if spec.name.startswith("mcp__") else spec.name for spec in self.specs}
        held = self._context.policy.grants()
        return [grant for grant in held if offered.intersection(_USERS.get(grant.partition("=")[0], offered))]

    def _withheld(self, name: str) -> Refused | None:
        return self._context.policy.why_withheld(
            name, read_only=getattr(self._tools.get(name), "read_only", False)
        )

    async def run(self, name: str, arguments: Any) -> ToolResult:
        """A failure comes back as a result for the agent. Raises only Suspend and Unavailable."""
        try:
            tool = self._tools.get(name)
            # A model can call a tool that it was never offered.
            if refusal := self._withheld(name):
                raise refusal
            if tool is None:
                raise ToolError(f'there is no tool "{name}".{did_you_mean(name, self._tools)}')
            self._context.policy.denials.check_arguments(name, arguments)
            arguments = self._checker.check(tool.spec, arguments)
            result = await tool.run(arguments, self._context)
            if not result.refusal:
                result.instructions = await self.briefing.after(name, arguments)
            return result
        except (ToolError, OSError) as error:
            if shortage := shortage_behind(error):
                raise shortage from None
            return ToolResult.failure(error)
        except FlowrunError:
            raise
        except Exception as error:
            # Left to end the run, it would end every resume too, at this same call.
            self._context.host.warn(f"a fault in flowrun's {name} tool: {error!r}")
            return ToolResult.failure(ToolError(f"{name} failed: {error!r}"))
