"""Gives each flow.worktree() of a resumed script the worktree that it had before.

Such calls are all alike, so their order cannot tell them apart: a retried call that now leads to one more
would shift the rest, and hand one builder another's work. They are known by their cause, the request that
had just settled when the script asked.
"""

from collections import Counter

from flowrun.record.state import RunState


class Lineage:
    def __init__(self, state: RunState) -> None:
        self._unclaimed = {call.key: call.cause for call in state.calls.values() if call.kind == "worktree"}
        self._count = len(self._unclaimed)
        labels = {call.key: call.label for call in state.calls.values()} if self._unclaimed else {}
        times = Counter(labels.values())
        self._by_label = {label: key for key, label in labels.items() if times[label] == 1}
        self._order: dict[str, int] = {"": 0}

    def settled(self, key: str, label: str | None) -> None:
        if self._unclaimed:
            self._order[key] = len(self._order)
            # An edited call with the same label stands for the recorded one.
            if label in self._by_label:
                self._order.setdefault(self._by_label[label], self._order[key])

    def key_for(self, cause: str) -> str:
        """Failing the same cause, a worktree whose cause has come and gone without claiming it."""
        now = self._order.get(cause, 0)
        same = (key for key, recorded in self._unclaimed.items() if recorded == cause)
        passed = (
            key for key, recorded in self._unclaimed.items() if self._order.get(recorded, now + 1) <= now
        )
        if key := next(same, None) or next(passed, None):
            del self._unclaimed[key]
            return key
        self._count += 1
        return f"worktree#{self._count}"
