"""An experiment: a command, its files, and a control under which its result must flip."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import ConfigDict, Field

from flowrun.core.data import Data

ExperimentOutcome = Literal["fails", "passes", "inconclusive"]

MAX_FILES = 50
MAX_CHARACTERS = 1_000_000
Text = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Files = Annotated[dict[str, Text], Field(max_length=MAX_FILES)]


class Replacement(Data):
    model_config = ConfigDict(extra="forbid")

    path: str
    old: Text
    new: Text


class Variant(Data):
    """Other code to run the command on: these edits, or the files of a commit."""

    model_config = ConfigDict(extra="forbid")

    edits: list[Replacement] = Field(default=[], max_length=MAX_FILES)
    ref: str = ""


class Experiment(Data):
    command: str | list[str]
    files: Files = {}
    control: Variant = Variant()
    cwd: str = ""
    seconds: float


class Arm(TypedDict):
    code: int
    stdout: str
    stderr: str
    timedOut: bool


class ExperimentResult(TypedDict):
    outcome: ExperimentOutcome
    reason: str
    asIs: Arm | None
    """Of its two runs, one that failed, if any did. So a code of 0 means that both passed."""
    control: Arm | None
    diff: NotRequired[str]
    """What the control changed."""
    reproduce: NotRequired[str]
    """A shell script that repeats it with no flowrun."""
