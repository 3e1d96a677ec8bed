"""Turns what a model gave into a valid result, where that loses nothing."""

import copy
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from jsonschema import ValidationError

from flowrun.core.schemas import ResultSchema, describe
from flowrun.core.text import parse_json

_FENCE = re.compile(r"\A```[a-zA-Z]*\s*\n(.*)\n\s*```\Z", re.DOTALL)
_NUMBER = re.compile(r"-?\d+(\.\d*[1-9])?(e[+-]\d{1,3})?")


@dataclass
class Candidate:
    value: Any
    repairs: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Empty if and only if the value is valid."""


def from_tool_input(schema: ResultSchema, given: Any) -> Candidate:
    if not isinstance(given, dict):
        return Candidate(given, problems=["$: the input is not a JSON object"])
    if not schema.wrapped:
        return _best(schema, given)
    if list(given) == ["value"]:
        return _best(schema, given["value"])
    candidate = _best(schema, given)
    if candidate.problems:
        candidate.problems.insert(0, '$: give the result as the only property, "value"')
    return candidate


def from_text(schema: ResultSchema, text: str) -> Candidate | None:
    """None unless the whole text is JSON."""
    try:
        given = parse_json(_FENCE.sub(r"\1", text.strip()))
    except ValueError:
        return None
    candidate = _best(schema, given)
    candidate.repairs.insert(0, "took the final text as JSON")
    return candidate


def _best(schema: ResultSchema, value: Any) -> Candidate:
    candidate = _with_strings_parsed(schema, value)
    if candidate.problems and isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        unwrapped = _with_strings_parsed(schema, inner)
        # A declared property is no needless wrapper: under a loose schema, dropping it would lose data.
        if not unwrapped.problems and not _declares(schema, key, unwrapped.value):
            unwrapped.repairs.insert(0, f'removed the wrapper key "{key}"')
            return unwrapped
    return candidate


def _declares(schema: ResultSchema, key: str, inner: Any) -> bool:
    return key in schema.schema.get("properties", {}) and not (isinstance(inner, dict) and key in inner)


def _with_strings_parsed(schema: ResultSchema, value: Any) -> Candidate:
    repairs: list[str] = []
    while errors := schema.errors(value):
        found = {tuple(error.absolute_path): (error.json_path, parsed) for error, parsed in _parsed(errors)}
        if not found:
            break
        value = copy.deepcopy(value)
        for path, (spelled, parsed) in found.items():
            value = _replaced(value, path, parsed)
            repairs.append(f"parsed the JSON string at {spelled}")
    return Candidate(value, repairs, [describe(error) for error in errors])


def _parsed(errors: Iterable[ValidationError]) -> Iterator[tuple[ValidationError, Any]]:
    """The strings that hold, as JSON, what the schema wants in their place."""
    for error in errors:
        yield from _parsed(error.context or ())
        if error.validator == "type" and isinstance(error.instance, str):
            try:
                parsed = parse_json(error.instance.removeprefix("\ufeff"))
            except ValueError:
                continue
            if any(kind in error.validator_value for kind in _types_of(parsed, error.instance)):  # type: ignore[operator]
                yield error, parsed


def _types_of(parsed: Any, text: str) -> tuple[str, ...]:
    match parsed:
        case list():
            return ("array",)
        case dict():
            return ("object",)
        case bool():
            return ("boolean",)
        # 1.10 may be a version, and a long id has more digits than a script's numbers keep.
        case int() | float() if _NUMBER.fullmatch(text) and Decimal(text) == Decimal(repr(float(text))):
            return ("number", "integer") if parsed == int(parsed) else ("number",)
    return ()


def _replaced(value: Any, path: tuple[str | int, ...], new: Any) -> Any:
    if not path:
        return new
    value[path[0]] = _replaced(value[path[0]], path[1:], new)
    return value
