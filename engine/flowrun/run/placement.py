"""Joins a run's calls to its workers. Only a run that names some imports this, and so the extra."""

from collections.abc import Callable
from functools import partial

from flowrun.definitions.settings import Settings
from flowrun.environment.local import open_local
from flowrun.environment.remote.environment import Seat
from flowrun.environment.remote.pool import Caller, Workers
from flowrun.environment.shell.keeper import Machine
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState
from flowrun.run.calls.contexts import OpenEnvironment
from flowrun.run.calls.options import ExecOptions
from flowrun.run.calls.plans import Plan, StepPlan
from flowrun.run.schedule.time_limits import TimeLimits


class Placement:
    def __init__(
        self,
        settings: Settings,
        *,
        files: RunFiles,
        recorder: Recorder,
        machine: Machine,
        time_limits: TimeLimits,
        carry_on: Callable[[], None],
    ) -> None:
        self._recorder, self._time_limits = recorder, time_limits
        self._workers = Workers(
            address=settings.temporal,
            store_url=settings.store,
            run=files.id,
            spool=files.calls / "outgoing",
            machine=machine,
            patience=settings.outage_seconds,
            warn=recorder.warn,
            carry_on=carry_on,
        )
        self.close = self._workers.close

    def opener_for(self, call: CallState, plan: Plan) -> OpenEnvironment:
        if isinstance(plan, StepPlan) and isinstance(plan.command, ExecOptions) and plan.command.local:
            return partial(open_local, self._workers.machine)
        caller = Caller(
            is_step=call.kind != "agent",
            placed=lambda worker: self._recorder.add(e.CallPlaced(call=call.id, worker=worker)),
            paused=partial(self._time_limits.paused, call.id),
        )
        return Seat(self._workers, caller).open
