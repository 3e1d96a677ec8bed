"""What the engine asks of a model, whoever serves it."""

from collections.abc import Callable
from typing import Protocol

from flowrun.core.errors import CallFailed
from flowrun.core.messages import Reply, Request, Usage


class Model(Protocol):
    async def complete(self, request: Request, progress: Callable[[], None]) -> Reply:
        """One try at one request. Calls `progress` whenever part of the reply arrives."""


class ContextFull(CallFailed):
    """The conversation no longer fits the model's context."""


class Watcher(Protocol):
    """How the caller follows one request through its waits and retries."""

    def sending(self) -> None:
        """Called right before each try. Raises Suspend if a cap is reached or the run is stopping."""

    def started(self) -> None:
        """The reply has begun, so its prompt can now be read from the cache."""

    def retrying(self, reason: str, delay: float, usage: Usage) -> None:
        """A try failed, having used `usage`. The next comes after `delay` seconds."""

    def abandoned(self, usage: Usage) -> None:
        """A try was cancelled, or failed in a way that is not retried, having used `usage`."""

    def warn(self, text: str) -> None:
        """Tells the user, once a run."""
