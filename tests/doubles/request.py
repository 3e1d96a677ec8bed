"""A request as a test sees it, whichever provider's form it came in."""

import hashlib
import time
from dataclasses import dataclass, field
from itertools import groupby


@dataclass
class ToolResult:
    id: str
    text: str
    is_error: bool
    images: list


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    """As it was sent."""
    size: int
    provider: str
    model: str
    conversation: dict
    """The body in the Messages API's form."""
    time: float = field(default_factory=time.monotonic)
    status: int | None = None
    """What it was answered, once it was."""
    usage: dict = field(default_factory=dict)
    finished: bool = False
    """Whether a whole reply was sent."""

    @property
    def key(self):
        return (
            self.headers.get("x-api-key")
            or self.headers.get("authorization", "").removeprefix("Bearer").strip()
        )

    @property
    def messages(self):
        return self.conversation["messages"]

    @property
    def system(self):
        return text_of(self.conversation.get("system", ""))

    @property
    def prompt(self):
        return text_of(self.messages[0]["content"])

    @property
    def last_text(self):
        return text_of(self.messages[-1]["content"])

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.messages)

    def seal(self, turn):
        """Stands for the hidden reasoning of one turn, which only the same account can send back."""
        return hashlib.sha1(f"{self.key} {self.model} {turn}".encode()).hexdigest()

    @property
    def tools(self):
        return [tool["name"] for tool in self.conversation.get("tools", ())]

    @property
    def tool_results(self):
        return [
            ToolResult(
                block["tool_use_id"],
                text_of(block.get("content", "")),
                block.get("is_error", False),
                of_type(block.get("content", ""), "image"),
            )
            for block in of_type(self.messages[-1]["content"], "tool_result")
        ]


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def of_type(content, kind):
    return [block for block in as_blocks(content) if block["type"] == kind]


def text_of(content):
    return "".join(block["text"] for block in of_type(content, "text"))


def join_turns(turns):
    """Messages from pairs of a role and its blocks. Neighbours of one role are one message."""
    return [
        {"role": role, "content": [block for _, content in same for block in content]}
        for role, same in groupby(turns, key=lambda turn: turn[0])
    ]
