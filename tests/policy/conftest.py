from pathlib import Path

import pytest

from flowrun.policy.grants import Ceiling
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy


@pytest.fixture(scope="session")
def make_policy():
    """A policy about folders that do not exist: its decisions need no files."""

    def make(*, allow=(), deny=(), run_read_only=False, tools=None, places=None, **narrowing):
        given = {"workspace": "/w", "home": "/h", "state": "/s", **(places or {})}
        work = f"{given['state']}/work/r"
        folders = {name: f"{work}/{name}" for name in ("worktrees", "shared_temp", "artifacts", "private")}
        paths = {
            name: tuple(map(Path, path)) if isinstance(path, list) else Path(path)
            for name, path in {"root": given["workspace"], **folders, **given}.items()
        }
        ceiling = Ceiling(allow, deny, read_only=run_read_only, workspace=paths["workspace"])
        lists = {} if tools is None else {"tool_lists": [tools]}
        return Policy(ceiling, Narrowing(**lists, **narrowing), Places(**paths))

    return make
