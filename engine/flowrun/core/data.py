"""The base of everything that is recorded or crosses a seam."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["confirmed", "rejected", "unverified"]


class Data(BaseModel):
    # Built on first use, so that a command pays only for the models that it touches.
    model_config = ConfigDict(defer_build=True)
