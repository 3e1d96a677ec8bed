"""What the runner says of this job, and where its steps leave files for each other."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


class CannotStart(Exception):
    """The workflow uses the Action in a way that cannot give a verdict."""


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    repository: str
    number: int
    commit: str
    base_branch: str
    url: str
    """Of this attempt's log."""
    temp: Path

    @staticmethod
    def current() -> "Job":
        env = os.environ
        if env["GITHUB_EVENT_NAME"] not in ("pull_request", "pull_request_target"):
            raise CannotStart("flowrun reviews pull requests. Run it on pull_request_target or pull_request.")
        pull = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        run = f"runs/{env['GITHUB_RUN_ID']}/attempts/{env['GITHUB_RUN_ATTEMPT']}"
        return Job(
            name=env["GITHUB_JOB"],
            repository=env["GITHUB_REPOSITORY"],
            number=pull["number"],
            commit=pull["head"]["sha"],
            base_branch=pull["base"]["ref"],
            url=f"{env['GITHUB_SERVER_URL']}/{env['GITHUB_REPOSITORY']}/actions/{run}",
            temp=Path(env["RUNNER_TEMP"]),
        )

    @property
    def folder(self) -> Path:
        """Emptied when the Action begins, so all that is in it is of this review."""
        return self.temp / "flowrun-review"

    @property
    def reports(self) -> Path:
        return self.folder / "reports"

    @property
    def earlier(self) -> Path:
        return self.folder / "earlier.json"

    @property
    def ending(self) -> Path:
        """The review's exit code and its comments. It is written last."""
        return self.folder / "ending.json"


def annotate(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level}::{escaped}", flush=True)


def append(variable: str, text: str) -> None:
    """To one of the files that the runner reads after a step."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(f"{text}\n")
