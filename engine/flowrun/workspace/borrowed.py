"""Finds the objects that a repository keeps elsewhere, as after `git clone --shared` or `--reference`."""

import asyncio
import contextlib
import os
from pathlib import Path

from flowrun.workspace.git import find_repository


async def borrowed_objects(root: Path) -> list[Path]:
    """The folders outside the repository of `root` from which it or its submodules read objects."""
    found = await find_repository(root)
    if found is None:
        return []
    stores = await asyncio.to_thread(_stores, [found.common_dir, found.git_dir])
    return [store for store in stores if not store.resolve().is_relative_to(found.common_dir)]


def _stores(git_dirs: list[Path]) -> list[Path]:
    stores = [folder / "objects" for folder in git_dirs]
    for git_dir in git_dirs:
        for folder, below, files in os.walk(git_dir / "modules"):
            if "HEAD" in files:
                stores.append(Path(folder, "objects"))
                below[:] = {"modules"}.intersection(below)
    found: dict[Path, Path] = {}
    while stores:
        store = stores.pop()
        real = Path(os.path.realpath(store))
        # A stranger's repository may name any folder, so that must look like a store of objects.
        if real in found or not all(os.path.isdir(real / name) for name in ("pack", "info")):
            continue
        found[real] = store
        with contextlib.suppress(OSError):
            if (listing := real / "info/alternates").is_file():
                names = os.fsdecode(listing.read_bytes()).splitlines()
                stores += [real / name for name in names if name and "\0" not in name]
    return list(found.values())
