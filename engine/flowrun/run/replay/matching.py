"""Decides, for each request of the script, whether the record answers it or it must run."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.text import shorten
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.executors import prompts
from flowrun.policy.grants import Ceiling, Grant
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.calls.missing_values import missing_values
from flowrun.run.calls.plans import AgentPlan, Plan, Planner, StepPlan, describe, digest_of, may_write
from flowrun.run.calls.worktrees import KEYED, RunWorktrees
from flowrun.run.replay.history import History, Past
from flowrun.run.replay.lineage import Corrections, Lineage
from flowrun.run.replay.repeats import Repeats
from flowrun.run.replay.waits import Waits
from flowrun.run.schedule.cache_groups import CacheGroup, CacheGroups
from flowrun.run.schedule.scheduler import Job, given_up
from flowrun.script.args import ABSENT, check_args
from flowrun.script.loader import Workflow, is_bundled, load
from flowrun.script.messages import ChildThrew, Requested, Settlement
from flowrun.script.phases import phases_of


@dataclass(slots=True)
class Waiting:
    """A request that the script has not had its answer to."""

    id: int
    key: str
    call: CallState | None = None
    plan: Plan | None = None
    """Set if it has to run, as are the next two."""
    group: CacheGroup | None = None
    job: Job | None = None
    settlement: Settlement | None = None
    """Its answer, unless that is still to come or waits in the record."""
    delay: int | None = None
    due: int = 0
    """For a timer, in milliseconds on the script's clock."""
    diverged: bool = False
    """It runs afresh, so the recorded timeline does not hold for it."""

    @property
    def ready(self) -> bool:
        return self.settlement is not None or (self.call is not None and self.call.finished_seq > 0)


@dataclass(kw_only=True)
class CallMatcher:
    workflow: Workflow
    recorder: Recorder
    history: History
    planner: Planner
    catalog: Catalog
    ceiling: Ceiling
    worktrees: RunWorktrees
    scripts: list[Path]
    """The files of each child that it loads are added to these."""
    corrections: Corrections

    def __post_init__(self) -> None:
        self._workflows = {str(self.workflow.path): self.workflow}
        self._occurrences: Counter[str] = Counter()
        self._groups = CacheGroups(self._prompt_at)
        self.lineage = Lineage(self.recorder.record, self.recorder.state, self.corrections)
        bundled = is_bundled(self.workflow.path)
        self.repeats = Repeats(self.recorder.record, self.recorder.state, bundled=bundled)
        self._settled: dict[int, str] = {0: ""}
        """The key of each request that the script has had its answer to."""
        self._waits = Waits()
        self._children: dict[int, Requested] = {}
        self._next_call = max(self.recorder.state.calls, default=0) + 1
        self._expect_phases(self.workflow)

    def take(self, request: Requested, now: int) -> Waiting:
        if request.kind in ("timer", "workflow"):
            self._waits.passed(request)
        if request.kind == "timer":
            delay = round(request.payload["ms"])
            return Waiting(request.id, self._key(f"timer-{delay}"), delay=delay, due=now + delay)
        try:
            if request.kind == "workflow":
                return self._child(request)
            return self._call(request, self.planner.plan(request, self._workflows[request.source]))
        except (CallRejected, UsageError) as misuse:
            return self._rejected(request, str(misuse))

    def child_threw(self, threw: ChildThrew) -> None:
        """Counts as a failed call, or a parallel() would turn it into null and success."""
        self._rejected(replace(self._children[threw.id], after=threw.after), threw.error, kind="threw")

    def settlement(self, waiting: Waiting) -> Settlement:
        """What the script is to be told, now that it is being told."""
        call = waiting.call
        self._settled[waiting.id] = waiting.key
        self.lineage.settled(waiting.key, call)
        if call is None:
            return waiting.settlement or Settlement(waiting.id)
        self.history.settled(call)
        if waiting.settlement:
            return waiting.settlement
        finished = self.recorder.record.get(e.CallFinished, call.finished_seq)
        if call.kind == "worktree" and finished.error is None:
            self.worktrees.replayed(finished.result["id"], intact=True)
        return settlement_of(waiting.id, finished)

    def _rejected(self, request: Requested, error: str, kind: str = "misuse") -> Waiting:
        """Judged anew by every attempt, since that costs nothing and the cause may have been mended."""
        key = self._key(digest_of(kind, request.kind, request.payload))
        call = self._issue(request, key, None, None)
        self.recorder.add(e.CallFinished(call=call.id, error=error, rejects=True), hold=True)
        return Waiting(request.id, key, call, settlement=Settlement(request.id, error=error, call=call.id))

    def _key(self, digest: str) -> str:
        self._occurrences[digest] += 1
        return f"{digest}#{self._occurrences[digest]}"

    def _child(self, request: Requested) -> Waiting:
        payload, workspace = request.payload, Path(self.recorder.state.created.workspace)
        name = os.path.join(".", payload["scriptPath"]) if "scriptPath" in payload else payload["name"]
        path = self.catalog.find(name, base=workspace, near=Path(request.source))
        if str(path) not in self._workflows:
            loaded = self._workflows[str(path)] = load(path)
            self.scripts += loaded.files
            self._expect_phases(loaded)
            self.recorder.add(e.ChildLoaded(files=[str(file) for file in loaded.files]), hold=True)
        child = self._workflows[str(path)]
        args = check_args(child, payload.get("args", ABSENT))
        key = self._key(digest_of("workflow", payload))
        self._children[request.id] = request
        return Waiting(request.id, key, settlement=Settlement(request.id, value=args, child=child))

    def _expect_phases(self, workflow: Workflow) -> None:
        for title, has_work in phases_of(workflow).items() if self.recorder.state.created.simulated else ():
            self.recorder.add(e.PhaseExpected(title=title, has_work=has_work), hold=True)

    def _call(self, request: Requested, plan: Plan) -> Waiting:
        text, label, phase, _ = describe(request)
        key, tree = self._identify(request, plan, text), plan.tree
        if tree and not self.lineage.fits(tree, request.kind, text, may_write=may_write(plan)):
            return Waiting(request.id, key)
        past = self._past(key, plan)
        if past.warning:
            self.recorder.warn(past.warning)
        if call := past.call:
            replayed = call.finished_seq > 0
            again = e.CallReissued(
                call=call.id,
                label=label,
                phase=phase,
                replayed=replayed,
                cause=self._cause_of(request),
                after=self._waits.made(request, call.id),
            )
            self.recorder.add(again, hold=True)
            if call.stopped and not replayed:
                self.recorder.add(given_up(call))
            if tree and call.changed_seq and call.kind != "apply":
                self.worktrees.replayed(tree, intact=False)
        else:
            call = self._issue(request, key, plan, past.why_live)
        self.repeats.issued(call)
        if call.finished_seq:
            return Waiting(request.id, key, call)
        group = None
        if isinstance(plan, AgentPlan):
            group = self._groups.join(plan.digest, text, call.issued_seq)
            if past.half_done:
                self.recorder.add(e.Prompted(call=call.id, reason="again", text=prompts.AGAIN), hold=True)
        return Waiting(request.id, key, call, plan, group, diverged=past.call is None)

    def _identify(self, request: Requested, plan: Plan, text: str) -> str:
        if isinstance(plan, AgentPlan):
            for word in missing_values(text, plan.workflow.source):
                self.recorder.warn(
                    f'{request.where}: the prompt contains "{word}"; a value is missing or not text'
                )
            return self._key(hashlib.sha256(f"{plan.digest}{text}".encode()).hexdigest()[:32])
        if plan.kind == "worktree":
            return self._identify_worktree(request, plan.subject)
        # "Go on?" is asked of one item after another, and each answer must stay with its own.
        return self._key(
            digest_of(plan.digest, self._settled[request.cause]) if plan.kind == "ask" else plan.digest
        )

    def _identify_worktree(self, request: Requested, name: str | None) -> str:
        if name is not None:
            # A child workflow that runs twice has its keys anew each time.
            key = self._key(KEYED + digest_of(self._settled[request.parent], name))
            if not key.endswith("#1"):
                raise CallRejected(
                    f'flow.worktree(): the key "{shorten(name, 60)}" is taken. Give each worktree its own key'
                )
            if not self.lineage.overrules_keys():
                return key
        return self.lineage.key_for(self._settled[request.cause])

    def _past(self, key: str, plan: Plan) -> Past:
        past = self.history.look_up(key, lambda grant: self.ceiling.decide(Grant.parse(grant)) == "allow")
        finished = self.history.finished(key)
        if plan.tree and finished and not past.call and self.worktrees.lost(plan.tree):
            return Past(
                finished,
                warning=f"calls in {plan.tree} cannot run again, since it was discarded. "
                "--redo of its flow.worktree() does all its work anew",
            )
        if isinstance(plan, StepPlan) and past.call and past.call.status == "completed":
            if plan.kind == "need" and self.ceiling.allows_all(plan.subject) is not (not past.call.refusals):
                return Past(why_live="the grants changed")
            if plan.kind == "discard" and self.worktrees.exists(plan.subject):
                return Past(why_live="its worktree was made again")
        return past

    def _issue(self, request: Requested, key: str, plan: Plan | None, why_live: str | None) -> CallState:
        text, label, phase, options = describe(request)
        agent = plan if isinstance(plan, AgentPlan) else None
        issued = e.CallIssued(
            call=self._next_call,
            key=key,
            kind=request.kind,
            label=label,
            phase=phase,
            where=request.where,
            cause=self._cause_of(request),
            after=self._waits.made(request, self._next_call),
            tree=plan.tree if plan else None,
            model=agent.model if agent else None,
            model_name=agent.model_name if agent else None,
            why_live=why_live,
            prompt=text,
            options=options,
        )
        self._next_call += 1
        self.recorder.add(issued, hold=True)
        return self.recorder.state.calls[issued.call]

    def _cause_of(self, request: Requested) -> str:
        return self._settled[request.cause] if request.kind == "worktree" else ""

    def _prompt_at(self, seq: int) -> str:
        self.recorder.flush()
        return "" if self.recorder.failure else self.recorder.record.get(e.CallIssued, seq).prompt


def settlement_of(request: int, finished: e.CallFinished) -> Settlement:
    error = finished.error if finished.rejects else None
    return Settlement(request, finished.result, error, call=finished.call)
