"""One agent's throwaway layer: the files as its shell sees them."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flowrun.core.disk import Mark, ancestry, is_folder, mark_of, status_of, walk
from flowrun.environment.knowledge import Knowledge
from flowrun.policy.places import Places
from flowrun.sandbox.base import TEMP, TEMP_LINK
from flowrun.sandbox.copies import Copied, Copies, Copy, open_copied
from flowrun.workspace.swapping import Identity, identity_of
from flowrun.workspace.updates import Written

_TEMP_NAMES = (TEMP, Path("/private/tmp"))
_MAX_LINKS = 40


@dataclass(frozen=True, slots=True)
class Change:
    path: Path
    """The real path."""
    entry: Copied
    existed: bool
    since: int
    """When the command that made it began, in nanoseconds."""
    seen: int
    """The real file that it was made from is no newer than this."""


class Layer:
    """`roots` gives the folders that are seen at their own paths, even under /tmp."""

    def __init__(
        self, places: Places, roots: Callable[[], Iterable[Path]], *, maps_temp: bool = True
    ) -> None:
        self.private = places.private
        self._held, self._bases = places.held, places.bases
        self._find_roots = roots
        self._maps_temp = maps_temp
        self.shared_temp = places.shared_temp
        self.copies: Copies = {}
        self._shown: set[Path] = set()
        self._ways_in: set[Path] = set()
        self.pending: dict[Path, Change] = {}
        """What differs from the real files, by real path."""
        self._settled: dict[Path, tuple[Mark, Mark]] = {}
        """What a copy holds that is no change, with its own mark and the real file's at the time."""
        self._touched: set[Path] = set()
        """Those of them that differ in their time alone."""
        self._saved_at: dict[Path, int] = {}
        """When this agent itself last changed each real file."""
        self._files: dict[Path, Path | None] = {}
        self._scanned = 0
        """When the last command began."""
        self.knowledge = Knowledge()

    # What the file tools use

    def resolve(self, path: Path) -> Path:
        """`path` with no symlinks in it, as the shell would follow them."""
        done, left, links, aliases = Path("/"), list(reversed(path.parts[1:])), 0, self.aliases
        while left:
            name = left.pop()
            done = done.parent if name == ".." else aliases.get(done / name, done / name)
            source = done if done in self._bases or self._leads_in(done) else self.locate(done)
            if source is not None and source.is_symlink() and links < _MAX_LINKS:
                links += 1
                target = source.readlink()
                target = self._held(target) if target.is_absolute() else target
                done = Path("/") if target.is_absolute() else done.parent
                left.extend(reversed(target.parts[target.is_absolute() :]))
        return done

    def real(self, path: Path) -> Path:
        """Where a real write to `path` goes: /tmp stands for the run's shared temp folder."""
        for temp in _TEMP_NAMES:
            if self._maps_temp and temp in ancestry(path) and not self._is_shown(path):
                names = path.relative_to(temp).parts
                return self.shared_temp.joinpath(*names[bool(names and names[0].startswith(TEMP_LINK)) :])
        return path

    def locate(self, path: Path) -> Path | None:
        """The host file that holds what the shell sees at `path`; None if the shell deleted it."""
        real = self.real(path)
        copy = self._copy_of(real)
        return real if copy is None or self._is_stale(real) else copy.locate(real.relative_to(copy.real))

    @property
    def aliases(self) -> dict[Path, Path]:
        """The real folder for each that the shell knows by another path."""
        return {copy.seen_at: real for real, copy in self.copies.items() if copy.seen_at != real}

    def changes(self) -> Mapping[Path, Path | None]:
        """The files that differ after the last command, by real path."""
        return self._files

    def owns(self, path: Path) -> bool:
        """Whether `path` is in this agent's own temp folder, home or saved output."""
        own = (self.private / "home", self.private / "output")
        return self.real(path) != path or any(map(path.is_relative_to, own))

    def is_behind(self, real: Path) -> bool:
        """Whether the layer's own version of a file was made from an older one than the real one."""
        status, own = status_of(real), self.locate(real) not in (real, None) and real not in self._settled
        seen = self.pending[real].seen if real in self.pending else self._seen(real, self._scanned)
        return own and status is not None and status.st_ctime_ns > seen

    def forget(self, path: Path, made: Identity) -> None:
        """A real write has replaced `path`."""
        real = self.real(path)
        self._show_real(real)
        self._note_saved(real, made)
        self.pending.pop(real, None)
        self._files.pop(real, None)

    # What the shell uses. All but the first are slow.

    def show(self, folders: Iterable[Path]) -> None:
        """Further folders that the shell sees at their own paths."""
        self._shown.update(folders)
        self._ways_in = {way for one in self._roots | self._shown for way in ancestry(one)}

    def scan(self, since: int, seen: int | None = None) -> tuple[list[Change], list[Change]]:
        """The changes of the command that began at `since`, and the files newly rewritten just as they are.

        `seen` is when the layer last caught up, if that was earlier.
        """
        rewritten, pending, settled = [], {}, {}
        self._scanned = since
        for copy in self.copies.values():
            new_folders: set[Path] = set()
            for relative, entry in copy.scan().items():
                path, mark = copy.real / relative, mark_of(entry.status)
                if self._copy_of(path) is not copy or self._is_mount_point(copy, relative):
                    continue
                # Under a folder that took the place of a symlink, the real path would lead elsewhere.
                real = None if relative.parent in new_folders else status_of(path)
                if entry.is_folder and (real is None or not stat.S_ISDIR(real.st_mode)):
                    new_folders.add(relative)
                known = self.pending.get(path)
                if path in self._settled and self._settled[path][0] == mark:
                    settled[path] = self._settled[path]
                elif known is not None and mark_of(known.entry.status) == mark:
                    pending[path] = known
                else:
                    base = known.seen if known else self._seen(path, seen or since)
                    change = Change(path, entry, real is not None, since, base)
                    if not _same(entry, path, real):
                        pending[path] = change
                        continue
                    settled[path] = (mark, mark_of(real))
                    if real and entry.status and not (entry.is_folder or entry.untouched):
                        rewritten.append(change)
                        if entry.status.st_mtime_ns != real.st_mtime_ns:
                            self._touched.add(path)
        self.pending, self._settled = pending, settled
        self._list_files()
        return [change for change in pending.values() if change.since == since], rewritten

    def settle(self, changes: Iterable[Change], written: Written) -> None:
        """These are no changes any more. Only a real file that is still as `written` is known to match."""
        for change in changes:
            self.pending.pop(change.path, None)
            self._touched.discard(change.path)
            real = self._note_saved(change.path, written.get(change.path))
            self._settled[change.path] = (mark_of(change.entry.status), mark_of(real) or ())
        self._list_files()

    def reopen(self, changes: Iterable[Change]) -> None:
        """These are changes after all, though the real files look the same."""
        for change in changes:
            self._settled.pop(change.path, None)
            self.pending[change.path] = change

    def drop(self, changes: Iterable[Change]) -> None:
        """Undoes these."""
        for path in sorted((change.path for change in changes), reverse=True):
            self._drop(path)
            self.pending.pop(path, None)
        self._list_files()

    def catch_up(self, *, busy: bool) -> None:
        """Lets the shell see the real files as they are now. `busy`: a process may hold files open."""
        in_use = {parent for path in self.pending for parent in path.parents}
        for path, (mark, real_mark) in sorted(self._settled.items(), reverse=True):
            outdated = mark_of(status_of(path)) != real_mark
            folder = mark is not None and stat.S_ISDIR(mark[0])
            needed = folder or path in self._touched or (busy and mark is not None)
            if path in in_use or (needed and not outdated):
                continue
            if busy:
                self._show_real(path)
            else:
                self._drop(path)
        for copy in self.copies.values():
            copy.catch_up()

    def _drop(self, real: Path) -> None:
        if copy := self._copy_of(real):
            copy.drop(real.relative_to(copy.real))
        self._settled.pop(real, None)
        self._touched.discard(real)

    def _note_saved(self, real: Path, made: Identity) -> os.stat_result | None:
        """None if somebody has already saved over it."""
        status = status_of(real)
        if status is None or not (stat.S_ISDIR(status.st_mode) or identity_of(status) == made):
            return None
        self._saved_at[real] = status.st_ctime_ns
        return status

    def _seen(self, real: Path, caught_up: int) -> int:
        return max(caught_up, self._saved_at.get(real, 0))

    def _is_stale(self, real: Path) -> bool:
        """Whether the copy holds a file that is no change, and someone has changed the real one since."""
        mark, real_mark = self._settled.get(real, (None, None))
        return mark is not None and not stat.S_ISDIR(mark[0]) and mark_of(status_of(real)) != real_mark

    def _leads_in(self, path: Path) -> bool:
        """Whether `path` is a link in the machine's own /tmp to a folder that is seen at its own path."""
        return self.real(path) != path and path.is_symlink() and self._is_shown(Path(os.path.realpath(path)))

    def _show_real(self, real: Path) -> None:
        """While a process stands in a folder that the shell made, real files do not show through it."""
        self._drop(real)
        copy = self._copy_of(real)
        if copy is None or real == copy.real or real.is_symlink() or not real.is_file():
            return
        if (folder := copy.own_folder(real.parent.relative_to(copy.real))) is not None:
            with contextlib.suppress(OSError), real.open("rb") as source:
                with (folder / real.name).open("xb") as mirror:
                    shutil.copyfileobj(source, mirror)
                    os.fchmod(mirror.fileno(), stat.S_IMODE(real.stat().st_mode))
                self._settled[real] = (mark_of(status_of(folder / real.name)), mark_of(status_of(real)))

    def _list_files(self) -> None:
        files: dict[Path, Path | None] = {}
        for path, change in self.pending.items():
            if change.existed and not change.entry.is_folder:
                files.update(dict.fromkeys(_files_under(path)))
            if not change.entry.is_folder and (change.entry.source is not None or not is_folder(path)):
                files[path] = change.entry.source
        self._files = files

    def _copy_of(self, real: Path) -> Copy | None:
        if not self.copies:
            return None
        return next((self.copies[one] for one in ancestry(real) if one in self.copies), None)

    @cached_property
    def _roots(self) -> set[Path]:
        return {*self._find_roots(), self.private}

    def _is_shown(self, path: Path) -> bool:
        return any(one in self._roots or one in self._shown for one in ancestry(path))

    def _is_mount_point(self, copy: Copy, relative: Path) -> bool:
        """A workspace under /tmp leaves the empty folders that it is mounted on in the temp folder's copy."""
        if copy.real != self.shared_temp or self._is_shown(TEMP):
            return False
        return TEMP / relative in self._ways_in or self._is_shown(TEMP / relative)


def _files_under(folder: Path) -> Iterator[Path]:
    if is_folder(folder):
        yield from (folder / one for one, status in walk(folder) if not stat.S_ISDIR(status.st_mode))


def _same(entry: Copied, path: Path, real: os.stat_result | None) -> bool:
    if entry.source is None or entry.status is None or real is None:
        return entry.source is None and real is None
    mode = entry.status.st_mode
    if stat.S_ISDIR(mode):
        return mode | 0o700 == real.st_mode | 0o700
    if mode != real.st_mode or entry.status.st_size != real.st_size:
        return False
    try:
        if stat.S_ISLNK(mode):
            return entry.source.readlink() == path.readlink()
        if not stat.S_ISREG(mode):
            return False
        with open_copied(entry) as mine, path.open("rb") as theirs:
            while block := mine.read(1 << 20):
                if block != theirs.read(1 << 20):
                    return False
        return True
    except OSError:
        return False
