"""Write and Edit. Each changes one real file, and keeps the way in which it is stored."""

import asyncio
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from flowrun.core.disk import open_checked, status_of
from flowrun.core.errors import Refused, ToolError
from flowrun.environment.base import Excerpt, Host, Picture, seek_grant
from flowrun.environment.files.encoding import Format, NotText
from flowrun.environment.files.view import FileView, Located, explained, whole
from flowrun.workspace.swapping import identity_at, identity_of
from flowrun.workspace.updates import IN_USE, Conflict, Update, Written
from flowrun.workspace.writing import Writer, to_the_end

LARGEST_EDITED = 16 << 20
_TRIES = 20
_UNSEEN = "something else has changed it, and you have not seen that. Read all of it first, or use Edit"
_REMOVED = "something else has removed it since you saw it. Write it again only if it should come back"
_OVERTAKEN = "something else changed it after your shell did, and that version stands. Read it again"
_UNKNOWN = "its encoding is neither Unicode nor Windows-1252, but one such as Shift-JIS or GBK"
_CONVERT = "Use a command that names the encoding, such as iconv"

_Maker = Callable[[BinaryIO | None], bytes]


@dataclass
class Editor:
    view: FileView
    host: Host
    writer: Writer

    async def read(self, path: str, *, first: int, limit: int) -> Excerpt | Picture:
        """Notes which version the agent is shown."""
        real, layer = (await self.view.locate(path)).real, self.view.layer
        status = status_of(real)
        if status is None:
            layer.knowledge.learn(real, None)
        page = await self.view.read(path, first=first, limit=limit)
        is_whole = isinstance(page, Picture) or (first == 1 and not page.more)
        if (is_whole or layer.knowledge.covers(real, status)) and not layer.is_behind(real):
            layer.knowledge.learn(real, identity_of(status))
        return page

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

    async def _change(self, tool: str, path: str, make: _Maker) -> bool:
        """Replaces a file with what `make` makes of the old one, and tells whether there was one."""
        target = await self._allowed(tool, path)
        async with self.view.shared.lock(target):
            return await self._replace(tool.lower(), path, target, make)

    async def _allowed(self, tool: str, path: str) -> Path:
        """The real file, once the policy and the user have agreed."""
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
        return target

    async def _replace(self, verb: str, path: str, target: Path, make: _Maker) -> bool:
        layer = self.view.layer
        # Looked at first, so that whatever is read below is no older.
        old = status_of(target)
        entry, knows = await self.view.locate(path, verb), layer.knowledge.covers(target, old)
        with explained(verb, path):
            if entry.real != target or entry.is_folder:
                raise ToolError("it is a folder" if entry.is_folder else "it moved meanwhile. Try again")
            if old and not stat.S_ISREG(old.st_mode):
                raise ToolError("it is not a regular file")
            if old and not os.access(target, os.W_OK) and target.exists():
                raise ToolError("its mode does not allow writing")
            if layer.is_behind(target):
                layer.forget(target, None)
                raise ToolError(_OVERTAKEN)
            if verb == "write" and not knows:
                if old is None:
                    layer.knowledge.learn(target, None)
                raise ToolError(_UNSEEN if old else _REMOVED)
            data = await asyncio.to_thread(_made, entry, make)
        # An edit of the real file can be made anew from what that has become.
        remake = partial(_made, entry, make) if verb == "edit" and entry.held == target else None
        update = Update(path=target, base=identity_of(old), content=[data])
        async with self.host.effect([target]) as written:
            with explained(verb, path):
                is_first = await to_the_end(lambda: self._write(update, remake, written))
        layer.forget(target, written[target])
        if knows and is_first:
            layer.knowledge.learn(target, written[target])
        return entry.held is not None

    def _write(self, update: Update, remake: Callable[[], bytes] | None, written: Written) -> bool:
        """Tells whether the first try held."""
        for number in range(_TRIES):
            try:
                written |= self.writer.write([update])
                return number == 0
            except Conflict as conflict:
                if conflict.in_use or remake is None:
                    raise ToolError(IN_USE if conflict.in_use else _UNSEEN) from None
            update = replace(update, base=identity_at(update.path), content=[remake()])
        raise ToolError("something else keeps changing it, so it was left as it is")


def _made(entry: Located, make: _Maker) -> bytes:
    if entry.held is None:
        return make(None)
    with open_checked(entry.held) as old:
        return make(old)


def _stored_like(old: BinaryIO | None, content: str) -> bytes:
    """The agent was shown plain text, so it cannot know the encoding and line endings to keep."""
    try:
        kept = Format.of(old.read(1 << 20)) if old else Format()
    except NotText:
        kept = Format()
    if kept.is_unknown and "\ufffd" in content:
        raise ToolError(f"{_UNKNOWN}, so its text was not shown to you as it is. {_CONVERT}")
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

    if stored.is_unknown and not "".join(set(new) - set(old)).isascii():
        raise ToolError(f"{_UNKNOWN}, so only ASCII can be added. {_CONVERT}")

    def replacement(found: re.Match[str]) -> str:
        # The second byte of a character may be that of a letter.
        if (
            stored.is_unknown
            and "@" <= old[0] <= "~"
            and not text[found.start() - 1 : found.start()].isascii()
        ):
            raise ToolError(f"{_UNKNOWN}, and the text to replace may begin inside a character. {_CONVERT}")
        end = text.find("\n", found.start(), found.end() + 1000)
        newline = stored.newline if end < 0 else "\r\n" if text[end - 1 : end] == "\r" else "\n"
        return new.replace("\n", newline)

    return wanted.subn(replacement, text)
