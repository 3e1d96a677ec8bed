"""Moves a Python venv's absolute paths to a worktree.

Left as they are, an editable install would have the worktree's tests run the workspace's code.
"""

import os
import re
from pathlib import Path

_FOLDERS = re.compile(r"(.*?)/(bin|lib(/(python|pypy)[^/]*(/site-packages)?)?)")
_LARGEST = 256 << 10


def is_venv(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg")


def venv_in(root: Path) -> str | None:
    """The name of a venv at the top of a project. A stranger chose it, so it must be a plain word."""
    names = sorted(marker.parent.name for marker in root.glob("*/pyvenv.cfg"))
    return next((name for name in names if re.fullmatch(r"[\w.-]{1,40}", name)), None)


def holds_paths(folder: Path) -> bool:
    """Whether this is a venv's bin or site-packages, or on the way to those."""
    found = _FOLDERS.fullmatch(str(folder))
    return is_venv(Path(found[1]) if found else folder)


def relocated(file: Path, workspace: Path, target: Path) -> bytes | None:
    """The file with `target` for `workspace`. None unless it is one of those in which a venv keeps paths."""
    keeps_paths = file.parent.name == "bin" or file.suffix == ".pth" or file.name.startswith("__editable__")
    if not keeps_paths or not holds_paths(file.parent) or file.stat().st_size > _LARGEST:
        return None
    old = file.read_bytes()
    new = re.sub(re.escape(os.fsencode(workspace)) + rb"(?![\w.-])", lambda _: os.fsencode(target), old)
    if new == old or b"\0" in old:
        return None
    first, _, rest = new.partition(b"\n")
    if first.startswith(b"#!" + os.fsencode(target)):
        # A first line may be neither long nor hold a space. This start is both shell and Python.
        return b"#!/bin/sh\n'''exec' \"%b\" \"$0\" \"$@\"\n' '''\n%b" % (first[2:], rest)
    return new
