"""The base of everything that is recorded or crosses a seam."""

from pydantic import BaseModel, ConfigDict


class Data(BaseModel):
    # Built on first use, so that a command pays only for the models that it touches.
    model_config = ConfigDict(defer_build=True)
