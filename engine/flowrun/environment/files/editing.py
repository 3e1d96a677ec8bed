"""Write and Edit. Each changes one real file, and keeps the way in which it is stored."""

import asyncio
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from flowrun.core.disk import open_checked, status_of
from flowrun.core.errors import Refused, ToolError
from flowrun.environment.base import Host, seek_grant
from flowrun.environment.files.encoding import Format, NotText
from flowrun.environment.files.view import FileView, Located, explained, whole
from flowrun.workspace.writing import Update, replace_file

LARGEST_EDITED = 16 << 20


@dataclass
class Editor:
    view: FileView
    host: Host

    async def write(self, path: str, content: str) -> bool:
        return await self._change("Write", path, lambda old: _stored_like(old, content))

    async def edit(self, path: str, *, old: str, new: str, everywhere: bool) -> int:
        replaced = 0

        def make(file: BinaryIO | None) -> bytes:
            nonlocal replaced
            if file is None and old:
                raise ToolError("it does not exist. Create it with Write")
            data = whole(file, LARGEST_EDITED) if file else b""
            stored = Format.of(data)
            text, replaced = _edited(stored.decode(data), old, new, stored, everywhere)
            try:
                return stored.encode(text)
            except UnicodeEncodeError as error:
                raise ToolError(f"its encoding, {stored.codec}, has no {text[error.start]!r}") from None

        await self._change("Edit", path, make)
        return replaced

    async def _change(self, tool: str, path: str, make: Callable[[BinaryIO | None], bytes]) -> bool:
        """Replaces a file with what `make` makes of the old one, and tells whether there was one."""
        view, verb = self.view, tool.lower()
        with explained(verb, path):
            if not path or path.endswith("/"):
                raise ToolError("that is not the name of a file")
            target = view.destination(path)
        grant = view.policy.check_write(target, tool)
        await view.locate(path, verb)
        # git may keep its state under any name.
        if any(map(target.is_relative_to, (await view.shared.git_facts(view.policy)).folders)):
            raise Refused(f"cannot change {view.name_of(target)}: it is protected, since it is git's state")
        if refusal := await seek_grant(view.policy, self.host, grant, f"{verb} {view.name_of(target)}"):
            raise refusal
        if target.name.lower() == ".gitignore":
            # Which .env files were ignored is remembered, once it has been looked up.
            await view.shared.hidden(view.policy)
        async with view.shared.lock(target):
            entry = await view.locate(path, verb)
            with explained(verb, path):
                if entry.real != target or entry.is_folder:
                    raise ToolError("it is a folder" if entry.is_folder else "it moved meanwhile. Try again")
                data = await asyncio.to_thread(_made, entry, make)
            async with self.host.effect([target]):
                with explained(verb, path):
                    await asyncio.to_thread(_save, target, data)
            view.layer.forget(target)
        return entry.held is not None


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


def _edited(text: str, old: str, new: str, stored: Format, everywhere: bool) -> tuple[str, int]:
    if not old:
        if text:
            raise ToolError("old_string is empty. Give the text to replace, or use Write")
        return new.replace("\n", stored.newline), 1
    edited, times = replaced_in(text, old, new, stored)
    if not times:
        spaces = " ".join(old.split()) in " ".join(text.split()) if len(text) < 1 << 20 else False
        hint = (
            "It differs only in white space" if spaces else "Read the file again, and leave out line numbers"
        )
        raise ToolError(f"old_string was not found. {hint}")
    if times > 1 and not everywhere:
        raise ToolError(f"old_string occurs {times:,} times. Add the text around it, or set replace_all")
    return edited, times


def replaced_in(text: str, old: str, new: str, stored: Format) -> tuple[str, int]:
    """The text with `new` for every `old`, and how many there were."""
    # Read shows every line ending as a plain newline.
    ending = "\r" if stored.newline == "\r" else "\r?\n"
    wanted = re.compile(ending.join(map(re.escape, old.split("\n"))))

    def replacement(found: re.Match[str]) -> str:
        end = text.find("\n", found.start(), found.end() + 1000)
        newline = stored.newline if end < 0 else "\r\n" if text[end - 1 : end] == "\r" else "\n"
        return new.replace("\n", newline)

    return wanted.subn(replacement, text)
