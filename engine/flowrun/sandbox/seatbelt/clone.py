"""A copy kept as a whole second tree. APFS clones files at no cost; elsewhere they are copied."""

import contextlib
import ctypes
import os
import shutil
import stat
import sys
from collections.abc import Collection
from pathlib import Path

from flowrun.core.disk import Mark, is_folder, is_too_deep, mark_of, remove_tree, status_of, walk, walk_own
from flowrun.sandbox.copies import Copied, make_like


class Clone:
    def __init__(self, real: Path, folder: Path) -> None:
        self.real = real
        self.folder = self.seen_at = folder
        self.left_out: Collection[Path] = ()
        """Real paths that the clone does without."""
        self._marks: dict[Path, tuple[Mark, Mark]] = {}
        """For each cloned path, the marks that the real file and its clone had then."""
        self._planted: dict[Path, tuple[str, int, Mark]] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def plant(self, relative: Path, text: str, mode: int) -> None:
        """Puts in a file that is flowrun's own, and never counts as a change and is put back if changed."""
        if self._crosses_link(relative):
            return
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_tree(path, ignore_errors=True)
        path.write_bytes(os.fsencode(text))
        path.chmod(mode)
        self._planted[relative] = (text, mode, mark_of(status_of(path)))
        self._marks.pop(relative, None)

    def locate(self, relative: Path) -> Path | None:
        for part in (*reversed(relative.parents), relative)[1:]:
            status = status_of(self.folder / part)
            if status is None:
                return None if part in self._marks else self.real / relative
            if part != relative and not stat.S_ISDIR(status.st_mode):
                return None if self._is_touched(part) else self.real / relative
        return (
            self.folder / relative if relative.parts and self._is_touched(relative) else self.real / relative
        )

    def _is_touched(self, relative: Path) -> bool:
        own = mark_of(status_of(self.folder / relative))
        return relative not in self._planted and own != self._marks.get(relative, (None, None))[1]

    def own_folder(self, relative: Path) -> Path | None:
        return None

    def scan(self) -> dict[Path, Copied]:
        present = dict(
            walk_own(self.folder, lambda one: not is_too_deep(self.real / one.relative_to(self.folder)))
        )
        found = {
            relative: Copied(self.folder / relative, status)
            for relative, status in present.items()
            if relative not in self._planted and mark_of(status) != self._marks.get(relative, (None, None))[1]
        }
        folders = {
            Path(),
            *(relative for relative, status in present.items() if stat.S_ISDIR(status.st_mode)),
        }
        missing = (one for one in self._marks.keys() - present.keys() if one.parent in folders)
        return found | {one: Copied(None) for one in missing if _is_surely_gone(self.folder / one)}

    def drop(self, relative: Path) -> None:
        if not self._is_reachable(relative) or relative in self._planted:
            return
        real = status_of(self.real / relative)
        stays = real is not None and stat.S_ISDIR(real.st_mode) and is_folder(self.folder / relative)
        if not stays:
            remove_tree(self.folder / relative, ignore_errors=True)
            _, own = self._marks.pop(relative, (None, None))
            if own and stat.S_ISDIR(own[0]):
                self._marks = {
                    one: marks for one, marks in self._marks.items() if relative not in one.parents
                }
        if real is None or any(one in self.left_out for one in (self.real / relative).parents):
            return
        for one, status in [(relative, real), *([] if stays else self._real_files(relative).items())]:
            if self.real / one not in self.left_out:
                self._copy(one, status)

    def catch_up(self) -> None:
        real = self._real_files(Path())
        for relative in sorted(self._marks.keys() - real.keys(), reverse=True):
            if self._is_reachable(relative) and not self._is_touched(relative):
                with contextlib.suppress(OSError):
                    (os.rmdir if is_folder(self.folder / relative) else os.unlink)(self.folder / relative)
            del self._marks[relative]
        for relative, status in real.items():
            is_current = mark_of(status) == self._marks.get(relative, (None, None))[0]
            if is_current or relative in self._planted or not self._is_reachable(relative):
                continue
            both_folders = stat.S_ISDIR(status.st_mode) and is_folder(self.folder / relative)
            if not self._is_touched(relative) or (both_folders and relative not in self._marks):
                self._copy(relative, status)
        for relative, (text, mode, mark) in list(self._planted.items()):
            if mark_of(status_of(self.folder / relative)) != mark and self._is_reachable(relative):
                self.plant(relative, text, mode)

    def _real_files(self, under: Path) -> dict[Path, os.stat_result]:
        top = self.real / under
        found = walk(top, self._enters) if not under.parts or self._enters(top) else ()
        return {under / one: status for one, status in found if top / one not in self.left_out}

    def _enters(self, real: Path) -> bool:
        return real not in self.left_out and not is_too_deep(real)

    def _crosses_link(self, relative: Path) -> bool:
        parent = (self.folder / relative).parent
        return os.path.realpath(parent) != str(parent)

    def _is_reachable(self, relative: Path) -> bool:
        return not self._crosses_link(relative) and (self.folder / relative).parent.is_dir()

    def _copy(self, relative: Path, status: os.stat_result) -> None:
        target = self.folder / relative
        # With a mark and no file, or with half a file, a failure here would pass for a command's change.
        self._marks.pop(relative, None)
        try:
            _clone(self.real / relative, target, status)
        except OSError as error:
            remove_tree(target, ignore_errors=True)
            if not isinstance(error, FileNotFoundError | PermissionError):
                raise
        if made := status_of(target):
            self._marks[relative] = (mark_of(status), mark_of(made))


def _clone(source: Path, target: Path, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        if not is_folder(target):
            remove_tree(target, ignore_errors=True)
        make_like(target, source)
        return
    remove_tree(target, ignore_errors=True)
    if stat.S_ISLNK(status.st_mode):
        target.symlink_to(source.readlink())
    elif stat.S_ISREG(status.st_mode) and not _apfs_clones(source, target):
        with source.open("rb") as content, target.open("xb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _apfs_clones(source: Path, target: Path) -> bool:
    return sys.platform == "darwin" and ctypes.CDLL(None).clonefile(bytes(source), bytes(target), 1) == 0


def _is_surely_gone(path: Path) -> bool:
    """Not merely unlisted, nor renamed to another letter case on a disk that ignores case."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
