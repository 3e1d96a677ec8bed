"""Edit: replaces text in a file, and leaves every other byte as it was."""

import re
from typing import Any, BinaryIO

from flowrun.core.errors import ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import count, well_formed
from flowrun.core.tool_results import ToolResult
from flowrun.environment.files.encoding import Format
from flowrun.environment.files.view import whole
from flowrun.tools.base import ToolContext
from flowrun.tools.write import change_file

_LARGEST = 16 << 20


class Edit:
    spec = ToolSpec(
        name="Edit",
        description="Replaces exact text in a file. old_string must occur once, unless replace_all.",
        input_schema={
            "type": "object",
            "properties": {
                **{name: {"type": "string"} for name in ("file_path", "old_string", "new_string")},
                "replace_all": {"type": "boolean"},
            },
            "required": ["file_path", "old_string", "new_string"],
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        path, replaced = arguments["file_path"], 0
        old, new = (
            well_formed(arguments[name]).replace("\r\n", "\n") for name in ("old_string", "new_string")
        )
        if old == new:
            raise ToolError("old_string and new_string are the same")

        def make(file: BinaryIO | None) -> bytes:
            nonlocal replaced
            if file is None and old:
                raise ToolError("it does not exist. Create it with Write")
            data = whole(file, _LARGEST) if file else b""
            stored = Format.of(data)
            text, replaced = _edited(
                stored.decode(data), old, new, stored, bool(arguments.get("replace_all"))
            )
            try:
                return stored.encode(text)
            except UnicodeEncodeError as error:
                raise ToolError(f"its encoding, {stored.codec}, has no {text[error.start]!r}") from None

        await change_file(context, "Edit", path, make)
        return ToolResult(text=f"Edited {path} ({count(replaced, 'replacement')}).")


def _edited(text: str, old: str, new: str, stored: Format, everywhere: bool) -> tuple[str, int]:
    if not old:
        if text:
            raise ToolError("old_string is empty. Give the text to replace, or use Write")
        return new.replace("\n", stored.newline), 1
    # Read shows every line ending as a plain newline.
    ending = "\r" if stored.newline == "\r" else "\r?\n"
    wanted = re.compile(ending.join(map(re.escape, old.split("\n"))))

    def replacement(found: re.Match[str]) -> str:
        end = text.find("\n", found.start(), found.end() + 1000)
        newline = stored.newline if end < 0 else "\r\n" if text[end - 1 : end] == "\r" else "\n"
        return new.replace("\n", newline)

    edited, times = wanted.subn(replacement, text)
    if not times:
        spaces = " ".join(old.split()) in " ".join(text.split()) if len(text) < 1 << 20 else False
        hint = (
            "It differs only in white space" if spaces else "Read the file again, and leave out line numbers"
        )
        raise ToolError(f"old_string was not found. {hint}")
    if times > 1 and not everywhere:
        raise ToolError(f"old_string occurs {times:,} times. Add the text around it, or set replace_all")
    return edited, times
