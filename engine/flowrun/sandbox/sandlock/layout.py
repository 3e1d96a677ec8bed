"""What the launcher shows where, and what Landlock allows it and the commands."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowrun.core.disk import is_folder, open_folder, remove_tree, unbased
from flowrun.sandbox.base import TEMP, Spec
from flowrun.sandbox.copies import Copies, make_like
from flowrun.sandbox.sandlock.view import DELETED, Sides, ancestry
from flowrun.sandbox.upper import UpperFolder

_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx")]
_LINKS = [f"/dev/{name}" for name in ("fd", "stdin", "stdout", "stderr")]


class Layout:
    """Makes the folders that it names. Paths are as the launcher writes them: the root's is empty. Slow."""

    def __init__(self, spec: Spec, copies: Copies, folder: Path) -> None:
        """`folder` is for the launcher's own files."""
        self._spec = spec
        self._folder = folder
        self._empty = str(folder / "empty")
        """Holds the folders that are only a way to what is shown."""
        self._programs = folder / "programs"
        self._blank = spec.private / "hidden"
        self._untouched = spec.private / "untouched"
        self._untouched.mkdir(parents=True, exist_ok=True)
        remove_tree(folder, ignore_errors=True)
        for made in (Path(self._empty), self._programs):
            made.mkdir(parents=True)
        self._mounts: dict[str, Sides] = {"": (self._empty, None)}
        self._scratch = {"/dev/shm": "shm", "/var/tmp": "var-tmp"}
        for at, name in self._scratch.items():
            (spec.private / name).mkdir(exist_ok=True)
            self._mounts[at] = (None, str(spec.private / name))
        for path in map(_text, (*spec.programs, *spec.readable, spec.output)):
            # A link such as /bin stays one.
            self._mounts[path] = (path or "/" if path.count("/") < 2 else os.path.realpath(path), None)
        self._read_only = {at: str(lower) for at, (lower, upper) in self._mounts.items() if not upper}
        self._mounts |= {one: (one, None) for one in ("/proc", "/dev/pts", *_LINKS)}
        self._mounts |= {one: (os.path.realpath(one), None) for one in _DEVICES}
        self._mounts[str(spec.home)] = (None, str(spec.home))
        # A script that is kept in /tmp has it shown, and commands still expect to write there.
        for real in (*spec.caches, *[TEMP] * (spec.behind_tmp == TEMP and TEMP not in spec.layered)):
            make_like(upper := spec.store(real) / "upper", real)
            self._mounts[str(real)] = (str(real), str(upper))
        for real in spec.layered:
            self._layer(real, copies)
        for base in spec.bases:
            (link := folder / f"base-{len(self._mounts)}").symlink_to("/")
            self._mounts[str(base)] = (str(link), None)
        self._hidden = {*map(str, spec.hidden), str(spec.private)} - self._mounts.keys()
        self._mask()

    def replace(self, path: str, text: str) -> None:
        """Shows `text` in place of a system file."""
        (stand_in := self._folder / os.path.basename(path)).write_bytes(os.fsencode(text))
        self._mounts[path] = (str(stand_in), None)

    def _layer(self, real: Path, copies: Copies) -> None:
        spec = self._spec
        if real.is_file():
            self._mounts[str(real)] = (None, str(real)) if real in spec.direct else (str(real), None)
            return
        upper = spec.store(real) / "upper"
        if real not in copies:
            copies[real] = UpperFolder(real, upper, DELETED, self._untouched)
        self._mounts[str(TEMP if real == spec.behind_tmp else real)] = (str(real), str(upper))
        if real == spec.behind_tmp != TEMP:
            (link := self._folder / "tmp").symlink_to(TEMP)
            self._mounts[str(real)] = (str(link), None)

    def _mask(self) -> None:
        """Puts something empty in place of what is hidden but may not seem absent, and makes the ways in."""
        shown = dict(self._mounts)
        ways_in = {above for at in shown for above in ancestry(at.rpartition("/")[0])}
        self._blank.touch(mode=0)
        present = self._hidden - {*map(str, self._spec.absent), str(self._spec.private)}
        for path in present | (self._hidden & ways_in):
            above = next((one for one in ancestry(path) if one in shown), "")
            if shown[above][0] != (above or "/") or not os.path.lexists(path):
                continue
            if is_folder(Path(path)):
                _make(stand_in := self._empty + self._seen(path))
            else:
                stand_in = str(self._blank)
            self._mounts[path] = (stand_in, None)
        mounts = {self._seen(at): sides for at, sides in self._mounts.items()}
        for folder in {self._seen(at).rpartition("/")[0] for at in shown}:
            above = next((one for one in ancestry(folder) if one in mounts), "")
            lower, upper = mounts[above]
            if lower == self._empty + above:
                _make(self._empty + folder)
            elif upper and self._seen(lower or "") != above:
                _make(upper + folder[len(above) :])

    def _seen(self, path: str) -> str:
        return unbased(path, self._spec.bases)

    def settings(self) -> dict[str, object]:
        spec, mounts = self._spec, self._mounts
        origins = {self._empty: "", str(self._programs): "", **dict.fromkeys(map(str, spec.bases), "")}
        for at, (lower, upper) in mounts.items():
            origins |= {side: self._seen(at) for side in (lower, upper) if upper and side and side != at}
        own = [upper for _, upper in mounts.values() if upper]
        covered = [at for at, sides in mounts.items() if sides != (at or "/", None)]
        closed = {*self._hidden, *covered, "/proc", "/dev"}
        open_ones = {at: lower for at, lower in self._read_only.items() if mounts[at] == (lower, None)}
        granted = [*_all_but({*open_ones.values()} - {self._empty}, closed)]
        devices = [os.path.realpath(one) for one in _DEVICES]
        lowers = {lower for lower, _ in mounts.values() if lower} - {str(self._blank)}
        its_own = map(str, (self._folder, self._untouched))
        return {
            "mounts": {self._seen(at): sides for at, sides in mounts.items()},
            "hidden": [*self._hidden],
            "origins": origins,
            "own": own,
            "granted": granted,
            "plain": _plain(granted, [str(one) for one in spec.programs]),
            "programs": str(self._programs),
            "untouched": str(self._untouched),
            "launcher's rights": ([*lowers], [*own, *devices, *its_own, "/proc", "/dev/pts"]),
            "commands' rights": ([*granted, str(self._programs)], [*own, *devices]),
        }


def _all_but(tops: Iterable[str], closed: set[str]) -> Iterator[str]:
    """Landlock cannot make an exception, so a folder that holds one is given entry by entry."""
    ways_in = {above for path in closed for above in ancestry(path)} | {"/"}
    waiting = sorted(tops)
    for path in waiting:
        if path not in ways_in:
            yield path
        elif path not in closed:
            with contextlib.suppress(OSError):
                waiting += (os.path.join(path, name) for name in os.listdir(path))


def _plain(granted: list[str], programs: list[str]) -> list[str]:
    """The system's folders in which nothing is hidden or layered, wherever their own name leads."""
    whole, system = set(granted), set(programs)
    return [
        path
        for path in granted
        if not system.isdisjoint(ancestry(path))
        and os.path.isdir(path)
        and not whole.isdisjoint(ancestry(os.path.realpath(path)))
    ]


def _make(folder: str) -> None:
    with open_folder(Path(folder), create=True):
        pass


def _text(path: Path) -> str:
    return str(path).rstrip("/")
