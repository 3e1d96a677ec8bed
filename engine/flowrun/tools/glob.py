"""Glob: the files whose paths match a pattern."""

import os
from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.environment.files.view import Missing
from flowrun.tools.base import ToolContext
from flowrun.tools.read import absent

_MAX_PATHS = 300


class Glob:
    spec = ToolSpec(
        name="Glob",
        description="Lists files that match a pattern such as src/**/*.{js,ts}. Skips ignored files.",
        input_schema={
            "type": "object",
            "properties": {"pattern": {"type": "string"}, "path": {"type": "string"}},
            "required": ["pattern"],
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        view, pattern, folder = context.view, arguments["pattern"], arguments.get("path") or ""
        if not pattern.strip():
            raise ToolError("the pattern is empty. For every file, use **/*")
        try:
            if not (await view.existing(folder or ".", "list")).is_folder:
                raise ToolError(f"cannot list {folder}: it is not a folder")
        except Missing as error:
            return absent(error, folder, view)
        paths = await view.glob(pattern, folder)
        if len(paths) > _MAX_PATHS:
            paths[_MAX_PATHS:] = [
                f"(Truncated: {_MAX_PATHS} of {len(paths):,} files. Narrow the pattern or path.)"
            ]
        if paths:
            return ToolResult(text=well_formed("\n".join(paths)))
        # A pattern with no wildcard is one path, which may be there without being listed.
        if not any(mark in pattern for mark in "*?[{"):
            entry = await view.look_up(os.path.join(folder, pattern), "list")
            if entry.held:
                what = f"a folder; list it with {pattern.rstrip('/')}/**" if entry.is_folder else "ignored"
                return ToolResult(text=f"No files found. {pattern} exists, but is {what}.")
        hint = "" if "/" in pattern or "**" in pattern else f" To look in subfolders too, use **/{pattern}"
        nothing = Sighting(
            kind="absent",
            source=pattern,
            scope=str(view.absolute(folder)),
            sought="files",
            tainted=view.is_altered,
        )
        return ToolResult(text=f"No files found.{hint}", seen=[nothing])
