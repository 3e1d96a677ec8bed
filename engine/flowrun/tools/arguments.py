"""Checks a tool call's arguments against the tool's own schema."""

import asyncio
import contextlib
import importlib
import json
from typing import Any

from flowrun.core.errors import CallRejected, ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import parse_json


class ArgumentChecker:
    def __init__(self) -> None:
        self._loading = asyncio.Lock()
        self._loaded = False

    async def load(self) -> None:
        """Call before the first request: even in a thread, importing the validator holds up open streams."""
        async with self._loading:
            if not self._loaded:
                await asyncio.to_thread(importlib.import_module, "flowrun.core.schemas")
                self._loaded = True

    def check(self, spec: ToolSpec, given: Any) -> dict[str, Any]:
        from flowrun.core.schemas import schema_of

        if not isinstance(given, dict):
            raise ToolError(f"the input of {spec.name} must be an object")
        try:
            schema = schema_of(json.dumps(spec.input_schema))
        except CallRejected:
            # An MCP server with a schema that cannot be used here checks its own input.
            return given
        if not (problems := schema.problems(given)):
            return given
        # Models send null for "none" and "10" for 10.
        properties = spec.input_schema.get("properties", {})
        mended = {
            name: _typed(value, properties.get(name)) for name, value in given.items() if value is not None
        }
        if schema.problems(mended):
            raise ToolError(f"wrong input for {spec.name}: {'; '.join(problems)}")
        return mended


def _typed(value: Any, schema: Any) -> Any:
    if isinstance(value, str) and isinstance(schema, dict) and "string" not in schema.get("type", "string"):
        with contextlib.suppress(ValueError):
            return parse_json(value)
    return value
