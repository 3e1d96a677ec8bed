"""Invents a value that fits a JSON Schema."""

import random
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft7Validator, Draft202012Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from flowrun.models.simulated.invent_scalars import invent_number, invent_string, matches, sample_pattern

Schema = dict[str, Any]

_TRIES = 40
_EFFORT = 20_000
# Past this depth, or this many values, only what is required is made. So a recursive schema ends.
_MINIMAL_DEPTH = 6
_MINIMAL_VALUES = 500
_DEEPEST = 40
# A value for a schema with one of these is a guess, and is validated.
_GUESSED = {
    *("oneOf", "anyOf", "allOf", "not", "if", "contains", "pattern", "multipleOf", "uniqueItems"),
    *("dependencies", "dependentRequired", "dependentSchemas", "propertyNames", "patternProperties"),
    *("unevaluatedProperties", "unevaluatedItems"),
}
_TYPE_HINTS = {
    "object": ("properties", "required", "additionalProperties", "patternProperties", "minProperties"),
    "array": ("items", "prefixItems", "minItems", "contains"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def invent(schema: Schema, chance: random.Random) -> Any:
    """Gives its last guess for a schema that it cannot satisfy, so the caller still validates."""
    return _Inventor(schema, chance).value(schema, "", 0)


class _Inventor:
    def __init__(self, root: Schema, chance: random.Random) -> None:
        self._root = root
        self._chance = chance
        self._effort = _EFFORT
        self._made = 0
        self._spread = 1

    def value(self, schema: Any, name: str, depth: int) -> Any:
        self._effort -= 1
        if depth > _DEEPEST or self._effort < 0:
            return None
        schema = schema if isinstance(schema, dict) else {}
        made = self._made + 1
        for _ in range(_TRIES):
            self._made = made
            flat = self._flatten(schema, depth)
            value = self._make(flat, name, depth)
            sure = _GUESSED.isdisjoint(flat) and (value is not None or flat.get("nullable") is True)
            if sure or self._effort < 0 or self._fits(schema, value):
                break
        return value

    def _is_minimal(self, depth: int) -> bool:
        return depth > _MINIMAL_DEPTH or self._made > _MINIMAL_VALUES

    def _flatten(self, schema: Schema, depth: int) -> Schema:
        """One way to satisfy the schema, with its references and choices folded in."""
        self._effort -= 1
        parts = [self._target(schema["$ref"])] if isinstance(schema.get("$ref"), str) else []
        parts += schema.get("allOf", ())
        for options in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            parts.append(self._choose(options, depth))
        if "if" in schema:
            taken = self._chance.random() < 0.5
            parts += [schema["if"], schema.get("then")] if taken else [schema.get("else")]
        if parts and schema.keys() - {"description", "title"} == {"anyOf"}:
            # Whatever fits the chosen branch fits, so there is nothing to validate.
            schema = {key: value for key, value in schema.items() if key != "anyOf"}
        for part in parts:
            if isinstance(part, dict) and depth < _DEEPEST and self._effort > 0:
                schema = _merge(schema, self._flatten(part, depth + 1))
        return schema

    def _choose(self, options: list[Any], depth: int) -> Any:
        if self._is_minimal(depth):
            options = [option for option in options if "$ref" not in str(option)] or options
        weights = [0.2 if option == {"type": "null"} else 1 for option in options]
        return self._chance.choices(options, weights)[0]

    def _target(self, reference: str) -> Any:
        fragment = reference.partition("#")[2]
        if fragment and not fragment.startswith("/"):
            return _anchored(self._root, unquote(fragment))
        try:
            return Resource.opaque(self._root).pointer(fragment, Registry().resolver()).contents
        except (Unresolvable, ValueError, TypeError):
            return {}

    def _make(self, schema: Schema, name: str, depth: int) -> Any:
        if "const" in schema:
            return schema["const"]
        if options := schema.get("enum"):
            limits = {key: value for key, value in schema.items() if key not in ("enum", "description")}
            if limits != {"type": "string"} or not all(isinstance(option, str) for option in options):
                options = [option for option in options if self._fits(limits, option)] or options
            return self._chance.choice(options)
        match self._type(schema, depth):
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, name, depth)
            case "boolean":
                return self._chance.random() < 0.5
            case "integer" | "number" as kind:
                return invent_number(schema, name, self._chance, whole=kind == "integer", spread=self._spread)
            case "null":
                return None
        return invent_string(schema, name, self._chance)

    def _type(self, schema: Schema, depth: int) -> str:
        hinted = (kind for kind, hints in _TYPE_HINTS.items() if any(hint in schema for hint in hints))
        kinds = _listed(schema.get("type") or next(hinted, "string"))
        nullable = "null" in kinds or schema.get("nullable") is True
        if nullable and (self._is_minimal(depth) or self._chance.random() < 0.15):
            return "null"
        return str(self._chance.choice([kind for kind in kinds if kind != "null"] or kinds))

    def _object(self, schema: Schema, depth: int) -> dict[str, Any]:
        declared, required = schema.get("properties", {}), schema.get("required", [])
        optional = [key for key, inner in declared.items() if key not in required and inner is not False]
        if self._is_minimal(depth):
            optional = optional[: schema.get("minProperties", 0)]
        elif any(key in schema for key in ("oneOf", "not", "if")):
            # A property too many may match a second branch.
            keep = self._chance.choice((0, 0.5, 1))
            optional = [key for key in optional if self._chance.random() < keep]
        keys = [*required, *optional]
        is_map = not declared and not required and not self._is_minimal(depth)
        wanted = max(schema.get("minProperties", 0), 2 if is_map else 0)
        if schema.get("additionalProperties") is not False or "patternProperties" in schema:
            keys += [self._key(schema, index, depth) for index in range(len(keys), min(wanted, _EFFORT))]
        keys = keys[: schema.get("maxProperties")]
        ordered = dict.fromkeys([*(key for key in declared if key in keys), *keys])
        return {key: self.value(_property(schema, key), key, depth + 1) for key in ordered}

    def _key(self, schema: Schema, index: int, depth: int) -> str:
        if patterns := schema.get("patternProperties"):
            return sample_pattern(self._chance.choice(list(patterns)), self._chance)
        if isinstance(names := schema.get("propertyNames"), dict):
            return str(self.value({"type": "string", **names}, "key", depth + 1))
        return f"simulated-{index + 1}"

    def _array(self, schema: Schema, name: str, depth: int) -> list[Any]:
        leading, rest = schema.get("prefixItems", []), schema.get("items", {})
        if isinstance(rest, list):
            leading, rest = rest, schema.get("additionalItems", {})
        fewest, most = (2, 3) if depth < 2 else (1, 2)
        usual = 0 if self._is_minimal(depth) else self._chance.randint(fewest, most)
        contained = schema.get("minContains", 1) if "contains" in schema else 0
        size: int = max(len(leading) + contained or usual, schema.get("minItems", 0))
        size = int(min(size, schema.get("maxItems", _EFFORT), len(leading) if rest is False else _EFFORT))
        containing = {"allOf": [rest, schema.get("contains")]}
        shapes = [*leading, *[containing] * contained, *[rest] * size][:size]
        if not schema.get("uniqueItems"):
            return [self.value(shape, name, depth + 1) for shape in shapes]
        self._spread = max(self._spread, 2 * size)
        items: list[Any] = []
        for shape in shapes:
            guesses = (self.value(shape, name, depth + 1) for _ in range(_TRIES))
            items += islice((guess for guess in guesses if guess not in items), 1)
        return items

    def _fits(self, schema: Schema, value: Any) -> bool:
        self._effort -= 10
        for validator in self._validators:
            try:
                return bool(validator.evolve(schema=schema).is_valid(value))
            except Exception:
                # Another draft's keywords, or a pattern that only JavaScript reads.
                continue
        return True

    @cached_property
    def _validators(self) -> list[Any]:
        # An empty registry fetches no remote reference.
        return [draft(self._root, registry=Registry()) for draft in (Draft202012Validator, Draft7Validator)]


def _property(schema: Schema, key: str) -> Any:
    if key in schema.get("properties", {}):
        return schema["properties"][key]
    for pattern, inner in schema.get("patternProperties", {}).items():
        if matches(pattern, key):
            return inner
    return schema.get("additionalProperties", {})


def _merge(first: Schema, second: Schema) -> Schema:
    merged = {**second, **first}
    for key in first.keys() & second.keys():
        ours, theirs = first[key], second[key]
        if key == "properties":
            both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
            merged[key] = {**ours, **theirs, **both}
        elif key == "required":
            merged[key] = list(dict.fromkeys([*ours, *theirs]))
        elif key == "items" and isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = {"allOf": [ours, theirs]}
        elif key in ("type", "enum"):
            merged[key] = [one for one in _listed(ours) if one in _listed(theirs)] or (
                "integer" if key == "type" else ours
            )
        elif key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS):
            merged[key] = (max if key in _LOWER_BOUNDS else min)(ours, theirs)
    return merged


def _anchored(part: Any, anchor: str) -> Any:
    if isinstance(part, dict) and (part.get("$anchor") == anchor or part.get("$id") == f"#{anchor}"):
        return part
    inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return next(filter(None, (_anchored(one, anchor) for one in inner)), None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
