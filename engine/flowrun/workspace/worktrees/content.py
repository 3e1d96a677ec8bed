"""A file as git knows it, and the updates that give real files such contents."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import is_folder
from flowrun.workspace.listing import git_mode, look_up, parents
from flowrun.workspace.swapping import Identity, identity_at, identity_of
from flowrun.workspace.updates import Update


@dataclass(frozen=True, slots=True)
class Content:
    mode: str
    """As git writes it."""
    data: bytes
    """A symlink's is its target."""

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


Writes = dict[str, Content | None]
"""What each file is to hold; None to remove it."""


def read_content(root: Path, path: str) -> tuple[Content | None, Identity]:
    """Nothing unless a file or a symlink is there. The content is no older than the identity."""
    status = look_up(root, [path])[0].get(path)
    if status is None:
        return None, None
    file = root / path
    data = os.fsencode(os.readlink(file)) if stat.S_ISLNK(status.st_mode) else file.read_bytes()
    return Content(git_mode(status), data), identity_of(status)


def updates_for(root: Path, writes: Writes, bases: Mapping[str, Identity]) -> list[Update]:
    """With those that remove the folders which this leaves empty."""
    emptied = {folder for path, content in writes.items() if not content for folder in parents(path)}
    folders = set(look_up(root, [*emptied, *writes])[1])
    bases = {**bases, **{path: identity_at(root / path) for path in folders if is_folder(root / path)}}
    wanted = dict.fromkeys(folders) | writes
    return [_update(root / path, content, bases[path]) for path, content in wanted.items() if path in bases]


def _update(path: Path, content: Content | None, base: Identity) -> Update:
    if content is None:
        return Update(path=path, base=base, kind="nothing")
    if content.is_link:
        return Update(path=path, base=base, kind="link", content=[content.data])
    return Update(path=path, base=base, content=[content.data], executable=content.mode == "100755")
