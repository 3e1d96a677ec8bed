"""Puts today's folders in place of an earlier run's, as for another clone or another worktree."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from flowrun.core.data import Data

D = TypeVar("D", bound=Data)


class Relocation:
    def __init__(self, moves: Mapping[str, str]) -> None:
        """Each key is an earlier folder. One that has not moved keeps a shorter key from applying in it."""
        self._moves = moves
        longest_first = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
        self._whole_names = re.compile(rf"(?<![\w.~-])(?:{longest_first})(?![\w-]|\.\w)")

    def text(self, text: str) -> str:
        return self._whole_names.sub(lambda found: self._moves[found[0]], text)

    def data(self, data: D) -> D:
        return data.model_validate(self._value(data.model_dump()))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._value(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._value, value))
        return self.text(value) if isinstance(value, str) else value
