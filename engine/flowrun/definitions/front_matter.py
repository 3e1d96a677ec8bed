"""Markdown files that begin with YAML front matter, as agent files and skills do."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z][\w-]*)[ \t]*:", re.MULTILINE)


def split_front_matter(text: str) -> tuple[dict[str, Any] | None, str]:
    """The keys, in lower case and without `-` or `_`, and the body."""
    found = _FRONT.match(text)
    if not found:
        return None, text.strip()
    values = _yaml(found[1])
    if not isinstance(values, dict):
        values = _key_by_key(found[1])
    keys = {re.sub("[-_]", "", str(key).lower()): value for key, value in values.items()}
    return keys, text[found.end() :].strip()


def _key_by_key(front: str) -> dict[str, Any]:
    """Many published files are invalid YAML in one value only, which must not cost them their tool lists."""
    parts = _KEY.split(front)
    values: dict[str, Any] = {}
    for key, raw in zip(parts[1::2], parts[2::2], strict=True):
        parsed = _yaml(f"{key}: {raw}")
        values.setdefault(key, parsed.get(key) if isinstance(parsed, dict) else raw.strip())
    return values


def _yaml(text: str) -> Any:
    import yaml

    try:
        # The base loader keeps every value as text, so that a name such as "no" or "1.0" stays itself.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def markdown_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            if name.lower().endswith(".md") and (path := Path(parent, name)).is_file():
                yield path
