"""A caller's own Python function as a tool."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable
from contextlib import nullcontext
from decimal import Decimal
from fractions import Fraction
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from flowrun.core.callers import contained
from flowrun.core.errors import Suspend, ToolError, UsageError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import well_formed
from flowrun.core.tool_results import ToolResult
from flowrun.tools.base import ToolContext

_MAX_OUTPUT = 100_000


class FunctionTool:
    def __init__(self, function: Callable[..., Any], *, name: str | None, read_only: bool) -> None:
        name = name or getattr(function, "__name__", "")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise UsageError(f'"{name}" cannot name a tool. Give one with flowrun.tool(function, name=...)')
        try:
            # Validating against a function calls it, with its arguments in their declared types.
            self._call: TypeAdapter[Any] = TypeAdapter(cast(Any, function))
            schema = json.loads(json.dumps(self._call.json_schema(), default=_plain))
        except PydanticUserError as error:
            raise UsageError(
                f"the parameters of the tool {name} have no JSON form: {error.message}"
            ) from None
        if schema.get("type") != "object":
            raise UsageError(f"the tool {name} must take its parameters by name")
        self.spec = ToolSpec(name=name, description=inspect.getdoc(function) or name, input_schema=schema)
        self.read_only = read_only

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        async with nullcontext() if self.read_only else context.host.effect(None, lasting=True):
            try:
                with contained():
                    value = await asyncio.to_thread(self._call.validate_python, arguments)
                    if inspect.isawaitable(value):
                        value = await value
            except Suspend:
                raise
            except Exception as error:
                raise ToolError(well_formed(f"{type(error).__name__}: {error}")) from None
        text = well_formed(value) if isinstance(value, str) else to_json(value, fallback=str).decode()
        return ToolResult(text=text if len(text) <= _MAX_OUTPUT else f"{text[:_MAX_OUTPUT]}\n[cut short]")


def _plain(value: object) -> object:
    """Pydantic leaves some bounds and examples in a schema as Python values."""
    return float(value) if isinstance(value, Decimal | Fraction) else to_jsonable_python(value, fallback=str)


def tool(function: Callable[..., Any], *, name: str | None = None, read_only: bool = False) -> FunctionTool:
    """Describes a function to agents by its name, docstring and annotations.

    It runs in this process, outside the sandbox, so read-only agents get it only if `read_only` is set.
    """
    return FunctionTool(function, name=name, read_only=read_only)
