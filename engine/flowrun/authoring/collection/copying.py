"""Copies a stranger's folder so that nothing in the copy leads out of it."""

import os
import re
import shutil
from pathlib import Path

from flowrun.authoring.collection.source import MOST_BYTES, MOST_FILES, CollectionSource, too_large

_DEEPEST = 50


def copy_safely(root: Path, target: Path, *, top: Path, source: CollectionSource) -> list[str]:
    """Copies `root` to `target`, and says what was left out.

    A link to elsewhere under `top`, such as a shared library, becomes what it leads to.
    """
    left_out = []
    files = size = 0

    def copy(path: Path, name: Path, above: tuple[Path, ...]) -> None:
        """`name` is the place in the copy; `above` are the real folders that were entered on the way."""
        nonlocal files, size
        real = Path(os.path.realpath(path))
        files += 1
        if files > MOST_FILES or size > MOST_BYTES:
            raise too_large(source)
        if path.name.lower() == ".git":
            return
        if re.fullmatch(r"\.env(.*\.local)?", real.name):
            left_out.append(f"{name} (it may hold secrets)")
        elif not (real.is_relative_to(top) and os.path.exists(real)):
            left_out.append(f"{name} (a link that leads out of the source, or nowhere)")
        elif len(above) > _DEEPEST:
            left_out.append(f"{name} (it is more than {_DEEPEST} folders deep)")
        elif any(folder.is_relative_to(real) for folder in above):
            left_out.append(f"{name} (a link that leads in a circle)")
        elif path.is_symlink() and real.is_relative_to(root):
            # Written anew, since the old text may pass through folders that the copy does not have.
            inside = target / real.relative_to(root)
            (target / name).symlink_to(os.path.relpath(inside, (target / name).parent))
        elif real.is_dir():
            (target / name).mkdir()
            for child in sorted(real.iterdir()):
                copy(child, name / child.name, (*above, real))
        elif real.is_file():
            size += real.stat().st_size
            shutil.copyfile(real, target / name)
            (target / name).chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)

    copy(root, Path(), ())
    return left_out
