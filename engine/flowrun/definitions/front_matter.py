"""Markdown files that begin with YAML front matter, as agent files and skills do."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flowrun.policy.rules import split_rules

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


def word_in(keys: dict[str, Any], key: str) -> str:
    value = keys.get(key)
    return value.strip() if isinstance(value, str) else ""


def names_in(keys: dict[str, Any], key: str) -> list[str]:
    """A list, however it is written: with commas, with spaces, in YAML, or as a table of switches."""
    value = keys.get(key)
    if isinstance(value, dict):
        return [name for name, on in value.items() if str(on).lower() not in ("false", "no", "deny")]
    items = value if isinstance(value, list) else [value]
    return [name for item in items if isinstance(item, str) for name in split_rules(item)]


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


def markdown_files(place: Path, boundary: Path | None = None) -> Iterator[Path]:
    """Those in a folder at any depth, or the one file. Links to folders are followed within `boundary`."""
    if place.suffix.lower() == ".md" and os.path.isfile(place):
        yield place
    seen = {Path(os.path.realpath(place))}

    def is_entered(folder: Path) -> bool:
        if not folder.is_symlink():
            return True
        real = Path(os.path.realpath(folder))
        is_new = not any(other.is_relative_to(real) for other in seen)
        seen.add(real)
        return is_new and boundary is not None and real.is_relative_to(boundary.resolve())

    for parent, folders, names in os.walk(place, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_entered(Path(parent, name))]
        for name in sorted(names):
            if name.lower().endswith(".md") and os.path.isfile(path := Path(parent, name)):
                yield path
