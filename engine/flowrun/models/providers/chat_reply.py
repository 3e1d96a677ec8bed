"""A chat completions stream, put together as a reply in the Messages API's terms."""

import json
from dataclasses import dataclass, field
from typing import Any

from flowrun.core.messages import Block, Reply
from flowrun.models.blocks import estimated_usage, fit_to_keep, tool_input
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.errors import ServerError

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "end_turn",
    "length": "max_tokens",
    "content_filter": "refusal",
}


@dataclass
class _ToolCall:
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChatReply:
    def __init__(self, exchange: Exchange) -> None:
        self._request = exchange.request
        self._usage = exchange.usage
        self._text: list[str] = []
        self._tool_calls: list[_ToolCall] = []
        self._by_index: dict[int | None, _ToolCall] = {}
        self._refused = False
        self._finish: str | None = None

    def take(self, event: dict[str, Any]) -> bool:
        if event.get("error"):
            raise ServerError(event)
        if usage := event.get("usage"):
            cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            self._usage.input_tokens = int(usage.get("prompt_tokens") or cached) - cached
            self._usage.cache_read_tokens = cached
            self._usage.output_tokens = int(usage.get("completion_tokens") or 0)
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            self._refused |= bool(delta.get("refusal"))
            self._text.append(delta.get("content") or delta.get("refusal") or "")
            for part in delta.get("tool_calls") or ():
                self._extend(part)
            self._finish = choice.get("finish_reason") or self._finish
        return True

    def finish(self) -> Reply:
        if not isinstance(self._finish, str):
            raise Transient("the stream ended before the reply did")
        stop = "refusal" if self._refused else _STOP_REASONS.get(self._finish, self._finish)
        content: list[Block] = [{"type": "text", "text": text}] if (text := "".join(self._text)) else []
        ids = [call.id for call in self._tool_calls]
        for index, call in enumerate(self._tool_calls):
            # Some servers give no id, or the same one to every tool call.
            has_own_id = call.id and ids.count(call.id) == 1
            id = call.id if has_own_id else f"call_{len(self._request.messages)}_{index}"
            given = tool_input("".join(call.arguments), cut_off=stop != "end_turn")
            content.append({"type": "tool_use", "id": id, "name": call.name, "input": given})
        content = [fit_to_keep(block) for block in content]
        # A server that reports no usage must not slip past the caps as free.
        usage = self._usage if self._usage.prompt_tokens else estimated_usage(self._request, content)
        return Reply(
            content=content,
            stop_reason="tool_use" if self._tool_calls and stop == "end_turn" else stop,
            usage=usage,
        )

    def _extend(self, part: dict[str, Any]) -> None:
        function, call = part.get("function") or {}, self._by_index.get(part.get("index"))
        # Some servers number every tool call 0, and tell them apart only by id.
        if call is None or (function.get("name") and call.name and part.get("id") not in (None, "", call.id)):
            call = self._by_index[part.get("index")] = _ToolCall(part.get("id"))
            self._tool_calls.append(call)
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
