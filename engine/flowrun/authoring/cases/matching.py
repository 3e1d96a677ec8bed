"""Comparing what a case expects with what happened. Each function gives what is wrong, if anything."""

import difflib
import json
import textwrap
from typing import Any

from flowrun.core.text import clip

_SHOWN_CHARACTERS = 3000
_SHOWN_LINES = 80


def text_problems(what: str, expected: str | dict[str, Any], actual: str) -> list[str]:
    """`expected` is the exact text, or `contains` and `lacks`."""
    if isinstance(expected, str):
        return [] if expected == actual else [_diff(what, expected, actual)]
    if not (faults := _faults(expected, actual)):
        return []
    return [f"{what} {' and '.join(faults)}. It is:\n{excerpt(actual)}"]


def value_problems(what: str, expected: Any, actual: Any, *, partial: bool = False) -> list[str]:
    wanted, got = _json(expected), _json(_as_far_as(expected, actual) if partial else actual)
    return [] if wanted == got else [_diff(what, wanted, got)]


def excerpt(text: str) -> str:
    return textwrap.indent(clip(text, _SHOWN_CHARACTERS).rstrip("\n") or "(empty)", "| ", lambda line: True)


def _faults(expected: dict[str, Any], actual: str) -> list[str]:
    missing = [
        f"does not contain {piece!r}" for piece in _pieces(expected, "contains") if piece not in actual
    ]
    return missing + [f"contains {piece!r}" for piece in _pieces(expected, "lacks") if piece in actual]


def _pieces(expected: dict[str, Any], key: str) -> list[Any]:
    given = expected.get(key, [])
    return given if isinstance(given, list) else [given]


def _describes_text(expected: Any) -> bool:
    if not isinstance(expected, dict) or not expected.keys() <= {"contains", "lacks"}:
        return False
    pieces = _pieces(expected, "contains") + _pieces(expected, "lacks")
    return bool(pieces) and all(isinstance(piece, str) and piece for piece in pieces)


def _as_far_as(expected: Any, actual: Any) -> Any:
    """`actual`, cut down to what `expected` speaks of, so that the two are equal if it fits."""
    if isinstance(actual, str) and _describes_text(expected):
        return actual if _faults(expected, actual) else expected
    if isinstance(expected, dict) and isinstance(actual, dict):
        keys = [key for key in expected if key in actual or expected[key] is None]
        return {key: _as_far_as(expected[key], actual.get(key)) for key in keys}
    if isinstance(expected, list) and isinstance(actual, list):
        return [*map(_as_far_as, expected, actual), *actual[len(expected) :]]
    return actual


def _json(value: Any) -> str:
    """Compared as text, since in Python true equals 1. JavaScript has no 1.0 apart from 1."""
    whole = json.loads(
        json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)) % 1 == 0 else n
    )
    return json.dumps(whole, indent=2, sort_keys=True, ensure_ascii=False)


def _diff(what: str, expected: str, actual: str) -> str:
    if expected.split() == actual.split():
        expected, actual = repr(expected), repr(actual)
    lines = list(difflib.unified_diff(expected.split("\n"), actual.split("\n"), lineterm="", n=4))[3:]
    rest = [f"[{len(lines) - _SHOWN_LINES:,} more lines]"] if len(lines) > _SHOWN_LINES else []
    body = ["[…]" if line.startswith("@@") else line[:_SHOWN_CHARACTERS] for line in lines[:_SHOWN_LINES]]
    return "\n".join([f"{what} differs (- expected, + actual):", *body, *rest])
