"""The seam between a tool and the run that it serves."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from flowrun.core.errors import Refused
from flowrun.core.messages import Reply, Request, ToolSpec
from flowrun.core.tool_results import ToolResult
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy

if TYPE_CHECKING:
    from flowrun.environment.files.view import FileView
    from flowrun.environment.shell.shell import Shell


class Host(Protocol):
    """What the run does for the tools of one call."""

    @property
    def model(self) -> str:
        """The call's model id."""

    @property
    def pages(self) -> Mapping[str, str] | None:
        """In a workflow's test, the whole web, by URL."""

    async def ask(self, grant: Grant, reason: str) -> bool:
        """Asks the user for a grant that is neither allowed nor denied, or raises Suspend."""

    def effect(
        self, paths: Sequence[Path] | None, *, lasting: bool = False
    ) -> AbstractAsyncContextManager[None]:
        """Wraps whatever outlasts the agent, so that a resume never repeats it blindly.

        `paths` are the files that may change: None if unknown, empty for an effect outside the files.
        With `lasting`, the call counts as a writer even if no file changes.
        """

    async def complete(self, request: Request) -> Reply:
        """A model request of the tool's own, capped and billed as part of this call."""

    def warn(self, text: str) -> None:
        """Tells the user, once a run."""


@dataclass
class ToolContext:
    """One agent's, or one flow step's, policy and view of the files."""

    policy: Policy
    view: "FileView"
    shell: "Shell"
    host: Host

    async def require(self, grant: Grant, reason: str) -> None:
        """Returns once the grant is held. Raises Refused or Suspend."""
        await require(self.policy, self.host, grant, reason)


async def require(policy: Policy, host: Host, grant: Grant, reason: str) -> None:
    """`reason` completes "the agent wants to ...", such as "edit src/app.py"."""
    decision = policy.decide(grant)
    if decision == "allow" or (decision == "ask" and await host.ask(grant, reason)):
        return
    if policy.gave_up(grant):
        raise Refused(f"cannot {reason}: the workflow does not let this agent use {grant}")
    raise Refused(f"cannot {reason}: the user denied {grant}", grant=str(grant))


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        """`arguments` already fit the spec. Raises ToolError, Refused or Suspend."""
        ...
