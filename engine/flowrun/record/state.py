"""A run as its events add up. It holds no prompts or results, so it stays small."""

from dataclasses import dataclass, field
from typing import Literal

from flowrun.core.messages import COMMAND_TOOLS, Usage
from flowrun.core.tool_results import Refusal
from flowrun.record import events as e

CallStatus = Literal["queued", "running", "completed", "failed", "interrupted", "abandoned"]
ENDED = ("completed", "partial", "rejected", "unverified", "failed")
_NO_USAGE = Usage.model_construct()
_COUNTS = tuple(Usage.model_fields)
# A resume may record these as it begins, so they are no sign of life of a killed one.
_BETWEEN_ATTEMPTS = (
    e.WorkspaceSeen,
    e.EffectEnded,
    e.WorktreeChanged,
    e.Logged,
    e.CallStopped,
    e.AttemptStarted,
)


@dataclass(slots=True)
class CallState:
    """The fields from `key` to `why_live` start as those of its CallIssued event."""

    id: int
    key: str
    kind: str
    label: str
    phase: str | None
    where: str
    cause: str
    after: list[int] | None
    tree: str | None
    model: str | None
    model_name: str | None
    why_live: str | None
    issued_at: float
    issued_seq: int
    """Of its CallIssued event, which has the prompt and the options."""
    taken_seq: int
    """Of that event, or of the last that took the call up again."""
    status: CallStatus = "queued"
    replayed: bool = False
    started_at: float | None = None
    started_seq: int = 0
    ended_at: float | None = None
    spans: tuple[tuple[float, float], ...] = ()
    """When it was at work: once for each attempt, without the stretch that is still going on."""
    working_since: float | None = None
    finished_seq: int = 0
    """Of its CallFinished event, which has the result."""
    changed_seq: int = 0
    """Of its last change that a resume must not repeat."""
    touched_seq: int = 0
    """Likewise, or of its last change to ignored files."""
    unsure_seq: int = 0
    """Of its last effect during which files changed, by its doing or not."""
    sent: bool = False
    """It could reach the network or a service, and may have changed something there."""
    temp_files: tuple[tuple[str, int], ...] = ()
    effect_begun: bool = False
    """Its last tool call or step got as far as an effect."""
    error: str | None = None
    rejects: bool = False
    turns: int = 0
    _used: tuple[int, ...] = ()
    """The counts of its `usage`, in order. A `Usage` takes seven times the memory."""
    cost: float | None = 0.0
    activity: str = ""
    throttled: bool = False
    """Its last request failed, and it waits to try again."""
    grants: tuple[str, ...] = ()
    """Those that it held or could ask for."""
    held: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    """The grants that the user gave to this call alone."""
    answer: str | None = None
    """To its last question."""
    stopped: bool = False
    """The user gave it up, and has not named it with --redo since."""
    refusals: tuple[Refusal, ...] = ()
    discarded: int = 0
    sandbox: str | None = None
    workers: tuple[str, ...] = ()
    """Where its commands ran, in order. Empty if it never left this machine, which is otherwise `local`."""
    results_refused: int = 0
    via: str | None = None
    """The installed program that made its requests, in any attempt."""
    ran_commands: bool = False
    reused: e.CallReused | None = None
    not_reused: e.ReuseDeclined | None = None

    @property
    def usage(self) -> Usage:
        return Usage(**dict(zip(_COUNTS, self._used, strict=True))) if self._used else _NO_USAGE

    def use(self, more: Usage) -> None:
        total = self.usage + more if self._used else more
        self._used = tuple(getattr(total, name) for name in _COUNTS)

    @property
    def acted(self) -> bool:
        """It did more than read, so that it is not safe to repeat."""
        return bool(self.changed_seq) or self.sent

    def stand_still(self, at: float) -> None:
        if self.working_since:
            self.spans, self.working_since = (*self.spans, (self.working_since, at)), None


@dataclass
class RunState:
    created: e.RunCreated
    seq: int = 1
    status: e.Status = "running"
    attempts: list[e.AttemptStarted] = field(default_factory=list)
    heard_at: list[float] = field(default_factory=list)
    """When each attempt ended, or was last seen at work."""
    ended: e.AttemptEnded | None = None
    """How the latest attempt ended, if it has. Its result is in the record."""
    calls: dict[int, CallState] = field(default_factory=dict)
    """Of every attempt."""
    current: list[CallState] = field(default_factory=list)
    """Those that the latest attempt made or replayed, in order."""
    phases: list[str] = field(default_factory=list)
    """Those of `meta`, then others as they appear."""
    log: list[e.Logged] = field(default_factory=list)
    verdict: e.VerdictGiven | None = None
    dropped: list[e.WorkDropped] = field(default_factory=list)
    expected_phases: dict[str, bool] = field(default_factory=dict)
    """In a dry run, those that its scripts are known to have, and whether each had an empty fan-out."""
    working_phases: set[str] = field(default_factory=set)
    """Those of them in which the script's text starts agents."""
    entered_phases: set[str] = field(default_factory=set)
    worktrees: dict[str, e.WorktreeChanged] = field(default_factory=dict)
    """Those that still exist."""
    usage: Usage = field(default_factory=lambda: _NO_USAGE)
    """Of every attempt, like the costs."""
    known_cost: float = 0.0
    unpriced: set[str] = field(default_factory=set)
    """Models that were used and have no known price."""
    list_prices: bool = False
    """An installed program made some requests, and the user's plan may bill those otherwise."""
    agents_started: int = 0
    allowed: set[str] = field(default_factory=set)
    """The grants that the user has given to the latest attempt."""
    declined: set[str] = field(default_factory=set)
    """The grants to which the user has answered no, in any attempt."""
    questions: list[e.QuestionAsked] = field(default_factory=list)
    """Those that wait for an answer, the oldest first."""
    quotas: dict[str, e.QuotaAwaited] = field(default_factory=dict)
    """The spent quotas that the run sleeps through, by model."""

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.known_cost

    @property
    def failures(self) -> list[CallState]:
        return [call for call in self.current if call.status == "failed"]

    @property
    def reused(self) -> list[e.CallReused]:
        return [call.reused for call in self.current if call.reused]

    @property
    def saved(self) -> float | None:
        """What the reused calls cost when they were paid for."""
        costs = [one.cost for one in self.reused]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    @property
    def faults(self) -> list[e.WorkDropped]:
        return [one for one in self.dropped if one.fault]

    @property
    def status_on_return(self) -> e.Status:
        """A verdict has weighed the failed calls, but not what the script lost unawares."""
        verdict = None if self.created.simulated else self.verdict
        if verdict and verdict.outcome != "confirmed":
            return verdict.outcome
        return "partial" if self.faults or (self.failures and not verdict) else "completed"

    @property
    def unreached_phases(self) -> list[str]:
        """Of a dry run. A phase that only fanned out over nothing counts, since its work was never seen."""
        worked = {call.phase for call in self.current}
        return [
            title
            for title, idle in self.expected_phases.items()
            if title not in worked and (idle or title not in self.entered_phases)
        ]

    def apply(self, event: e.Event) -> None:
        self.seq = event.seq
        if self.attempts and not self.ended and not isinstance(event, _BETWEEN_ATTEMPTS):
            self.heard_at[-1] = event.at
        match event:
            case e.CallIssued():
                facts = event.model_dump(exclude={"call", "at", "seq", *event.bulk})
                self.calls[event.call] = CallState(
                    id=event.call, issued_at=event.at, issued_seq=event.seq, taken_seq=event.seq, **facts
                )
                self._take_up(self.calls[event.call])
            case e.CallEvent():
                self._apply_to_call(event)
            case e.AttemptStarted():
                self.stop("running")
                self.heard_at.append(event.at)
                self.attempts.append(event)
                self.ended = self.verdict = None
                for redone in event.redone:
                    self.calls[redone].stopped = False
                self.allowed = set(event.settings.get("allow", ()))
                self.current, self.log, self.phases = [], [], list(dict.fromkeys(event.phases))
                self.dropped, self.expected_phases, self.entered_phases = [], {}, set()
                self.working_phases = set()
            case e.AttemptEnded():
                self.ended = event
                self.stop(event.status)
            case e.QuotaAwaited():
                self.quotas[event.model] = event
            case e.QuotaWaitEnded():
                self.quotas.pop(event.model, None)
            case e.GrantDecided(only=int(only)):
                call = self.calls[only]
                call.given += (event.grant,)
                call.held = self._held(call, call.held)
            case e.GrantDecided(allowed=True):
                self.allowed.add(event.grant)
                for call in self.current:
                    if call.status == "running":
                        call.held = self._held(call, call.held)
            case e.GrantDecided():
                self.declined.add(event.grant)
            case e.Logged():
                self.log.append(event)
            case e.PhaseStarted():
                self._meet_phase(event.title)
                # An invented answer may have made it pass over the work, so then only a call shows that.
                if event.title not in self.working_phases or all(one.kind != "agent" for one in self.current):
                    self.entered_phases.add(event.title)
            case e.PhaseExpected():
                self.working_phases.update([event.title] * event.has_work)
                self.expected_phases[event.title] = event.idle or self.expected_phases.get(event.title, False)
            case e.WorkDropped():
                self.dropped.append(event)
            case e.VerdictGiven():
                self.verdict = event
            case e.WorktreeChanged(kept=True):
                self.worktrees[event.id] = event
            case e.WorktreeChanged():
                self.worktrees.pop(event.id, None)

    def stop(self, status: e.Status) -> None:
        """Nothing of the latest attempt is going on any more."""
        self.status, self.questions, self.quotas = status, [], {}
        for call in self.current:
            call.stand_still(self.heard_at[-1])
            if call.status in ("queued", "running"):
                call.status = "abandoned" if status in ENDED else "interrupted"
                call.throttled = False

    def _take_up(self, call: CallState) -> None:
        self.current.append(call)
        self._meet_phase(call.phase)

    def _meet_phase(self, title: str | None) -> None:
        if title is not None and title not in self.phases:
            self.phases.append(title)

    def _apply_to_call(self, event: e.CallEvent) -> None:
        call = self.calls[event.call]
        match event:
            case e.CallReissued():
                call.label, call.phase, call.replayed = event.label, event.phase, event.replayed
                call.cause, call.after, call.taken_seq = event.cause, event.after, event.seq
                call.why_live = None if event.replayed else "it was unfinished"
                if not event.replayed:
                    call.status = "queued"
                self._take_up(call)
            case e.CallStarted():
                if not call.started_seq:
                    call.started_at, call.started_seq = event.at, event.seq
                    self.agents_started += call.kind == "agent"
                call.working_since = call.working_since or event.at
                call.status, call.grants = "running", tuple(event.grants)
                call.held = self._held(call, ()) if event.held is None else tuple(event.held)
                call.via = event.via or call.via
                self.list_prices |= event.via is not None
            case e.CallPlaced():
                call.workers += (event.worker or "local",)
            case e.Spending():
                self._spend(call, event)
            case e.ToolStarted():
                call.activity = event.activity
            case e.ToolFinished():
                call.effect_begun = False
                call.refusals += (event.refusal,) if event.refusal else ()
                call.discarded = max(call.discarded, event.discarded)
                call.sandbox = event.sandbox or call.sandbox
                call.ran_commands |= event.name in COMMAND_TOOLS
            case e.EffectStarted():
                call.effect_begun = True
                call.sent |= self._sent_by_grants(call, event) if event.sends is None else event.sends
            case e.GrantAsked():
                call.effect_begun = False
            case e.QuestionAsked():
                self.questions = [*self.questions, event]
            case e.QuestionClosed():
                self.questions = [one for one in self.questions if one.id != event.question]
                call.answer = event.answer
            case e.CallStopped():
                call.stopped = True
            case e.EffectEnded():
                call.changed_seq = event.seq if event.changed else call.changed_seq
                call.touched_seq = event.seq if event.changed or event.ignored else call.touched_seq
                call.unsure_seq = event.seq if event.unsure else call.unsure_seq
                call.temp_files += tuple((path, event.seq) for path in event.temp)
            case e.CallFinished():
                call.status = "completed" if event.error is None else "failed"
                call.error, call.rejects, call.throttled = event.error, event.rejects, False
                call.ended_at, call.finished_seq, call.activity = event.at, event.seq, ""
                call.stand_still(event.at)
            case e.ResultRefused():
                call.results_refused += 1
            case e.CallReused():
                call.reused, call.not_reused = event, None
            case e.ReuseDeclined():
                call.not_reused = event
            case e.CallAbandoned():
                call.status, call.throttled = "abandoned", False
                call.stand_still(event.at)

    def _held(self, call: CallState, known: tuple[str, ...]) -> tuple[str, ...]:
        """For a grant that was given while the call ran, and for a record that does not say."""
        allowed = {*self.allowed, *call.given}
        given = {*known, *allowed, *["write"] * ("commit" in allowed)}
        return tuple(one for one in call.grants if one in given or one.partition("=")[0] in allowed)

    def _sent_by_grants(self, call: CallState, effect: e.EffectStarted) -> bool:
        is_open = "network" in self.allowed or self.attempts[-1].settings["no_sandbox"]
        return not effect.paths and any(
            grant.startswith("service=") or (grant == "network" and is_open) for grant in call.grants
        )

    def _spend(self, call: CallState, event: e.Spending) -> None:
        call.use(event.usage)
        self.usage += event.usage
        call.turns += isinstance(event, e.Replied)
        call.throttled = isinstance(event, e.Retried)
        if isinstance(event, e.Retried):
            call.activity = event.reason
        if event.cost is None:
            call.cost = None
            self.unpriced.add(call.model or "")
        else:
            call.cost = None if call.cost is None else call.cost + event.cost
            self.known_cost += event.cost
