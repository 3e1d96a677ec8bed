"""A journal that lets an update of several files be taken back, even after a kill half way."""

import json
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import remove_tree
from flowrun.workspace.listing import git_mode, look_up, parents
from flowrun.workspace.writing import Update, replace_file, update_files

DRAFT = ".flowrun-partial"
"""A file's name while it is written. It is always the same, so that what a kill leaves can be found."""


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
    replace_file(Update(path=path.resolve(), content=[json.dumps(value).encode()]))


class Transaction:
    """`folder` keeps each file as it was and as it is to be, until the change is final or undone."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._folder = folder
        self._before, self._after = folder / "before", folder / "after"
        self._journal = folder / "journal.json"

    def write(self, changes: Mapping[str, Content | None]) -> None:
        """Makes the changes, None being a removal. Until `forget`, they can be undone."""
        self._folder.mkdir(parents=True)
        for path, content in changes.items():
            if old := look_up(self._root, [path])[0].get(path):
                (self._before / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / path, self._before / path, follow_symlinks=False)
            if content:
                _keep(self._after / path, content, old)
        folders = {folder for path in changes for folder in parents(path)}
        new_folders = folders - set(look_up(self._root, folders)[1])
        write_json(self._journal, {"paths": list(changes), "folders": sorted(new_folders, reverse=True)})
        emptied = {folder for path, content in changes.items() if not content for folder in parents(path)}
        self._remove_drafts(changes)
        self._become(self._after, changes, emptied)

    def undo(self) -> None:
        """Takes back an unfinished change, if there is one. A file that was edited since stays as it is."""
        if not self._journal.exists():
            return
        root, journal = self._root, json.loads(self._journal.read_bytes())
        paths: list[str] = journal["paths"]
        self._remove_drafts(paths)
        changed = [path for path in paths if read_content(root, path) == read_content(self._after, path)]
        in_the_way = (
            look_up(root, {folder for path in changed for folder in parents(path)})[0].keys() - changed
        )
        self._become(
            self._before, [one for one in changed if in_the_way.isdisjoint(parents(one))], journal["folders"]
        )

    def forget(self) -> None:
        self._journal.unlink(missing_ok=True)
        remove_tree(self._folder, ignore_errors=True)

    def _remove_drafts(self, paths: Iterable[str]) -> None:
        for draft in look_up(self._root, {os.path.join(os.path.dirname(path), DRAFT) for path in paths})[0]:
            (self._root / draft).unlink()

    def _become(self, kept: Path, paths: Collection[str], folders: Iterable[str]) -> None:
        """Makes `paths` as they are under `kept`, and removes those of `folders` that this leaves empty."""
        root, (files, kept_folders) = self._root, look_up(kept, paths)
        gone = {*look_up(root, paths)[0], *look_up(root, folders)[1]} - {*files, *kept_folders}
        updates = [
            *(Update(path=root / path, kind="folder") for path in kept_folders),
            *(Update(path=root / path, kind="nothing") for path in gone),
            *(_copy_of(kept / path, status, root / path) for path, status in files.items()),
        ]
        for path, error in update_files(updates, draft=DRAFT).items():
            raise OSError(error.errno, error.strerror, str(path))


def _keep(file: Path, content: Content, old: os.stat_result | None) -> None:
    """A file keeps the permissions of the `old` one, but for the executable bits."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if content.is_link:
        file.symlink_to(os.fsdecode(content.data))
        return
    file.write_bytes(content.data)
    old = old if old and stat.S_ISREG(old.st_mode) else file.stat()
    mode = old.st_mode & 0o777
    if git_mode(old) != content.mode:
        mode = mode | (mode & 0o444) >> 2 if content.mode == "100755" else mode & ~0o111
    file.chmod(mode)


def _copy_of(file: Path, status: os.stat_result, target: Path) -> Update:
    if stat.S_ISLNK(status.st_mode):
        return Update(path=target, kind="link", content=[os.readlink(bytes(file))])
    # Read only when its turn comes, so that one file at a time is in memory.
    content, times = map(Path.read_bytes, [file]), (status.st_atime_ns, status.st_mtime_ns)
    return Update(path=target, content=content, mode=stat.S_IMODE(status.st_mode), times=times)
