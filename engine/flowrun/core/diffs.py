"""Differences between texts, in the form that git prints and applies."""

import difflib
import re


def unified_diff(path: str, old: str | None, new: str | None) -> str:
    """None stands for no file."""
    # A tab after a name lets it hold spaces.
    name = path + "\t" * (" " in path)
    was, now = "/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}"
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (old, new))
    lines = difflib.unified_diff(before, after, was, now)
    return "".join(one if one.endswith("\n") else f"{one}\n\\ No newline at end of file\n" for one in lines)
