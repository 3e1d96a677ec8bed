"""Read: a file's lines, numbered, or an image."""

from dataclasses import dataclass
from typing import Any, BinaryIO

from flowrun.core.errors import ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.tool_results import Image, Sighting, ToolResult
from flowrun.environment.files.encoding import numbered_lines
from flowrun.environment.files.images import is_image, load_image
from flowrun.environment.files.view import FileView, Missing, explained
from flowrun.tools.base import ToolContext

_MAX_LINES = 2000
_MAX_WIDTH = 2000
_MAX_OUTPUT = 50_000
# Reading runs in a thread, which cannot be killed, so the way to a far line has to end somewhere.
_FURTHEST = 4 << 30


@dataclass
class _Page:
    lines: list[str]
    cut: set[int]
    """The numbers of the lines that were too long."""
    more: bool = False


class Read:
    spec = ToolSpec(
        name="Read",
        description="Reads up to 2000 numbered lines of a file, or an image. offset counts from 1.",
        input_schema={
            "type": "object",
            "properties": {
                "file_path": {"type": "string"},
                "offset": {"type": "integer"},
                "limit": {"type": "integer"},
            },
            "required": ["file_path"],
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        view, path = context.view, arguments["file_path"]
        first, limit = int(arguments.get("offset") or 1), int(arguments.get("limit") or _MAX_LINES)
        if first < 1 or limit < 1:
            raise ToolError("offset and limit count lines from 1, and cannot be negative")
        try:
            entry = await view.existing(path)
        except Missing as error:
            return absent(error, path, view)
        page = await view.read(entry, lambda file: _page(file, first, limit))
        if page is None:
            with explained("read", path):
                media_type, data, size = await view.index.call(load_image, entry.held or entry.real)
            return ToolResult(
                text=f"{path}: an image, {size}", images=[Image(media_type=media_type, data=data)]
            )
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
        seen = Sighting(kind="file", source=str(entry.asked), text=text, line=first, tainted=entry.is_own)
        return ToolResult(text="\n".join(shown), seen=[seen])


def absent(error: Missing, path: str, view: FileView) -> ToolResult:
    """A missing path is an error, and also something that the agent found out."""
    nothing = Sighting(kind="absent", source=path, tainted=view.is_altered)
    return ToolResult(text=str(error), is_error=True, seen=[nothing])


def _page(file: BinaryIO, first: int, limit: int) -> _Page | None:
    """None for an image."""
    if is_image(file.read(12)):
        return None
    if file.seek(0, 2) > _FURTHEST and first > 1_000_000:
        raise ToolError("the file is too large to count that many lines. Use Bash")
    file.seek(0)
    page, room = _Page([], set()), _MAX_OUTPUT
    width = max(_MAX_WIDTH, _MAX_OUTPUT // limit - 8)
    for number, line in numbered_lines(file, first):
        room -= min(len(line), width) + 8
        if room < 0 or len(page.lines) == min(limit, _MAX_LINES):
            page.more = True
            break
        page.lines.append(line[:width])
        if len(line) > width:
            page.cut.add(number)
    return page
