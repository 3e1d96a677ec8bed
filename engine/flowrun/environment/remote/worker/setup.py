"""The owner's set-up command. It runs in the sandbox, once for each set of lock files, and what it adds to
the project is kept for every copy that has those."""

import asyncio
import contextlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from flowrun.core.disk import open_folder, outermost, remove_tree, status_of, walk_own
from flowrun.core.errors import ToolError
from flowrun.core.text import clip
from flowrun.environment.base import NotSetUp, ShellRequest
from flowrun.environment.layer import Change
from flowrun.environment.remote.manifest import digest_of
from flowrun.environment.remote.wire import encoded
from flowrun.environment.remote.worker.cache import KEPT_SECONDS
from flowrun.environment.shell.keeper import Machine
from flowrun.environment.shell.shell import Shell
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.workspace import venvs
from flowrun.workspace.updates import Written

LOCK_FILE = re.compile(
    r".*/([^/]*[.-]lock(b|file|\.json|\.yaml|\.toml)?|pylock\.[^/]*|npm-shrinkwrap\.json|go\.(sum|mod)|package\.json"
    r"|(requirements|constraints)[^/]*\.txt|requirements/[^/]*\.txt|pyproject\.toml|setup\.(py|cfg)"
    r"|Package\.resolved|pom\.xml)",
    re.DOTALL,
)
"""With the files that stand in for one in projects that lock nothing."""
_LONGEST_SECONDS = 3600


class _NoHost:
    async def ask(self, grant: Grant, reason: str) -> bool:
        return False

    @asynccontextmanager
    async def effect(self, paths: Sequence[Path] | None, *, lasting: bool = False) -> AsyncIterator[Written]:
        yield {}

    def warn(self, text: str) -> None:
        pass


class SetUp:
    def __init__(self, command: str, allow: Sequence[str], folder: Path, tell: Callable[[str], None]) -> None:
        self._command, self._allow, self._folder, self._tell = command, allow, folder, tell
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        folder.mkdir(parents=True, exist_ok=True)

    def key(self, locks: Mapping[str, Sequence[str]], inside: str, workspace: Path) -> str:
        """`inside` leads from the repository's top to the workspace. With no lock file, none is shared."""
        return digest_of(encoded([self._command, inside, sorted(locks.items()) or workspace]))

    async def run_once(
        self, key: str, machine: Machine, places: Places, top: Path, key_now: Callable[[], Awaitable[str]]
    ) -> bool:
        """False if the lock files changed under it, and so nothing is kept. Raises NotSetUp."""
        async with self._turns[key]:
            with contextlib.suppress(FileNotFoundError):
                os.utime(self._folder / key)
                return True
            self._tell(f"setting up {places.seen(places.root)}")
            shell = Shell(
                machine,
                Policy(Ceiling(["network", *self._allow], ["write"], read_only=False), Narrowing(), places),
                _NoHost(),
            )
            try:
                ran = await shell.run(
                    ShellRequest(command=self._command, timeout=_LONGEST_SECONDS, limit=20_000)
                )
                if await key_now() != key:
                    return False
                if ran.code or ran.timed_out:
                    ending = "ran out of time" if ran.timed_out else f"exited with {ran.code}"
                    raise ToolError(
                        f"it {ending}: {clip((ran.errors.text or ran.output.text).strip(), 1000)}"
                    )
                await shell.close()
                await asyncio.to_thread(
                    self._keep, key, list(shell.layer.pending.values()), top, places.seen(top)
                )
            except ToolError as error:
                self._tell(f"the set-up failed: {error}")
                raise NotSetUp(
                    f"the worker's set-up command failed, so nothing can run there: {error}"
                ) from None
            finally:
                await shell.close()
        return True

    def _keep(self, key: str, changes: list[Change], top: Path, seen: Path) -> None:
        draft = Path(tempfile.mkdtemp(dir=self._folder))
        (draft / "origin").write_bytes(bytes(seen))
        (draft / "files").mkdir()
        for change in sorted(changes, key=lambda one: one.path):
            source, status = change.entry.source, change.entry.status
            if change.existed or not (source and status) or top not in change.path.parents:
                continue
            if ".git" not in map(str.lower, (relative := change.path.relative_to(top)).parts):
                _bring(source, status, draft / "files" / relative, None)
        try:
            draft.rename(self._folder / key)
        except OSError:
            # Another worker of this machine was quicker.
            remove_tree(draft)

    def apply(self, key: str, top: Path, seen: Path) -> list[Path]:
        """Gives the outermost paths that it added. Slow."""
        files, added = self._folder / key / "files", []
        origin = Path(os.fsdecode((self._folder / key / "origin").read_bytes()))
        for relative, status in walk_own(files):
            if status_of(top / relative) is None:
                is_moved = origin != seen and stat.S_ISREG(status.st_mode)
                text = venvs.relocated(files / relative, origin, seen) if is_moved else None
                with contextlib.suppress(NotADirectoryError):
                    _bring(files / relative, status, top / relative, text)
                    added.append(top / relative)
        return outermost(added)

    def prune(self) -> None:
        """Slow."""
        for one in list(self._folder.iterdir()):
            if (status := status_of(one)) and status.st_mtime < time.time() - KEPT_SECONDS:
                remove_tree(one, ignore_errors=True)


def _bring(source: Path, status: os.stat_result, target: Path, text: bytes | None) -> None:
    """Commands never write to a copy, so all can share one file."""
    with open_folder(target.parent, create=True) as folder:
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(target.name, dir_fd=folder)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(source), target.name, dir_fd=folder)
        elif text is not None:
            with open(target, "xb") as file:
                file.write(text)
            shutil.copymode(source, target)
        elif stat.S_ISREG(status.st_mode):
            os.link(source, target.name, dst_dir_fd=folder, follow_symlinks=False)
