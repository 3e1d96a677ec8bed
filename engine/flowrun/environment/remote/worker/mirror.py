"""A worker's copy of a run's files, in a folder that stands for `/` of the run's machine.

No path leaves that folder, no symlink is followed in writing, and whatever tells git where to look or what to
run is written here and never taken from the manifest.
"""

import contextlib
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowrun.core.disk import ancestry, is_folder, open_folder, remove_tree
from flowrun.environment.remote.manifest import (
    GIT_FILE,
    GIT_SETTING,
    SHELVES,
    FileEntry,
    Manifest,
    SentRepository,
    Shelf,
)
from flowrun.environment.remote.wire import WorkerTrouble, decoded
from flowrun.environment.remote.worker.cache import ContentCache
from flowrun.environment.shell.home import git_config
from flowrun.policy.visibility import nearest


def below(base: Path, path: Path | str) -> Path:
    """Raises WorkerTrouble unless `path` is absolute and plain."""
    _check_plain(str(path))
    return Path(f"{base}{path}")


def _check_plain(path: str) -> None:
    first, *names = path.split("/")
    if first or not names or "\0" in path or not {"", ".", ".."}.isdisjoint(names):
        raise WorkerTrouble(f"it refuses the path {path!r}")


class Mirror:
    """Its methods are slow, and raise Lacking, WorkerTrouble, ValueError or OSError."""

    def __init__(self, folder: Path, cache: ContentCache) -> None:
        self.base = folder / "files"
        self.entries: Shelf = {}
        self.repositories: list[SentRepository] = []
        self._draft, self._cache = folder / "draft", cache
        self._shelves: list[tuple[str, list[str]]] = [("", [])] * SHELVES
        self._pinned: set[Path] = set()
        """Folders that a sandbox or git is given by path, where a symlink would lead them elsewhere."""
        self._git_dirs: set[str] = set()
        """All that there have been. Each began empty, and takes only files that cannot configure git."""
        self._own: dict[str, bytes] = {}
        self._doubtful: set[str] = set()
        """What an update that was cut short may have changed."""
        self.base.mkdir(parents=True)

    def pin(self, folders: Iterable[Path]) -> None:
        for folder in set(folders) - self._pinned:
            with open_folder(folder, create=True):
                self._pinned.update(ancestry(folder))

    def update(self, digest: str) -> set[str]:
        """Gives the paths that changed."""
        manifest = decoded(Manifest, self._cache.read(digest))
        numbers = [at for at, one in enumerate(manifest.shelves) if one != self._shelves[at][0]]
        self._cache.require(manifest.shelves[at] for at in numbers)
        shelves: dict[int, Shelf] = {
            at: decoded(Shelf, self._cache.read(manifest.shelves[at])) for at in numbers
        }
        listed = {path: entry for shelf in shelves.values() for path, entry in shelf.items()}
        gone = {path for at in numbers for path in self._shelves[at][1]}.union(self._doubtful) - listed.keys()
        new = {
            path: one
            for path, one in listed.items()
            if self.entries.get(path) != one or path in self._doubtful
        }
        own = dict(pair for sent in manifest.repositories for pair in _git_files(sent))
        for sent in manifest.repositories:
            self._begin_git(sent)
        for path, entry in new.items():
            _check_entry(path, entry, self._git_dirs)
        self._cache.require(chunk for entry in new.values() for chunk in entry.chunks)

        self._doubtful |= {*gone, *new}
        # Commands may be running, so git's objects come before what names them, and go after.
        objects = {path for path in (*gone, *new) if "/objects/" in path and nearest(path, self._git_dirs)}
        self._remove(gone - objects)
        in_order = sorted(
            new, key=lambda path: (path not in objects, path.endswith(".idx"), os.path.split(path))
        )
        for parent, paths in itertools.groupby(in_order, os.path.dirname):
            with open_folder(Path(f"{self.base}{parent}"), create=True) as folder:
                for path in paths:
                    self._write(folder, path, new[path])
        self._remove(gone & objects)
        self._remove(self._own.keys() - own.keys())
        for path, text in own.items() - self._own.items():
            with open_folder((place := below(self.base, path)).parent, create=True) as folder:
                self._make_draft([text], 0o644)
                os.rename(self._draft, place.name, dst_dir_fd=folder)
        self._own, self.repositories = own, manifest.repositories
        for path in gone:
            self.entries.pop(path, None)
        self.entries |= new
        for at, shelf in shelves.items():
            self._shelves[at] = manifest.shelves[at], list(shelf)
        changed, self._doubtful = self._doubtful, set()
        return changed

    def remove_added(self, paths: Iterable[str]) -> None:
        """What a set-up put there, unless the project has such a file by now."""
        self._remove(set(paths) - self.entries.keys())

    def _remove(self, paths: Iterable[str]) -> None:
        for path in sorted(paths, reverse=True):
            place = below(self.base, path)
            # Only to see that no symlink lies on the way.
            with contextlib.suppress(FileNotFoundError, NotADirectoryError), open_folder(place.parent):
                if place not in self._pinned:
                    remove_tree(place)

    def _write(self, folder: int, path: str, entry: FileEntry) -> None:
        name, place = os.path.basename(path), f"{self.base}{path}"
        if stat.S_ISDIR(entry.mode):
            if not is_folder(Path(place)):
                remove_tree(Path(place))
                os.mkdir(name, dir_fd=folder)
            return
        if stat.S_ISLNK(entry.mode):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._draft)
            os.symlink(entry.target, self._draft)
        else:
            self._make_draft(map(self._cache.read, entry.chunks), entry.mode & 0o777 | 0o600)
            if entry.time:
                os.utime(self._draft, ns=(entry.time, entry.time))
        try:
            os.rename(self._draft, name, dst_dir_fd=folder)
        except IsADirectoryError:
            if Path(place) in self._pinned:
                raise WorkerTrouble(f"it refuses to replace the folder {path}") from None
            remove_tree(Path(place))
            os.rename(self._draft, name, dst_dir_fd=folder)

    def _make_draft(self, pieces: Iterable[bytes], mode: int) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._draft)
        with open(self._draft, "xb") as file:
            file.writelines(pieces)
            os.fchmod(file.fileno(), mode)

    def _begin_git(self, sent: SentRepository) -> None:
        common = sent.folders.common_dir
        for folder in (common, sent.folders.git_dir):
            if os.path.lexists(below(self.base, folder)) and not nearest(str(folder), self._git_dirs):
                raise WorkerTrouble(f"it refuses to take the folder {folder} for git's")
            self._git_dirs.add(str(folder))
        folders = (sent.folders.top, common / "refs", common / "objects")
        self.pin(below(self.base, one) for one in folders)


def _git_files(sent: SentRepository) -> Iterator[tuple[str, bytes]]:
    top, own, common = sent.folders.top, sent.folders.git_dir, sent.folders.common_dir
    if not all(map(GIT_SETTING.fullmatch, sent.settings)) or "\n" in f"{top}{own}{common}":
        raise WorkerTrouble(f"it refuses the settings of the repository {top}")
    fixed = {"core.repositoryformatversion": "1", "core.bare": "false"}
    yield f"{common}/config", git_config(sent.settings | fixed)
    if own != top / ".git":
        yield f"{top}/.git", os.fsencode(f"gitdir: {os.path.relpath(own, top)}\n")
    if own != common:
        yield f"{own}/commondir", os.fsencode(f"{os.path.relpath(common, own)}\n")
        yield f"{own}/gitdir", os.fsencode(f"{top}/.git\n")


def _check_entry(path: str, entry: FileEntry, git_dirs: set[str]) -> None:
    _check_plain(path)
    if git_dir := nearest(path, git_dirs):
        fits = bool(GIT_FILE.fullmatch(path[len(git_dir) + 1 :])) and stat.S_ISREG(entry.mode)
    else:
        fits = "/.git/" not in f"{path.lower()}/"
    if not fits:
        raise WorkerTrouble(f"it refuses the file {path!r}, which could configure git")
