"""Runs an experiment on each fault of QuixBugs, and the reverse one on its fix.

Usage: .venv/bin/python -m tests.benchmarks.real_faults CLONE_OF_QUIXBUGS
"""

import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import flowrun

SCRIPT = Path(__file__).with_suffix(".js")
HELPERS = ("python_testcases/load_testdata.py", "python_testcases/node.py", "python_programs/node.py")


def experiment(clone, test, *, programs, other):
    """The project's own test, with the other version of the program as the control."""
    name = test.name.removeprefix("test_")
    old, new = ((clone / folder / name).read_text() for folder in (programs, other))
    path = f"python_testcases/{test.name}"
    # Some faults fill the memory as they loop.
    command = f"ulimit -v 2000000; {shlex.quote(sys.executable)} -m pytest -qx {path}"
    control = {"edits": [{"path": f"python_programs/{name}", "old": old, "new": new}]}
    return {"label": name, "command": command, "files": {path: test.read_text()}, "control": control}


def measure(clone, *, programs, other):
    tests = sorted((clone / "python_testcases").glob("test_*.py"))
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "project")
        shutil.copytree(clone / programs, workspace / "python_programs")
        shutil.copytree(clone / "json_testcases", workspace / "json_testcases")
        (workspace / "python_testcases").mkdir()
        for name in ("conftest.py", *HELPERS):
            shutil.copy(clone / name, workspace / name)
        os.environ["FLOWRUN_HOME"] = f"{folder}/state"
        experiments = [experiment(clone, test, programs=programs, other=other) for test in tests]
        outcome = flowrun.run_workflow(SCRIPT, experiments, workspace=workspace, allow=[f"read={sys.prefix}"])
    assert outcome.status == "completed", outcome
    return {one["label"]: result for one, result in zip(experiments, outcome.result, strict=True)}


def main(clone):
    faulty, fixed = "python_programs", "correct_python_programs"
    for title, programs, other, wanted in (
        ("Faulty", faulty, fixed, "fails"),
        ("Fixed", fixed, faulty, "passes"),
    ):
        results = measure(clone, programs=programs, other=other)
        arms = [one[arm] for one in results.values() for arm in ("asIs", "control") if one[arm]]
        counts = dict(Counter(one["outcome"] for one in results.values()))
        print(f"{title} code: {counts}; {sum(arm['timedOut'] for arm in arms)} of them by a hang")
        for name, result in results.items():
            if result["outcome"] != wanted:
                print(f"  {name}: {result['reason']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
