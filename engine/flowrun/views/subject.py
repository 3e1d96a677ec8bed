"""What a result says that it covers, and what it says that nobody saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flowrun.core.text import count

_SHORT_ID = 12
_UNSEEN_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class ResultSubject:
    name: str
    commit: str
    base: str
    dirty: bool

    @property
    def commits(self) -> str:
        """Such as `commit 1a2b3c4d5e6f with uncommitted work, base 6f5e4d3c2b1a`."""
        commit = f"commit {self.commit[:_SHORT_ID]}" if self.commit else ""
        work = " with ".join(filter(None, (commit, "uncommitted work" * self.dirty)))
        return ", ".join(filter(None, (work, self.base and f"base {self.base[:_SHORT_ID]}")))

    def __str__(self) -> str:
        return f"{self.name} ({self.commits})" if self.commits else self.name


@dataclass(frozen=True)
class UnseenFile:
    path: str
    why: str

    def __str__(self) -> str:
        return f"{self.path}: {self.why}"


def read_subject(result: Any) -> ResultSubject | None:
    """A `subject` of another form is the workflow's own, and is shown like any other key."""
    given = result.get("subject") if isinstance(result, dict) else None
    if not isinstance(given, dict) or not {"name", "commit", "base"} <= given.keys():
        return None
    name, commit, base = (str(given[key] or "") for key in ("name", "commit", "base"))
    return ResultSubject(name=name, commit=commit, base=base, dirty=given.get("dirty") is True)


def read_unseen(result: Any) -> list[UnseenFile]:
    given = result.get("unseen") if isinstance(result, dict) else None
    if not isinstance(given, list) or not all(
        isinstance(one, dict) and {"path", "why"} <= one.keys() for one in given
    ):
        return []
    return [UnseenFile(str(one["path"]), str(one["why"])) for one in given]


def subject_notes(result: Any) -> Iterator[tuple[str, str]]:
    """For a summary, each under a short name."""
    if subject := read_subject(result):
        yield "Subject", str(subject)
    if unseen := read_unseen(result):
        more = [f"and {count(len(rest), 'more file')}"] if (rest := unseen[_UNSEEN_NAMED:]) else []
        yield "Unseen", "\n".join([*map(str, unseen[:_UNSEEN_NAMED]), *more])
