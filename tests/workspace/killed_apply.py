"""killed_apply.py WORKSPACE FOLDER STEP: applies a worktree, and dies of SIGKILL at that change to a file."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from flowrun.workspace.worktrees.store import Worktrees
from flowrun.workspace.writing import Writer

workspace, folder, steps_left = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])


def watch(event, arguments):
    """A swap raises no event of its own, but it opens the way to its slot."""
    global steps_left
    is_swap = event == "open" and arguments[0] == "journals"
    if is_swap or event == "os.rmdir" or (event == "os.rename" and str(arguments[1]).endswith(".json")):
        steps_left -= 1
        if not steps_left:
            os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
asyncio.run(Worktrees(workspace, folder, "run", Writer(folder.parent, workspace)).get("one").apply())
