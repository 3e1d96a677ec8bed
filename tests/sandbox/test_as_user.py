"""As root, runs the tests of confinement again as an ordinary user. Nothing on the machine is changed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harness import ROOT, require

NOBODY = 65534
AGAIN = [
    "changes_nothing_whatever_it_tries",
    "runs_a_suite",
    "a_commit_lands",
    "no_secret_of",
    "reaches_that_port",
    "left_unreadable",
]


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


@pytest.mark.timeout(900)
def test_confinement_holds_for_an_ordinary_user():
    if os.geteuid() != 0:
        pytest.skip("these tests already run as an ordinary user, and cannot run as root")
    require(shutil.which("unshare") and shutil.which("setpriv"), "util-linux is not installed")
    require(subprocess.run(["unshare", "--mount", "true"]).returncode == 0, "root may not mount here")
    needed = {ROOT, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        os.chown(folder, NOBODY, NOBODY)
        stash = folder / "stash"
        stash.mkdir()
        steps = [
            # The binds are made on a file system of the namespace's own, so cleaning up never meets them.
            ["mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", stash],
            *opening(needed, stash),
            [
                *("exec", "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
                *(
                    sys.executable,
                    "-m",
                    "pytest",
                    "-q",
                    "-p",
                    "no:cacheprovider",
                    "-c",
                    ROOT / "pyproject.toml",
                ),
                *(f"--basetemp={folder}/tests", Path(__file__).parent, "-k", " or ".join(AGAIN)),
            ],
        ]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        done = subprocess.run(
            ["unshare", "--mount", "--propagation", "private", "sh", "-c", script],
            env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": name, "CI": os.environ.get("CI", "")},
            cwd=folder,
            capture_output=True,
            text=True,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    require(f"{2 * len(AGAIN)} passed" in done.stdout, f"some did not run:\n{done.stdout}")
