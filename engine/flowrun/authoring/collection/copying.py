"""Copies a stranger's folder so that nothing in the copy leads out of it."""

import os
import re
import shutil
from pathlib import Path

from flowrun.authoring.collection.source import MOST_BYTES, MOST_FILES, CollectionSource, too_large

_DEEPEST = 50


class Copier:
    """Copies `root`. A link to elsewhere under `top`, such as a shared library, becomes what it leads to."""

    def __init__(self, source: CollectionSource, top: Path, root: Path) -> None:
        self.left_out: list[str] = []
        self._source = source
        self._top = top
        self._root = root
        self._files = 0
        self._bytes = 0

    def copy_to(self, target: Path) -> None:
        self._copy(self._root, target, Path(), ())

    def _copy(self, path: Path, target: Path, name: Path, above: tuple[Path, ...]) -> None:
        """`name` is the place in the copy; `above` are the real folders that were entered on the way."""
        real = Path(os.path.realpath(path))
        self._files += 1
        if self._files > MOST_FILES or self._bytes > MOST_BYTES:
            raise too_large(self._source)
        if path.name.lower() == ".git":
            return
        if re.fullmatch(r"\.env(.*\.local)?", real.name):
            self.left_out.append(f"{name} (it may hold secrets)")
        elif not (real.is_relative_to(self._top) and os.path.exists(real)):
            self.left_out.append(f"{name} (a link that leads out of the source, or nowhere)")
        elif len(above) > _DEEPEST:
            self.left_out.append(f"{name} (it is more than {_DEEPEST} folders deep)")
        elif any(folder.is_relative_to(real) for folder in above):
            self.left_out.append(f"{name} (a link that leads in a circle)")
        elif path.is_symlink() and real.is_relative_to(self._root):
            # Written anew, since the old text may pass through folders that the copy does not have.
            inside = target / real.relative_to(self._root)
            (target / name).symlink_to(os.path.relpath(inside, (target / name).parent))
        elif real.is_dir():
            (target / name).mkdir()
            for child in sorted(real.iterdir()):
                self._copy(child, target, name / child.name, (*above, real))
        elif real.is_file():
            self._bytes += real.stat().st_size
            shutil.copyfile(real, target / name)
            (target / name).chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)
