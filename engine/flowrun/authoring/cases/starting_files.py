"""A recorded run's workspace as the run found it, as far as today's files, git and the record can tell."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from flowrun.authoring.cases.workspace import files_of
from flowrun.core.text import decode, encoding_of
from flowrun.workspace.git import GitError, git, split_paths
from flowrun.workspace.snapshot import HEAD

_MOST_INLINE_BYTES = 256 << 10
_WORD = re.compile(r"[^\s\"'`;&|<>()=,]+")


@dataclass
class StartingFiles:
    root: Path
    found: dict[str, str]
    """The token of each file when the run began."""
    differing: set[str]
    """The files that are otherwise today."""
    commit: str | None
    committed: dict[str, str]
    """The start of each file's blob id in `commit`."""
    edits: Sequence[dict[str, Any]]

    @classmethod
    async def of(cls, root: Path, seen: dict[str, str], edits: Sequence[dict[str, Any]]) -> Self:
        found, today = dict(seen), await files_of(root)
        commit, committed = found.pop(HEAD, None), {}
        try:
            entries = split_paths(await git(root, "ls-tree", "-rz", commit)) if commit else []
        except GitError:
            entries = []
        for head, _, path in (entry.partition("\t") for entry in entries):
            committed[path] = head.split()[2][:16]
        # The token of a script says only that its changes do not count.
        found = {path: today.get(path, token) if token == "*" else token for path, token in found.items()}
        differing = {path for path in found | today if found.get(path) != today.get(path)}
        return cls(root, found, differing, commit, committed, edits)

    async def inline(self, mentions: Iterable[str] | None) -> dict[str, Any] | None:
        """A case's `workspace`: the files that `mentions` name, or all. None if they are too large."""
        paths = set(self.found)
        if mentions is not None:
            texts = [text.replace(f"{self.root}/", "") for text in mentions]
            paths &= {os.path.normpath(word) for text in texts for word in (text, *_WORD.findall(text))}
        if len(paths) > 1000 or sum(map(self._size, paths)) > _MOST_INLINE_BYTES:
            return None
        return await self._describe(paths | self._dirty() if mentions is None else paths, keep_absent=False)

    async def copied(self, base: Path) -> dict[str, Any]:
        """A case's `workspace` that copies today's folder, and puts back what differed."""
        described = await self._describe(self.differing | self._dirty(), keep_absent=True)
        return {"copy": os.path.relpath(self.root, base), **described}

    def _size(self, path: str) -> int:
        return (self.root / path).stat().st_size if (self.root / path).is_file() else 0

    def _dirty(self) -> set[str]:
        paths = self.found | self.committed if self.commit else {}
        return {
            path for path in paths if self.found.get(path, ":").partition(":")[2] != self.committed.get(path)
        }

    async def _describe(self, paths: set[str], *, keep_absent: bool) -> dict[str, Any]:
        files: dict[str, str | None] = {}
        uncommitted: dict[str, str | None] = {}
        dirty = self._dirty()
        # Case files get committed, and these may hold secrets.
        for path in sorted(path for path in paths if not Path(path).name.startswith(".env")):
            if path in dirty:
                files[path], uncommitted[path] = await self._in_commit(path), await self._at_start(path)
            else:
                files[path] = await self._at_start(path)
        if not keep_absent:
            files = {path: text for path, text in files.items() if text is not None}
        parts = {"files": files, "git": self.commit is not None, "uncommitted": uncommitted}
        return {key: value for key, value in parts.items() if value}

    async def _in_commit(self, path: str) -> str | None:
        if path not in self.committed:
            return None
        return _text(await git(self.root, "cat-file", "blob", f"{self.commit}:./{path}", check=False))

    async def _at_start(self, path: str) -> str | None:
        file = self.root / path
        if path not in self.found:
            return None
        if path in self.differing and self.found[path].partition(":")[2] == self.committed.get(path):
            return await self._in_commit(path)
        text = _text(file.read_bytes()) if file.is_file() and not file.is_symlink() else None
        for edit in reversed(self.edits if path in self.differing else ()):
            if text and edit["new_string"] and self.root / edit["file_path"] == file:
                text = text.replace(
                    edit["new_string"], edit["old_string"], -1 if edit.get("replace_all") else 1
                )
        return text


def _text(data: bytes) -> str | None:
    """None for a binary file, which a case cannot hold. A case writes UTF-8, so that is kept as it is."""
    text = data.decode(errors="replace") if encoding_of(data).startswith("utf-8") else decode(data)
    return None if "\0" in text else text
