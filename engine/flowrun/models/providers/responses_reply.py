"""A Responses API stream, put together as a reply in the Messages API's terms."""

import re
from typing import Any

from flowrun.core.messages import Block, Reply
from flowrun.models.blocks import echoing, finished_reply, tool_input
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.sse import LastEvent

_INCOMPLETE = {
    "max_output_tokens": "max_tokens",
    "reasoning_deadline_exceeded": "max_tokens",
    "content_filter": "refusal",
}
# A failed response has a code, and often no type.
_TYPES = {
    "rate_limit_error": r"rate_limit|slow_down",
    "invalid_request_error": r"invalid|policy|image|mismatch",
}


class ResponsesReply:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._items: list[dict[str, Any]] = []
        self._stop: str | None = None

    def take(self, event: dict[str, Any]) -> bool:
        response = event.get("response") or {}
        if usage := response.get("usage"):
            self._count(usage)
        match event.get("type"):
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" as kind:
                reason = (response.get("incomplete_details") or {}).get("reason") or "incomplete"
                self._stop = "end_turn" if kind == "response.completed" else _INCOMPLETE.get(reason, reason)
                # A reply that is cut off may leave its last item open.
                self._items += (response.get("output") or [])[len(self._items) :]
                raise LastEvent
            case "response.failed":
                raise _failure(response.get("error") or {"message": "the response failed"})
            case kind if kind == "error" or event.get("error"):
                raise _failure(event.get("error") or {**event, "type": None})
            case "keepalive" | "ping":
                return False
        return True

    def finish(self) -> Reply:
        if self._stop is None:
            raise Transient("the stream ended before the reply did")
        answered = any(item.get("phase") == "final_answer" for item in self._items)
        content = [self._block(item, answered=answered) for item in self._items]
        refused = any(part["type"] == "refusal" for item in self._items for part in item.get("content") or ())
        return finished_reply(self._exchange, content, "refusal" if refused else self._stop)

    def _block(self, item: dict[str, Any], *, answered: bool) -> Block:
        # The server refuses some of its own nulls.
        rest = {key: value for key, value in item.items() if value is not None}
        parts = item.get("content") or item.get("summary") or ()
        texts = [part.get("text") or part.get("refusal") or "" for part in parts]
        block: Block
        if item["type"] == "function_call":
            given = tool_input(rest.pop("arguments", ""), cut_off=self._stop != "end_turn")
            block = {"type": "tool_use", "id": rest.pop("call_id"), "name": rest.pop("name"), "input": given}
        elif item["type"] == "message" and not (answered and item.get("phase") == "commentary"):
            rest.pop("content", None)
            block = {"type": "text", "text": "".join(texts)}
        else:
            block = {"type": "thinking", "thinking": "\n\n".join(texts)}
        return echoing(block, "responses", rest)

    def _count(self, given: dict[str, Any]) -> None:
        usage, details = self._exchange.usage, given.get("input_tokens_details") or {}
        usage.cache_read_tokens = int(details.get("cached_tokens") or 0)
        usage.cache_write_tokens = int(details.get("cache_write_tokens") or 0)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        usage.input_tokens = max(0, int(given.get("input_tokens") or 0) - cached)
        usage.output_tokens = int(given.get("output_tokens") or 0)


def _failure(error: Any) -> ServerError:
    if isinstance(error, dict):
        kinds = (kind for kind, codes in _TYPES.items() if re.search(codes, str(error.get("code"))))
        error = {**error, "type": next(kinds, error.get("type"))}
    return ServerError({"error": error})
