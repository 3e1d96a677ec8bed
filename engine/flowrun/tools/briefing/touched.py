"""Which files a tool call worked on. For a command this is a guess, which can only add instructions."""

import os
from pathlib import Path
from typing import Any

from flowrun.core.text import well_formed
from flowrun.policy.places import Places
from flowrun.policy.shell import outline

FILE_TOOLS = ("Read", "Write", "Edit", "Bash")
# Those that Claude Code takes for reading a file.
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "grep", "rg")
_MOST_WORDS = 100


def touched_files(tool: str, arguments: dict[str, Any], places: Places) -> list[Path]:
    """A worktree's file is named by its place in the workspace."""
    given = arguments.get("command" if tool == "Bash" else "file_path")
    if not isinstance(given, str) or "\0" in given:
        return []
    names = _printed(given, places.root) if tool == "Bash" else [given]
    return [_in_workspace(places.root / os.path.expanduser(well_formed(name)), places) for name in names]


def _in_workspace(path: Path, places: Places) -> Path:
    for form in (os.path.normpath, os.path.realpath):
        if (found := Path(form(path))).is_relative_to(places.root):
            return places.workspace / found.relative_to(places.root)
    return found


def _printed(command: str, root: Path) -> list[str]:
    if not any(name in command for name in _PRINTERS):
        return []
    parts = (part for part in outline(command).parts if part.program in _PRINTERS)
    words = [word.text for part in parts for word in part.words[1:] if word.known]
    return [word for word in words[:_MOST_WORDS] if os.path.isfile(root / word)]
