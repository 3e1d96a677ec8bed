"""A Messages API stream, put together."""

from collections import defaultdict
from typing import Any

from flowrun.core.messages import Block, Reply
from flowrun.core.text import plain_data
from flowrun.models.blocks import fit_to_keep, tool_input
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.errors import ServerError

_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
    "web_search_requests": "web_searches",
}
_APPENDED = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "refusal")


class ClaudeReply:
    def __init__(self, exchange: Exchange) -> None:
        self._usage = exchange.usage
        self._blocks: dict[int, Block] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._stop_reason: str | None = None
        self._stop_details: dict[str, Any] | None = None

    def take(self, event: dict[str, Any]) -> bool:
        match event["type"]:
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                if isinstance(details := event["delta"].get("stop_details"), dict):
                    self._stop_details = plain_data(details)
                self._count(event.get("usage"))
            case "error":
                raise ServerError(event)
            case "ping":
                return False
        return True

    def finish(self) -> Reply:
        """Raises Transient, or ValueError for a malformed block."""
        if not isinstance(self._stop_reason, str):
            raise Transient("the stream ended before the reply did")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text:
                block["input"] = tool_input(text, cut_off=self._stop_reason in _CUT_OFF)
        content = [fit_to_keep(block) for block in self._blocks.values()]
        return Reply(
            content=content, stop_reason=self._stop_reason, stop_details=self._stop_details, usage=self._usage
        )

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        if field := _APPENDED.get(delta["type"]):
            self._pieces[index, field].append(delta[field])
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            # A signature comes whole, and so do the deltas of the newer kinds of block.
            self._blocks[index].update({key: value for key, value in delta.items() if key != "type"})

    def _count(self, usage: dict[str, Any] | None) -> None:
        """The figures are totals so far, and any of them may be missing."""
        given = {**usage, **(usage.get("server_tool_use") or {})} if usage else {}
        for theirs, ours in _USAGE.items():
            if isinstance(given.get(theirs), int):
                setattr(self._usage, ours, given[theirs])
