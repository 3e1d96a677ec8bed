"""Which paths are git's state, and which part of it `commit` may change."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import ancestry, is_folder
from flowrun.workspace.git import GitError, git

# Lists of what may change, not of what may not: git has many files that name a program or another folder.
_SHARED = re.compile(
    r"objects(/(?!info/(http-)?alternates).*)?|(refs|logs/refs|reftable|rr-cache|lfs)(/.*)?"
    r"|logs|packed-refs|shallow"
)
_OWN = re.compile(
    r"[A-Z_]+|index|sharedindex\.\w+|logs/HEAD|info(/refs)?|(sequencer|rebase-merge|rebase-apply)(/.*)?"
)
_LOCKED = re.compile(r"refs/.+|reftable/tables.list|[A-Z_]*HEAD|index|packed-refs|shallow")


@dataclass(frozen=True, slots=True)
class GitPath:
    folder: Path
    """The git dir that holds it."""
    inside: str
    real: bool
    """The repository was there before the command."""
    open: bool
    """`commit` may change it."""

    @property
    def holds_work(self) -> bool:
        """An index, a ref or the like of a real repository, as opposed to a setting."""
        return self.real and bool(_SHARED.fullmatch(self.inside) or _OWN.fullmatch(self.inside))

    @property
    def is_remote(self) -> bool:
        """What a fetch or a push notes of another repository."""
        return self.inside == "FETCH_HEAD" or self.inside.removeprefix("logs/").startswith("refs/remotes/")

    @property
    def is_stash(self) -> bool:
        return self.inside.removeprefix("logs/") == "refs/stash"

    @property
    def is_object(self) -> bool:
        return self.inside.startswith(("objects/", "lfs/"))

    @property
    def locks(self) -> list[Path]:
        """Those that git holds while it changes this file. A log is under its ref's."""
        name = "reftable/tables.list" if self.inside.startswith("reftable/") else self.inside
        name = name.removeprefix("logs/")
        return [self.folder / f"{name}.lock"] if _LOCKED.fullmatch(name) else []

    @property
    def rests_on(self) -> list[Path]:
        """A ref may be packed meanwhile, and an index or HEAD's log means little under another HEAD."""
        if self.inside.startswith("refs/"):
            return [self.folder / "packed-refs"]
        return [self.folder / "HEAD"] * (self.inside in ("index", "logs/HEAD"))

    @property
    def is_scratch(self) -> bool:
        """An object, which means nothing until something refers to it, or a lock."""
        return self.inside.startswith("objects/") or self.inside.endswith(".lock")


class GitState:
    """Remembers what it finds, so it serves for one command."""

    def __init__(self, root: Path, repository: Repository | None) -> None:
        self._root = root
        self._repository = repository
        self._git_dirs: dict[Path, bool] = {}

    def classify(self, path: Path) -> GitPath | None:
        # The workspace is not git's state, even where it lies in a bare repository.
        around = (
            self._repository.common_dir if self._repository and self._root not in ancestry(path) else None
        )
        chain = [one for one in ancestry(path) if one == around or not self._root.is_relative_to(one)]
        named = next((one for one in reversed(chain) if one.name.lower() == ".git"), None)
        folder = next((one for one in chain if self._is_git_dir(one)), None)
        if folder is None or (named is not None and named != folder and named.is_relative_to(folder)):
            if named is None:
                return None
            return GitPath(named, str(path.relative_to(named)), real=named.exists(), open=False)
        inside = str(path.relative_to(folder))
        return GitPath(folder, inside, real=True, open=self._is_open(folder, inside))

    def _is_git_dir(self, folder: Path) -> bool:
        if folder not in self._git_dirs:
            self._git_dirs[folder] = (folder / "HEAD").is_file() and (
                is_folder(folder / "objects") or (folder / "commondir").is_file()
            )
        return self._git_dirs[folder]

    def _is_open(self, folder: Path, inside: str) -> bool:
        if inside.endswith(".lock"):
            return False
        shared, own = bool(_SHARED.fullmatch(inside)), bool(_OWN.fullmatch(inside))
        if found := self._repository:
            if folder == found.git_dir or folder.is_relative_to(found.git_dir / "modules"):
                return shared or own
            if folder.is_relative_to(found.common_dir):
                # The index and HEAD there are another checkout's.
                return shared and folder == found.common_dir
        # A nested repository. A bare one is for pushing to.
        return (shared or own) and folder.is_relative_to(self._root) and ".git" in folder.parts


async def same_index(real: Path, copy: Path, only: Collection[str] = ()) -> bool:
    """Whether two indexes stage the same, in all or at these paths, whatever file times git has cached."""
    listed = []
    for index in (real, copy):
        where = {"GIT_DIR": str(real.parent), "GIT_WORK_TREE": str(real.parent), "GIT_INDEX_FILE": str(index)}
        try:
            listed.append(await git(real.parent, "ls-files", "--stage", "-v", "-z", env=where))
        except GitError:
            return False
    if not only:
        return listed[0] == listed[1]
    starts = tuple(os.fsencode(f"{name}/") for name in only)
    before, after = (
        [line for line in listing.split(b"\0") if (line.partition(b"\t")[2] + b"/").startswith(starts)]
        for listing in listed
    )
    return before == after
