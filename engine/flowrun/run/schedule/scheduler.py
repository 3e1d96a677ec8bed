"""Runs live calls, first in first out, so many at a time, and records how each ends."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from flowrun.core.errors import CallFailed, CallRejected, FlowrunError, Suspend, Unavailable, shortage_behind
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.state import CallState
from flowrun.run.schedule.halt import Halt
from flowrun.run.schedule.limits import Limits
from flowrun.run.schedule.streak import Streak

_STEPS_AT_ONCE = 64


@dataclass(slots=True, eq=False)
class Job:
    """Its prompt waits in the record, so that a long queue takes little memory."""

    call: CallState
    work: Callable[[], Awaitable[e.CallFinished]]
    on_finish: Callable[[e.CallFinished], None]
    cancelled: bool = False


def given_up(call: CallState) -> e.CallFinished:
    """How a call ends that the user stopped. As with any failure, an agent gives null and a step rejects."""
    return e.CallFinished(call=call.id, error="stopped by the user", rejects=call.kind != "agent")


@dataclass
class _Lane:
    slots: int
    queue: deque[Job] = field(default_factory=deque)
    running: dict[Job, asyncio.Task[None]] = field(default_factory=dict)


class Scheduler:
    def __init__(
        self, recorder: Recorder, halt: Halt, limits: Limits, *, concurrency: int, steps: int, rehearsal: bool
    ) -> None:
        """In a `rehearsal` agents cost nothing, so no streak of failures stops it."""
        self._recorder = recorder
        self.halt = halt
        self._limits = limits
        self._streak = None if rehearsal else Streak(recorder)
        self.wake = asyncio.Event()
        """Set whenever a call has ended."""
        # Steps have their own lane: a check must not wait behind a thousand agents.
        self._agent_lane, self._step_lane = _Lane(concurrency), _Lane(max(steps, _STEPS_AT_ONCE))
        self._crash: BaseException | None = None
        self._admitted = recorder.state.agents_started
        self.capped: Suspend | None = None
        """Set while --max-agents or a streak holds the queue back. The agents that are running may finish."""

    @property
    def busy(self) -> bool:
        return bool(self._agent_lane.running or self._step_lane.running)

    def start(self, jobs: Iterable[Job] = ()) -> None:
        """Queues these and fills the free slots. Give a job only when all of its siblings are known."""
        if self._crash:
            raise self._crash
        for job in jobs:
            if job.call.stopped and not job.cancelled:
                self._finish(job, given_up(job.call))
            else:
                self._lane(job).queue.append(job)
        self._fill(self._step_lane)
        self._fill(self._agent_lane)

    def cancel(self, job: Job) -> None:
        job.cancelled, self.capped = True, None
        if task := self._lane(job).running.get(job):
            task.cancel()

    def give_up(self, call: CallState) -> None:
        """One that has no job here, as yet or any more, ends when it is next taken up."""
        self._recorder.add(e.CallStopped(call=call.id))
        self.wake.set()
        lanes = (self._agent_lane, self._step_lane)
        jobs = (job for lane in lanes for job in (*lane.running, *lane.queue))
        if job := next((job for job in jobs if job.call is call and not job.cancelled), None):
            self.cancel(job)
            if job not in self._lane(job).running:
                self._finish(job, given_up(call))

    async def drain(self, seconds: float | None = None) -> None:
        """Lets what is under way finish, so that it is recorded and need not be paid for again."""
        self.halt.stop()
        if tasks := self._tasks():
            await asyncio.wait(tasks, timeout=seconds)

    async def run_out(self) -> None:
        """Starts no more calls, and waits for those that are running."""
        self.capped = None
        self._agent_lane.queue.clear()
        self._step_lane.queue.clear()
        if tasks := self._tasks():
            await asyncio.wait(tasks)
        self.start()

    async def close(self) -> None:
        if tasks := self._tasks():
            self.halt.stop()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [*self._agent_lane.running.values(), *self._step_lane.running.values()]

    def _lane(self, job: Job) -> _Lane:
        return self._agent_lane if job.call.kind == "agent" else self._step_lane

    def _fill(self, lane: _Lane) -> None:
        while lane.queue and len(lane.running) < lane.slots and not self.halt.stopped:
            job = lane.queue[0]
            if lane is self._agent_lane and not job.cancelled and not job.call.started_seq:
                self.capped = self._limits.agent_cap(self._admitted, len(lane.queue))
                if self._streak and not self.capped:
                    self.capped = self._streak.holds_back(job.call)
                if self.capped:
                    return
                self._admitted += 1
            lane.queue.popleft()
            if not job.cancelled:
                task = lane.running[job] = asyncio.create_task(self._run(job))
                task.add_done_callback(partial(self._done, job))

    def _done(self, job: Job, task: asyncio.Task[None]) -> None:
        lane = self._lane(job)
        del lane.running[job]
        # One that never began, say for want of a grant, is not held against the cap.
        self._admitted -= lane is self._agent_lane and not job.call.started_seq
        if not task.cancelled() and task.exception():
            self._crash = task.exception()
            self.halt.stop()
        elif task.cancelled() and job.call.stopped:
            self._finish(job, given_up(job.call))
        elif task.cancelled() and not (job.cancelled or self.halt.stopped):
            # The script would wait for it without end.
            self.halt.stop(Suspend(f'"{job.call.label}" was cancelled from outside the run'))
        self._fill(lane)
        self.wake.set()

    async def _run(self, job: Job) -> None:
        call, lost = job.call, None
        try:
            finished = await job.work()
        except Suspend as reason:
            self.halt.stop(reason)
            return
        except Unavailable as cause:
            self.halt.fail(call.label, cause)
            return
        except CallFailed as failure:
            if shortage := shortage_behind(failure):
                self.halt.fail(call.label, shortage)
                return
            lost = failure
            finished = e.CallFinished(
                call=call.id, error=str(failure), rejects=isinstance(failure, CallRejected)
            )
        except FlowrunError as error:
            # Not this call's own fault, so the script must not see it as a lost call.
            self.halt.stop(Suspend(str(error)))
            return
        if self._streak:
            self._streak.note(call, lost)
        self._finish(job, finished)

    def _finish(self, job: Job, finished: e.CallFinished) -> None:
        self._recorder.add(finished, hold=True)
        job.on_finish(finished)
        self.wake.set()
