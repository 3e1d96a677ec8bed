"""What the tests of worktrees share."""

import os
import subprocess

from flowrun.workspace.worktrees.store import Worktrees
from flowrun.workspace.writing import Writer

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def worktrees_in(workspace, folder):
    """As a new attempt of the run finds them."""
    writer = Writer(folder.parent, workspace)
    assert writer.tidy() == []
    return Worktrees(workspace, folder, "run", writer)


def git(folder, *args):
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(["git", *identity, *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def new_repository(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    return commit(folder, files)


def commit(folder, files):
    fill(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD").strip()


def everything(folder, *, but=None):
    """Each path under `folder` with its mode and its bytes or target."""
    found = {}
    for path in folder.rglob("*"):
        if but not in path.relative_to(folder).parts:
            content = os.readlink(path) if path.is_symlink() else None if path.is_dir() else path.read_bytes()
            found[str(path.relative_to(folder))] = path.lstat().st_mode, content
    return found
