"""Runs the steps of action.yml as GitHub's runner would, for a pull request in a local repository."""

import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.doubles.github_api import BOT, REPOSITORY, TOKEN
from tests.harness import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
KEY = "a-signing-key-that-is-only-for-tests"


@dataclass
class Ended:
    code: int
    log: str
    summary: str
    """The job's own."""
    reports: Path
    requests: list
    """To the model."""


class Runner:
    """The author works in `flow.workspace`. Each job gets a new machine, with a clone of its own."""

    def __init__(self, flow, github):
        self.flow, self.github = flow, github
        self.installs = False
        """Whether the step that installs really runs. If not, the later ones get the tests' own flowrun."""
        self._runs = itertools.count(1)

    def push(self, files, branch="topic", *, amend=False):
        self.flow.git("switch", "-q", branch)
        for name, content in files.items():
            self.flow.write(name, content)
        self.flow.git("add", "-A")
        self.flow.git("commit", "-qm", "Work", *["--amend"] * amend)
        self.flow.git("push", "-qf", str(self.github.origin), branch)
        return self.flow.git("rev-parse", "HEAD").strip()

    @property
    def summary(self):
        [only] = [one for one in self.github.comments if one["user"]["login"] == BOT]
        return only

    def job(self, inputs=(), *, commit=None, token=TOKEN, env=(), before=lambda step, env: None):
        """`before` is called ahead of each step that runs. If it gives a code, the step fails with that."""
        run = next(self._runs)
        machine = self.flow.home / f"machine-{run}"
        for folder in ("work", "temp"):
            (machine / folder).mkdir(parents=True)
        head = {"sha": commit or self.github.head}
        pull = {"number": self.github.number, "head": head, "base": {"ref": self.github.base}}
        (machine / "event.json").write_text(json.dumps({"pull_request": pull}))
        given = {"signing-key": KEY, **dict(inputs)}
        assert given.keys() <= ACTION["inputs"].keys()
        context = {
            "github.token": token,
            "runner.temp": str(machine / "temp"),
            "steps.begin.outputs.reports": "",
            "github.event.pull_request.head.sha": head["sha"],
            **{f"inputs.{name}": given.get(name, one["default"]) for name, one in ACTION["inputs"].items()},
        }
        variables = {
            **os.environ,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.github.url,
            "GITHUB_EVENT_NAME": "pull_request_target",
            "GITHUB_EVENT_PATH": str(machine / "event.json"),
            "GITHUB_JOB": "review",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_RUN_ID": str(run),
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_STEP_SUMMARY": str(machine / "summary.md"),
            "GITHUB_WORKSPACE": str(machine / "work"),
            "RUNNER_ENVIRONMENT": "self-hosted",
            "RUNNER_TEMP": str(machine / "temp"),
            **dict(env),
        }

        def filled(value):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], str(value))

        codes, log, asked = [], "", len(self.flow.api.requests)
        for number, step in enumerate(ACTION["runs"]["steps"]):
            if any(codes) and {None: True, "always()": False}[step.get("if")]:
                continue
            outputs = machine / f"output-{number}"
            outputs.touch()
            own = {name: filled(value) for name, value in step.get("env", {}).items()}
            own = variables | own | {"GITHUB_OUTPUT": str(outputs)}
            if code := before(step["name"], own):
                codes.append(code)
            elif "uses" in step:
                assert step["uses"].startswith("actions/checkout@")
                self.check_out(own, {name: filled(one) for name, one in step["with"].items()})
            elif "install.sh" in step["run"] and not self.installs:
                (machine / "temp/flowrun-tools").mkdir()
                (machine / "temp/flowrun-tools/venv").symlink_to(sys.prefix)
            else:
                shell = {"bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]}[step["shell"]]
                streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
                done = subprocess.run([*shell, filled(step["run"])], cwd=machine / "work", env=own, **streams)
                codes.append(done.returncode)
                log += done.stdout
            for row in outputs.read_text().splitlines():
                name, _, value = row.partition("=")
                context[f"steps.{step['id']}.outputs.{name}"] = value
        assert "Traceback" not in log, log
        summary = machine / "summary.md"
        return Ended(
            code=next(filter(None, codes), 0),
            log=log,
            summary=summary.read_text() if summary.exists() else "",
            reports=Path(filled(ACTION["outputs"]["reports"]["value"])),
            requests=self.flow.api.requests[asked:],
        )

    def check_out(self, env, given):
        """Stands in for actions/checkout, as its inputs are documented."""

        def git(*args):
            subprocess.run(
                ["git", *args], cwd=env["GITHUB_WORKSPACE"], env=env, check=True, capture_output=True
            )

        git("init", "-q")
        depth = ["--depth", str(int(given["fetch-depth"]) or 2**31 - 1)]
        git("fetch", *depth, self.github.origin.as_uri(), "+refs/heads/*:refs/remotes/origin/*", given["ref"])
        git("checkout", "--force", given["ref"])
        if given.get("persist-credentials", "true").lower() != "false":
            git("config", "http.extraheader", f"AUTHORIZATION: {TOKEN}")
