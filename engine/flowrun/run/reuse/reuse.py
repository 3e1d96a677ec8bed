"""Decides whether an earlier run's answer serves a call, and puts it on record as that call's own."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from flowrun.executors.base import Task
from flowrun.models.names import split
from flowrun.policy.policy import Policy
from flowrun.record import events as e
from flowrun.record.recorder import Recorder
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState
from flowrun.run.reuse.earlier import EarlierCall, EarlierRun, NotReused
from flowrun.run.reuse.relocation import Relocation
from flowrun.run.reuse.retrace import Retrace
from flowrun.run.reuse.whole_tree import WholeTree
from flowrun.tools.supply import AgentTools


@dataclass(kw_only=True)
class Reuse:
    earlier: EarlierRun
    tree: WholeTree
    files: RunFiles
    recorder: Recorder

    def candidate(self, call: CallState, via: str | None) -> EarlierCall:
        """What can be told without the agent's tools. Raises NotReused or RecordError."""
        state = self.recorder.state
        if any(state.calls[one].key == call.key for attempt in state.attempts for one in attempt.redone):
            raise NotReused("--redo asked for it")
        earlier = self.earlier.call(call.key)
        provider = split(call.model or "")[0]
        if via != earlier.state.via or not _same_server(provider, earlier.attempt, state.attempts[-1]):
            raise NotReused("its model is reached in another way")
        if earlier.ran_commands:
            self.tree.check_content(earlier)
        return earlier

    async def take(
        self,
        call: CallState,
        earlier: EarlierCall,
        *,
        task: Task,
        policy: Policy,
        tools: AgentTools,
        execute: Callable[[Retrace], Awaitable[e.CallFinished]],
    ) -> tuple[list[e.Event], e.CallFinished]:
        """The events of the call and its answer. It records nothing. Raises NotReused or CallFailed.

        Today's record gets the whole conversation, so a later run can reuse it when the earlier one is gone.
        """
        before, began = earlier.state, time.time()
        untouched = await self.tree.untouched_until(call, earlier, policy) if earlier.ran_commands else None
        retrace = Retrace(call.id, earlier, self._moves(earlier, policy), tools, runs_commands=not untouched)
        retrace.begin(task)
        retrace.end(answer := await execute(retrace))
        paid = before.reused or before
        reused = e.CallReused(
            call=call.id,
            run=self.earlier.files.id,
            earlier=before.id,
            usage=paid.usage,
            cost=paid.cost,
            as_of=untouched or began,
        )
        return [*retrace.events, reused], answer

    def _moves(self, earlier: EarlierCall, policy: Policy) -> Relocation:
        files, places = self.earlier.files, policy.places
        moves = {
            self.earlier.state.created.workspace: places.workspace,
            earlier.started.policy["folder"]: places.root,
            files.work: self.files.work,
            files.calls / str(earlier.state.id): places.private,
        }
        return Relocation({str(old): str(new) for old, new in moves.items()})


def _same_server(provider: str, before: e.AttemptStarted, today: e.AttemptStarted) -> bool:
    """Besides its id, this decides which model answers."""

    def source(attempt: e.AttemptStarted) -> object:
        table = attempt.settings.get("providers", {}).get(provider, {})
        # flowrun 0.1.0 did not record the variables.
        variable = (attempt.servers or today.servers).get(provider)
        return sorted(attempt.own_models), table.get("base_url") or variable

    return source(before) == source(today)
