"""Guesses which worktree a flow.worktree() with no key had before.

Such calls are all alike, so their order cannot tell them apart: a retried call that now leads to one more
would shift the rest, and hand one builder another's work. The first guess goes by their cause, the request
that had just settled when the script asked. What the script then does there shows whether that was right.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict

from flowrun.record import events as e
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.run.calls.plans import digest_of
from flowrun.run.calls.worktrees import KEYED

_Position = tuple[str, int]
"""A cause, and which of its worktrees is meant."""
Corrections = dict[_Position, str | None]
"""The key of the worktree that a position must get; None for a new one."""

_KEYLESS = "worktree#"
_NAME = re.compile(r"tree-(\d+)(-\d+)?")
_WORKERS = ("agent", "exec", "experiment")


class Misplaced(Exception):
    """The script holds a wrong worktree, and must be replayed with the corrections."""


class Lineage:
    def __init__(self, record: Record, state: RunState, corrections: Corrections) -> None:
        self._corrections = corrections
        self._unclaimed = _as_last_used(state)
        self._count = len(self._unclaimed)
        keyed = any(call.key.startswith(KEYED) for call in state.calls.values())
        self._overrules_keys = False if keyed else None
        labels = {call.key: call.label for call in state.calls.values()} if self._unclaimed else {}
        times = Counter(labels.values())
        self._by_label = {label: key for key, label in labels.items() if times[label] == 1}
        self._order: dict[str, int] = {"": 0}
        self._asked: Counter[str] = Counter()
        self._guessed: dict[str, _Position] = {}
        self._wrong: set[str] = set()
        self._tasks: defaultdict[str, set[str]] = defaultdict(set)
        self._builders: dict[str, str] = {}
        """The task that first changed each worktree, until the script gives it there again."""
        for call in state.calls.values():
            if call.tree and call.kind in _WORKERS and _NAME.fullmatch(call.tree):
                task = _task(record.get(e.CallIssued, call.issued_seq).prompt)
                self._tasks[_key_of(call.tree)].add(task)
                if call.changed_seq:
                    self._builders.setdefault(_key_of(call.tree), task)

    @property
    def misplaced(self) -> bool:
        return bool(self._wrong)

    def overrules_keys(self) -> bool:
        """Whether the script got its keys only after this run had made worktrees, which it must not lose."""
        if self._overrules_keys is None:
            self._overrules_keys = bool(self._unclaimed)
        return self._overrules_keys

    def settled(self, key: str, call: CallState | None) -> None:
        if self._unclaimed:
            self._order[key] = len(self._order)
            # An edited call with the same label stands for the recorded one.
            if call and call.label in self._by_label:
                self._order.setdefault(self._by_label[call.label], self._order[key])

    def key_for(self, cause: str) -> str:
        self._asked[cause] += 1
        position = (cause, self._asked[cause])
        key = self._corrections[position] if position in self._corrections else self._guess(cause)
        if key is None:
            self._count += 1
            key = f"{_KEYLESS}{self._count}"
        self._unclaimed.pop(key, None)
        if position not in self._corrections or key not in self._builders:
            self._guessed[key] = position
        if position in self._corrections:
            self._corrections[position] = key
        return key

    def fits(self, tree: str, kind: str, text: str, *, may_write: bool) -> bool:
        """Whether this call belongs in that worktree. If not, a correction is noted."""
        key, task = _key_of(tree), _task(text)
        if key in self._wrong:
            return False
        if kind not in _WORKERS or key not in self._guessed:
            return True
        if task == self._builders.get(key):
            del self._builders[key], self._guessed[key]
        if task in self._tasks[key]:
            return True
        taken = set(self._corrections.values())
        own = next((one for one, first in self._builders.items() if first == task and one not in taken), None)
        if own is None and not (may_write and key in self._builders):
            return True
        self._corrections[self._guessed[key]] = own
        self._wrong.add(key)
        return False

    def _guess(self, cause: str) -> str | None:
        """Failing the same cause, a worktree whose cause has come and gone without claiming it."""
        now, taken = self._order.get(cause, 0), set(self._corrections.values())
        free = {key: recorded for key, recorded in self._unclaimed.items() if key not in taken}
        same = (key for key, recorded in free.items() if recorded == cause)
        passed = (key for key, recorded in free.items() if self._order.get(recorded, now + 1) <= now)
        return next(same, None) or next(passed, None)


def _as_last_used(state: RunState) -> dict[str, str]:
    """Each worktree's key and cause: the latest attempt's first, in the order in which it asked."""
    starts = [attempt.seq for attempt in state.attempts]
    latest = {call.key: call for call in state.calls.values() if call.key.startswith(_KEYLESS)}
    ordered = sorted(latest.values(), key=lambda call: (-bisect(starts, call.taken_seq), call.taken_seq))
    return {call.key: call.cause for call in ordered}


def _key_of(name: str) -> str:
    return _NAME.sub(r"worktree#\1", name)


def _task(text: str) -> str:
    """A prompt or a command may name its worktree."""
    return digest_of(_NAME.sub("", text))
