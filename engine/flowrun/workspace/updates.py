"""What a real file is to become, and the draft that is made of that before anything changes."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from flowrun.core.disk import status_of
from flowrun.workspace.swapping import Identity

IN_USE = "another program has it open for writing, or locked. Try again when that has finished"

Written = dict[Path, Identity]
"""What a change left at each path."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Update:
    """No folder on the way to its path may be a symlink."""

    path: Path
    base: Identity
    """What the change was made from. Anything else is never replaced."""
    kind: Literal["file", "link", "folder", "nothing", "same"] = "file"
    """`same` changes nothing, but the other updates hold only while this path is its base."""
    content: Iterable[bytes] = ()
    """A file's blocks, or a link's target."""
    mode: int | None = None
    """None keeps the old one."""
    executable: bool | None = None
    """With no `mode`, whether those who may read it may run it."""
    times: tuple[int, int] | None = None
    stage: int = 0
    """Files of a lower stage are put in place first."""
    optional: bool = False
    """If it is not its base any more, it is left out and the other updates go on."""
    permanent: bool = False
    """It is never taken back, since others may have come to rely on it."""

    @property
    def replaces_folder(self) -> bool:
        return self.base is not None and stat.S_ISDIR(self.base[0])


class Conflict(Exception):
    """Nothing has changed, since somebody else is at these paths."""

    def __init__(self, paths: Collection[Path], *, in_use: bool = False) -> None:
        self.paths = paths
        self.in_use = in_use
        """They have the file open for writing, or hold its lock."""


def write_draft(update: Update, draft: Path, folder: Path) -> None:
    """`folder` is the nearest that exists on the way to the update's path."""
    old = status_of(update.path) if update.base and not update.replaces_folder else None
    if update.kind == "link":
        os.symlink(b"".join(update.content), draft)
        _keep_owner(old, draft)
        return
    is_file = old is not None and stat.S_ISREG(old.st_mode)
    mode = stat.S_IMODE(old.st_mode) if old and is_file and update.mode is None else update.mode
    with open(_create(draft, folder, 0o666 if mode is None else 0o600), "wb") as file:
        file.writelines(update.content)
        file.flush()
        _keep_owner(old, draft)
        made = stat.S_IMODE(os.fstat(file.fileno()).st_mode) if mode is None else mode
        if update.executable not in (None, bool(made & stat.S_IXUSR)):
            mode = made | (made & 0o444) >> 2 if update.executable else made & ~0o111
        if mode is not None:
            # Not every file system has modes.
            with contextlib.suppress(OSError):
                os.fchmod(file.fileno(), mode)
        if update.times:
            os.utime(file.fileno(), ns=update.times)
        # A power cut could leave an empty file in the old one's place. The advice starts the writing.
        if is_file and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        elif is_file:
            os.fsync(file.fileno())


def _create(draft: Path, folder: Path, mode: int) -> int:
    """Where it can, in `folder` and with no name there, to get that folder's group, ACL and label."""
    with contextlib.suppress(OSError, AttributeError), contextlib.ExitStack() as on_failure:
        file = os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
        on_failure.callback(os.close, file)
        # Any descriptor makes Python use linkat(), which alone follows this link.
        os.link(f"/proc/self/fd/{file}", draft, src_dir_fd=file)
        on_failure.pop_all()
        return file
    return os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)


def _keep_owner(old: os.stat_result | None, draft: Path) -> None:
    if old:
        # Only root may give a file away.
        with contextlib.suppress(OSError):
            os.chown(draft, old.st_uid, old.st_gid, follow_symlinks=False)
