"""Which kinds of citation an agent is offered: those that its schema has room for and its tools can back."""

import copy
from collections.abc import Collection, Iterator
from typing import Any

_NEEDS = {
    "path": ("Read", "Grep", "Glob", "Bash"),
    "line": ("Read", "Grep", "Bash"),
    "command": ("Bash",),
    "code": ("Bash",),
    "url": ("WebFetch",),
    "absent": ("Read", "Grep", "Glob", "Bash"),
    "screenshot": ("Screenshot",),
}
_REF = {"type": "string", "description": "The id under the result of one of your tool calls, such as t1."}


def offer(schema: dict[str, Any], tools: Collection[str]) -> tuple[dict[str, Any], set[str]]:
    """The schema as the agent is shown it, and the fields of a citation that it can use."""
    schema = copy.deepcopy(schema)
    usable = {name for name, needs in _NEEDS.items() if not set(needs).isdisjoint(tools)}
    takes_ref = bool(tools)
    for item in _citation_schemas(schema):
        required, fields = item.get("required", []), item.get("properties", {})
        for name in _NEEDS.keys() - usable - set(required):
            fields.pop(name, None)
        if "ref" in fields:
            continue
        if required or item.get("additionalProperties") is False:
            takes_ref = False
        elif fields and tools:
            item["properties"] = {"ref": _REF, **fields}
    return schema, usable | ({"ref"} if takes_ref else set())


def wants_attachments(schema: dict[str, Any]) -> bool:
    """A script that puts `ref` in its schema gets the attachments on citations of the other kinds too."""
    return any("ref" in item.get("properties", {}) for item in _citation_schemas(schema))


def _citation_schemas(part: Any) -> Iterator[dict[str, Any]]:
    match part:
        case {"evidence": {"items": dict(item)}} if isinstance(item.get("properties", {}), dict):
            yield item
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _citation_schemas(inner)
