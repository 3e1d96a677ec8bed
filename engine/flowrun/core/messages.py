"""What is said to a model, and what it says back."""

from typing import Any, Literal

from flowrun.core.data import Data

Block = dict[str, Any]
"""A content block in the Messages API's form. It stays raw, since it must go back exactly as it came."""
Effort = Literal["low", "medium", "high", "xhigh", "max"]
RESULT_TOOL = "StructuredOutput"
COMMAND_TOOLS = ("Bash", "Experiment")


class ToolSpec(Data):
    name: str
    description: str
    input_schema: dict[str, Any]


class ToolUse(Data):
    id: str
    name: str
    input: Any


class Message(Data):
    role: Literal["user", "assistant"]
    content: list[Block]

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")

    @property
    def tool_uses(self) -> list[ToolUse]:
        return [ToolUse.model_validate(block) for block in self.content if block["type"] == "tool_use"]


class Usage(Data):
    input_tokens: int = 0
    """Those neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self.__dict__.items()})


class Request(Data):
    model: str
    """A resolved id, never an alias."""
    system: str
    tools: list[ToolSpec]
    messages: list[Message]
    effort: Effort | None = None
    thinks_long: bool = False
    """Set once the agent has been cut off while thinking: asks for the longest reply that the model has."""
    shared_head: int = 0
    """How many characters at the start of the first message's text siblings share. A cache breakpoint
    goes there."""
    json_schema: dict[str, Any] | None = None
    """Set when the model would not call the result tool: asks for text that is JSON of this schema, where
    the server can enforce that."""
    web_search: dict[str, Any] | None = None
    """Options of the server's search tool. Set only on the separate request that WebSearch makes."""
    label: str = ""
    """The call's label. Never sent."""
    key: str = ""
    """The call's identity, the same in every run of a script. Never sent."""


class Reply(Data):
    content: list[Block]
    stop_reason: str = "end_turn"
    """In the Messages API's terms."""
    stop_details: dict[str, Any] | None = None
    """What the server said about a refusal, such as its `category` and `explanation`."""
    usage: Usage = Usage()

    @property
    def message(self) -> Message:
        return Message(role="assistant", content=self.content)
