"""Finds the collections in a source's files, and what each holds."""

import json
import os
import re
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.core.folders import project_folders
from flowrun.core.text import read_text

_MANIFEST = ".claude-plugin/plugin.json"
_DEEPEST = 4
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def workflow_files(root: Path) -> list[Path]:
    folders = [*project_folders(root, "workflows"), root / "workflows"]
    files = (file for folder in folders for file in sorted(folder.glob("*")))
    return [file for file in files if file.suffix.lower() in (".js", ".mjs") and file.is_file()]


def agent_files(root: Path) -> list[Path]:
    folders = [*project_folders(root, "agents"), root / "agents"]
    return [file for folder in folders for file in sorted(folder.rglob("*.md"))]


def find_roots(top: Path) -> list[Path]:
    """`top` if it has workflows, and the plugins below it. Failing those, any folders that have some."""
    candidates = []
    for parent, folders, _ in os.walk(top):
        folder = Path(parent)
        if workflow_files(folder):
            candidates.append(folder)
        searched = len(folder.relative_to(top).parts) < _DEEPEST
        folders[:] = sorted(
            name for name in folders if searched and not name.startswith((".", "node_modules"))
        )
    plugins = [
        one for one in candidates if one == top or one.parent == top / "plugins" or (one / _MANIFEST).exists()
    ]
    return plugins or candidates


def own_name(root: Path, place: str) -> str:
    """The name in the plugin's manifest, else the last word of `place`, reduced to what a name may hold."""
    try:
        declared = json.loads(read_text(root / _MANIFEST))["name"]
    except (UsageError, ValueError, LookupError, TypeError, RecursionError):
        declared = None
    words = [word for word in re.split(r"[/:]", place) if word not in ("", ".git", ".claude", ".flowrun")]
    name = declared if isinstance(declared, str) and declared else "".join(words[-1:]).removesuffix(".git")
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")[:64]


def is_name(name: str) -> bool:
    """`flowrun:` always means the bundled workflows."""
    return bool(_NAME.fullmatch(name)) and name.casefold() != "flowrun"
