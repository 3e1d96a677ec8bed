"""What became of a command's changes, and how its files are named to the agent."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.errors import Refused
from flowrun.core.text import count
from flowrun.environment.changes.review import JudgedChange
from flowrun.policy.places import Places

_NAMED = 5


@dataclass
class Landing:
    notes: list[str] = field(default_factory=list)
    """For the agent."""
    refusal: Refused | None = None
    discarded: int = 0
    tainted: bool = False
    """The project's own files were not as they really are, when the command began or at its end."""
    rewritten: list[Path] = field(default_factory=list)
    """Those that it wrote and left as they were, as a mutation test does."""
    conflict: bool = False
    """Nothing landed, since somebody else changed the same files, or one could not be written."""
    repeatable: bool = False
    """That was other calls of this run alone, and running it again would make all of its changes again."""
    skipped: bool = False
    """Ignored files were not saved, although the command was meant to write."""
    failed: bool = False
    """Changes that should have become real did not, so the command must not pass for a success."""


def some_of(every: Iterable[str]) -> str:
    names = list(dict.fromkeys(every))
    more = f" and {count(len(names) - _NAMED, 'more file')}" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def names_of(changes: Iterable[JudgedChange], places: Places) -> str:
    return some_of(
        "git's state" if one.git and one.git.holds_work else places.name_of(one.path) for one in changes
    )
