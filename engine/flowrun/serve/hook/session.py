"""What the hook remembers of a coding agent's session, from one event to the next."""

import hashlib
import json
import os
from pathlib import Path

from flowrun.core.data import Data
from flowrun.core.folders import state_home
from flowrun.workspace.git import commit_of, find_repository, git
from flowrun.workspace.snapshot import HEAD, Snapshots


class AgentSession(Data):
    workspace: Path
    base: str | None
    """The commit that the agent's change counts from. None outside git."""
    accepted: str | None = None
    """The files as the session found them, or as they last passed. None if its start was not seen."""
    run: str | None = None
    judged: str | None = None
    """The files that `run` is about."""
    holds: int = 0
    """How often in a row the agent was held back."""
    given_up: str | None = None
    """The files with which it was last let go unverified."""


def session_file(*names: object) -> Path:
    return state_home() / "hooks" / f"{_digest(names)}.json"


def recall(path: Path) -> AgentSession | None:
    try:
        return AgentSession.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def keep(session: AgentSession, path: Path) -> None:
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(session.model_dump_json())
    draft.replace(path)


async def files_of(workspace: Path) -> str:
    """A digest that a commit leaves as it is."""
    tokens = await Snapshots(workspace, [state_home()]).take()
    return _digest({path: token for path, token in tokens.items() if path != HEAD})


async def base_of(workspace: Path, *names: str) -> str | None:
    """The first of these commits that exists. Before the first commit, the empty tree."""
    if await find_repository(workspace) is None:
        return None
    for name in names:
        if commit := await commit_of(workspace, name):
            return commit
    return (await git(workspace, "hash-object", "-t", "tree", "--stdin", stdin=b"")).decode().strip()


async def is_empty_change(workspace: Path, base: str) -> bool:
    """As after a checkout of an older commit, or the undoing of uncommitted work."""
    if await git(workspace, "status", "--porcelain", "--untracked-files=no", "--", "."):
        return False
    # review and verify leave out untracked files that are empty.
    untracked = await git(workspace, "ls-files", "-z", "--others", "--exclude-standard")
    if not all(_is_empty_file(workspace / os.fsdecode(name)) for name in untracked.split(b"\0") if name):
        return False
    if await commit_of(workspace) is None:
        return True
    fork = (await git(workspace, "merge-base", base, "HEAD", check=False)).decode().strip()
    return bool(fork) and not await git(workspace, "diff", "--name-only", fork, "HEAD", "--", ".")


async def same_place(workspace: Path, folder: Path) -> Path:
    """The workspace, or its counterpart if `folder` is in another worktree of its repository."""
    began, now = await find_repository(workspace), await find_repository(folder)
    if began and now and began.common_dir == now.common_dir:
        return now.top / workspace.relative_to(began.top)
    return workspace


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.lstat().st_size


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
