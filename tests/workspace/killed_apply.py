"""killed_apply.py WORKSPACE FOLDER STEP: applies a worktree, and dies of SIGKILL at that change to a file."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from flowrun.workspace.worktrees.store import Worktrees

workspace, folder, steps_left = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])


def watch(event, arguments):
    global steps_left
    if event not in ("os.rename", "os.remove", "os.rmdir"):
        return
    path, within = str(arguments[event == "os.rename"]), arguments[-1]
    if within != -1:
        path = os.path.join(os.readlink(f"/proc/self/fd/{within}"), path)
    in_workspace = path.startswith(f"{workspace}/") and (event == "os.rename" or os.path.lexists(path))
    if in_workspace or path.endswith(".json"):
        steps_left -= 1
        if not steps_left:
            os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
asyncio.run(Worktrees(workspace, folder, "run").get("one").apply())
