"""Write: creates or replaces a file."""

from typing import Any

from flowrun.core.text import count, well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.tools.base import STRING, ToolContext, tool_spec


class Write:
    spec = tool_spec(
        "Write",
        "Creates or replaces a file, and any folders that it needs.",
        required={"file_path": STRING, "content": STRING},
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        path, content = arguments["file_path"], well_formed(arguments["content"])
        replaced = await context.environment.write(path, content)
        lines = content.count("\n") + (content[-1:] not in "\n")
        done = f"{'Replaced' if replaced else 'Created'} {path} ({count(lines, 'line')})."
        return ToolResult(text=done, seen=[Sighting(kind="written", source=path)])
