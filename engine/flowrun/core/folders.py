"""Where flowrun keeps and looks for things outside the workspace."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """`workflows` or `schemas`: inside the package in a wheel, at the top of a checkout."""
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


def project_folders(workspace: Path, name: str) -> list[Path]:
    """A project's folders of `workflows`, `agents` or `skills`, the strongest first."""
    return [workspace / ".flowrun" / name, workspace / ".claude" / name]


def user_folders(name: str) -> list[Path]:
    """The user's folders of `workflows`, `agents` or `skills`, the strongest first."""
    return [config_home() / name, Path.home() / ".claude" / name]
