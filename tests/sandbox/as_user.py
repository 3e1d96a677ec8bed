"""Run by root, this runs the sandbox tests as an ordinary user. Arguments go to pytest.

That user must reach the checkout and Python, which may be in root's home. Both are shown to it in a mount
namespace of this run's own, so nothing on the machine is changed.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import ROOT

NOBODY = 65534


def opening(needed, stash):
    """Commands that cover each folder which only root may enter with one that holds just what is needed."""
    closed = {}
    for path in needed:
        if above := next((one for one in reversed(path.parents) if not one.stat().st_mode & 0o001), None):
            closed.setdefault(above, set()).add(path)
    for number, (folder, paths) in enumerate(closed.items()):
        kept = stash / str(number)
        yield ["mkdir", kept]
        yield ["mount", "--rbind", folder, kept]
        yield ["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder]
        for path in sorted(paths):
            yield ["mkdir", "-p", path]
            yield ["mount", "--rbind", kept / path.relative_to(folder), path]


def run_tests(folder):
    os.chown(folder, NOBODY, NOBODY)
    stash = folder / "stash"
    stash.mkdir()
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    pytest = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "-p", "no:cacheprovider"]
    steps = [
        # The binds are made on a file system of the namespace's own, so cleaning up never meets them.
        ["mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", stash],
        *opening({ROOT, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}, stash),
        ["exec", *become, *pytest, f"--basetemp={folder}/tests", Path(__file__).parent, *sys.argv[1:]],
    ]
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return subprocess.run(
        ["unshare", "--mount", "--propagation", "private", "sh", "-c", script],
        env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(folder), "CI": os.environ.get("CI", "")},
        cwd=folder,
    ).returncode


if os.geteuid() != 0:
    sys.exit("Run this as root. For any other user, bin/test tests/sandbox does the same.")
with tempfile.TemporaryDirectory(dir="/tmp") as name:
    sys.exit(run_tests(Path(name)))
