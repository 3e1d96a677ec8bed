"""Changes several files all together or not at all, even if the process is killed half way."""

import contextlib
import json
import os
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flowrun.workspace.listing import git_mode, look_up, parents

SPARE_SUFFIX = ".flowrun-partial"
"""Ends the name of a file while it is being written."""


@dataclass(frozen=True, slots=True)
class Content:
    mode: str
    """As git writes it."""
    data: bytes
    """A symlink's is its target."""

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


def read_content(root: Path, path: str) -> Content | None:
    """None unless a file or a symlink is there."""
    status = look_up(root, [path])[0].get(path)
    if status is None:
        return None
    file = root / path
    data = os.fsencode(os.readlink(file)) if stat.S_ISLNK(status.st_mode) else file.read_bytes()
    return Content(git_mode(status), data)


def write_json(path: Path, value: object) -> None:
    """Replaces the file in one step."""
    _put(path, Content("100644", json.dumps(value).encode()))


class Transaction:
    """`folder` keeps each file as it was and as it is to be, until the change is final or undone."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._folder = folder
        self._journal = folder / "journal.json"

    def write(self, changes: Mapping[str, Content | None]) -> None:
        """Makes the changes, None being a removal. Until `forget`, they can be undone."""
        self._folder.mkdir(parents=True)
        for path, content in changes.items():
            if look_up(self._root, [path])[0]:
                _copy(self._root / path, self._folder / "before" / path)
            if content:
                _put(self._folder / "after" / path, content)
        folders = {folder for path in changes for folder in parents(path)}
        new_folders = folders - set(look_up(self._root, folders)[1])
        write_json(self._journal, {"paths": list(changes), "folders": sorted(new_folders, reverse=True)})
        # Removals go first, since a file may give way to a folder, or a folder to a file.
        for path in [path for path, content in changes.items() if content is None]:
            (self._root / path).unlink()
            self._remove_if_empty(parents(path)[::-1])
        for path, content in changes.items():
            if content:
                _put(self._root / path, content)

    def undo(self) -> None:
        """Takes back an unfinished change, if there is one. A file that was edited since stays as it is."""
        if self._journal.exists():
            journal = json.loads(self._journal.read_bytes())
            paths: list[str] = journal["paths"]
            for spare in look_up(self._root, [_spare(path) for path in paths])[0]:
                (self._root / spare).unlink()
            before, after = self._folder / "before", self._folder / "after"
            changed = [path for path in paths if read_content(self._root, path) == read_content(after, path)]
            existed = look_up(before, changed)[0]
            for path in look_up(self._root, [path for path in changed if path not in existed])[0]:
                (self._root / path).unlink()
            self._remove_if_empty(journal["folders"])
            for path in existed:
                if not look_up(self._root, parents(path))[0]:
                    spare_file = self._root / _spare(path)
                    _copy(before / path, spare_file)
                    spare_file.replace(self._root / path)

    def forget(self) -> None:
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _remove_if_empty(self, folders: list[str]) -> None:
        for folder in look_up(self._root, folders)[1]:
            with contextlib.suppress(OSError):
                (self._root / folder).rmdir()


def _spare(path: str) -> str:
    """One name for a whole folder, since a file's own may already be as long as a name can be."""
    return os.path.join(os.path.dirname(path), SPARE_SUFFIX)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _put(target: Path, content: Content) -> None:
    """Replaces `target` in one step. It keeps its owner, and its permissions but for the executable bits."""
    target.parent.mkdir(parents=True, exist_ok=True)
    spare = Path(_spare(str(target)))
    spare.unlink(missing_ok=True)
    if content.is_link:
        spare.symlink_to(os.fsdecode(content.data))
    else:
        with spare.open("xb") as file:
            old = (target if target.is_file() and not target.is_symlink() else spare).stat()
            mode = stat.S_IMODE(old.st_mode) & 0o777
            if git_mode(old) != content.mode:
                mode = mode | (mode & 0o444) >> 2 if content.mode == "100755" else mode & ~0o111
            # Not every user or file system is able to.
            with contextlib.suppress(OSError):
                spare.chmod(mode)
                os.chown(spare, old.st_uid, old.st_gid)
            file.write(content.data)
    if target.is_dir() and not target.is_symlink():
        target.rmdir()
    spare.replace(target)
