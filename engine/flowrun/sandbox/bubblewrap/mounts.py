"""The file system of a bubblewrap sandbox: only what the spec names is there at all."""

import contextlib
import os
import re
import stat
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

from flowrun.core.disk import ancestry, remove_tree
from flowrun.core.errors import SandboxError
from flowrun.sandbox.base import TEMP, Spec
from flowrun.sandbox.bubblewrap.upper import Upper, make_opaque, make_whiteout
from flowrun.sandbox.copies import Copies, make_like

_SHARED_MEMORY_BYTES = 2 << 30


class Mounts:
    """Builds the arguments, and makes the folders that they name. Slow."""

    def __init__(self, spec: Spec, copies: Copies) -> None:
        self._spec = spec
        self._copies = copies
        self._mounts: list[tuple[Path, list[str | Path]]] = []
        self._last: list[str | Path] = []
        self._covered: set[Path] = set()
        """What a sheet hides."""
        self._host_mounts = _host_mounts()
        self._sources = {*spec.layered, *spec.readable, *spec.programs, *spec.caches}
        self._hidden: dict[Path | None, list[Path]] = defaultdict(list)
        for path in spec.hidden:
            self._hidden[self._source_of(path)].append(path)
        self.overlays: dict[Path, bool] = {}
        """Where overlays of the user's folders are mounted, and whether each is read-only."""

        # An overlay shows a socket but does not connect to it, so the user's folders are never bound.
        for folder in spec.layered:
            self._layered(folder, TEMP if folder == spec.behind_tmp else folder)
        if spec.behind_tmp != TEMP:
            self._add(spec.temp, "--symlink", TEMP)
        for base in spec.bases:
            self._add(base, "--symlink", "/")
        for folder in spec.readable:
            self._readable(folder)
        for folder in spec.caches:
            self._cache(folder)
        for path in spec.programs:
            if path.is_symlink() and path.parent == Path("/"):
                self._add(path, "--symlink", path.readlink())
            else:
                self._add(path, "--ro-bind-try", path)
        for path in spec.hidden:
            self._hide(path)
        self._add(spec.home, "--bind", spec.home)
        self._add(spec.output, "--ro-bind", spec.output)
        var_tmp = spec.private / "var-tmp"
        var_tmp.mkdir(exist_ok=True)
        self._add(Path("/var/tmp"), "--bind", var_tmp)

    def replace(self, path: Path, text: str) -> None:
        """Shows `text` in place of a system file."""
        stand_in = self._spec.private / path.name
        stand_in.write_text(text)
        self._add(path.resolve(), "--ro-bind", stand_in)

    def arguments(self) -> list[str]:
        fixed = ["--proc", "/proc", "--dev", "/dev", "--size", _SHARED_MEMORY_BYTES, "--tmpfs", "/dev/shm"]
        by_depth = sorted(self._mounts, key=lambda mount: len(mount[0].parts))
        mounted = [word for _, words in by_depth for word in words]
        return [
            str(word) for word in (*fixed, *mounted, *self._last, "--remount-ro", "/dev", "--remount-ro", "/")
        ]

    def _add(self, at: Path, *words: str | Path) -> None:
        at = self._spec.seen(at)
        self._mounts.append((at, [*words, at]))

    def _holds_mount(self, folder: Path) -> Path | None:
        return next((one for one in self._host_mounts if one != folder and folder in ancestry(one)), None)

    def _layered(self, folder: Path, at: Path) -> None:
        if folder.is_file():
            self._add(at, "--bind" if folder in self._spec.direct else "--ro-bind", folder)
            return
        if inner := self._holds_mount(folder):
            raise SandboxError(
                f"bubblewrap cannot put a layer over {folder}, since another file system is mounted at "
                f"{inner}. Work in a folder that holds no mount, or set FLOWRUN_SANDBOX=sandlock"
            )
        store = self._spec.store(folder)
        if folder not in self._copies:
            self._copies[folder] = Upper(folder, store / "upper")
        (store / "work").mkdir(exist_ok=True)
        self._add(at, *self._lower(folder), "--overlay", store / "upper", store / "work")
        self.overlays[at] = False

    def _readable(self, folder: Path) -> None:
        if not folder.is_dir() or self._holds_mount(folder) or self._spec.private.is_relative_to(folder):
            self._add(folder, "--ro-bind-try", folder)
        elif folder == TEMP:
            # A script that is kept in /tmp has it shown, and commands still expect to write there.
            self._cache(folder)
            self.overlays[folder] = False
        else:
            self._add(folder, *self._lower(folder), "--ro-overlay")
            self.overlays[folder] = True

    def _cache(self, folder: Path) -> None:
        if self._holds_mount(folder):
            self._add(folder, "--ro-bind-try", folder)
            return
        store = self._spec.store(folder)
        make_like(store / "upper", folder)
        (store / "work").mkdir(exist_ok=True)
        self._add(folder, *self._lower(folder), "--overlay", store / "upper", store / "work")

    def _lower(self, folder: Path) -> list[str | Path]:
        """The real folder, under a sheet that covers what is hidden. bwrap takes too few mounts for that."""
        if self._spec.private.is_relative_to(folder):
            # The kernel refuses a lower folder that lies in another.
            return ["--overlay-src", folder]
        sheet = self._spec.store(folder) / "sheet"
        remove_tree(sheet, ignore_errors=True)
        make_like(sheet, folder)
        absent, made = set(self._spec.absent), {folder}
        ways_in = {above for source in self._sources for above in ancestry(source)}
        for path in self._hidden[folder]:
            if path in ways_in or not self._covered.isdisjoint(ancestry(path)):
                continue
            # What cannot be covered here gets a mount.
            with contextlib.suppress(OSError):
                for parent in reversed([*takewhile(lambda one: one not in made, ancestry(path)[1:])]):
                    make_like(sheet / parent.relative_to(folder), parent)
                    made.add(parent)
                _cover(sheet / path.relative_to(folder), path, absent=path in absent)
                self._covered.add(path)
        return ["--overlay-src", folder, "--overlay-src", sheet]

    def _source_of(self, path: Path) -> Path | None:
        return next((one for one in ancestry(path)[1:] if one in self._sources), None)

    def _hide(self, path: Path) -> None:
        source = self._source_of(path)
        if source is None or not self._covered.isdisjoint(ancestry(path)):
            return
        at = TEMP / path.relative_to(source) if source == self._spec.behind_tmp else path
        if path.is_dir():
            self._add(at, "--tmpfs")
            self._last += ["--remount-ro", self._spec.seen(at)]
        elif path.exists():
            blank = self._spec.private / "hidden"
            if not blank.exists():
                blank.touch(mode=0)
            self._add(at, "--ro-bind", blank)


def _cover(place: Path, real: Path, *, absent: bool) -> None:
    """A command that unlocks or replaces the cover gets a file of its own, and never the real one."""
    if absent:
        make_whiteout(place)
    elif stat.S_ISDIR(real.stat().st_mode):
        place.mkdir()
        make_opaque(place)
        place.chmod(0o555)
    else:
        os.mknod(place, stat.S_IFREG)


def _host_mounts() -> list[Path]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escape = re.compile(rb"\\([0-7]{3})")
    points = (escape.sub(lambda found: bytes([int(found[1], 8)]), line.split()[4]) for line in lines)
    return [Path(os.fsdecode(point)) for point in points]
