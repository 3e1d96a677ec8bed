"""Tells whether a workspace's files have changed, by a short token for each."""

import asyncio
import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Sequence
from pathlib import Path

from flowrun.core.disk import Mark, is_too_deep, mark_of
from flowrun.workspace.git import commit_of, find_repository, git, split_paths
from flowrun.workspace.gitignore import top_level_filter
from flowrun.workspace.ignoring import ignored
from flowrun.workspace.journal import SLOTS
from flowrun.workspace.listing import git_mode, look_up, prefixes, unignored

HEAD = ".git/HEAD"

# A larger file is known by its size and time: reading it on every start would cost too much.
_LARGEST_READ = 32 << 20
# Outside git the workspace may be a whole home folder.
_LARGEST_READ_OUTSIDE_GIT = 256 << 10
_MOST_ENTRIES_OUTSIDE_GIT = 20_000
_IGNORED_OUTSIDE_GIT = (".git", "node_modules/", ".venv/", "venv/", "__pycache__/", ".*_cache/", ".DS_Store")
# Fewer files than this are read sooner than git can be asked about them.
_WORTH_ASKING_GIT = 200
# A file this fresh could change again before the file system's clock moves on.
_FRESH_NS = 2 * 10**9

Statuses = dict[str, os.stat_result]


class Snapshots:
    """A token is the same for the same content and mode, in every process and whatever git has staged."""

    def __init__(self, root: Path, exclude: Sequence[Path]) -> None:
        self._root = root
        self._excluded = prefixes(root, exclude)
        self._in_git: bool | None = None
        self._depth: int | None = None
        """Outside git, how many levels of folders the last walk had room for, if not for all."""
        self._known: dict[str, tuple[Mark, str]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def take(self, paths: Sequence[str] | None = None) -> dict[str, str]:
        """Every unignored file with its token, and git's HEAD; or the part of that which `paths` name."""
        async with self._one_at_a_time:
            if self._in_git is None:
                # A repository that ignores the whole workspace, as one of dotfiles does, knows nothing of it.
                found = await find_repository(self._root)
                self._in_git = found is not None and (
                    found.top == self._root or not await ignored(self._root.parent, [self._root.name])
                )
            if paths is not None:
                return await asyncio.to_thread(self._tokens, await self._select(paths), {})
            if not self._in_git:
                return await asyncio.to_thread(lambda: self._tokens(self._walk(), {}))
            files = await unignored(self._root)
            ask_git = len(files) - len(self._known) > _WORTH_ASKING_GIT
            tokens = await asyncio.to_thread(self._tokens, files, await self._clean() if ask_git else {})
            return tokens | {HEAD: await commit_of(self._root) or "no commit"}

    async def _select(self, paths: Sequence[str]) -> Statuses:
        files, _ = await asyncio.to_thread(look_up, self._root, paths)
        if self._in_git:
            left_out = await ignored(self._root, files)
            return {path: status for path, status in files.items() if path not in left_out}
        skips = await asyncio.to_thread(top_level_filter, self._root, _IGNORED_OUTSIDE_GIT)
        return {
            path: status
            for path, status in files.items()
            if not skips(path) and (self._depth is None or path.count("/") < self._depth)
        }

    async def _clean(self) -> dict[str, tuple[str, int]]:
        """The id and size of the blob of each file that git's index vouches for."""
        index = await git(self._root, "ls-files", "-z", "--stage", "-v")
        changed = await git(self._root, "diff-files", "-z", "--name-only", "--relative")

        def parse() -> dict[str, str]:
            dirty = set(split_paths(changed))
            entries = (entry.partition("\t") for entry in split_paths(index))
            # Any tag but H marks a file that git does not look at. The length leaves out SHA-256 ids.
            return {
                path: head[9:49]
                for head, _, path in entries
                if head.startswith("H 100") and len(head) == 51 and path not in dirty
            }

        blobs = await asyncio.to_thread(parse)
        asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        sizes = await git(
            self._root, "cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked, check=False
        )
        return await asyncio.to_thread(
            lambda: {
                path: (blob, int(size))
                for (path, blob), size in zip(blobs.items(), sizes.splitlines(), strict=False)
                if size.isdigit()
            }
        )

    def _tokens(self, files: Statuses, clean: dict[str, tuple[str, int]]) -> dict[str, str]:
        tokens = {}
        settled = time.time_ns() - _FRESH_NS
        for path, status in files.items():
            if path.startswith(self._excluded) or SLOTS in path:
                continue
            mark = mark_of(status)
            known, token = self._known.get(path, (None, ""))
            if known != mark:
                token = f"{git_mode(status)[3:]}:{self._digest(path, status, clean.get(path))}"
                if status.st_ctime_ns < settled:
                    self._known[path] = (mark, token)
            tokens[path] = token
        return tokens

    def _digest(self, path: str, status: os.stat_result, blob: tuple[str, int] | None) -> str:
        """The start of the id that git would give the file's bytes."""
        if status.st_size <= (_LARGEST_READ if self._in_git else _LARGEST_READ_OUTSIDE_GIT):
            # A blob of another size has been through a filter, or has other line ends.
            if blob and blob[1] == status.st_size:
                return blob[0][:16]
            with contextlib.suppress(OSError):
                return _by_content(self._root / path, status)
        return _by_time(status)

    def _walk(self) -> Statuses:
        """Takes whole levels of folders while they fit, so that one new file does not push another out."""
        skips = top_level_filter(self._root, _IGNORED_OUTSIDE_GIT)
        found: Statuses = {}
        folders, depth, room = [""], 0, _MOST_ENTRIES_OUTSIDE_GIT
        while folders:
            names: list[str] = []
            for folder in folders:
                with contextlib.suppress(OSError):
                    names += [folder + name for name in os.listdir(self._root / folder)]
                if depth and len(names) > room:
                    self._depth = depth
                    return found
            files, below = look_up(self._root, sorted(names)[:room])
            found |= {path: status for path, status in files.items() if not skips(path)}
            folders = [f"{name}/" for name in below if not skips(f"{name}/")]
            folders = [folder for folder in folders if not folder.startswith(self._excluded)]
            folders = [folder for folder in folders if not is_too_deep(self._root / folder)]
            depth, room = depth + 1, max(0, room - len(names))
        self._depth = None
        return found


def digests_of(file: Path) -> list[str]:
    """What a token of this file may have after its mode."""
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode):
        return []
    by_time = [_by_time(status)] if status.st_size > _LARGEST_READ_OUTSIDE_GIT else []
    return by_time + ([_by_content(file, status)] if status.st_size <= _LARGEST_READ else [])


def _by_content(file: Path, status: os.stat_result) -> str:
    data = os.fsencode(os.readlink(file)) if stat.S_ISLNK(status.st_mode) else file.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()[:16]


def _by_time(status: os.stat_result) -> str:
    return f"{status.st_size}@{status.st_mtime_ns}"
