"""An evaluation under FLOWRUN_HOME: its plan, its copies of workspaces, and which run judged which claim."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from flowrun.authoring.eval.suite import KnownClaim
from flowrun.core.data import Data
from flowrun.core.errors import RecordError, UsageError
from flowrun.record.runs import RunFiles, has_begun_since, last_active

PREFIX = "eval-"

Seat = tuple[int, int]
"""The index of a set-up, and the line of a claim."""


class EvalSetUp(Data):
    name: str
    workflow: str
    digest: str
    """Of the workflow's files, when the evaluation began."""
    pairs: list[str]
    settings: dict[str, Any]


class EvalPlan(Data):
    suite: str
    folder: str
    """Where the command was given."""
    simulated: bool
    claims: list[KnownClaim]
    setups: list[EvalSetUp]
    copies: dict[str, str]
    """The name of each workspace's copy."""
    limits: dict[str, Any] = {}
    """The settings that resumes have changed."""
    notes: list[str] = []


class Evaluation:
    def __init__(self, home: Path, id: str) -> None:
        self.home = home
        self.id = id
        self.folder = home / "evals" / id
        self.copies = self.folder / "workspaces"
        # Among the records of runs, which no agent can ever read.
        self.private = home / "runs" / id
        self._plan = self.private / "plan.json"
        self._runs = self.private / "runs.txt"

    @classmethod
    def create(cls, home: Path) -> Self:
        made = cls(home, PREFIX + secrets.token_hex(4))
        try:
            for folder in (home, made.private.parent, made.private, made.folder.parent, made.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise RecordError(
                f"cannot keep run records in {home}: {error.strerror}. Set FLOWRUN_HOME to a new place"
            ) from None
        return made

    @classmethod
    def all(cls, home: Path) -> list[Self]:
        return [cls(home, plan.parent.name) for plan in home.glob(f"runs/{PREFIX}*/plan.json")]

    @classmethod
    def find(cls, home: Path, name: str) -> Self:
        known = cls.all(home)
        found = [one for one in known if one.id.startswith(name.strip().lower())]
        if len(found) != 1:
            problem = f'"{name}" begins several evaluations' if found else f'no evaluation "{name}"'
            listed = ", ".join(sorted(one.id for one in found or known))
            raise UsageError(problem + f". There are: {listed}" * bool(listed))
        return found[0]

    @classmethod
    def last(cls, home: Path, here: Path) -> Self | None:
        """The latest evaluation of this folder, unless a run there began later."""
        own = []
        for one in cls.all(home):
            with suppress(RecordError):
                own += [one] if Path(one.plan.folder) == here else []
        latest = max(own, key=lambda one: one.began_at, default=None)
        return latest if latest and not has_begun_since(home, here, latest.began_at) else None

    @cached_property
    def plan(self) -> EvalPlan:
        try:
            return EvalPlan.model_validate_json(self._plan.read_bytes())
        except (OSError, ValidationError):
            raise RecordError(f"{self._plan} is damaged. Remove it with: flowrun rm {self.id}") from None

    @property
    def began_at(self) -> float:
        """When it was last started or resumed."""
        return self._plan.stat().st_mtime

    @property
    def active_at(self) -> float:
        return max([self.began_at, *(last_active(files) for _, files in self.runs())])

    def save(self, plan: EvalPlan) -> None:
        draft = self._plan.with_suffix(".new")
        _write(draft, "w", plan.model_dump_json())
        draft.replace(self._plan)
        self.plan = plan

    def add_run(self, seat: Seat, run: str) -> None:
        # The line's end comes first, so that a line that a crash cut short cannot spoil the next.
        _write(self._runs, "a", f"\n{seat[0]} {seat[1]} {run} .")

    def runs(self) -> list[tuple[Seat, RunFiles]]:
        """A later run of a seat takes the place of an earlier one."""
        rows: list[list[str]] = []
        with suppress(FileNotFoundError):
            rows = [row.split() for row in self._runs.read_text().splitlines() if row.endswith(".")]
        return [((int(setup), int(line)), RunFiles(self.home, run)) for setup, line, run, _ in rows]

    @contextmanager
    def owned(self) -> Iterator[None]:
        with (self.private / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"{self.id} is in use by another process. See how far it is with: flowrun show {self.id}"
                ) from None
            yield


def _write(path: Path, mode: str, text: str) -> None:
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
