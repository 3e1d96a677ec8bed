"""Plain data that several packages share, and the base of all that is recorded or crosses a seam."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["confirmed", "rejected", "unverified"]


class Data(BaseModel):
    # Built on first use, so that a command pays only for the models that it touches.
    model_config = ConfigDict(defer_build=True)


@dataclass(frozen=True, slots=True)
class Repository:
    top: Path
    """The top of the working tree."""
    git_dir: Path
    common_dir: Path
