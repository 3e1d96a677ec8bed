"""The failures that flowrun expects. Each message says what happened, where, and what to do next."""

import errno

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class FlowrunError(Exception):
    """Shown to the user as one message, with no traceback."""


class UsageError(FlowrunError):
    """Wrong usage, or a file that does not load. Nothing was spent."""


class ScriptError(FlowrunError):
    """The script cannot go on: it threw, spun, ran out of memory, or lost a tool."""


class RecordError(FlowrunError):
    """The run's record cannot be read or written."""


class Suspend(FlowrunError):
    """The run cannot go on until a person acts. No script ever sees this."""

    def __init__(self, reason: str, *, flags: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.flags = flags
        """What to add to `flowrun resume RUN`."""


class QuotaSpent(Suspend):
    """Waiting may be all that it takes."""

    def __init__(self, cause: str, *, advice: str = "", resets_at: float | None = None) -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = cause
        self.resets_at = resets_at
        """In seconds since the epoch, if the server or the installed program said when."""


class CallFailed(FlowrunError):
    """One call is lost, and agent() resolves to null."""

    def __init__(self, cause: str, *, detail: str = "") -> None:
        super().__init__(cause + detail)
        self.cause = cause
        """Without the `detail`, in which calls that fail in the same way differ."""


class CallRejected(CallFailed):
    """One call is lost, and its promise rejects."""


class ToolError(FlowrunError):
    """A tool could not do what it was asked. An agent is told; a flow step rejects."""


class Refused(ToolError):
    """The policy forbids it."""

    def __init__(self, cause: str, *, grant: str | None = None) -> None:
        super().__init__(cause)
        self.grant = grant
        """Set when the user's giving this grant would lift the refusal."""


class DidNotStart(ToolError):
    """The program behind a tool, a browser or an MCP server, is not to be had."""


class Unavailable(FlowrunError):
    """The engine could not provide a tool. The run fails, and no agent or script gets to work around it."""


class SandboxError(Unavailable):
    """The sandbox could not be set up, or broke down."""


def shortage_behind(error: BaseException | None) -> Unavailable | None:
    """If what led to `error` was the engine's own want of descriptors or memory."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            advice = " Raise `ulimit -n`, or lower --concurrency" * (error.errno == errno.EMFILE)
            return Unavailable(f"a tool could not work: {error.strerror}.{advice}")
        error = error.__context__
    return None
