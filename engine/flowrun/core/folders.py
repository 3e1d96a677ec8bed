"""Where flowrun keeps and looks for things outside the workspace."""

import os
import stat
from pathlib import Path

import platformdirs

from flowrun.core.disk import ancestry, status_of

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """`workflows`, `schemas` or `suites`: inside the package in a wheel, at the top of a checkout."""
    packaged = _PACKAGE / name
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent / name


def state_home() -> Path:
    """Holds `runs`, the records, and `work`, each run's temp folder and worktrees."""
    folder = os.environ.get("FLOWRUN_HOME") or platformdirs.user_state_dir("flowrun")
    return Path(folder).expanduser().resolve()


def config_home() -> Path:
    return Path(platformdirs.user_config_dir("flowrun"))


def collections_home() -> Path:
    """Holds one folder for each collection that `flowrun add` installed."""
    return Path(platformdirs.user_data_dir("flowrun")) / "collections"


def claude_home() -> Path:
    """The user's own Claude Code folder."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def project_roots(workspace: Path) -> list[Path]:
    """The folders that may configure a run: the workspace, then its parents up to the repository's root.

    The home folder is the user's and no project's, and in a folder such as /tmp anybody can plant a file.
    """
    roots, home = [workspace], Path.home().resolve()
    for parent in ancestry(workspace)[1:]:
        if os.path.lexists(roots[-1] / ".git") or home in (roots[-1], parent) or is_shared(parent):
            break
        roots.append(parent)
    return roots


def is_shared(folder: Path) -> bool:
    """Whether the folder is there for all users to write in, as /tmp is."""
    status = status_of(folder)
    return status is None or bool(status.st_mode & stat.S_IWOTH and status.st_mode & stat.S_ISVTX)


def project_folders(workspace: Path, name: str) -> list[Path]:
    """A project's folders of `workflows`, `agents` or `skills`, the strongest first."""
    return [workspace / ".flowrun" / name, workspace / ".claude" / name]


def user_folders(name: str) -> list[Path]:
    """The user's folders of `workflows`, `agents` or `skills`, the strongest first."""
    return [config_home() / name, claude_home() / name]
