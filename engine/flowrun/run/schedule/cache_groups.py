"""Finds the long head that sibling prompts share, so that the cache is written once for them all."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

# The API's least cached size counts the tools and the system prompt too, so even a small diff is worth it.
MIN_HEAD = 1024


@dataclass(slots=True)
class CacheGroup:
    first: int
    """The seq of the first member's CallIssued event. Its prompt is read back only if a sibling comes."""
    text: str | None = None
    warm: bool = False
    leader: asyncio.Event | None = field(default=None, repr=False)

    async def wait(self) -> bool:
        """Returns once a sibling's reply has begun. True if the caller is to go first and call `release`."""
        while self.text and not self.warm:
            if self.leader is None:
                self.leader = asyncio.Event()
                return True
            await self.leader.wait()
        return False

    def release(self, *, warm: bool) -> None:
        self.warm = warm
        if self.leader:
            self.leader.set()
            self.leader = None


class CacheGroups:
    def __init__(self, prompt_at: Callable[[int], str]) -> None:
        self._prompt_at = prompt_at
        self._groups: dict[tuple[str, int], CacheGroup] = {}

    def join(self, plan: str, prompt: str, seq: int) -> CacheGroup | None:
        """Only calls of one plan are siblings: the cache is keyed by their model, tools and system prompt."""
        if len(prompt) < MIN_HEAD:
            return None
        group = self._groups.setdefault((plan, hash(prompt[:MIN_HEAD])), CacheGroup(seq))
        if group.first != seq and not (group.text and prompt.startswith(group.text)):
            group.text, group.warm = _common_head(group.text or self._prompt_at(group.first), prompt), False
        return group


def _common_head(one: str, other: str) -> str:
    if one == other:
        return one
    # os.path.commonprefix goes a character at a time, which would hold up the loop for a long prompt.
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    # Back to a line's end if one is near, so that "item 10" and "item 2" end the head at the same place.
    for gap in ("\n", " "):
        if (end := one.rfind(gap, max(0, low - 200), low)) > 0:
            return one[: end + 1]
    return one[:low]
