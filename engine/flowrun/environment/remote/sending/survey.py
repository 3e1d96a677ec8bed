"""Describes the files that travel. After the first time it looks only at folders that changed."""

import asyncio
import contextlib
import os
import secrets
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from flowrun.core.disk import Mark, mark_of, open_folder, status_of
from flowrun.environment.files.listing.watching import FolderWatcher
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.files.tree import Tree
from flowrun.environment.remote.manifest import BLANK, FOLDER, FileEntry, Manifest
from flowrun.environment.remote.sending.contents import Contents
from flowrun.environment.remote.sending.history import GitHistory, Objects
from flowrun.environment.remote.sending.shelves import Shelves
from flowrun.environment.remote.wire import encoded
from flowrun.policy.policy import Policy
from flowrun.policy.visibility import named_like_secret, nearest
from flowrun.workspace.git import find_repository
from flowrun.workspace.gitignore import Chain, Ignores, is_ignored

# A file this fresh could change again before the file system's clock moves on.
_FRESH_NS = 2 * 10**9
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
_NOT_THERE = (FileNotFoundError, NotADirectoryError, PermissionError)

Takes = Literal["all", "tracked", "names"]
"""What travels of a folder: all that is not ignored, what git tracks, or only the names of that."""


class Described(NamedTuple):
    serial: int
    manifest: str


@dataclass
class _Folder:
    takes: Takes
    around: Chain | None
    """The ignore patterns that hold around it. None for a top."""
    names: dict[str, Mark] = field(default_factory=dict)
    """What travels, each with a mark if that vouches for its entry."""
    asked_git: bool = False


class Survey:
    """For calls from which the same files are hidden."""

    def __init__(self, contents: Contents, shared: SharedFiles, never: Iterable[str]) -> None:
        self.view = secrets.token_hex(8)
        self.ignored: dict[str, list[str]] = {}
        """What stays behind though an agent may see it, by folder."""
        self._contents, self._shared = contents, shared
        self._shelves = Shelves(contents)
        self._watcher = FolderWatcher(contents=True)
        self._tops: dict[str, bool] = {}
        """Each with whether its repositories travel."""
        self._inodes: dict[str, int | None] = {}
        self._folders: dict[str, _Folder] = {}
        self._hidden = set(never)
        self._due: set[str] = set()
        self._polled: set[str] = set()
        self._histories: dict[str, GitHistory | None] = {}
        self._objects: dict[Path, Objects] = {}
        self._outdated = 0
        self._last: tuple[Manifest | None, Described] = (None, Described(0, ""))
        self._turn = asyncio.Lock()
        self.close = self._watcher.close

    async def describe(self, policy: Policy) -> Described:
        """The files as they are now. Raises ToolError or OSError."""
        # A thread cannot be cancelled, and must not go on beside the next one.
        return await asyncio.shield(self._describe(policy))

    async def _describe(self, policy: Policy) -> Described:
        async with self._turn:
            hidden = set(map(str, (await self._shared.hidden(policy))[0])) - self._hidden
            self._hidden |= hidden
            self._due |= set(map(os.path.dirname, hidden))
            tree = await self._shared.tree(policy)
            await self._add_tops(policy)
            changed, departed, complete = self._watcher.notices()
            # Another folder may have taken its place, and be unwatched.
            for path in departed if complete else list(self._folders):
                self._leave(path)
            self._due |= changed | self._polled if complete else self._folders.keys()
            for top in self._tops:
                # No watch tells that a top has come, or has been replaced.
                if (inode := (status := status_of(top)) and status.st_ino) != self._inodes.get(top):
                    self._inodes[top] = inode
                    for name in self._folders[top].names:
                        self._leave(f"{top}/{name}")
                    self._due.add(top)
            if self._outdated < len(self._contents.outdated):
                self._take_back()
            found = list(self._histories)
            while True:
                for top in found:
                    await self._look_at_git(top, tree)
                if not self._due or not (found := await asyncio.to_thread(self._list_due, tree)):
                    return await asyncio.to_thread(self._conclude)

    async def _add_tops(self, policy: Policy) -> None:
        places, repository = policy.places, await self._shared.repository(policy)
        checkout = places.checkout if repository else None
        tops: dict[Path, Takes] = {checkout or places.workspace: "tracked"}
        tops |= {root: "all" for root in policy.readable_roots() if places.worktrees not in root.parents}
        for top, takes in tops.items():
            if (path := str(top)) not in self._tops:
                self._tops[path] = top in (checkout, places.workspace) or top not in places.readable
                folder = self._folders.setdefault(path, _Folder(takes, None))
                folder.takes, folder.around = takes, None
                self._due.add(path)

    def _take_back(self) -> None:
        """Some content is no longer where it was found: a file changed, or git has repacked its objects."""
        self._outdated = len(self._contents.outdated)
        for path in list(self._shelves.without_content()):
            above, name = os.path.split(path)
            if name in (names := self._folders.get(above, _Folder("all", None)).names):
                names[name] = None
                self._due.add(above)
            elif self._objects:
                for top in list(self._histories):
                    self._leave_git(top)
                    self._histories[top] = None

    async def _look_at_git(self, top: str, tree: Tree) -> None:
        history = self._histories.get(top)
        if history and not os.path.lexists(history.sent.folders.git_dir / "HEAD"):
            self._leave_git(top)
            self._due |= {top, *self._folders}
            return
        if history is None:
            found = await find_repository(Path(top))
            if not (found and str(found.top) == top and self._may_follow(found.common_dir, top, tree)):
                self._histories[top] = None
                return
            objects = Objects(found.common_dir, self._contents, self._shelves)
            objects = self._objects.setdefault(found.common_dir, objects)
            history = self._histories[top] = GitHistory(found, objects, self._contents, self._shelves)
        if await history.refresh(tree.git.excludes[:1], partial(self._hides_in_git, tree, top)):
            # What git tracks or ignores may have changed.
            self._due |= {top, *self._tops, *(path for path, one in self._folders.items() if one.asked_git)}

    def _may_follow(self, common_dir: Path, top: str, tree: Tree) -> bool:
        """A `.git` file can name any repository of this machine."""
        shown = (*tree.git.folders, f"{top}/.git", *map(str, self._objects))
        return bool(nearest(str(common_dir), shown)) and not nearest(str(common_dir), self._hidden)

    def _leave_git(self, top: str) -> None:
        if history := self._histories.pop(top, None):
            folders = history.sent.folders
            others = {one.sent.folders.common_dir for one in self._histories.values() if one}
            history.forget(folders.git_dir if folders.common_dir in others else folders.common_dir)
            if folders.common_dir not in others:
                self._objects.pop(folders.common_dir).forget()

    def _hides_in_git(self, tree: Tree, top: str, name: str) -> bool:
        """Also for a file that has been deleted since."""
        if (path := f"{top}/{name}") in self._hidden or tree.visibility.why_hidden(path):
            return True
        if not named_like_secret(f"/{name}") or self._is_tracked(path):
            return False
        chain = Ignores(tree.git.excludes, {}, nested=True).at(os.path.dirname(path), top)
        return chain is None or is_ignored(chain, path, os.path.basename(path))

    def _is_tracked(self, path: str) -> bool:
        top = nearest(os.path.dirname(path), self._histories)
        history = self._histories[top] if top else None
        return history is not None and history.index.holds(path.removeprefix(f"{top}/"))

    def _list_due(self, tree: Tree) -> list[str]:
        """Stops at the first repositories that git has yet to be asked about, and gives those."""
        ignores = Ignores(tree.git.excludes, {}, nested=False)
        while self._due:
            due = [path for path in sorted(self._due) if path in self._folders]
            if found := [path for path in due if self._is_new_repository(path)]:
                return found
            self._due.clear()
            for path in due:
                if path in self._folders:
                    self._list(path, tree, ignores)
        return []

    def _is_new_repository(self, path: str) -> bool:
        travels = self._tops[nearest(path, self._tops) or path] and self._folders[path].takes != "names"
        return path not in self._histories and travels and os.path.lexists(f"{path}/.git")

    def _list(self, path: str, tree: Tree, ignores: Ignores) -> None:
        folder = self._folders[path]
        # Watched first, so that no change falls between the two.
        is_watched = self._watcher.mounts.is_local(path) and self._watcher.watch(path)
        (self._polled.discard if is_watched else self._polled.add)(path)
        chain = ignores.at(path, path) or () if folder.around is None else ignores.enter(folder.around, path)
        before, folder.names, ignored = folder.names, {}, []
        for name, status in _statuses(path):
            one, is_folder, takes = f"{path}/{name}", stat.S_ISDIR(status.st_mode), folder.takes
            if name.lower() == ".git" or one in self._tops or one in tree.git.folders:
                before.pop(name, None)
                continue
            if one in self._hidden or tree.is_closed(one, is_folder) or tree.is_secret(one):
                takes = "names"
            elif takes == "all" and is_ignored(chain, one + "/" * is_folder, name + "/" * is_folder):
                takes = "tracked"
            folder.asked_git |= takes != "all"
            if takes != "all" and not self._is_tracked(one):
                ignored += [one] * (takes == "tracked")
            elif is_folder:
                folder.names[name] = None
                self._enter(one, takes, chain)
            else:
                self._leave(one)
                try:
                    folder.names[name] = self._note_file(one, status, takes, before.get(name))
                except _NOT_THERE:
                    ignored += [one] * os.path.lexists(one)
        for name in before.keys() - folder.names.keys():
            self._leave(f"{path}/{name}")
            self._shelves.put(f"{path}/{name}", None)
        if ignored:
            self.ignored[path] = ignored
        else:
            self.ignored.pop(path, None)

    def _enter(self, path: str, takes: Takes, around: Chain) -> None:
        if (known := self._folders.get(path)) is None:
            known = self._folders[path] = _Folder(takes, None)
        if (known.takes, known.around) != (takes, around):
            known.takes, known.around = takes, around
            self._due.add(path)
        self._shelves.put(path, FOLDER)

    def _note_file(self, path: str, status: os.stat_result, takes: Takes, known: Mark) -> Mark:
        if takes == "names":
            self._shelves.put(path, BLANK)
            return None
        if stat.S_ISLNK(status.st_mode):
            self._shelves.put(path, FileEntry(stat.S_IFLNK, target=os.readlink(path)))
        elif known != mark_of(status):
            mode = status.st_mode & (stat.S_IFREG | 0o777)
            self._shelves.put(path, FileEntry(mode, status.st_mtime_ns, self._contents.chunks_of(path)))
        return mark_of(status) if status.st_ctime_ns < time.time_ns() - _FRESH_NS else None

    def _leave(self, top: str) -> None:
        """Forgets what is below a path, if it was a folder."""
        waiting = [top]
        while waiting:
            if (path := waiting.pop()) not in self._tops and (folder := self._folders.pop(path, None)):
                self._watcher.forget(path)
                self._polled.discard(path)
                self.ignored.pop(path, None)
                self._leave_git(path)
                for name in folder.names:
                    waiting.append(f"{path}/{name}")
                    self._shelves.put(waiting[-1], None)

    def _conclude(self) -> Described:
        repositories = [one.sent for _, one in sorted(self._histories.items()) if one]
        manifest = Manifest(shelves=self._shelves.digests(), repositories=repositories)
        if manifest != self._last[0]:
            self._last = manifest, Described(self._last[1].serial + 1, self._contents.keep(encoded(manifest)))
        return self._last[1]


def _statuses(folder: str) -> list[tuple[str, os.stat_result]]:
    """Of its files, folders and symlinks. A symlink in its own place is not followed."""
    found = []
    with contextlib.suppress(*_NOT_THERE), open_folder(Path(folder)) as place:
        descriptor = os.open(".", os.O_RDONLY, dir_fd=place)
        try:
            for name in os.listdir(descriptor):
                with contextlib.suppress(*_NOT_THERE):
                    found.append((name, os.lstat(name, dir_fd=descriptor)))
        finally:
            os.close(descriptor)
    return [(name, status) for name, status in found if stat.S_IFMT(status.st_mode) in _KINDS]
