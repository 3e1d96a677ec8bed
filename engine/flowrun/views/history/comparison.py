"""Two runs side by side, as the JSON of `flowrun diff`."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from flowrun.record.state import CallState
from flowrun.views import tally
from flowrun.views.backing import as_text
from flowrun.views.document import RunDocument, run_facts
from flowrun.views.figures import call_seconds
from flowrun.views.history.differences import ABSENT, changes, is_same, patch
from flowrun.views.subject import read_subject

T = TypeVar("T")
_Finding = dict[str, Any]
_FACTS = (
    *("id", "name", "workflow", "workspace", "status", "simulated", "verdict", "error"),
    *("started_at", "total_seconds", "usage", "cost", "list_prices"),
)


def compare(before: RunDocument, after: RunDocument) -> dict[str, Any]:
    results = [ABSENT if run.result is None else run.result for run in (before, after)]
    old, new = map(_findings_of, results)
    findings = None
    # A run that gave no findings, as a failed one does, has not shown that any is gone.
    if old is not None and new is not None:
        findings = list(_findings(old, new))
        results = [{key: value for key, value in one.items() if key != "findings"} for one in results]
    return {
        "before": _facts(before),
        "after": _facts(after),
        "args": list(changes(before.run()["args"], after.run()["args"])),
        "script": patch(before.source, after.source),
        "calls": list(_calls(before, after)),
        "findings": findings,
        "result": list(changes(*results)),
    }


def _facts(run: RunDocument) -> dict[str, Any]:
    facts = run_facts(run.state)
    return {
        **{key: facts[key] for key in _FACTS},
        "agents": len(tally.agents(run.state.current)),
        "has_result": run.result is not None,
        "subject": asdict(subject) if (subject := read_subject(run.result)) else None,
    }


def _paired(
    before: Sequence[T], after: Sequence[T], rounds: Sequence[tuple[Callable[[T], Hashable], ...]]
) -> Iterator[tuple[T | None, T | None]]:
    """Each round pairs what is left, in order, by a key for each side. A key of None pairs with nothing."""
    left, partners = dict(enumerate(before)), dict[int, T]()
    for key_before, key_after in rounds:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, item in left.items():
            waiting[key_before(item)].append(index)
        waiting.pop(None, None)
        for index, item in enumerate(after):
            if index not in partners and (found := waiting.get(key_after(item))):
                partners[index] = left.pop(found.popleft())
    yield from ((partners.get(index), item) for index, item in enumerate(after))
    yield from ((item, None) for item in left.values())


def _change(before: object, after: object, differs: list[str]) -> str:
    return "added" if before is None else "removed" if after is None else "changed" if differs else "same"


def _differing(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [key for key in before | after if not is_same(before.get(key, ABSENT), after.get(key, ABSENT))]


def _calls(before: RunDocument, after: RunDocument) -> Iterator[dict[str, Any]]:
    def label(call: CallState) -> Hashable:
        return call.kind, call.label

    # Calls that share a label start in any order, so those that were asked the same are paired first.
    def task(call: CallState) -> Hashable:
        return label(call), call.key.partition("#")[0]

    for old, new in _paired(before.state.current, after.state.current, [(task, task), (label, label)]):
        differs = _differing(_work(before, old), _work(after, new)) if old and new else []
        either = new or old
        assert either
        yield {
            "label": either.label,
            "kind": either.kind,
            "change": _change(old, new, differs),
            "differs": differs,
            "before": _call(old),
            "after": _call(new),
        }


def _work(run: RunDocument, call: CallState) -> dict[str, Any]:
    facts = run.call(call)
    return {key: facts[key] for key in ("status", "model", "prompt", "options", "result", "error")}


def _call(call: CallState | None) -> dict[str, Any] | None:
    if call is None:
        return None
    facts = {key: getattr(call, key) for key in ("id", "status", "model", "via", "cost")}
    return {**facts, "seconds": call_seconds(call)}


def _findings_of(result: Any) -> list[_Finding] | None:
    """None unless each can be told from the others."""
    items = result.get("findings") if isinstance(result, dict) else None
    if isinstance(items, list) and all(
        isinstance(one, dict) and (_id(one) or title_of(one)) for one in items
    ):
        return items
    return None


def _id(finding: _Finding) -> str | None:
    return as_text(finding.get("id")) or None


def title_of(finding: _Finding) -> str:
    return as_text(finding.get("title") or finding.get("claim"))


def path_of(finding: _Finding) -> str:
    return as_text(finding.get("path") or finding.get("file"))


def _findings(before: list[_Finding], after: list[_Finding]) -> Iterator[dict[str, Any]]:
    def words(finding: _Finding) -> Hashable:
        return (title_of(finding), path_of(finding)) if title_of(finding) else None

    # Two ids that differ are two findings, whatever their titles.
    def words_if_no_id(finding: _Finding) -> Hashable:
        return None if _id(finding) else words(finding)

    for old, new in _paired(before, after, [(_id, _id), (words_if_no_id, words), (words, words_if_no_id)]):
        differs = _differing(old, new) if old and new else []
        yield {
            "id": (new or {}).get("id", (old or {}).get("id")),
            "change": _change(old, new, differs),
            "differs": differs,
            "before": old,
            "after": new,
        }
