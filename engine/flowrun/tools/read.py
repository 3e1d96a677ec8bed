"""Read: a file's lines, numbered, or an image."""

from typing import Any

from flowrun.core.errors import ToolError
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.environment.base import Missing, Picture
from flowrun.tools.base import INTEGER, STRING, ToolContext, tool_spec

_DEFAULT_LIMIT = 2000


class Read:
    spec = tool_spec(
        "Read",
        "Reads up to 2000 numbered lines of a file, or an image. offset counts from 1.",
        required={"file_path": STRING},
        optional={"offset": INTEGER, "limit": INTEGER},
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        path = arguments["file_path"]
        first, limit = int(arguments.get("offset") or 1), int(arguments.get("limit") or _DEFAULT_LIMIT)
        if first < 1 or limit < 1:
            raise ToolError("offset and limit count lines from 1, and cannot be negative")
        try:
            page = await context.environment.read(path, first=first, limit=limit)
        except Missing as error:
            return absent(error, path)
        if isinstance(page, Picture):
            return ToolResult(text=f"{path}: an image, {page.size}", images=[page.image])
        if not page.lines:
            return ToolResult(
                text="(The file is empty.)" if first == 1 else f"(The file ends before line {first}.)"
            )
        shown = [
            f"{number:>6}\t{line}{' [line cut]' * (number in page.cut)}"
            for number, line in enumerate(page.lines, first)
        ]
        if page.cut and limit > 1:
            shown.append("(Long lines were truncated. With limit 1 you get more of one.)")
        if page.more:
            shown.append(
                f"(Truncated: the file has more lines. Go on with offset {first + len(page.lines)}.)"
            )
        text = "\n".join(page.lines)
        seen = Sighting(kind="file", source=page.path, text=text, line=first, tainted=page.own)
        return ToolResult(text="\n".join(shown), seen=[seen])


def absent(error: Missing, path: str) -> ToolResult:
    """A missing path is an error, and also something that the agent found out."""
    nothing = Sighting(kind="absent", source=path, tainted=error.altered)
    return ToolResult(text=str(error), is_error=True, seen=[nothing])
