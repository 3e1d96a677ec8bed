"""What the engine asks of whatever runs an agent."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from flowrun.core.data import Data
from flowrun.core.messages import Effort, Request, ToolSpec
from flowrun.executors.toolbox import Toolbox
from flowrun.executors.transcript import Transcript
from flowrun.record.events import Replied


class Task(Data):
    """All that an agent is asked to do."""

    key: str
    label: str
    prompt: str
    shared_head: int
    model: str
    effort: Effort | None
    system: str
    tools: list[ToolSpec]
    max_turns: int
    json_schema: dict[str, Any] | None
    """Of its result, as the result tool takes it."""


class Executor(Protocol):
    async def run(self, task: Task, toolbox: Toolbox, transcript: Transcript) -> None:
        """Works on the task, from where the transcript left off, until the toolbox has accepted an answer.

        It has no other way to give one, so none goes unchecked. Raises CallFailed or Suspend.
        """


Turn = Callable[[Request], Awaitable[Replied]]
"""Makes one request, within the run's caps."""
