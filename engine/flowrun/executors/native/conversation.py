"""An agent's conversation, as its events add up."""

import json
from collections import Counter

from flowrun.core.messages import Block, Message, Reply
from flowrun.core.text import clip
from flowrun.core.tool_results import ToolResult
from flowrun.record import events as e


class Conversation:
    def __init__(self, prompt: str) -> None:
        self.prompt = prompt
        self.messages = [_said(prompt)]
        self.unanswered: Reply | None = None
        """The last reply, until the engine has dealt with all of it."""
        self.turns = 0
        self.prompt_tokens = 0
        """Of the last request that fitted."""
        self.prompted: Counter[str] = Counter()
        self.last_prompted: str | None = None
        """Why the engine spoke since the last reply, if it did."""
        self.cut_text = ""
        """The start of a final answer that is being continued."""
        self.cuts = 0
        self.thinking_cuts = 0
        """Those of the last `cuts` that came in a row before the model had said anything."""
        self.thinks_long = False
        self.answered: set[str] = set()
        self.used_shell = False

    def apply(self, event: e.Event) -> None:
        match event:
            case e.Replied():
                self._replied(event)
            case e.Prompted():
                self._prompted(event)
            case e.ToolFinished(result=ToolResult() as result):
                self.used_shell |= result.sandbox is not None
                self.answered.add(event.use)
                self._add(_result_block(event.use, result))
                if self.unanswered and all(
                    use.id in self.answered for use in self.unanswered.message.tool_uses
                ):
                    self.unanswered = None

    def _replied(self, event: e.Replied) -> None:
        # The API gives empty text blocks, and replies with nothing but thinking, and may refuse them back.
        content = [block for block in event.content if block["type"] != "text" or block["text"].strip()]
        self.unanswered = Reply(
            content=event.content, stop_reason=event.stop_reason, stop_details=event.stop_details
        )
        if spoke := any("thinking" not in block["type"] for block in content):
            self.messages.append(Message(role="assistant", content=content))
        self.turns += 1
        self.answered = set()
        if self.last_prompted != "summarize":
            self.last_prompted = None
            if event.stop_reason != "model_context_window_exceeded":
                self.prompt_tokens = event.usage.prompt_tokens
        self.cuts = self.cuts + 1 if event.stop_reason == "max_tokens" else 0
        self.thinking_cuts = self.thinking_cuts + 1 if self.cuts and not spoke else 0
        self.thinks_long |= self.thinking_cuts > 0
        if self.unanswered.message.tool_uses:
            self.cut_text = ""

    def _prompted(self, event: e.Prompted) -> None:
        if self.unanswered:
            self.cut_text = self.cut_text + self.unanswered.message.text if event.reason == "cut_off" else ""
        self.unanswered = None
        self.prompted[event.reason] += 1
        if event.reason not in ("resumed", "again", "last_turn"):
            self.last_prompted = event.reason
        if event.reason == "summarize":
            self.messages = [_said(event.text)]
        elif event.reason == "fresh":
            self.messages, self.cut_text = [_said(self.prompt, event.text)], ""
        else:
            self.used_shell &= event.reason != "resumed"
            self._add({"type": "text", "text": event.text})

    def _add(self, block: Block) -> None:
        last = self.messages[-1]
        if last.role == "user":
            self.messages[-1] = Message(role="user", content=[*last.content, block])
        else:
            self.messages.append(Message(role="user", content=[block]))

    def abridged(self, size: int) -> str:
        """The task and the work so far, in about `size` characters."""
        blocks = [block for message in self.messages for block in message.content][1:]
        entries = [entry for block in blocks if (entry := _log_entry(block))]
        each = max(200, size * 3 // 4 // max(1, len(entries)))
        log = clip("\n".join(clip(entry, each) for entry in entries), size * 3 // 4)
        return f"# Task\n{clip(self.prompt, size // 4)}\n\n# Log\n{log}"


def _said(*texts: str) -> Message:
    return Message(role="user", content=[{"type": "text", "text": text} for text in texts])


def _result_block(use: str, result: ToolResult) -> Block:
    text = result.told
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in result.images
    ]
    block: Block = {"type": "tool_result", "tool_use_id": use, "content": text}
    if result.is_error:
        block["is_error"] = True
    elif images:
        block["content"] = [{"type": "text", "text": text}, *images]
    return block


def _log_entry(block: Block) -> str:
    match block["type"]:
        case "text":
            return str(block["text"])
        case "tool_use":
            return f"> {block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
        case "tool_result":
            content = block["content"]
            return str(content if isinstance(content, str) else content[0]["text"])
    return ""
