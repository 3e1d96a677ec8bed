"""The owner's set-up command. It runs in the sandbox, and what it adds to the project is kept for every copy
that has the same lock files, and the same of all other files that it read."""

import asyncio
import contextlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from flowrun.core.disk import open_folder, outermost, remove_tree, status_of, walk_own
from flowrun.core.errors import ToolError
from flowrun.core.text import clip
from flowrun.environment.base import NotSetUp, ShellRequest
from flowrun.environment.layer import Change
from flowrun.environment.remote.manifest import Shelf, digest_of
from flowrun.environment.remote.wire import decoded, encoded
from flowrun.environment.remote.worker.cache import KEPT_SECONDS
from flowrun.environment.remote.worker.inputs import Inputs, files_opened, inputs_of, still_hold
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
"""A guess from names, which only adds reasons to set up again: no set-up has read a file that is new."""
_LONGEST_SECONDS = 3600


class Sources(NamedTuple):
    """A working tree at one moment."""

    key: str
    files: Shelf


class Kept(NamedTuple):
    """What one run of the command has made, and from what."""

    folder: Path
    key: str
    inputs: Inputs

    def fits(self, sources: Sources) -> bool:
        """Slow."""
        return self.key == sources.key and still_hold(self.inputs, sources.files)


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

    def sources(self, files: Shelf, inside: str, workspace: Path) -> Sources:
        """`inside` leads from the top to the workspace. With no lock file, no set-up is shared. Slow."""
        locks = sorted((path, one.chunks) for path, one in files.items() if LOCK_FILE.fullmatch(path))
        return Sources(digest_of(encoded([self._command, inside, locks or workspace])), files)

    async def run_once(
        self,
        sources: Sources,
        *,
        machine: Machine,
        places: Places,
        top: Path,
        sources_now: Callable[[], Awaitable[Sources]],
    ) -> Kept | None:
        """None if its files changed under it, and so nothing is kept. Raises NotSetUp."""
        async with self._turns[sources.key]:
            if kept := await asyncio.to_thread(self._find, sources):
                return kept
            self._tell(f"setting up {places.seen(places.root)}")
            shell = Shell(
                machine,
                Policy(Ceiling(["network", *self._allow], ["write"], read_only=False), Narrowing(), places),
                _NoHost(),
            )
            try:
                async with files_opened(top, sources.files) as opened:
                    ran = await shell.run(
                        ShellRequest(command=self._command, timeout=_LONGEST_SECONDS, limit=20_000)
                    )
                inputs = await asyncio.to_thread(inputs_of, opened, sources.files)
                name = f"{sources.key}-{digest_of(encoded(sorted(inputs.items())))}"
                kept = Kept(self._folder / name, sources.key, inputs)
                if not await asyncio.to_thread(kept.fits, await sources_now()):
                    return None
                if ran.code or ran.timed_out:
                    ending = "ran out of time" if ran.timed_out else f"exited with {ran.code}"
                    raise ToolError(
                        f"it {ending}: {clip((ran.errors.text or ran.output.text).strip(), 1000)}"
                    )
                await shell.close()
                await asyncio.to_thread(
                    self._keep, kept, list(shell.layer.pending.values()), top, places.seen(top)
                )
            except ToolError as error:
                self._tell(f"the set-up failed: {error}")
                raise NotSetUp(
                    f"the worker's set-up command failed, so nothing can run there: {error}"
                ) from None
            finally:
                await shell.close()
        return kept

    def _find(self, sources: Sources) -> Kept | None:
        for folder in self._folder.glob(f"{sources.key}-*"):
            with contextlib.suppress(FileNotFoundError, ValueError):
                kept = Kept(folder, sources.key, decoded(Inputs, (folder / "inputs").read_bytes()))
                if kept.fits(sources):
                    os.utime(folder)
                    return kept
        return None

    def _keep(self, kept: Kept, changes: list[Change], top: Path, seen: Path) -> None:
        draft = Path(tempfile.mkdtemp(dir=self._folder))
        (draft / "inputs").write_bytes(encoded(kept.inputs))
        (draft / "origin").write_bytes(bytes(seen))
        (draft / "files").mkdir()
        for change in sorted(changes, key=lambda one: one.path):
            source, status = change.entry.source, change.entry.status
            if change.existed or not (source and status) or top not in change.path.parents:
                continue
            if ".git" not in map(str.lower, (relative := change.path.relative_to(top)).parts):
                _bring(source, status, draft / "files" / relative, None)
        try:
            draft.rename(kept.folder)
        except OSError:
            # Another worker of this machine was quicker.
            remove_tree(draft)

    def apply(self, kept: Kept, top: Path, seen: Path) -> list[Path]:
        """Gives the outermost paths that it added. Slow."""
        files, added = kept.folder / "files", []
        origin = Path(os.fsdecode((kept.folder / "origin").read_bytes()))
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
