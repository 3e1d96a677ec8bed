"""Edit: replaces text in a file, and leaves every other byte as it was."""

from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.text import count, well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.tools.base import BOOLEAN, STRING, ToolContext, tool_spec


class Edit:
    spec = tool_spec(
        "Edit",
        "Replaces exact text in a file. old_string must occur once, unless replace_all.",
        required={"file_path": STRING, "old_string": STRING, "new_string": STRING},
        optional={"replace_all": BOOLEAN},
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        path, everywhere = arguments["file_path"], bool(arguments.get("replace_all"))
        old, new = (
            well_formed(arguments[name]).replace("\r\n", "\n") for name in ("old_string", "new_string")
        )
        if old == new:
            raise ToolError("old_string and new_string are the same")
        replaced = await context.environment.edit(path, old=old, new=new, everywhere=everywhere)
        seen = Sighting(kind="written", source=path)
        return ToolResult(text=f"Edited {path} ({count(replaced, 'replacement')}).", seen=[seen])
