"""Keeps a finished call that wrote or sent something from running again under another identity.

After `--stale rerun` a planner may word its plan anew, after `--model` every key changes, and an upgrade
rewrites the bundled workflows. Each makes the writer a new call, although nobody asked for its work twice.
"""

from itertools import pairwise

from flowrun.core.errors import Suspend
from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.run.calls.plans import Plan, may_write
from flowrun.run.replay.upgrades import bundled_children


class Repeats:
    def __init__(self, record: Record, state: RunState, *, bundled: bool) -> None:
        """Made once the attempt has begun. A `bundled` script is changed by upgrades, and not by the user."""
        pairs = list(pairwise(record.all(e.AttemptStarted)))
        changed = max((now.seq for before, now in pairs if before.source != now.source), default=0)
        installed = max((now.seq for before, now in pairs if before.bundled != now.bundled), default=0)
        if bundled:
            edited, self._upgraded = 0, max(changed, installed)
        else:
            edited, self._upgraded = changed, installed if bundled_children(record) else 0
        self._bundled = bundled
        upsets = [mark.seq for mark in record.all(e.WorkspaceSeen, full=False) if mark.rerun]
        upsets += [now.seq for before, now in pairs if _models(before) != _models(now)]
        upset = max([self._upgraded, *upsets])
        redone = {call for one in state.attempts for call in one.redone}
        self._unclaimed = {
            call.key: call
            for call in state.calls.values()
            if (call.sent or (call.changed_seq and call.status == "completed")) and call.kind != "apply"
            if edited < call.finished_seq < upset and call.id not in redone
        }
        self._first_issued = {call.key: call.issued_seq for call in reversed(state.calls.values())}

    def issued(self, call: CallState) -> None:
        self._unclaimed.pop(call.key, None)

    def reasons(self, call: CallState, plan: Plan) -> list[Suspend]:
        """Why the call must wait. A sibling may yet claim the writer that it seems to repeat."""
        if not self._unclaimed or call.started_seq:
            return []
        issued = self._first_issued.get(call.key, call.issued_seq)
        # An upgrade moves the lines, so any call may be the one that takes the writer's place. But a child's
        # new reader must not wait for what the user's own script sent after it.
        moved = self._upgraded if self._bundled or may_write(plan) else 0
        return [
            Suspend(
                f'"{writer.label}" already had effects, and would run again with another prompt or model',
                flags=("--redo", f"#{writer.id}"),
            )
            for writer in self._unclaimed.values()
            if writer.where == call.where or writer.finished_seq < moved
            if writer.finished_seq < issued
            if writer.sent or may_write(plan)
        ]


def _models(attempt: e.AttemptStarted) -> tuple[object, object]:
    return attempt.settings.get("model"), attempt.settings.get("aliases")
