"""A workflow's `args`: from the command line, and checked against `meta.args`."""

import contextlib
import copy
import difflib
import enum
import json
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.text import (
    decode,
    did_you_mean,
    parse_json,
    plain_data,
    printable,
    read_text,
    shorten,
    well_formed,
)
from flowrun.definitions.workflows.syntax import shown_path
from flowrun.script.loader import Workflow


class _Absent(enum.Enum):
    ABSENT = "absent"


ABSENT: Final = _Absent.ABSENT
"""No args were given: the script sees `undefined`."""

_MAX_FILE_BYTES = 64 << 20
_MAX_INPUT_BYTES = 8 << 20
_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")


def build_args(
    workflow: Workflow, *, text: Sequence[str], json_args: str | None, pairs: Sequence[str]
) -> Any:
    """`-a` overrides `--args`, key by key. Raises UsageError."""
    schema = workflow.meta.args or {}
    value = ABSENT if json_args is None else _read_json(json_args, "--args")
    if pairs:
        if value is not ABSENT and not isinstance(value, dict):
            raise UsageError("-a sets a key of an object, but --args is not an object. Use one of them")
        value = ({} if value is ABSENT else value) | _from_pairs(pairs, schema)
    if text:
        text = _with_standard_input(text)
        first = next(iter(_properties(schema)), None)
        if value is ABSENT:
            value = _from_text(text, schema)
        elif first is None or not isinstance(value, dict):
            raise UsageError(
                f"{workflow.name} declares no named arguments. Give it TEXT or else --args and -a, not both"
            )
        elif first in value:
            raise UsageError(f'TEXT fills "{first}", which is also given by name. Give it once')
        else:
            value |= _from_text(text, schema)
    return check_args(workflow, value)


def check_args(workflow: Workflow, value: Any) -> Any:
    """The value with its defaults filled in. Raises UsageError."""
    try:
        value = value if value is ABSENT else plain_data(value)
    except ValueError as error:
        raise UsageError(f"the args of {workflow.name} are not valid: {error}") from None
    schema = workflow.meta.args
    if schema is None:
        return value
    from flowrun.core.schemas import schema_of

    try:
        validator = schema_of(json.dumps(schema))
        if isinstance(value, str) and _properties(schema) and "string" not in _types(schema):
            value = _from_text([value], schema)
        if value is ABSENT:
            value = schema.get("default", {} if _properties(schema) or "object" in _types(schema) else ABSENT)
        if value is ABSENT:
            return value
        value = _with_defaults(copy.deepcopy(value), schema)
        problems = validator.problems(value)
    except CallRejected as error:
        raise UsageError(f"{shown_path(workflow.path)}  meta.args: {error}") from None
    if problems:
        listed = "".join(f"\n  args{problem.removeprefix('$')}" for problem in problems[:10])
        raise UsageError(f"wrong arguments for {workflow.name}:{listed}\n\n{_listing(schema)}".rstrip())
    return value


def json_given_as_text(workflow: Workflow, args: Any) -> str | None:
    """A warning, if JSON that was likely meant as the args has reached the script as one string."""
    schema = workflow.meta.args
    names = _properties(schema or {})
    text = args.get(next(iter(names))) if names and isinstance(args, dict) else args
    try:
        meant = parse_json(text) if isinstance(text, str) else None
    except ValueError:
        return None
    fits = isinstance(meant, dict) and bool(meant.keys() & names.keys())
    if fits or (schema is None and isinstance(meant, dict | list)):
        return "TEXT reaches the script as one string, though it reads as JSON. To pass its value, use --args"
    return None


def describe_args(workflow: Workflow) -> str:
    meta = workflow.meta
    head = [f"{workflow.name}  ({shown_path(workflow.path)})"]
    head += [textwrap.fill(part, 78) for part in (meta.description, meta.when_to_use) if part]
    if meta.phases:
        head.append(textwrap.fill("Phases: " + ", ".join(meta.phases), 78))
    untyped = "It declares no arguments. TEXT, --args and -a reach it as `args`."
    return printable("\n\n".join([*head, untyped if meta.args is None else _listing(meta.args)]))


def _listing(schema: dict[str, Any]) -> str:
    properties = _properties(schema)
    if not properties:
        return f"Arguments (TEXT or --args): {_summary(schema, required=False)}\n{_about(schema)}".rstrip()
    lines = ["Arguments (-a KEY=VALUE or --args JSON):"]
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    for index, (name, part) in enumerate(properties.items()):
        summary = _summary(part, required=name in required and "default" not in part)
        lines += [f"  {name}  {summary}{'' if index else '; TEXT fills it'}", _about(part)]
    return "\n".join(filter(None, lines))


def _about(schema: dict[str, Any]) -> str:
    return textwrap.indent(textwrap.fill(str(schema.get("description", "")), 72), " " * 6)


def _summary(schema: dict[str, Any], *, required: bool) -> str:
    choices = schema.get("enum")
    types = " or ".join(_types(schema)) or "any"
    kind = " | ".join(map(str, choices)) if isinstance(choices, list) else types
    if kind == "array" and (items := _types(_items(schema))):
        kind = f"list of {' or '.join(items)}"
    if "default" in schema:
        return f"{kind}; default {shorten(json.dumps(schema['default'], ensure_ascii=False), 60)}"
    return f"{kind}; required" if required else kind


def _with_standard_input(text: Sequence[str]) -> Sequence[str]:
    """A `-` becomes what was piped in. The run keeps that with its args, so a resume reads nothing."""
    if "-" not in text:
        return text
    if text.count("-") > 1:
        raise UsageError("- stands for standard input, which can be read only once. Give it once")
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1) if sys.stdin else b""
    if len(data) > _MAX_INPUT_BYTES:
        raise UsageError(f"standard input is larger than the limit of {_MAX_INPUT_BYTES >> 20} MiB")
    if "\0" in (piped := decode(data)):
        raise UsageError("standard input is not text. Save a spreadsheet as CSV, and pipe that in")
    return [piped if word == "-" else word for word in text]


def _read_json(given: str, option: str) -> Any:
    from_file = given.startswith("@")
    text = read_text(Path(os.path.expanduser(given[1:])), limit=_MAX_FILE_BYTES) if from_file else given
    try:
        return parse_json(text)
    except ValueError as error:
        advice = "" if from_file else ". Plain text goes without --args, and a file as --args @FILE"
        cause = "it is empty" if from_file and not text.strip() else error
        raise UsageError(
            f"{option} {given if from_file else 'value'} is not valid JSON: {cause}{advice}"
        ) from None


def _from_pairs(pairs: Sequence[str], schema: dict[str, Any]) -> dict[str, Any]:
    properties = _properties(schema)
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = well_formed(pair).partition("=")
        if not key or not equals:
            raise UsageError(f'-a takes KEY=VALUE, not "{shorten(pair, 60)}"')
        # The schema may allow other keys, but a misspelt one would leave a default in force unnoticed.
        similar = difflib.get_close_matches(key.casefold(), map(str.casefold, properties), n=1, cutoff=0.8)
        if similar and key not in properties:
            raise UsageError(f'-a: there is no argument "{key}".{did_you_mean(key, properties)}')
        types = _types(part := properties.get(key, {}))
        names_file = text.startswith("@") and "object" in types and "string" not in types
        value = _read_json(text, f"-a {key}:") if names_file else _typed(text, part)
        if isinstance(values.get(key), list) and isinstance(value, list):
            value = values[key] + value
        values[key] = value
    return values


def _from_text(text: Sequence[str], schema: dict[str, Any]) -> Any:
    if properties := _properties(schema):
        name, first = next(iter(properties.items()))
        return {name: _from_text(text, {**first, "properties": None})}
    types = _types(schema)
    if "array" in types and (len(text) > 1 or "string" not in types):
        return [_typed_text(word, _items(schema)) for word in text]
    return _typed_text(" ".join(text), schema)


def _typed_text(text: str, schema: dict[str, Any]) -> Any:
    types = _types(schema)
    return _typed(text, schema) if types and "string" not in types else text


def _typed(text: str, schema: dict[str, Any]) -> Any:
    """What `text` means as this schema's value. Text that fits no type is left for validation to report."""
    types = _types(schema)
    try:
        parsed = parse_json(text)
    except ValueError:
        parsed = text
    if isinstance(parsed, list | dict):
        if not types or ("array" if isinstance(parsed, list) else "object") in types:
            return parsed
    elif not types:
        # A version such as 1.10, or an id too long for JavaScript's numbers, must not lose digits.
        is_number = isinstance(parsed, int | float)
        return parsed if not is_number or (json.dumps(parsed) == text and abs(parsed) < 2**53) else text
    if "string" in types:
        return text
    if "array" in types:
        items = _items(schema)
        words = [word.strip() for word in text.split(",")] if _is_several(text, items) else [text]
        return [_typed_text(word, items) for word in words] if text else []
    if "boolean" in types and text.lower() in _TRUE + _FALSE and not (text.isdecimal() and len(types) > 1):
        return text.lower() in _TRUE
    return parsed


def _is_several(text: str, items: dict[str, Any]) -> bool:
    """Commas divide items only where the whole text cannot be one."""
    if isinstance(pattern := items.get("pattern"), str):
        with contextlib.suppress(re.error):
            return not re.search(pattern, text)
    types = {*_types(items)}
    return "enum" in items or (bool(types) and types <= {"integer", "number", "boolean"})


def _with_defaults(value: Any, schema: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_with_defaults(item, _items(schema)) for item in value]
    if isinstance(value, dict):
        for name, part in _properties(schema).items():
            if name not in value and "default" in part:
                value[name] = copy.deepcopy(part["default"])
            if name in value:
                value[name] = _with_defaults(value[name], part)
    return value


def _properties(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    given = schema.get("properties")
    return {name: _schema(part) for name, part in given.items()} if isinstance(given, dict) else {}


def _items(schema: dict[str, Any]) -> dict[str, Any]:
    return _schema(schema.get("items"))


def _schema(part: Any) -> dict[str, Any]:
    return part if isinstance(part, dict) else {}


def _types(schema: dict[str, Any]) -> list[str]:
    match schema:
        case {"type": str(one)}:
            return [one]
        case {"type": list(several)}:
            return [str(one) for one in several]
        case {"anyOf": list(options)} | {"oneOf": list(options)}:
            return list(dict.fromkeys(kind for option in options for kind in _types(_schema(option))))
        case {"enum": list(choices)} if all(isinstance(choice, str) for choice in choices):
            return ["string"]
    return []
