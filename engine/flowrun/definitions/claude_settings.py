"""Claude Code's settings files: the user's, and the project's shared and local ones."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import parse_json, read_text
from flowrun.policy.denials import Denials, DenyList

Scope = Literal["user", "project", "local"]

_LARGEST = 2 << 20
_MOST_RULES = 2000


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    scope: Scope
    values: dict[str, Any]

    @property
    def deny(self) -> list[Any]:
        """Raises ValueError."""
        permissions = self.values.get("permissions")
        if not isinstance(permissions, dict | None):
            raise ValueError('"permissions" must be an object')
        rules = (permissions or {}).get("deny")
        if not isinstance(rules, list | None):
            raise ValueError('"permissions.deny" must be a list')
        if len(rules or ()) > _MOST_RULES:
            raise ValueError(f'"permissions.deny" has more than the limit of {_MOST_RULES:,} rules')
        return rules or []


def settings_files(workspace: Path, *, no_project: bool) -> list[SettingsFile]:
    """Those that exist, the weakest first. Raises UsageError, since one that is skipped protects nothing."""
    found: dict[Path, Scope] = {folders.claude_home() / "settings.json": "user"}
    for root in [] if no_project else reversed(folders.project_roots(workspace)):
        found.setdefault(root / ".claude/settings.json", "project")
        if main := main_checkout(root):
            found.setdefault(main / ".claude/settings.local.json", "local")
        found.setdefault(root / ".claude/settings.local.json", "local")
    return [_load(path, scope) for path, scope in found.items() if _may_exist(path)]


def load_denials(files: list[SettingsFile], workspace: Path) -> Denials:
    roots, lists = folders.project_roots(workspace), []
    for file in files:
        own = file.path.parent if file.scope == "user" else file.path.parent.parent
        # Claude Code counts from where it was started. A rule must not lapse in a subfolder, so it also
        # counts from the top of the project.
        is_elsewhere = file.scope == "user" or own not in roots
        starts = [workspace, *(roots if is_elsewhere else [own])]
        slash = [own, *starts] if file.scope == "local" else [own]
        off = file.values.get("disabledMcpjsonServers")
        entries = [*file.deny, *(f"mcp__{name}" for name in (off if isinstance(off, list) else ()))]
        lists.append(DenyList(shown_name(file.path, workspace), entries, starts=starts, tops=slash))
    return Denials(lists, Path.home())


def shown_name(path: Path, workspace: Path) -> str:
    if path.is_relative_to(workspace):
        return str(path.relative_to(workspace))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def main_checkout(root: Path) -> Path | None:
    """Claude Code keeps the local settings of a linked worktree in the checkout that it was made from."""
    if not os.path.isfile(root / ".git"):
        return None
    git_dir = Path(os.path.normpath(root / read_text(root / ".git").removeprefix("gitdir:").strip()))
    return git_dir.parents[2] if git_dir.parts[-3:-1] == (".git", "worktrees") else None


def _may_exist(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _load(path: Path, scope: Scope) -> SettingsFile:
    try:
        if os.path.exists(path) and not path.is_file():
            raise ValueError("it is not a file")
        values = parse_json(read_text(path, limit=_LARGEST).strip() or "{}")
        if not isinstance(values, dict):
            raise ValueError("it must hold a JSON object")
        file = SettingsFile(path, scope, values)
        _ = file.deny
    except (UsageError, ValueError) as error:
        problem = error if isinstance(error, UsageError) else f"cannot read {path}: {error}"
        way_out = "" if scope == "user" else ", or pass --no-project"
        raise UsageError(f"{problem}. No agent can run without its deny rules. Mend it{way_out}") from None
    return file
