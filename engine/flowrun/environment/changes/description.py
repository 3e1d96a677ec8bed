"""Says how an agent's layer differs from the real files, for whoever judges what a command printed there."""

import stat
from pathlib import Path
from typing import BinaryIO

from flowrun.core.diffs import unified_diff
from flowrun.core.disk import open_checked
from flowrun.core.errors import Refused
from flowrun.core.text import clip, count, decode, well_formed
from flowrun.environment.changes.review import JudgedChange
from flowrun.policy.places import Places
from flowrun.sandbox.copies import open_copied

_MOST_FILES = 20
_LARGEST = 256 << 10
_EACH = 4000


class LayerAccount:
    """Follows one layer from command to command."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._last = ""
        self._was_tainted = False

    def of_command(
        self, kept: list[JudgedChange], rewritten: list[Path], written: list[JudgedChange], *, tainted: bool
    ) -> str:
        """Of the project's files, it left `rewritten` as they really are, and `written` not. Slow."""
        before, after = self._last, _describe(kept, self._places)
        # As `git stash` and its pop do, a command may also put back an earlier change of the agent's.
        restored = [
            *rewritten,
            *(one.path for one in written if before and _diff(one, self._places) in before),
        ]
        parts = []
        if restored:
            names = clip(", ".join(map(self._places.name_of, restored)), _EACH // 4)
            parts.append(f"The command changed these files, perhaps ran them, and put them back: {names}\n")
        if after.startswith(before):
            parts.append(after)
        else:
            parts += [f"Before the command:\n{before}", f"After it:\n{after or 'No difference.'}\n"]
        if self._was_tainted and not tainted and any(change.is_cache for change in kept):
            parts.append("Earlier commands ran on changed code, whose caches may remain.\n")
        self._last, self._was_tainted = after, self._was_tainted or tainted
        return well_formed("".join(parts))


def _describe(changes: list[JudgedChange], places: Places) -> str:
    """A diff, with the project's own files first."""
    files = [
        change
        for change in changes
        if not (change.git or change.is_cache or change.entry.is_folder)
        if not (change.is_temp and isinstance(change.need, Refused))
    ]
    files.sort(
        key=lambda one: (one.minor or not one.existed, one.minor and not one.is_temp, len(one.path.parts))
    )
    parts = [_diff(change, places) for change in files[:_MOST_FILES]]
    if files[_MOST_FILES:]:
        rest = ", ".join(_name(change, places) for change in files[_MOST_FILES:])
        parts.append(f"And {count(len(files) - _MOST_FILES, 'more file')}: {clip(rest, _EACH)}\n")
    if any(change.git and not change.minor for change in changes):
        parts.append("The agent has used git to change HEAD, the index or a ref.\n")
    return "".join(parts)


def _name(change: JudgedChange, places: Places) -> str:
    return places.name_of(change.path).replace(f"{places.shared_temp}/", "/tmp/", 1)


def _diff(change: JudgedChange, places: Places) -> str:
    name, status = _name(change, places), change.entry.status
    if status is None:
        return f"Deleted: {name}\n"
    # A path that the policy refuses may be a hidden one, whose real text nobody may be shown.
    if isinstance(change.need, Refused) or not stat.S_ISREG(status.st_mode):
        return f"Changed: {name}\n"
    try:
        old = _text(open_checked(change.path)) if change.existed else None
        diff = unified_diff(name.lstrip("/"), old, _text(open_copied(change.entry)))
    except (OSError, ValueError):
        diff = ""
    return clip(diff, _EACH) or f"Changed: {name}\n"


def _text(file: BinaryIO) -> str:
    with file:
        data = file.read(_LARGEST + 1)
    if len(data) > _LARGEST or "\0" in (text := decode(data)):
        raise ValueError("not a short text")
    return text
