"""The names in `flowrun.__all__`."""

import collections.abc
import dataclasses
import inspect
import types
import typing

import pydantic

import flowrun
from tests.released.frozen import SCRIPTS

# Only docs/python.md says which fields of these are public.
_DOCUMENTED = {
    "Request": ("model", "system", "messages", "tools", "effort", "label"),
    "Message": ("role", "content"),
}


def python_names(flow):
    return {name: _describe(name, getattr(flowrun, name)) for name in flowrun.__all__}


def _describe(name, value):
    if inspect.isfunction(value):
        return _signature(value)
    if not inspect.isclass(value):
        return {}
    if issubclass(value, Exception):
        public = [getattr(flowrun, other) for other in flowrun.__all__]
        bases = [base.__name__ for base in value.__mro__[1:] if base in (*public, Exception)]
        return {"caught as": dict.fromkeys(bases, True), "says": str(value("why"))}
    if dataclasses.is_dataclass(value) or issubclass(value, pydantic.BaseModel):
        return _fields(name, value)
    methods = inspect.getmembers(value, inspect.isfunction)
    return {"methods": {key: _signature(method) for key, method in methods if not key.startswith("_")}}


def _fields(name, cls):
    hints, parameters = typing.get_type_hints(cls), inspect.signature(cls).parameters
    if issubclass(cls, pydantic.BaseModel):
        defaults = {
            key: field.get_default(call_default_factory=True)
            for key, field in cls.model_fields.items()
            if not field.is_required()
        }
        parameters = cls.model_fields
    else:
        defaults = {key: one.default for key, one in parameters.items() if one.default is not one.empty}
    fields = {
        key: _type(hints[key]) | (_default(defaults[key]) if key in defaults else {})
        for key in parameters
        if key in _DOCUMENTED.get(name, parameters)
    }
    described = {"fields": fields}
    # Programs only read an Outcome or a FailedCall, so those may gain fields that have no default.
    if name not in ("Outcome", "FailedCall"):
        described["required"] = [key for key in parameters if key not in defaults]
    return described


def _signature(function):
    hints, parameters, required = typing.get_type_hints(function), {}, []
    for position, (name, one) in enumerate(inspect.signature(function).parameters.items()):
        if one.kind is one.VAR_KEYWORD:
            for options in typing.get_args(hints.get(name)):
                parameters |= {key: _type(hint) for key, hint in typing.get_type_hints(options).items()}
            continue
        parameters[name] = _type(hints.get(name, typing.Any))
        if one.kind is not one.KEYWORD_ONLY:
            parameters[name]["position"] = position
        if one.kind is one.POSITIONAL_ONLY:
            parameters[str(position)] = parameters.pop(name)
        elif one.default is one.empty:
            required.append(name)
        else:
            parameters[name] |= _default(one.default)
    return {
        "async": inspect.iscoroutinefunction(function),
        "parameters": parameters,
        "required": required,
        "returns": _type(hints.get("return", typing.Any)),
    }


def _type(hint):
    """A union or a Literal is a list of choices, which may grow."""
    return {"choices": _choices(hint)}


def _choices(hint):
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return [choice for one in inner for choice in _choices(one)]
    if origin is typing.Literal:
        return list(map(repr, inner))
    if origin is collections.abc.Callable:
        return ["Callable"]
    if origin:
        parts = [" | ".join(_choices(one)) for one in inner if one is not ...]
        return [f"{origin.__name__}[{', '.join(parts)}]"]
    # The name of a class that is not public is no promise.
    private = hint.__module__.startswith("flowrun") and hint.__name__ not in flowrun.__all__
    return ["(private)" if private else "None" if hint is types.NoneType else hint.__name__]


def _default(value):
    if isinstance(value, pydantic.BaseModel):
        return {"default": value.model_dump()}
    if isinstance(value, tuple):
        return {"default": list(value)}
    return {"default": value if isinstance(value, str | int | float | list | dict | None) else "(absent)"}


def python_program(flow):
    """A program that uses every hook, with what it is given."""
    events, requests = [], []

    def stock(item: str) -> int:
        """How many are in stock."""
        return len(item)

    class Scripted:
        async def complete(self, request, progress):
            progress()
            requests.append(request)
            if len(requests) == 1:
                use = {"type": "tool_use", "id": "use-1", "name": "count", "input": {"item": "tea"}}
                return flowrun.Reply(
                    content=[use], stop_reason="tool_use", usage=flowrun.Usage(input_tokens=7)
                )
            if len(requests) == 2:
                raise flowrun.Suspend("not now")
            if request.label == "lost":
                raise ValueError("no answer")
            return flowrun.Reply(content=[{"type": "text", "text": "three"}])

    hooks = {
        "models": {"mine": Scripted()},
        "aliases": {"own": "mine"},
        "tools": [flowrun.tool(stock, name="count", read_only=True)],
        "on_event": events.append,
    }
    first = flowrun.run_workflow(SCRIPTS / "program.js", {"item": "tea"}, workspace=flow.workspace, **hooks)
    second = flowrun.resume_workflow(first.id, **hooks)
    last = flowrun.resume_workflow(first.id, answers=["yes"], stale="keep", **hooks)
    request = requests[1]
    [spec] = (one for one in request.tools if one.name == "count")
    return {
        "statuses": [[one.status, one.exit_code] for one in (first, second, last)],
        "result": last.result,
        "failures": [one.label for one in last.failures],
        "input_tokens": last.usage.input_tokens,
        "cost": last.cost,
        "request": {"model": request.model, "effort": request.effort, "label": request.label},
        "messages": [
            [one.role, one.text, [block["type"] for block in one.content]] for one in request.messages
        ],
        "tool": {"description": spec.description, "input_schema": spec.input_schema},
        "events": dict.fromkeys(sorted({event["type"] for event in events} - {"log"}), True),
    }
