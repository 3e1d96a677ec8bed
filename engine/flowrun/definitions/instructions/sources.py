"""Where the files of instructions are, in the order in which Claude Code gives them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from flowrun.core import folders
from flowrun.core.disk import ancestry
from flowrun.definitions.front_matter import markdown_files
from flowrun.definitions.instructions.documents import File


@dataclass(frozen=True)
class InstructionSource:
    file: File
    folder: Path | None
    """The project's folder that it speaks for. None for the user's own."""
    is_rule: bool = False


@dataclass(frozen=True)
class Standing:
    """The sources that hold from the start."""

    sources: list[InstructionSource]
    uses_agents_md: bool


def standing_sources(workspace: Path, *, no_project: bool) -> Standing:
    own = folders.claude_home()
    users = [*_sources(_named(own, "claude.md"), None), *_rules(own, None)]
    # Unlike other configuration, instructions also come from above the repository.
    parents = [one for one in ancestry(workspace)[1:-1] if not folders.is_shared(one)]
    holders = [] if no_project else [*reversed(parents), workspace]
    uses_agents_md = not any(map(_has_claude_md, holders))
    found = [one for folder in holders for one in sources_in(folder, uses_agents_md)]
    return Standing([*users, *found], uses_agents_md)


def sources_in(folder: Path, uses_agents_md: bool) -> list[InstructionSource]:
    main = "agents.md" if uses_agents_md and not _has_claude_md(folder) else "claude.md"
    return [
        *_sources(_main_files(folder, main), folder),
        *(rule for dot in _dot_claude(folder) for rule in _rules(dot, folder)),
        *_sources(_named(folder, "claude.local.md"), folder),
    ]


def _has_claude_md(folder: Path) -> bool:
    named = [*_main_files(folder, "claude.md"), *_named(folder, "claude.local.md")]
    return any(source.file.size for source in _sources(named, folder))


def _main_files(folder: Path, name: str) -> list[Path]:
    return [path for place in (folder, *_dot_claude(folder)) for path in _named(place, name)]


def _dot_claude(folder: Path) -> list[Path]:
    """The one in the home folder is the user's."""
    is_projects = os.path.isdir(folder / ".claude") and folder != Path.home().resolve()
    return [folder / ".claude"] if is_projects else []


def _rules(dot_claude: Path, folder: Path | None) -> list[InstructionSource]:
    """Every link is followed here, so that one which may not be given draws a warning."""
    return _sources(markdown_files(dot_claude / "rules", Path("/")), folder, is_rule=True)


def _sources(paths: Iterable[Path], folder: Path | None, *, is_rule: bool = False) -> list[InstructionSource]:
    return [InstructionSource(file, folder, is_rule) for file in map(File.at, paths) if file]


def _named(folder: Path, name: str) -> list[Path]:
    """In any letter case, as on macOS."""
    try:
        return sorted(folder / one for one in os.listdir(folder) if one.lower() == name)[:1]
    except OSError:
        return []
