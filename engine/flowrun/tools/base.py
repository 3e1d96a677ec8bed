"""What a tool is, and what it is given to work with."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from flowrun.core.messages import ToolSpec
from flowrun.core.processes.pool import HelperPool
from flowrun.core.tool_results import ToolResult
from flowrun.environment.base import Environment, Host, seek_grant
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """One agent's, or one step's."""

    policy: Policy
    environment: Environment
    host: Host
    helpers: HelperPool
    pages: Mapping[str, str] | None
    """In a workflow's test, the whole web, by URL."""
    cites: bool
    """The agent is to cite what its tools return."""
    throwaway: Callable[[], AbstractAsyncContextManager[Environment]]
    """Opens another environment on the same folder, with a fresh layer and no grants."""

    async def require(self, grant: Grant, reason: str) -> None:
        """Returns once the grant is held. Raises Refused or Suspend."""
        if refusal := await seek_grant(self.policy, self.host, grant, reason):
            raise refusal


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        """`arguments` already fit the spec. Raises ToolError, Refused or Suspend."""


STRING, INTEGER, BOOLEAN = ({"type": name} for name in ("string", "integer", "boolean"))


def tool_spec(
    name: str, description: str, required: dict[str, Any], optional: dict[str, Any] | None = None
) -> ToolSpec:
    """For a tool whose input has these properties."""
    schema = {"type": "object", "properties": required | (optional or {}), "required": list(required)}
    return ToolSpec(name=name, description=description, input_schema=schema)
