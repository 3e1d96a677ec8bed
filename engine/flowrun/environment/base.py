"""The seam between an agent's tools and the machine that holds its files. Only plain data crosses it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from flowrun.core.errors import Refused, ToolError
from flowrun.core.experiments import Variant
from flowrun.core.tool_results import Image, Refusal
from flowrun.environment.searches import Matches, Query, Search
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.updates import Written

DEFAULT_SECONDS = 120


class Missing(ToolError):
    """The policy would let the agent see the path, and nothing is there."""

    def __init__(self, message: str, *, altered: bool) -> None:
        super().__init__(message)
        self.altered = altered


class NoLayer(ToolError):
    """The user chose to run commands unconfined, and what was asked needs a layer to throw away."""


class LayerGone(ToolError):
    """The call goes on elsewhere, and what its commands left behind is lost."""


class NotSetUp(ToolError):
    """A worker's set-up command failed, so that no result from there would say anything about the code."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PathFacts:
    path: str
    """As the agent named it, but absolute."""
    is_folder: bool
    altered: bool
    """The agent's shell has left some of its files different from the real ones."""


@dataclass(slots=True, kw_only=True)
class Excerpt:
    path: str
    own: bool
    """The agent's own shell wrote the file."""
    lines: list[str] = field(default_factory=list)
    cut: set[int] = field(default_factory=set)
    """The numbers of the lines that were too long."""
    more: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Picture:
    image: Image
    size: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ShellRequest:
    command: str | list[str]
    stdin: str = ""
    cwd: str = ""
    timeout: float = DEFAULT_SECONDS
    limit: int = 8 << 20
    """How many bytes of each stream to keep."""
    describes: bool = False
    """Whether to fill in the result's `changed`."""
    takes_turns: bool = False
    """If other calls of the run change the same files meanwhile, it runs again after them, and says so."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Stream:
    text: str
    parts: list[str]
    """The whole text, or its head and its tail."""
    saved: str | None
    """The file that holds it, if it was too long."""
    saved_mib: int | None
    """How much of it that file holds, if not all."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ShellResult:
    code: int
    output: Stream
    errors: Stream
    timed_out: bool
    exceeded: str | None
    """The limit on memory or processes for which it was killed. Its error output says so too."""
    unsaved: bool
    """Changes that should have become real did not. Unless all are ignored files, the code is never 0."""
    repeated: bool
    """It ran again, and the first time's changes were taken back."""
    discarded: int
    tainted: bool
    """The project's own files were not as they really are."""
    changed: str
    """How the files that it ran on differed from the real ones, new files included."""
    sandbox: str
    refusal: Refusal | None
    notes: list[str]
    """What became of the command's changes, for an agent."""
    lacks: list[str] | None = None
    """The project's ignored files and folders that its worker does not have. None if it ran here."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Staged:
    paths: list[str]
    """Of the new files, in their order, from the working folder."""
    diff: str = ""
    """What the control changed."""
    commit: str = ""
    """The one that the control's `ref` named."""


class Environment(Protocol):
    """One call's files and shell, under its policy. Methods raise ToolError, Unavailable or Suspend.

    A path counts from the working folder, and is seen through the layer unless it says `real`.
    """

    async def look_up(self, path: str, verb: str) -> PathFacts:
        """`verb` says, for an error, what was to be done with it."""

    async def read(self, path: str, *, first: int, limit: int) -> Excerpt | Picture: ...

    async def read_text(self, path: str) -> str: ...

    async def read_bytes(self, path: str, *, limit: int) -> bytes: ...

    async def glob(self, pattern: str, folder: str = "") -> list[str]:
        """Sorted, and relative to the working folder where they are inside it."""

    async def grep(self, path: str, query: Query) -> Matches: ...

    async def write(self, path: str, content: str) -> bool:
        """Whether it replaced a file."""

    async def edit(self, path: str, *, old: str, new: str, everywhere: bool) -> int:
        """How many places it changed."""

    async def run(self, request: ShellRequest) -> ShellResult: ...

    async def stage(self, files: Mapping[str, str], control: Variant) -> Staged:
        """Puts a control's changes, and new files, into the layer. The real files never change."""

    def tunnel(self, port: int) -> AbstractAsyncContextManager[int]:
        """A port on the engine's loopback that leads to a server which a command left running."""

    async def real_text(self, path: str) -> str | None:
        """None if the agent cannot read it, or only its own shell has it."""

    async def really_lacks(self, path: str) -> bool:
        """False also where the agent may not look."""

    async def why_not_absent(self, search: Search, place: str | None) -> str | None:
        """Repeats a search on the real files, at `place` if one is given. None if it still finds nothing."""


class Host(Protocol):
    """What an environment or a tool sends to the run while it works.

    These cannot wait for the result: a grant decides whether the changes land, and an effect must be on
    record before it begins.
    """

    async def ask(self, grant: Grant, reason: str) -> bool:
        """Asks the user for a grant that is neither allowed nor denied, or raises Suspend."""

    def effect(
        self, paths: Sequence[Path] | None, *, lasting: bool = False
    ) -> AbstractAsyncContextManager[Written]:
        """Wraps whatever outlasts the agent, so that a resume never repeats it blindly.

        `paths` are the files that may change: None if unknown, empty for an effect outside the files.
        With `lasting`, the call counts as a writer even if no file changes. It gives a dictionary, in
        which to note what was left at each path that did change.
        """

    def warn(self, text: str) -> None:
        """Tells the user, once a run."""


async def seek_grant(policy: Policy, host: Host, grant: Grant, reason: str) -> Refused | None:
    """Asks the user if need be, and gives the refusal unless the grant is then held. Raises Suspend.

    `reason` completes "the agent wants to ...", such as "edit src/app.py".
    """
    decision = policy.decide(grant)
    if decision == "allow" or (decision == "ask" and await host.ask(grant, reason)):
        return None
    if policy.gave_up(grant):
        return Refused(f"cannot {reason}: the workflow does not let this agent use {grant}")
    return Refused(f"cannot {reason}: the user denied {grant}", grant=str(grant))
