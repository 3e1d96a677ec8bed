"""Git's index also caches the files' times and inodes, which is no part of anybody's work."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.environment.changes.git_state import same_index
from flowrun.workspace.git import GitError, git
from flowrun.workspace.swapping import Identity, identity_at
from flowrun.workspace.updates import Conflict, Update, Written
from flowrun.workspace.writing import Writer, to_the_end


class SeenIndex:
    """The index as a command found it."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._file = repository.git_dir / "index"
        self._identity: Identity = None
        self._content = b""

    async def note(self) -> None:
        if (identity := identity_at(self._file)) != self._identity:
            self._identity, self._content = identity, b""
            with contextlib.suppress(OSError):
                self._content = await asyncio.to_thread(self._file.read_bytes)

    async def as_good(self) -> Written:
        """The real one, if only a `git status` or the like has rewritten it since."""
        identity = identity_at(self._file)
        if identity == self._identity or not self._content:
            return {}
        with tempfile.NamedTemporaryFile(buffering=0) as seen:
            seen.write(self._content)
            return {self._file: identity} if await same_index(self._file, Path(seen.name)) else {}

    async def refresh(self, written: Written, writer: Writer) -> None:
        """One that has landed describes the layer's files, and `git merge --abort` would refuse the real."""
        if not (base := written.get(self._file)):
            return
        with tempfile.TemporaryDirectory() as folder, contextlib.suppress(GitError, Conflict, OSError):
            # Its time tells git which files may have changed in the instant in which it was written.
            copy = Path(await asyncio.to_thread(shutil.copy2, self._file, folder))
            flags = ("-q", "--unmerged", "--ignore-missing", "--ignore-submodules", "--refresh")
            await git(self._repository.top, "update-index", *flags, env={"GIT_INDEX_FILE": str(copy)})
            status = os.stat(copy)
            times = (status.st_atime_ns, status.st_mtime_ns)
            update = Update(path=self._file, base=base, content=[copy.read_bytes()], times=times)
            locks = [self._file.with_suffix(".lock")]
            await to_the_end(lambda: written.update(writer.write([update], locks=locks)))
