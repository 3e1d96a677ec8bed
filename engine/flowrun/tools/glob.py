"""Glob: the files whose paths match a pattern."""

import os
from contextlib import suppress
from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.text import well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.environment.base import Missing
from flowrun.tools.base import STRING, ToolContext, tool_spec
from flowrun.tools.read import absent

_MAX_PATHS = 300


class Glob:
    spec = tool_spec(
        "Glob",
        "Lists files that match a pattern such as src/**/*.{js,ts}. Skips ignored files.",
        required={"pattern": STRING},
        optional={"path": STRING},
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        files, pattern, folder = context.environment, arguments["pattern"], arguments.get("path") or ""
        if not pattern.strip():
            raise ToolError("the pattern is empty. For every file, use **/*")
        try:
            if not (start := await files.look_up(folder or ".", "list")).is_folder:
                raise ToolError(f"cannot list {folder}: it is not a folder")
        except Missing as error:
            return absent(error, folder)
        paths = await files.glob(pattern, folder)
        if len(paths) > _MAX_PATHS:
            paths[_MAX_PATHS:] = [
                f"(Truncated: {_MAX_PATHS} of {len(paths):,} files. Narrow the pattern or path.)"
            ]
        if paths:
            return ToolResult(text=well_formed("\n".join(paths)))
        # A pattern with no wildcard is one path, which may be there without being listed.
        if not any(mark in pattern for mark in "*?[{"):
            with suppress(Missing):
                entry = await files.look_up(os.path.join(folder, pattern), "list")
                what = f"a folder; list it with {pattern.rstrip('/')}/**" if entry.is_folder else "ignored"
                return ToolResult(text=f"No files found. {pattern} exists, but is {what}.")
        hint = "" if "/" in pattern or "**" in pattern else f" To look in subfolders too, use **/{pattern}"
        nothing = Sighting(
            kind="absent", source=pattern, scope=start.path, sought="files", tainted=start.altered
        )
        return ToolResult(text=f"No files found.{hint}", seen=[nothing])
