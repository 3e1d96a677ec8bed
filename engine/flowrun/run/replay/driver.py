"""Feeds the script its ticks: first the recorded ones, then live ones."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from flowrun.core.errors import ScriptError, Suspend
from flowrun.definitions.settings import Settings
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.calls.agents import Agents
from flowrun.run.calls.plans import AgentPlan, Plan
from flowrun.run.calls.steps import Steps
from flowrun.run.replay.lineage import Misplaced
from flowrun.run.replay.matching import CallMatcher, Waiting, settlement_of
from flowrun.run.schedule.cache_groups import CacheGroup
from flowrun.run.schedule.limits import DRY_RUN_ROUNDS
from flowrun.run.schedule.scheduler import Job, Scheduler
from flowrun.run.schedule.streak import StreakFound
from flowrun.script import messages as m
from flowrun.script.args import json_given_as_text
from flowrun.script.interpreter import Interpreter
from flowrun.script.loader import Workflow
from flowrun.script.phases import uncalled_functions

_TICK_SIZE = 1000
# After a throw, the requests in flight get this long to finish, so that a resume need not pay for them.
_GRACE_SECONDS = 20


@dataclass(kw_only=True)
class Driver:
    interpreter: Interpreter
    calls: CallMatcher
    recorder: Recorder
    scheduler: Scheduler
    agents: Agents
    steps: Steps
    settings: Settings
    skip_waits: bool

    def __post_init__(self) -> None:
        self._waiting: dict[int, Waiting] = {}
        self._by_key: dict[str, Waiting] = {}
        self._ready: dict[int, Waiting] = {}
        self._timers: dict[int, Waiting] = {}
        self._held: list[tuple[Job, Plan]] = []
        self._returned: m.Returned | None = None
        self._now = 0
        self._skipped = 0
        """Milliseconds of waiting that a dry run left out."""
        self._rounds = 0

    async def run(self, workflow: Workflow, args: Any) -> Any:
        """The script's result. Raises ScriptError, Suspend or Misplaced."""
        if warning := json_given_as_text(workflow, args):
            self.recorder.warn(warning)
        try:
            await self._replay(workflow, args)
            self.recorder.add(e.ReplayEnded())
            while self._returned is None:
                await self._live_tick(workflow)
            if self._returned.value is None and not (
                self.recorder.state.current or self.recorder.state.verdict
            ):
                self._drop_uncalled(workflow)
            return self._returned.value
        except ScriptError:
            await self.scheduler.drain(_GRACE_SECONDS)
            raise
        finally:
            await self.scheduler.close()

    def _drop_uncalled(self, workflow: Workflow) -> None:
        cause = (
            "the script did nothing, and never calls this function. Call it, or make it the default export"
        )
        for place in uncalled_functions(workflow):
            self.recorder.add(
                e.WorkDropped(what="an async function", cause=cause, where=str(place), fault=True)
            )

    async def _replay(self, workflow: Workflow, args: Any) -> None:
        """Goes as far as the record allows, before any live call starts."""
        recorded = self.calls.history.ticks()
        first = next(recorded, None)
        tick = self._tick([], first)
        created, budget = self.recorder.state.created, self.settings.token_budget
        await self._hear(self.interpreter.begin(workflow, args, seed=created.seed, budget=budget, tick=tick))
        for ticked in recorded:
            known = (self._by_key.get(key) for key in ticked.keys)
            if self._returned is None and (
                settled := [one for one in known if one and self._replayable(one)]
            ):
                await self._deliver(settled, ticked)
        # The time that the run stood still does not count against its timers.
        pause = self._clock() - self._now
        for timer in self._timers.values():
            timer.due = pause + (timer.due if self._replayable(timer) else self._now + (timer.delay or 0))
        while self._ready and self._returned is None:
            by_finish = sorted(self._ready.values(), key=lambda one: one.call.finished_seq if one.call else 0)
            await self._deliver(by_finish[:_TICK_SIZE])

    def _replayable(self, waiting: Waiting) -> bool:
        if waiting.delay is None:
            return waiting.ready
        # A timer set next to a call is likely its timeout, and must not beat a call that runs afresh.
        beside = (self._waiting.get(waiting.id + offset) for offset in (-1, 1))
        return not any(other and other.diverged for other in beside)

    async def _live_tick(self, workflow: Workflow) -> None:
        scheduler, halt = self.scheduler, self.scheduler.halt
        if not self._waiting:
            raise ScriptError(
                f"{workflow.path.name}: the script awaits a promise that nothing can ever settle"
            )
        scheduler.wake.clear()
        self.recorder.flush()
        self._start_jobs()
        if scheduler.capped and not scheduler.busy and not self._ready:
            halt.stop(scheduler.capped)
            if isinstance(scheduler.capped, StreakFound):
                self.recorder.add(e.StreakReported(kind=scheduler.capped.kind))
        if halt.stopped:
            await scheduler.drain()
            scheduler.start()
            raise halt.reason or Suspend("the run stopped")
        if settled := [*list(self._ready.values())[:_TICK_SIZE], *self._due_timers()]:
            await self._deliver(settled)
        else:
            await self._sleep()

    def _start_jobs(self) -> None:
        """All but those that seem to repeat a writer. Once nothing else is left, these suspend the run."""
        jobs, self._held, free, reasons = self._held, [], [], []
        for job, plan in jobs:
            if not (job.cancelled or job.call.stopped) and (
                found := self.calls.repeats.reasons(job.call, plan)
            ):
                self._held.append((job, plan))
                reasons += found
            else:
                free.append(job)
        self.scheduler.start(free)
        if not (self.scheduler.busy or self.scheduler.capped or self._ready or self.scheduler.halt.stopped):
            for reason in reasons:
                self.scheduler.halt.stop(reason)

    def _due_timers(self) -> list[Waiting]:
        now = self._clock()
        return sorted((one for one in self._timers.values() if one.due <= now), key=lambda one: one.due)

    async def _sleep(self) -> None:
        left = min((one.due for one in self._timers.values()), default=None)
        left = None if left is None else left - self._clock()
        if left and not self.scheduler.busy and self.skip_waits:
            self._skipped += left
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(None if left is None else left / 1000):
                await self.scheduler.wake.wait()

    def _clock(self) -> int:
        return max(self._now, int(time.time() * 1000) + self._skipped)

    def _tick(self, settled: list[Waiting], recorded: e.Ticked | None) -> m.Tick:
        self._now = max(self._now, recorded.now) if recorded else self._clock()
        spent = recorded.spent if recorded else self.recorder.state.usage.output_tokens
        self.recorder.add(e.Ticked(now=self._now, spent=spent, keys=[one.key for one in settled]), hold=True)
        return m.Tick(self._now, spent, [self.calls.settlement(self._forget(one)) for one in settled])

    async def _deliver(self, settled: list[Waiting], recorded: e.Ticked | None = None) -> None:
        if self.settings.dry_run and self.settings.max_agents is None and len(settled) == len(self._waiting):
            self._rounds += 1
            if self._rounds > DRY_RUN_ROUNDS:
                cause = f"the script made {DRY_RUN_ROUNDS:,} rounds of simulated calls, and may never end"
                raise Suspend(
                    cause, flags=("--max-agents", str(2 * max(self.recorder.state.agents_started, 1)))
                )
        await self._hear(self.interpreter.advance(self._tick(settled, recorded)))

    async def _hear(self, messages: AsyncIterator[m.ScriptMessage]) -> None:
        async for message in messages:
            match message:
                case m.Requested():
                    self._expect(self.calls.take(message, self._now))
                case m.Cancelled() if message.id in self._waiting:
                    self._abandon(self._forget(self._waiting[message.id]))
                case m.ChildThrew():
                    self.calls.child_threw(message)
                case m.Printed():
                    self.recorder.add(e.Logged(text=message.text, level=message.level), hold=True)
                case m.Dropped():
                    self.recorder.add(e.WorkDropped(**asdict(message)), hold=True)
                case m.PhaseIdle() if self.settings.dry_run:
                    self.recorder.add(e.PhaseExpected(title=message.title, idle=True), hold=True)
                case m.PhaseSet():
                    self.recorder.add(e.PhaseStarted(title=message.title), hold=True)
                case m.VerdictSet():
                    self.recorder.add(
                        e.VerdictGiven(outcome=message.outcome, reason=message.reason), hold=True
                    )
                case m.Returned():
                    self._returned = message
        if self.calls.lineage.misplaced:
            await self.scheduler.run_out()
            raise Misplaced

    def _expect(self, waiting: Waiting) -> None:
        self._waiting[waiting.id] = self._by_key[waiting.key] = waiting
        if (call := waiting.call) and (plan := waiting.plan):
            live = _LiveCall(self, waiting.id, call, plan, waiting.group)
            waiting.job = Job(call, live.work, live.finished)
            self._held.append((waiting.job, plan))
        else:
            (self._ready if waiting.delay is None else self._timers)[waiting.id] = waiting

    def _forget(self, waiting: Waiting) -> Waiting:
        del self._waiting[waiting.id], self._by_key[waiting.key]
        self._ready.pop(waiting.id, None)
        self._timers.pop(waiting.id, None)
        return waiting

    def _abandon(self, waiting: Waiting) -> None:
        if waiting.job and not waiting.ready:
            self.scheduler.cancel(waiting.job)
            self.recorder.add(e.CallAbandoned(call=waiting.job.call.id), hold=True)

    def _finished(self, request: int, finished: e.CallFinished) -> None:
        if waiting := self._waiting.get(request):
            waiting.settlement = settlement_of(request, finished)
            self._ready[waiting.id] = waiting


@dataclass(slots=True, eq=False)
class _LiveCall:
    """What a job needs. Thousands wait in the queue, and two partials would take three times the memory."""

    driver: Driver
    request: int
    call: CallState
    plan: Plan
    group: CacheGroup | None

    def work(self) -> Awaitable[e.CallFinished]:
        if isinstance(self.plan, AgentPlan):
            return self.driver.agents.run(self.call, self.plan, self.group)
        return self.driver.steps.run(self.call, self.plan)

    def finished(self, finished: e.CallFinished) -> None:
        self.driver._finished(self.request, finished)
