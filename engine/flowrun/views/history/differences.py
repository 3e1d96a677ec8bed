"""How two JSON values, or two texts, differ."""

import difflib
import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

ABSENT: Any = object()
# difflib's time can grow with the square of the lines.
_MOST_LINES = 5000


def is_same(before: Any, after: Any) -> bool:
    """Python takes `true` for 1, and JSON does not."""
    if before is ABSENT or after is ABSENT:
        return before is after
    return bool(before == after) and json.dumps(before, sort_keys=True) == json.dumps(after, sort_keys=True)


def changes(before: Any, after: Any, path: str = "") -> Iterator[dict[str, Any]]:
    """Each has a `path` as jq writes it, and `before` and `after` where there is a value."""
    if is_same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            name = (
                key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
            )
            yield from changes(before.get(key, ABSENT), after.get(key, ABSENT), f"{path}.{name}")
    elif isinstance(before, list) and isinstance(after, list):
        # So that one new item does not make all those after it differ.
        tail = _shared(before[::-1], after[::-1])
        pairs = zip_longest(before[: len(before) - tail], after[: len(after) - tail], fillvalue=ABSENT)
        for index, (old, new) in enumerate(pairs):
            yield from changes(old, new, f"{path or '.'}[{index}]")
    else:
        sides = {"before": before, "after": after}
        yield {"path": path or ".", **{side: value for side, value in sides.items() if value is not ABSENT}}


def _shared(before: list[Any], after: list[Any]) -> int:
    pairs = enumerate(zip(before, after, strict=False))
    return next((index for index, pair in pairs if not is_same(*pair)), min(len(before), len(after)))


def patch(before: str, after: str) -> list[str]:
    """The hunks of a unified diff. Of very long texts, one hunk has all from the first change to the last."""
    old, new = before.split("\n"), after.split("\n")
    if max(len(old), len(new)) <= _MOST_LINES:
        return list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    title = f"@@ -{head + bool(old)},{len(old)} +{head + bool(new)},{len(new)} @@"
    return [title, *(f"-{row}" for row in old), *(f"+{row}" for row in new)] if old or new else []
