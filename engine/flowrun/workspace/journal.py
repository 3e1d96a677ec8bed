"""One change to real files, kept on disk so that it can be taken back, also after a kill.

Each file has a slot. That holds first its draft, and after the swap the file that the draft displaced.
"""

import contextlib
import errno
import json
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from flowrun.core.disk import ancestry, is_folder, open_folder, open_regular, remove_tree, status_of
from flowrun.workspace.swapping import Identity, InUse, holding_off_writers, identity_at, swap
from flowrun.workspace.updates import Written

SLOTS = ".flowrun-slots-"
"""How the name begins of a folder of slots that has to be among the user's files, to be on their disk."""


class Step(NamedTuple):
    action: Literal["swap", "add", "lock", "mkdir", "rmdir"]
    """`add` is a swap that is never taken back, and `lock` one that always is."""
    path: Path
    slot: Path = Path()
    base: Identity = None
    draft: Identity = None

    def take(self) -> bool:
        """False if the path is not as the step expects. Raises InUse."""
        if self.action not in ("mkdir", "rmdir"):
            return swap(self.path, self.slot, self.base)
        try:
            with open_folder(self.path.parent) as folder:
                (os.mkdir if self.action == "mkdir" else os.rmdir)(self.path.name, dir_fd=folder)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY):
                raise
        # A folder stays if it holds something that the change does not know of.
        return self.action == "rmdir" or is_folder(self.path)

    def take_back(self) -> None:
        """Does nothing if the step was not taken, or if somebody has changed the path since."""
        with contextlib.suppress(OSError, InUse):
            if self.action == "mkdir":
                self._replace(action="rmdir").take()
            elif self.action == "rmdir":
                if self.base and not os.path.lexists(self.path) and self._replace(action="mkdir").take():
                    self.path.chmod(stat.S_IMODE(self.base[0]))
            elif self.action != "add" and self.is_taken:
                swap(self.path, self.slot, self.draft)

    @property
    def is_taken(self) -> bool:
        return identity_at(self.slot) != self.draft

    @property
    def is_in_place(self) -> bool:
        return identity_at(self.path) == self.draft


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._begun, self._done = folder / "begun.json", folder / "done.json"
        self._homes = [folder]
        self._count = 0

    @property
    def is_in_sight(self) -> bool:
        """Whether it has slots where commands and the user would come across them."""
        return any(home.parent.name != ".git" for home in self._homes[1:])

    def new_slot(self, beside: Path, places: Sequence[Path]) -> Path:
        """One that a file in the folder `beside` can be renamed to. It is in one of `places` if need be."""
        self._count += 1
        home = next((one for one in self._homes if _is_one_mount(one, beside)), None)
        if home is None:
            place = next((one for one in places if _is_one_mount(one, beside)), beside)
            home = place / f"{SLOTS}{self.folder.name}"
            (self.folder / f"home-{len(self._homes)}").symlink_to(home)
            home.mkdir(mode=0o700)
            (home / ".gitignore").write_text("*\n")
            self._homes.append(home)
        return home / str(self._count)

    def begin(self, steps: Sequence[Step]) -> None:
        partial = self._begun.with_suffix(".partial")
        partial.write_text(json.dumps(steps, default=str))
        partial.rename(self._begun)

    def commit(self) -> None:
        """This one rename is the moment at which the change has happened."""
        self._begun.rename(self._done)

    def conclude(self, steps: Sequence[Step] | None = None) -> None:
        """Takes the change back unless it has happened, and gives up its locks."""
        moved_on: set[Path] = set()
        if steps is None:
            moved_on = self._moved_on(steps := self._steps())
        locks = [step for step in steps if step.action == "lock"]
        # Whoever broke a lock and changed what it guarded, as by a commit, has built on what was half done.
        guarded = {one.path.with_suffix("") for one in locks}
        is_broken = any(one.path in guarded and one.is_taken and not one.is_in_place for one in steps)
        for step in reversed(locks if self._done.exists() or is_broken else steps):
            if step.action == "lock" or moved_on.isdisjoint(ancestry(step.path)):
                step.take_back()

    def written(self) -> Written:
        """What it left at each path, where that was not taken back."""
        return {
            one.path: one.draft for one in self._steps() if one.action in ("swap", "add") and one.is_taken
        }

    def clear(self, keep: Callable[[Path, Path], None]) -> None:
        """Removes itself. `keep` is given each displaced file that may be somebody's work, and its path."""
        is_done = self._done.exists()
        for step in self._steps():
            spent = (step.draft, *([step.base] * is_done))
            for file in (step.slot, Path(f"{step.slot}.aside")) if step.slot.name else ():
                if os.path.lexists(file) and not _is_one_of(file, spent):
                    keep(file, step.path)
        # A journal that outlived its slots would take them for files that were put in place.
        for file in (self._begun, self._done):
            file.unlink(missing_ok=True)
        for link in self.folder.glob("home-*"):
            remove_tree(link.readlink(), ignore_errors=True)
        shutil.rmtree(self.folder)

    def _moved_on(self, steps: Sequence[Step]) -> set[Path]:
        """The tops of the working trees in which it changes files, and whose HEAD has moved since it began.

        After a commit or a switch, taking files back would change what the user now counts on.
        """
        if (begun := status_of(self._begun)) is None:
            return set()
        folders = {one.path.parent for one in steps if ".git" not in one.path.parts}
        tops = {next((one for one in ancestry(at) if os.path.lexists(one / ".git")), None) for at in folders}
        # Its own steps do not count, since their files keep the times that they had in the layer.
        return {
            top
            for top in filter(None, tops)
            for log in map(status_of, _logs_of_head(top / ".git"))
            if log and log.st_mtime_ns > begun.st_mtime_ns
        }

    def _steps(self) -> list[Step]:
        file = next(filter(Path.exists, (self._begun, self._done)), None)
        return [
            Step(action, Path(path), Path(slot), base and tuple(base), draft and tuple(draft))
            for action, path, slot, base, draft in (json.loads(file.read_bytes()) if file else [])
        ]


def _logs_of_head(dot_git: Path) -> list[Path]:
    """Where git notes each move of HEAD. In a worktree or a submodule, a file names git's folder."""
    with contextlib.suppress(OSError), open_regular(str(dot_git)) as file:
        dot_git = dot_git.parent / os.fsdecode(file.readline(4096).removeprefix(b"gitdir:").strip())
    return [dot_git / "logs/HEAD", dot_git / "reftable/tables.list"]


def _is_one_of(file: Path, identities: Sequence[Identity]) -> bool:
    try:
        with holding_off_writers(file):
            return identity_at(file) in identities
    except InUse:
        return False


def _is_one_mount(first: Path, second: Path) -> bool:
    """Linux refuses to rename from one mount of a disk to another, before it looks for the file."""
    statuses = [status_of(one) for one in (first, second)]
    if len({one and stat.S_ISDIR(one.st_mode) and one.st_dev for one in statuses}) > 1:
        return False
    try:
        os.rename(first / SLOTS, second / SLOTS)
    except OSError as error:
        return error.errno != errno.EXDEV
    return True
