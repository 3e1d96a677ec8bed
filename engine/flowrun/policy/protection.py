"""What no grant makes writable: whatever decides what runs, or with which rights, in this run or the next."""

import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from flowrun.core import folders
from flowrun.core.disk import ancestry
from flowrun.policy.places import Places

CONFIGURING = (".claude", ".claude-plugin", ".flowrun", "flowrun.toml", ".mcp.json")
"""Protected at any depth, in any letter case. Only `.claude` can also hold data."""
CONFIGURES = "it configures workflows, agents or MCP"

_LINKABLE = ("agents", "commands", "rules", "skills", "workflows")
_IN_CLAUDE = (
    *_LINKABLE,
    *("hooks", "output-styles", "plugins", "settings.json", "settings.local.json", "mcp.json"),
    *("claude.md", "claude.local.md", "agents.md", "loop.md", "launch.json", "scheduled_tasks.json"),
)
"""What Claude Code or flowrun takes for configuration in a `.claude` folder."""
_GIT_SETTINGS = ("config", "config.worktree", "hooks", "commondir", "gitdir")


def protected_paths(places: Places) -> dict[Path, str]:
    """Each with why. The one place where a policy looks at the disk: any of them may be a symlink."""
    plugin = places.plugin_root
    projects = dict.fromkeys((places.root, *folders.project_roots(places.workspace)))
    configuring = [
        *(folder / name for folder in projects for name in CONFIGURING if name != ".claude"),
        *(folder / ".claude" / name for folder in projects for name in _IN_CLAUDE),
        *(plugin / name for name in ("agents", "commands", "skills", "workflows") if plugin),
        places.home / ".claude",
        folders.claude_home(),
        places.home / ".claude.json",
        folders.config_home(),
        # They name commands, and may be links into a repository of dotfiles, or lie below such a link.
        *(Path(os.path.realpath(folders.config_home() / name)) for name in ("", "config.toml", "mcp.json")),
        folders.collections_home(),
    ]
    causes = {
        **dict.fromkeys(configuring, CONFIGURES),
        **dict.fromkeys((places.home / ".gitconfig", places.home / ".config/git"), "it configures git"),
        **dict.fromkeys(places.scripts, "it is part of the running workflow"),
    }
    linked = [one for name in _LINKABLE for one in folders.project_folders(places.root, name)]
    linked += [folder / ".claude" for folder in projects]
    for path, cause in (*causes.items(), *((path, CONFIGURES) for path in linked)):
        if os.path.islink(path):
            causes[Path(os.path.realpath(path))] = cause
    # Someone who works inside such a folder, as in .claude/worktrees/x, means to change it.
    return {path: cause for path, cause in causes.items() if not places.root.is_relative_to(path)}


def configures_agents(names: Sequence[str]) -> bool:
    """Whether a path, as names in lower case, is configuration or lies in it."""
    return any(
        name in CONFIGURING and (name != ".claude" or following in (None, *_IN_CLAUDE))
        for name, following in zip_longest(names, names[1:])
    )


def claude_folder(path: Path, root: Path) -> Path | None:
    """The `.claude` that `path` is or lies in. A script there may be a hook, so a grant has to name it."""
    below = (one for one in ancestry(path) if not root.is_relative_to(one))
    return next((one for one in below if one.name.lower() == ".claude"), None)


def configures_git(parts: Sequence[str]) -> bool:
    """Whether a path through a .git, as names in lower case, says what git runs or where it looks."""
    inside = parts[parts.index(".git") + 1 :]
    # A branch may be called "config" or "hooks/x".
    return not inside or ("refs" not in inside[:-1] and any(name in _GIT_SETTINGS for name in inside))
