"""Everything that can happen in a run. A record is a list of these, and their fields are its format."""

from typing import Any, ClassVar, Literal, Self

from flowrun.core.data import Data, Verdict
from flowrun.core.messages import Block, ToolSpec, Usage
from flowrun.core.tool_results import Refusal, ToolResult

Status = Literal[
    "running", "completed", "partial", "rejected", "unverified", "failed", "suspended", "interrupted"
]
PromptReason = Literal[
    "no_result", "mend", "cut_off", "paused", "last_turn", "resumed", "again", "summarize", "fresh"
]
ANY_TOKEN = "*"
"""In WorkspaceSeen, the token of a file whose changes do not count."""


class Event(Data):
    type: ClassVar[str]
    bulk: ClassVar[frozenset[str]] = frozenset()
    """Fields that may be large. They are stored apart, and read only when asked for."""
    names_files: ClassVar[bool] = False
    """It keeps the bytes of a name that are not UTF-8. In other events they become U+FFFD."""

    seq: int = 0
    """Its place in the record, from 1."""
    at: float = 0.0
    """Seconds since the epoch."""


class RunCreated(Event):
    type = "run_created"
    names_files = True
    bulk = frozenset({"args"})
    id: str
    workflow: str
    """The script's path."""
    name: str
    workspace: str
    has_args: bool = False
    args: Any = None
    seed: int
    simulated: bool
    version: str


class AttemptStarted(Event):
    """The first run or a resume."""

    type = "attempt_started"
    names_files = True
    bulk = frozenset({"source"})
    settings: dict[str, Any]
    description: str = ""
    phases: list[str] = []
    redone: list[int] = []
    """The calls that --redo named."""
    pinned: dict[str, str] = {}
    """The ids that model names stood for in earlier attempts."""
    own_models: list[str] = []
    """The names of the models that a Python program supplied."""
    reuse: str | None = None
    """The id of the run that --reuse named."""
    servers: dict[str, str] = {}
    """By provider, a digest of the variable that can name its server. An address may hold a secret."""
    folder: str = ""
    """Where its command was given, which under -C is not the workspace."""
    bundled: str = ""
    """A digest of the bundled workflows as they were installed."""
    source: str = ""


class AttemptEnded(Event):
    type = "attempt_ended"
    bulk = frozenset({"result"})
    status: Status
    exit_code: int
    result: Any = None
    error: str | None = None
    """Why it failed or stopped."""
    resume: str | None = None
    """The command that goes on from here."""
    agents: int = 0
    cost: float | None = None
    """With `agents`, what a list of runs shows without reading every event."""
    list_prices: bool = False
    displaced: list[tuple[str, str]] = []
    """The name of each file that a race displaced, and where that version is kept."""


class Ticked(Event):
    type = "ticked"
    bulk = frozenset({"keys"})
    now: int
    spent: int
    keys: list[str] = []


class ReplayEnded(Event):
    """The script has gone as far as the record takes it. This attempt's ticks now supersede earlier ones."""

    type = "replay_ended"


class Logged(Event):
    type = "logged"
    text: str
    level: Literal["info", "warning"] = "info"
    by_engine: bool = False
    """A warning of flowrun's own, which even `--quiet` shows."""


class PhaseStarted(Event):
    type = "phase_started"
    title: str


class PhaseExpected(Event):
    """In a dry run, a phase that a script is known to have."""

    type = "phase_expected"
    title: str
    idle: bool = False
    """The script fanned out over no items in it."""
    has_work: bool = False
    """The script's text starts agents in it."""


class WorkDropped(Event):
    """The script lost some work without failing."""

    type = "work_dropped"
    what: str
    cause: str
    where: str
    fault: bool
    """False if the script may have meant it."""


class StreakReported(Event):
    """The run suspended because agent after agent failed in this way."""

    type = "streak_reported"
    kind: str


class VerdictGiven(Event):
    type = "verdict_given"
    outcome: Verdict
    reason: str


class GrantDecided(Event):
    """The user's answer to a request for a grant."""

    type = "grant_decided"
    names_files = True
    grant: str
    allowed: bool
    only: int | None = None
    """The one call that it holds for, if not for the whole run."""


class QuotaAwaited(Event):
    """The requests to one model sleep, since its quota is spent."""

    type = "quota_awaited"
    model: str
    reason: str
    until: float
    """When the next try is due, in seconds since the epoch."""


class QuotaWaitEnded(Event):
    type = "quota_wait_ended"
    model: str


class WorkspaceSeen(Event):
    """The files as an attempt found them: each path with a token that changes with its content."""

    type = "workspace_seen"
    names_files = True
    bulk = frozenset({"files"})
    files: dict[str, str] = {}
    rerun: bool = False
    """The user chose `--stale rerun`, so that what only read before this is not reused."""


class FolderSeen(Data):
    names: list[str]
    inode: int
    mode: int
    ctime_ns: int


class ShellsEnded(Event):
    """What a later --reuse cannot find out for itself about an attempt whose agents ran commands."""

    type = "shells_ended"
    names_files = True
    bulk = frozenset({"folders"})
    setup: str
    """A digest of the settings, rules and variables that shaped the shells."""
    folders: dict[str, FolderSeen] = {}


class WorktreesSeen(Event):
    """A digest of the changes in each kept worktree, as an attempt left them."""

    type = "worktrees_seen"
    digests: dict[str, str]


class ChildLoaded(Event):
    """A child workflow and its imports, which the user may edit before a resume."""

    type = "child_loaded"
    names_files = True
    files: list[str]


class WorktreeChanged(Event):
    type = "worktree_changed"
    names_files = True
    id: str
    path: str
    branch: str | None
    kept: bool


class PrefixRecorded(Event):
    """A system prompt and its tools, stored once for all the agents that share them."""

    type = "prefix_recorded"
    bulk = frozenset({"system", "tools"})
    digest: str
    system: str = ""
    tools: list[ToolSpec] = []


class CallEvent(Event):
    call: int


class CallIssued(CallEvent):
    type = "call_issued"
    bulk = frozenset({"prompt", "options"})
    key: str
    """A digest of what the call is, then `#` and its occurrence number."""
    kind: str
    """`agent`, `workflow` for a child that did not load or that threw, or the name of a flow step."""
    label: str
    phase: str | None
    where: str
    cause: str = ""
    """For a worktree, the key of the request that had just settled when the script asked for it."""
    after: list[int] | None = None
    """The calls that the script had waited for. `-n` stands for call n's. flowrun 0.1.0 did not say."""
    tree: str | None = None
    """The worktree of flow.worktree() that it works in or on."""
    model: str | None = None
    model_name: str | None = None
    """The name that `model` was resolved from."""
    why_live: str | None = None
    """On a resume, why the record could not serve this call."""
    prompt: str = ""
    """For a flow step, its command, path, URL or question."""
    options: dict[str, Any] = {}


class CallReissued(CallEvent):
    """A resume took up a recorded call: replayed it if it had finished, else goes on with it."""

    type = "call_reissued"
    label: str
    phase: str | None
    replayed: bool
    cause: str = ""
    after: list[int] | None = None


class CallStarted(CallEvent):
    type = "call_started"
    bulk = frozenset({"policy"})
    prefix: str | None = None
    via: str | None = None
    """The installed program that makes its requests."""
    shared_head: int = 0
    """Where the prompt was split for the cache."""
    grants: list[str] = []
    """Those that the call holds or could ask for."""
    held: list[str] | None = None
    """Those of them that the user has allowed. Earlier releases did not record it."""
    policy: dict[str, Any] = {}


class CallPlaced(CallEvent):
    """Its commands run there from now on."""

    type = "call_placed"
    worker: str | None
    """None if it has come back to the run's own machine."""


class Spending(CallEvent):
    usage: Usage
    cost: float | None
    """In US dollars; None if the model's price is unknown."""


class Replied(Spending):
    """One finished turn."""

    type = "replied"
    bulk = frozenset({"content"})
    stop_reason: str
    stop_details: dict[str, Any] | None = None
    content: list[Block] = []


class Retried(Spending):
    type = "retried"
    reason: str
    delay: float


class Billed(Spending):
    """A request that is no turn: one that a tool made, or one that was given up half-way."""

    type = "billed"


class Prompted(CallEvent):
    """The engine's own words to the agent."""

    type = "prompted"
    bulk = frozenset({"text"})
    reason: PromptReason
    """`summarize` is a conversation of its own. After `fresh` it starts again, from the prompt and this."""
    text: str = ""


class ToolStarted(CallEvent):
    type = "tool_started"
    use: str
    activity: str


class EffectStarted(CallEvent):
    type = "effect_started"
    lasting: bool
    """Whether it counts as a change if its end is never recorded."""
    sends: bool | None = None
    """Whether it can reach the network or a service. flowrun 0.1.0 did not say."""
    paths: list[str] | None = None
    """From flowrun 0.1.0 only: the workspace files that may change, if they were known."""


class EffectEnded(CallEvent):
    type = "effect_ended"
    names_files = True
    bulk = frozenset({"files"})
    changed: bool
    """Whether it did what a resume must not repeat: all but ignored and temp files count."""
    ignored: bool = False
    """Whether files changed that do not make it a writer, such as ignored ones."""
    temp: list[str] = []
    """The temp files that it changed."""
    files: dict[str, str | None] = {}
    """The workspace files that changed, with their new tokens; None for a removed one."""
    unsure: bool = False
    """They were only seen to change while it ran, so somebody else may have done it."""


class GrantAsked(CallEvent):
    """The tool call came to a clean stop for want of a grant, so it may run again."""

    type = "grant_asked"
    grant: str


class QuestionAsked(CallEvent):
    """The call waits for a person."""

    type = "question_asked"
    names_files = True
    text: str
    choices: list[str] = []
    """With none, any text is an answer."""
    grant: str | None = None
    """The one that it asks for. None for flow.ask."""

    @property
    def id(self) -> int:
        return self.seq

    @property
    def prompt(self) -> str:
        """For a person who types the answer, and has no button that explains it."""
        explains = self.grant is not None and "agent" in self.choices
        return self.text + ' ("agent" allows it for this agent alone)' * explains


class QuestionClosed(CallEvent):
    type = "question_closed"
    question: int | None = None
    """None for an answer that a resume brought."""
    answer: str | None = None
    """None if it was withdrawn."""


class CallStopped(CallEvent):
    """The user gave the call up. It fails, and only --redo repeats it."""

    type = "call_stopped"


class ToolFinished(CallEvent):
    type = "tool_finished"
    bulk = frozenset({"result"})
    use: str
    """The id of the tool_use block; empty for a flow step."""
    name: str
    refusal: Refusal | None = None
    discarded: int = 0
    sandbox: str | None = None
    result: ToolResult | None = None

    @classmethod
    def of(cls, call: int, use: str, name: str, result: ToolResult) -> Self:
        facts = {"refusal": result.refusal, "discarded": result.discarded, "sandbox": result.sandbox}
        return cls.model_validate({"call": call, "use": use, "name": name, "result": result, **facts})


class ResultRefused(CallEvent):
    """A try at the structured result that did not pass."""

    type = "result_refused"
    bulk = frozenset({"value"})
    cause: Literal["schema", "evidence"]
    problems: list[str]
    value: Any = None


class CallReused(CallEvent):
    """Its replies are those of another run's call. They are recorded as free."""

    type = "call_reused"
    run: str
    earlier: int
    """That call's number."""
    usage: Usage
    cost: float | None
    """With `usage`, what the answer took when it was paid for."""
    as_of: float
    """A moment at which its commands would have printed the same."""


class ReuseDeclined(CallEvent):
    type = "reuse_declined"
    why: str
    detail: str = ""


class CallFinished(CallEvent):
    type = "call_finished"
    bulk = frozenset({"result"})
    error: str | None = None
    rejects: bool = False
    """Whether the error reaches the script as a rejection, and not as null."""
    repairs: list[str] = []
    result: Any = None


class CallAbandoned(CallEvent):
    """The workflow that made the call ended without waiting for it."""

    type = "call_abandoned"


def _types(base: type[Event]) -> dict[str, type[Event]]:
    found = {base.type: base} if "type" in vars(base) else {}
    for subclass in base.__subclasses__():
        found |= _types(subclass)
    return found


EVENT_TYPES = _types(Event)
