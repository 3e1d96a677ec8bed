"""Runs the review, and writes its reports."""

import json
import os
import shlex
import subprocess

from checkout import clean
from job import CannotStart, Job

_FIXED = ("flowrun:review", "--no-project", "--read-only", "--deny", "web", "--max-cost", "5")
_WITH_A_VERDICT = (0, 5, 6)
_REPORTS = {"md": "report.md", "html": "report.html", "sarif": "report.sarif"}


def review(job: Job) -> int:
    try:
        options = shlex.split(os.environ["FLOWRUN_ACTION_OPTIONS"])
    except ValueError as error:
        raise CannotStart(f"options cannot be read: {error}") from None
    tools = job.temp / "flowrun-tools"
    flowrun = [str(tools / "venv/bin/python"), "-I", "-m", "flowrun"]
    # With a home of its own, `last` is this run or none.
    os.environ["FLOWRUN_HOME"] = str(job.folder / "home")
    os.environ["PATH"] = f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # What the pull request no longer ignores would count as part of the change.
    clean()

    # The branch as it is now, for its latest dismissals. A tag could take the name `origin/BRANCH`.
    arguments = ["-a", f"base=refs/remotes/origin/{job.base_branch}"]
    arguments += ["-a", f"since=@{job.earlier}"] * job.earlier.exists()
    with (job.reports / "result.json").open("wb") as output:
        command = [*flowrun, "run", *_FIXED, *options, *arguments]
        code = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output).returncode
    if code == 2:
        raise CannotStart("flowrun refused to start. Its message is above.")

    for form, name in _REPORTS.items():
        subprocess.run([*flowrun, "report", "--format", form, "-o", job.reports / name], check=True)
    posted = subprocess.check_output([*flowrun, "report", "--format", "github"])
    result = json.loads((job.reports / "result.json").read_bytes()) if code in _WITH_A_VERDICT else None
    if json.loads((job.reports / "report.sarif").read_bytes())["runs"][0]["properties"]["simulated"]:
        # A dry run exits with 0, whatever it invents.
        code, result = code or 6, None
    ending = {"code": code, "review": json.loads(posted), "result": result}
    job.ending.write_text(json.dumps(ending), encoding="utf-8")
    return 0
