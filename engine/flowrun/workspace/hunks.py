"""Which lines a forge shows in the diff of a change, since it takes comments only on those."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from flowrun.workspace.git import git

# As GitHub draws it, whatever the user's git is set to.
_DIFF = ("diff", "--find-renames", "--no-relative", "--no-color", "--diff-algorithm=myers")
_CONTEXT = ("--unified=3", "--inter-hunk-context=0")
_FILE = re.compile(r"R\d+\0([^\0]*)\0([^\0]*)\0|[A-Z]\d*\0([^\0]*)\0")
_HUNK = re.compile(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


async def lines_in_diff(
    workspace: Path, base: str, commit: str, places: Iterable[tuple[str, int]]
) -> dict[tuple[str, int], str]:
    """Those of the places that are in it, each with its file's path from the top of the repository."""
    change = ("--end-of-options", base, commit, "--")
    prefix = (await git(workspace, "rev-parse", "--show-prefix")).decode(errors="replace").removesuffix("\n")
    listed = (await git(workspace, *_DIFF, "--name-status", "-z", *change)).decode(errors="replace")
    names = {new or only: old or only for old, new, only in _FILE.findall(listed)}
    found = {}
    for path, line in places:
        if (name := _from_top(workspace, prefix, path)) in names:
            # With its new name alone, a renamed file would seem new from top to bottom.
            both = (f":(top,literal){one}" for one in (name, names[name]))
            hunks = _HUNK.findall(await git(workspace, *_DIFF, *_CONTEXT, *change, *both))
            if any(0 <= line - int(start) < int(size or 1) for start, size in hunks):
                found[path, line] = name
    return found


def _from_top(workspace: Path, prefix: str, path: str) -> str:
    return os.path.normpath(prefix + os.path.relpath(workspace / path, workspace))
