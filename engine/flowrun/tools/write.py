"""Write: creates or replaces a file."""

import asyncio
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from flowrun.core.disk import open_checked, status_of
from flowrun.core.errors import Refused, ToolError
from flowrun.core.messages import ToolSpec
from flowrun.core.text import count, well_formed
from flowrun.core.tool_results import ToolResult
from flowrun.environment.files.encoding import Format, NotText
from flowrun.environment.files.view import Located, explained
from flowrun.tools.base import ToolContext
from flowrun.workspace.writing import Update, replace_file


class Write:
    spec = ToolSpec(
        name="Write",
        description="Creates or replaces a file, and any folders that it needs.",
        input_schema={
            "type": "object",
            "properties": {"file_path": {"type": "string"}, "content": {"type": "string"}},
            "required": ["file_path", "content"],
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        path, content = arguments["file_path"], well_formed(arguments["content"])
        before = await change_file(context, "Write", path, lambda old: _stored_like(old, content))
        lines = content.count("\n") + (content[-1:] not in "\n")
        return ToolResult(text=f"{'Replaced' if before.held else 'Created'} {path} ({count(lines, 'line')}).")


async def change_file(
    context: ToolContext, tool: str, path: str, make: Callable[[BinaryIO | None], bytes]
) -> Located:
    """Replaces a file with what `make` makes of the old one, if there is one. Gives the file as it was."""
    view, verb = context.view, tool.lower()
    with explained(verb, path):
        if not path or path.endswith("/"):
            raise ToolError("that is not the name of a file")
        target = view.destination(path)
    grant = context.policy.check_write(target, tool)
    await view.look_up(path, verb)
    # git may keep its state under any name.
    if any(map(target.is_relative_to, await view.index.git_folders(context.policy))):
        raise Refused(f"cannot change {view.name_of(target)}: it is protected, since it is git's state")
    await context.require(grant, f"{verb} {view.name_of(target)}")
    if target.name.lower() == ".gitignore":
        # The index remembers which .env files were ignored, once it has looked.
        await view.index.hidden(context.policy)
    async with view.index.lock(target):
        entry = await view.look_up(path, verb)
        with explained(verb, path):
            if entry.real != target or entry.is_folder:
                raise ToolError("it is a folder" if entry.is_folder else "it moved meanwhile. Try again")
            data = await asyncio.to_thread(_made, entry, make)
        async with context.host.effect([target]):
            with explained(verb, path):
                await asyncio.to_thread(_save, target, data)
        view.layer.forget(target)
    return entry


def _made(entry: Located, make: Callable[[BinaryIO | None], bytes]) -> bytes:
    if entry.held is None:
        return make(None)
    with open_checked(entry.held) as old:
        return make(old)


def _save(target: Path, data: bytes) -> None:
    old = status_of(target)
    if old and not stat.S_ISREG(old.st_mode):
        raise ToolError("it is not a regular file")
    if old and not os.access(target, os.W_OK):
        raise ToolError("its mode does not allow writing")
    replace_file(Update(path=target, content=[data]), durable=True)


def _stored_like(old: BinaryIO | None, content: str) -> bytes:
    """The agent was shown plain text, so it cannot know the encoding and line endings to keep."""
    try:
        kept = Format.of(old.read(1 << 20)) if old else Format()
    except NotText:
        kept = Format()
    text = content if "\r" in content else content.replace("\n", kept.newline)
    try:
        return kept.encode(text)
    except UnicodeEncodeError:
        return text.encode()
