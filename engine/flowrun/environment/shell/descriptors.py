"""Shares the engine's file descriptors out among a run's sandboxes."""

import asyncio
import contextlib
import resource

# As many as macOS is sure to give.
_WANTED = 10_240
# Twice what a command at work takes, and ten times what an idle sandbox does. The models need the rest.
_FOR_A_COMMAND, _FOR_AN_IDLE_SANDBOX = 32, 64
_USERS_LIMIT: dict[int, int] = {}
"""What the soft limit was, by what it was raised to."""


class Descriptors:
    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.users_limit = _USERS_LIMIT.get(soft, soft)
        """What commands get, as they would outside."""
        limit = _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED)
        if 0 <= soft < limit:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                _USERS_LIMIT[limit], soft = soft, limit
        available = _WANTED if soft == resource.RLIM_INFINITY else soft
        self.turn = asyncio.Semaphore(max(1, available // _FOR_A_COMMAND))
        """To hold while a command is at work."""
        self.sandboxes: set[object] = set()
        self._room = available // _FOR_AN_IDLE_SANDBOX

    @property
    def are_scarce(self) -> bool:
        return len(self.sandboxes) > self._room
