"""Puts together each call's tools, and runs them under its policy."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowrun.core.errors import FlowrunError, Refused, ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import did_you_mean
from flowrun.core.tool_results import Refusal, Sighting, ToolResult
from flowrun.definitions.settings import Settings
from flowrun.environment.files.helpers import FileHelpers
from flowrun.environment.files.view import FileView
from flowrun.environment.shell.shell import Shells
from flowrun.policy.policy import Policy
from flowrun.tools.arguments import ArgumentChecker
from flowrun.tools.base import Host, Tool, ToolContext
from flowrun.tools.bash import Bash
from flowrun.tools.browser import screenshot
from flowrun.tools.edit import Edit
from flowrun.tools.glob import Glob
from flowrun.tools.grep import Grep
from flowrun.tools.read import Read
from flowrun.tools.web.fetch import WebFetch
from flowrun.tools.web.search import WebSearch
from flowrun.tools.write import Write

if TYPE_CHECKING:
    from flowrun.tools.mcp.servers import McpServers

BUILT_IN_NAMES = (
    "Read",
    "Glob",
    "Grep",
    "Bash",
    "Write",
    "Edit",
    "WebFetch",
    "WebSearch",
    "Screenshot",
    "Skill",
)
_USERS = {
    "write": ("Write", "Edit", "Bash"),
    "commit": ("Bash",),
    "network": ("Bash",),
    "web": ("WebFetch", "WebSearch", "Screenshot"),
    "mcp": ("mcp",),
}


class Workbench:
    """What the tools of one run share."""

    def __init__(self, workspace: Path, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._index = FileHelpers()
        self._secrets = [
            provider.api_key_env for provider in settings.providers.values() if provider.api_key_env
        ]
        self._shells = Shells(self._index, no_sandbox=settings.no_sandbox, secrets=self._secrets)
        self._checker = ArgumentChecker()
        self._tools: list[Tool] = [Read(), Glob(), Grep(), Bash(), Write(), Edit(), WebFetch(), WebSearch()]
        if screenshot.available():
            self._tools.append(screenshot.Screenshot())
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(self._index.close)
        self._closing.push_async_callback(self._shells.close)

    @cached_property
    def _mcp(self) -> "McpServers":
        from flowrun.tools.mcp.servers import McpServers

        servers = McpServers(self._workspace, no_project=self._settings.no_project, secrets=self._secrets)
        self._closing.push_async_callback(servers.close)
        return servers

    @asynccontextmanager
    async def context(self, policy: Policy, host: Host) -> AsyncIterator[ToolContext]:
        shell = self._shells.open(policy, host)
        try:
            yield ToolContext(policy, FileView(policy, self._index, shell.layer), shell, host)
        finally:
            await shell.close()

    async def toolbox(self, context: ToolContext, extra: Sequence[Tool]) -> "Toolbox":
        tools = [*self._tools, *extra]
        if not self._settings.dry_run:
            await self._checker.load()
            tools += await self._mcp.tools(context.policy, context.host)
            if context.policy.offers("Bash") and (problem := await self._shells.problem()):
                context.host.warn(problem)
                return Toolbox(tools, context, self._checker, unlisted="Bash")
        return Toolbox(tools, context, self._checker)

    async def close(self) -> None:
        await self._closing.aclose()


class Toolbox:
    """One agent's tools."""

    def __init__(
        self, tools: Sequence[Tool], context: ToolContext, checker: ArgumentChecker, unlisted: str = ""
    ):
        self._tools = {tool.spec.name: tool for tool in tools}
        self._context = context
        self._checker = checker
        self.names = tuple(name for name in self._tools if name != unlisted)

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
        """A failure comes back as a result for the agent. Only Suspend is raised."""
        try:
            tool = self._tools.get(name)
            # A model can call a tool that it was never offered.
            if refusal := self._withheld(name):
                raise refusal
            if tool is None:
                raise ToolError(f'there is no tool "{name}".{did_you_mean(name, self._tools)}')
            return await tool.run(self._checker.check(tool.spec, arguments), self._context)
        except (ToolError, OSError) as error:
            return failure(error)
        except FlowrunError:
            raise
        except Exception as error:
            # Left to end the run, it would end every resume too, at this same call.
            self._context.host.warn(f"a fault in flowrun's {name} tool: {error!r}")
            return failure(ToolError(f"{name} failed: {error!r}"))

    async def check_evidence(self, value: Any, seen: Sequence[Sighting]) -> tuple[Any, list[str]]:
        from flowrun.environment.files.real import RealFiles
        from flowrun.evidence.check import check_evidence

        return await check_evidence(value, seen, RealFiles(self._context.view))


def failure(error: ToolError | OSError) -> ToolResult:
    refusal = Refusal(cause=str(error), grant=error.grant) if isinstance(error, Refused) else None
    return ToolResult(text=f"Refused: {error}" if refusal else str(error), is_error=True, refusal=refusal)
