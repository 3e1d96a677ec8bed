"""A script's own JSON Schema: checking it, showing it to a model, and validating against it."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator, Sized
from typing import Any, cast

import regex
from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, DRAFT202012

from flowrun.core.errors import CallRejected
from flowrun.core.text import shorten

Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError] | None]

PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
"""Claude's API refuses a whole request if a tool has a parameter with any other name."""

_OLD_DRAFTS = ("draft-07", "draft-06", "draft-04")
_NOT_AT_TOP = ("anyOf", "oneOf", "allOf", "$ref")
# The two halves of a keyword such as maxItems.
_BOUNDS = {"min": "at least", "max": "at most"}
_COUNTED = {
    "Length": ("character", "characters"),
    "Items": ("item", "items"),
    "Properties": ("property", "properties"),
}


class ResultSchema:
    def __init__(self, schema: Any) -> None:
        """Raises CallRejected if the schema is malformed."""
        if not isinstance(schema, dict | bool):
            raise CallRejected(f"invalid schema: it must be an object, not {shorten(repr(schema), 60)}")
        self.schema: dict[str, Any] = schema if isinstance(schema, dict) else {} if schema else {"not": {}}
        # With $schema left in, a `$ref: "#"` would switch to the stock validator and lose `nullable`.
        body = {key: value for key, value in self.schema.items() if key != "$schema"}
        draft = _draft_of(body, str(self.schema.get("$schema")))
        resource = (DRAFT7 if draft is Draft7Validator else DRAFT202012).create_resource(body)
        _check_parts(resource, Registry().resolver_with_root(resource))
        self._validator = _extended(draft)(body, registry=Registry())

        describes_object = body.get("type", "object" if "properties" in body else None) == "object"
        plain_names = all(map(PARAMETER_NAME.fullmatch, body.get("properties", ())))
        self.wrapped = not (describes_object and plain_names) or any(key in body for key in _NOT_AT_TOP)
        """A tool's input must be a plain object, so any other result travels as `{value}`."""

    @functools.cached_property
    def tool_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = _with_new_tuples(self.schema)
        if not self.wrapped:
            return schema if "type" in schema else {"type": "object", **schema}
        shared: dict[str, Any] = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        value = {key: item for key, item in schema.items() if key not in shared and key != "$schema"}
        wrapper: dict[str, Any] = {
            "type": "object",
            "properties": {"value": value},
            "required": ["value"],
            **shared,
        }
        return dict(_rebased(wrapper))

    def errors(self, value: Any) -> list[ValidationError]:
        try:
            return list(self._validator.iter_errors(value))
        except RecursionError:
            raise CallRejected("invalid schema: a $ref leads back to itself without end") from None
        except (Unresolvable, re.error) as error:
            raise CallRejected(f"invalid schema: {shorten(str(error), 200)}") from None

    def problems(self, value: Any) -> list[str]:
        """Every violation, by path."""
        return [describe(error) for error in self.errors(value)]


@functools.lru_cache(maxsize=256)
def schema_of(text: str) -> ResultSchema:
    """From JSON text. Remembered, since checking a schema costs as much as several agents."""
    return ResultSchema(json.loads(text))


def describe(error: ValidationError) -> str:
    if error.context:
        error = best_match([error])
    keyword = str(error.validator)
    if (bound := _BOUNDS.get(keyword[:3])) and (nouns := _COUNTED.get(keyword[3:])):
        size = len(cast(Sized, error.instance))
        wanted = f"{bound} {error.validator_value}"
        return f"{error.json_path}: has {size} {nouns[size != 1]}, and must have {wanted}"
    # The message begins with the whole value, which may be pages long.
    shown = repr(error.instance)
    message = shorten(error.message.replace(shown, shorten(shown, 80), 1), 400)
    return f"{error.json_path}: {message}{_swallowed(error)}"


def _swallowed(error: ValidationError) -> str:
    """A model that fails to close one field writes the next into its text, and does not see that."""
    if error.validator != "required" or not isinstance(error.instance, dict):
        return ""
    name = next(one for one in cast(list[str], error.validator_value) if error.message.startswith(repr(one)))
    opening = re.compile(r"""<[\w:]*parameter name=["']{0}["']>|<{0}>|"{0}"\s*:""".format(re.escape(name)))
    for key, value in error.instance.items():
        if isinstance(value, str) and (found := opening.search(value)):
            return (
                f'. It was swallowed by "{key}", whose text goes on with {found[0]}. '
                f'End "{key}" before that, and give "{name}" as a field of its own'
            )
    return ""


def _with_new_tuples(part: Any) -> Any:
    """The API reads a tool's schema as 2020-12, in which draft 7's list under `items` is an error."""
    if isinstance(part, list):
        return [_with_new_tuples(item) for item in part]
    if not isinstance(part, dict):
        return part
    is_tuple = isinstance(part.get("items"), list) and "array" in part.get("type", "array")
    names = {"items": "prefixItems", "additionalItems": "items"} if is_tuple else {}
    return {
        names.get(key, key): item
        if key in ("enum", "const", "default", "examples")
        else _with_new_tuples(item)
        for key, item in part.items()
    }


def _rebased(part: Any) -> Any:
    """With references to the old root pointed at its place in the wrapper."""
    if isinstance(part, list):
        return [_rebased(item) for item in part]
    if not isinstance(part, dict):
        return part
    moved = {key: _rebased(item) for key, item in part.items()}
    if isinstance(target := part.get("$ref"), str):
        moved["$ref"] = regex.sub(r"^#(?=$|/(?!\$defs/|definitions/))", "#/properties/value", target)
    return moved


def _draft_of(schema: dict[str, Any], declared: str) -> Any:
    drafts: list[Any] = [Draft202012Validator, Draft7Validator]
    if any(name in declared for name in _OLD_DRAFTS):
        drafts.reverse()
    faults = []
    for draft in drafts:
        try:
            # Patterns are JavaScript's, which the stock format check would misjudge.
            draft.check_schema(schema, format_checker=None)
        except SchemaError as error:
            faults.append(error)
        else:
            return draft
    raise CallRejected(f"invalid schema: {describe(faults[0])}")  # type: ignore[arg-type]


def _check_parts(resource: Resource[Any], resolver: Any) -> None:
    part = resource.contents
    if not isinstance(part, dict):
        return
    if isinstance(target := part.get("$ref", part.get("$dynamicRef")), str):
        try:
            resolver.lookup(target)
        except (Unresolvable, ValueError):
            why = "is not in the schema" if target.startswith("#") else "is remote, which is refused"
            raise CallRejected(f'invalid schema: $ref "{target}" {why}') from None
    try:
        _compile(part.get("pattern", ""))
        # The validator matches property names itself, with Python's narrower syntax.
        for source in part.get("patternProperties", ()):
            re.compile(source)
    except (regex.error, re.error) as error:
        raise CallRejected(f"invalid schema: a pattern cannot be used: {error}") from None
    for inner in resource.subresources():
        _check_parts(inner, resolver.in_subresource(inner))


def _compile(source: str) -> "regex.Pattern[str]":
    """As JavaScript reads it: `$` is the very end, and `\\d` and `\\w` are ASCII."""
    source = regex.sub(r"(?<!\\)\$$", r"\\Z", source).replace("[^]", r"[\s\S]")
    return regex.compile(source, 0 if "\\p{" in source.lower() else regex.ASCII)


def _pattern(validator: Any, source: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    # regress is truer to JavaScript, but has no timeout and holds the GIL, so one match could stall a run.
    with contextlib.suppress(TimeoutError):
        if not isinstance(instance, str) or _compile(source).search(instance, timeout=0.2):
            return
    yield ValidationError(f"{instance!r} does not match {source!r}")


def _nullable(keyword: Keyword) -> Keyword:
    def check(validator: Any, value: Any, instance: Any, schema: Any) -> Iterator[ValidationError] | None:
        if instance is None and schema.get("nullable") is True:
            return None
        return keyword(validator, value, instance, schema)

    return check


@functools.cache
def _extended(draft: Any) -> Any:
    keywords = {"dependencies": Draft7Validator.VALIDATORS["dependencies"], **draft.VALIDATORS}
    keywords["pattern"] = _pattern
    for name in ("type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"):
        keywords[name] = _nullable(keywords[name])
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
