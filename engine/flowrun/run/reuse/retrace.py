"""Takes an agent through its earlier conversation again, with today's tools and no model.

A model knows nothing but its requests. If each is the same as before, its earlier reply is as good as a new
one. So nothing needs to know which files, rules or settings stand behind a tool's result.
"""

from collections import deque
from typing import Any

from flowrun.core.messages import COMMAND_TOOLS, Request, Usage
from flowrun.core.tool_results import ToolResult
from flowrun.executors.base import Task
from flowrun.executors.prompts import undated
from flowrun.record import events as e
from flowrun.run.reuse.earlier import FILE_READERS, EarlierCall, NotReused
from flowrun.run.reuse.relocation import Relocation
from flowrun.tools.supply import AgentTools

_OTHER_COURSE = "its conversation would go another way"


class Retrace:
    """It is the agent's model, tools and recorder. Each method raises NotReused at the first difference."""

    def __init__(
        self, call: int, earlier: EarlierCall, moved: Relocation, tools: AgentTools, *, runs_commands: bool
    ) -> None:
        """Without `runs_commands`, what they printed before is known to stand."""
        self.events: list[e.Event] = []
        """For today's record."""
        self._call = call
        self._earlier = earlier
        self._moved = moved
        self._tools = tools
        self._runs_commands = runs_commands
        self._lacks_layer = False
        """A command was left out, so the files that it made for later tools are not there."""
        self._activity = ""
        heard = (e.Replied, e.ToolFinished, e.Prompted, e.CallFinished)
        self._left = deque(one for one in earlier.events if isinstance(one, heard))

    def begin(self, task: Task) -> None:
        prefix = self._moved.data(self._earlier.prefix)
        # A prompt that spells out an earlier folder means that very folder.
        if self._moved.text(task.prompt) != task.prompt:
            raise NotReused("it is new or changed", "its prompt names a folder of the earlier run")
        if prefix.tools != task.tools:
            raise NotReused("its instructions or tools changed", "its tools")
        if undated(prefix.system) != undated(task.system):
            raise NotReused("its instructions or tools changed", "its system prompt")

    async def turn(self, request: Request) -> e.Replied:
        if not isinstance(reply := self._next(), e.Replied):
            raise NotReused(_OTHER_COURSE)
        return reply.model_copy(update={"call": self._call, "usage": Usage(), "cost": 0.0})

    async def run(self, name: str, arguments: Any) -> ToolResult:
        self._lacks_layer |= name in COMMAND_TOOLS and not self._runs_commands
        if not (self._lacks_layer and name in (*COMMAND_TOOLS, *FILE_READERS)):
            return await self._tools.run(name, arguments)
        before = self._left[0]
        if not (isinstance(before, e.ToolFinished) and before.result):
            raise NotReused(_OTHER_COURSE)
        result = self._moved.data(before.result)
        # Some come from outside the workspace, such as the user's own rules.
        is_briefed = isinstance(arguments, dict) and not result.refusal
        result.instructions = await self._tools.briefing.after(name, arguments) if is_briefed else []
        return result

    def add(self, event: e.Event, *, hold: bool = False) -> None:
        if isinstance(event, e.ToolStarted):
            self._activity = event.activity
        elif isinstance(event, e.ToolFinished | e.Prompted):
            before = self._next()
            if _told(before) != _told(event):
                raise self._difference(before, event)
        self.events.append(event)

    def end(self, answer: e.CallFinished) -> None:
        before = self._next()
        # The engine has marked the citations anew, and attached the lines that are around them today.
        if not isinstance(before, e.CallFinished) or before.result != answer.result:
            raise NotReused("something that it cited has changed")

    def _next(self) -> e.Event:
        if not self._left:
            raise NotReused(_OTHER_COURSE)
        return self._moved.data(self._left.popleft())

    def _difference(self, before: e.Event, now: e.Event) -> NotReused:
        match before, now:
            case e.CallFinished(), _:
                return NotReused("something that it cited has changed")
            case e.ToolFinished(result=ToolResult() as old), e.ToolFinished(result=ToolResult() as new):
                if (old.text, old.images) == (new.text, new.images) and old.instructions != new.instructions:
                    return NotReused("its instructions or tools changed", f"those for {self._activity}")
                if now.name in COMMAND_TOOLS:
                    return NotReused("one of its commands now prints something else", self._activity)
                if now.name in (*FILE_READERS, "Skill"):
                    return NotReused("something that it read has changed", self._activity)
        return NotReused(_OTHER_COURSE)


def _told(event: e.Event) -> object:
    """All of an event that reaches the model."""
    match event:
        case e.ToolFinished(result=ToolResult() as result):
            return event.use, result.told, result.images, result.is_error
        case e.Prompted():
            return event.reason, event.text
    return None
