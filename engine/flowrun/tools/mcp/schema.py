"""A server's schema for a tool, in a form that every provider takes. The server checks its own input."""

from functools import reduce
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from flowrun.core.schemas import PARAMETER_NAME
from flowrun.core.text import shorten

_Schema = dict[str, Any]

_NOT_AT_TOP = ("allOf", "anyOf", "oneOf", "$ref", "not", "enum")


def plain_object(schema: _Schema) -> _Schema:
    """Raises ValueError for a schema that would have Claude's API refuse the whole request."""
    try:
        merged = _Merger(schema).merge(schema)
    except (Unresolvable, RecursionError, TypeError, AttributeError):
        raise ValueError("its input schema is malformed") from None
    for name in merged["properties"]:
        if not PARAMETER_NAME.fullmatch(name):
            raise ValueError(
                f'its parameter "{shorten(name, 80)}" is not named with up to 64 letters, digits, _, . and -'
            )
    kept = {key: part for key, part in schema.items() if key not in _NOT_AT_TOP}
    return (
        kept | {key: part for key, part in merged.items() if part or key == "properties"} | {"type": "object"}
    )


class _Merger:
    """Gathers the properties of all of a schema's branches, and requires those that every branch requires."""

    def __init__(self, root: _Schema) -> None:
        self._resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
        self._referred: dict[str, _Schema] = {}

    def merge(self, schema: Any) -> _Schema:
        schema = schema if isinstance(schema, dict) else {}
        parts = [{"properties": schema.get("properties") or {}, "required": schema.get("required") or []}]
        parts += map(self.merge, schema.get("allOf") or ())
        if reference := schema.get("$ref"):
            parts.append(self._follow(reference))
        for branches in filter(None, (schema.get("oneOf"), schema.get("anyOf"))):
            parts.append(_either([self.merge(branch) for branch in branches]))
        return reduce(_both, parts)

    def _follow(self, reference: str) -> _Schema:
        if reference not in self._referred:
            # What a circle finds when it comes round.
            self._referred[reference] = self.merge({})
            self._referred[reference] = self.merge(self._resolver.lookup(reference).contents)
        return self._referred[reference]


def _both(first: _Schema, second: _Schema) -> _Schema:
    properties = dict(first["properties"])
    for name, part in second["properties"].items():
        # A branch may narrow a property for itself alone, so the first form that says anything stands.
        if properties.get(name, True) in (True, {}):
            properties[name] = part
    return {
        "properties": properties,
        "required": list(dict.fromkeys([*first["required"], *second["required"]])),
    }


def _either(branches: list[_Schema]) -> _Schema:
    forms: dict[str, list[Any]] = {}
    for branch in branches:
        for name, part in branch["properties"].items():
            if part not in forms.setdefault(name, []):
                forms[name].append(part)
    return {
        "properties": {name: {"anyOf": parts} if parts[1:] else parts[0] for name, parts in forms.items()},
        "required": [
            name for name in branches[0]["required"] if all(name in one["required"] for one in branches)
        ],
    }
