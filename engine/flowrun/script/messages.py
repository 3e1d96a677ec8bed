"""All that the host and a running script say to each other."""

from dataclasses import dataclass, field
from typing import Any, Literal

from flowrun.core.data import Verdict
from flowrun.script.loader import Workflow


@dataclass(slots=True)
class Settlement:
    """How one request ended: with an error, else with a child workflow to run, else with a value."""

    id: int
    value: Any = None
    error: str | None = None
    child: Workflow | None = None
    call: int | None = None
    """Its number in the run, if it was a call."""


@dataclass(slots=True)
class Tick:
    """All that the script learns at once. A script is a function of its ticks."""

    now: int
    """Milliseconds since the epoch."""
    spent: int
    """Output tokens so far."""
    settled: list[Settlement] = field(default_factory=list)


@dataclass(slots=True)
class Requested:
    """The script waits for the host. Ids are unique in the process, child workflows included.

    The payload by kind; absent, null and undefined options are left out, and a worktree is its id:

        agent             prompt, options; or only misuse, why the script could not make the call
        workflow          name or scriptPath; args, if given
        timer             ms
        exec              command, options
        experiment        command; options, with its files and control
        read, glob        path; pattern
        fetch, screenshot url; target
        worktree          options. Settles with {id, path}, which the script sees with its methods
        diff, apply, discard   worktree
        need              grants
        ask               question, options
    """

    id: int
    kind: str
    payload: dict[str, Any]
    phase: str | None
    source: str
    """The path of the workflow, the main one or a child, that asks."""
    where: str
    """`file:line:column` at which the script asks."""
    cause: int = 0
    """The request whose settlement the script was acting on; 0 at its start."""
    parent: int = 0
    """The request that started the child workflow that asks; 0 in the main one."""
    after: list[int] = field(default_factory=list)
    """The requests that the script had waited for. `-id` stands for the `after` of request `id`."""


@dataclass(slots=True)
class ChildThrew:
    """The child workflow of this request ended with an error, which its parent gets as a rejection."""

    id: int
    error: str
    after: list[int]
    """As for a request."""


@dataclass(slots=True)
class Cancelled:
    """A timer was cleared, or the child workflow that made this request has ended."""

    id: int


@dataclass(slots=True)
class Printed:
    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(slots=True)
class Dropped:
    """Work that the script lost without failing."""

    what: str
    cause: str
    where: str
    fault: bool
    """False if the script may have meant it."""


@dataclass(slots=True)
class PhaseSet:
    title: str


@dataclass(slots=True)
class PhaseIdle:
    """In this phase, parallel() or pipeline() was given no items."""

    title: str


@dataclass(slots=True)
class VerdictSet:
    """Only the main workflow sends this."""

    outcome: Verdict
    reason: str


@dataclass(slots=True)
class Returned:
    value: Any


ScriptMessage = (
    Requested | ChildThrew | Cancelled | Printed | Dropped | PhaseSet | PhaseIdle | VerdictSet | Returned
)
