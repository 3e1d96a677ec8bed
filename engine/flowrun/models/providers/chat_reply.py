"""A chat completions stream, put together as a reply in the Messages API's terms."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from flowrun.core.messages import Block, Reply
from flowrun.models.blocks import echoing, finished_reply, tool_input
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.errors import ServerError

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "end_turn",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_OF_DELTA = ("role", "content", "refusal", "tool_calls")
_OF_CALL = ("index", "id", "type", "function")
_IN_PIECES = ("text", "summary")


@dataclass
class _ToolCall:
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    others: dict[str, Any] = field(default_factory=dict)


class ChatReply:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._text: list[str] = []
        self._others: defaultdict[str, list[Any]] = defaultdict(list)
        self._tool_calls: list[_ToolCall] = []
        self._by_index: dict[int | None, _ToolCall] = {}
        self._refused = False
        self._finish: str | None = None

    def take(self, event: dict[str, Any]) -> bool:
        if usage := event.get("usage"):
            self._count(usage)
        if error := event.get("error"):
            # OpenRouter, Gemini and vLLM give the status that the error would have had.
            code = error.get("code") if isinstance(error, dict) else None
            raise ServerError(event, code if code in range(400, 600) else None)
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            self._refused |= bool(delta.get("refusal"))
            self._text.append(delta.get("content") or delta.get("refusal") or "")
            for key, piece in _others(delta, _OF_DELTA).items():
                self._others[key].append(piece)
            for part in delta.get("tool_calls") or ():
                self._extend(part)
            self._finish = choice.get("finish_reason") or self._finish
        return True

    def finish(self) -> Reply:
        if not isinstance(self._finish, str):
            raise Transient("the stream ended before the reply did")
        stop = "refusal" if self._refused else _STOP_REASONS.get(self._finish, self._finish)
        content: list[Block] = []
        if others := {key: _joined(pieces) for key, pieces in self._others.items()}:
            thinking = str(others.get("reasoning_content") or others.get("reasoning") or "")
            content.append(echoing({"type": "thinking", "thinking": thinking}, "chat", others))
        if text := "".join(self._text):
            content.append({"type": "text", "text": text})
        ids = [call.id for call in self._tool_calls]
        for index, call in enumerate(self._tool_calls):
            # Some servers give no id, or the same one to every tool call.
            has_own_id = call.id and ids.count(call.id) == 1
            id = call.id if has_own_id else f"call_{len(self._exchange.request.messages)}_{index}"
            given = tool_input("".join(call.arguments), cut_off=stop != "end_turn")
            use = {"type": "tool_use", "id": id, "name": call.name, "input": given}
            content.append(echoing(use, "chat", call.others))
        return finished_reply(self._exchange, content, stop)

    def _count(self, given: dict[str, Any]) -> None:
        usage, details = self._exchange.usage, given.get("prompt_tokens_details") or {}
        usage.cache_read_tokens = int(details.get("cached_tokens") or 0)
        usage.input_tokens = max(0, int(given.get("prompt_tokens") or 0) - usage.cache_read_tokens)
        # Gemini and xAI bill thinking as output, but count it only in the total.
        beyond_prompt = int(given.get("total_tokens") or 0) - usage.prompt_tokens
        usage.output_tokens = max(int(given.get("completion_tokens") or 0), beyond_prompt)

    def _extend(self, part: dict[str, Any]) -> None:
        function, call = part.get("function") or {}, self._by_index.get(part.get("index"))
        # Some servers number every tool call 0, and tell them apart only by id.
        if call is None or (function.get("name") and call.name and part.get("id") not in (None, "", call.id)):
            call = self._by_index[part.get("index")] = _ToolCall(part.get("id"))
            self._tool_calls.append(call)
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.others |= _others(part, _OF_CALL)


def _others(given: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    """What a service adds to OpenAI's form, such as reasoning or its signature. It may need them back."""
    return {
        key: value
        for key, value in given.items()
        if key not in known and isinstance(value, str | list | dict)
    }


def _joined(pieces: list[Any]) -> Any:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if not all(isinstance(piece, list) for piece in pieces):
        return pieces[-1]
    entries: list[Any] = []
    for entry in (entry for piece in pieces for entry in piece):
        if entries and _continues(entries[-1], entry):
            last = entries[-1]
            for key, value in entry.items():
                last[key] = (
                    (last.get(key) or "") + (value or "") if key in _IN_PIECES else last.get(key) or value
                )
        else:
            entries.append(entry)
    return entries


def _continues(last: Any, entry: Any) -> bool:
    """A list's entry comes in pieces too, which differ only in their text and in what they leave out."""
    if not (isinstance(last, dict) and isinstance(entry, dict)):
        return False
    shared = (key for key in last.keys() & entry.keys() if key not in _IN_PIECES)
    return all(
        last[key] == entry[key] or last[key] in (None, "") or entry[key] in (None, "") for key in shared
    )
