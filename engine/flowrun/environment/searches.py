"""What a search asks for, and the lines that it finds. Helper processes import this, so it stays light."""

from dataclasses import dataclass, field
from typing import Literal

Mode = Literal["content", "files_with_matches", "count"]


@dataclass(frozen=True)
class Query:
    pattern: str
    mode: Mode
    globs: str
    file_type: str
    any_case: bool = False
    multiline: bool = False
    before: int = 0
    after: int = 0
    limit: int | None = None
    """Lines in content mode, else files."""


@dataclass(frozen=True, slots=True)
class FoundLine:
    number: int
    text: str
    matches: bool
    whole: bool


@dataclass(slots=True)
class FileMatches:
    path: str
    count: int
    own: bool
    """The agent's own shell wrote the file."""
    lines: list[FoundLine] = field(default_factory=list)


@dataclass(slots=True)
class Matches:
    start: str
    """The file or folder that was searched, as an absolute path."""
    altered: bool = False
    """The agent's shell has left some of its files different from the real ones."""
    files: list[FileMatches] = field(default_factory=list)
    more: bool = False
    searched: int = 0
    skipped: list[str] = field(default_factory=list)
    """Text files that could not be searched."""
    ignored: list[str] = field(default_factory=list)
    """The ignored files and folders that it left out, the outermost first. A folder ends in a slash."""


@dataclass(frozen=True)
class Scope:
    path: str
    """Absolute."""
    globs: str = ""
    file_type: str = ""
    skips_ignored: bool = True


@dataclass(frozen=True)
class Search:
    """One that gave nothing."""

    of: Literal["text", "files", "names", "path"]
    """What was sought: lines, names of files, names of files and folders, or the one path of its scope."""
    cited_as: tuple[str, ...]
    pattern: str
    """A regular expression for text, else a glob. Empty if it cannot be said as either."""
    scopes: tuple[Scope, ...]
    sure: bool
    """False if something but absence may have made it empty: a hidden error, or the agent's own changes."""
