"""OpenAI's chat completions on the wire."""

import json

from tests.doubles.chat_services import service_of
from tests.doubles.claude_wire import input_text, pieces
from tests.doubles.request import as_blocks, join_turns, text_of

FINISH_REASONS = {
    "end_turn": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "content_filter",
}
FIELDS = {
    *("model", "messages", "stream", "stream_options", "tools", "tool_choice", "response_format"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort"),
}


class ChatWire:
    content_type = "text/event-stream"

    def __init__(self, model):
        self._service = service_of(model)

    def events(self, request, answer, content):
        seal = request.seal(request.turn)
        deltas, calls = [{"role": "assistant", "content": None}], 0
        for block in content:
            if block["type"] == "thinking":
                deltas += self._service.thoughts(seal)
            elif block["type"] == "text":
                deltas += [{"content": piece} for piece in pieces(block["text"], answer.piece)]
            elif block["type"] == "tool_use":
                parts = [{"id": block["id"], "type": "function", "function": {"name": block["name"]}}]
                parts[0] |= {} if calls else self._service.first_call(seal)
                parts += [
                    {"function": {"arguments": piece}} for piece in pieces(input_text(block), answer.piece)
                ]
                deltas += [{"tool_calls": [{"index": calls, **part}]} for part in parts]
                calls += 1
        finish = FINISH_REASONS.get(answer.stop_reason, answer.stop_reason)
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
        if request.body.get("stream_options", {}).get("include_usage"):
            usage = self._service.usage(request.usage["input_tokens"], request.usage["output_tokens"])
            ending.append({"choices": [], "usage": usage | answer.usage})
        if answer.stop_reason == "failed":
            ending = [{**ending[-1], "error": {"code": 400, "message": "The prompt was flagged."}}]
        frames = [self.frame({"object": "chat.completion.chunk", **chunk}) for chunk in chunks + ending]
        return [*frames[: len(chunks)], b"".join(frames[len(chunks) :]), b"data: [DONE]\n\n"]

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n".encode()

    def ping(self):
        return b": ping\n\n"

    def error(self, error):
        return self._service.error(error)

    def error_event(self, error):
        # OpenRouter's form, with the status as its code: openrouter.ai/docs/errors
        return self.frame({"error": {"code": error.status, "message": error.message}})


def as_conversation(body):
    """The same request in the Messages API's form, so that one reply function serves every provider."""
    conversation = {"tools": []}
    for tool in body.get("tools", ()):
        conversation["tools"].append(
            {"name": tool["function"]["name"], "input_schema": tool["function"]["parameters"]}
        )
    turns = []
    for message in body["messages"]:
        content = as_blocks(message.get("content") or [])
        if message["role"] == "system":
            conversation["system"] = content
            continue
        if message["role"] == "tool":
            said = text_of(content)
            outcome = {"content": said.removeprefix("Error: "), "is_error": said.startswith("Error: ")}
            content = [{"type": "tool_result", "tool_use_id": message["tool_call_id"], **outcome}]
        for call in message.get("tool_calls", ()):
            function = call["function"]
            use = {"id": call["id"], "name": function["name"], "input": json.loads(function["arguments"])}
            content = [*content, {"type": "tool_use", **use}]
        turns.append(("assistant" if message["role"] == "assistant" else "user", content))
    return {**conversation, "messages": join_turns(turns)}


def violations(request, prefixes):
    body, service = request.body, service_of(request.model)
    for name in body.keys() - FIELDS:
        yield f"Unrecognized request argument supplied: {name}"
    yield from service.violations(request)
    if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
        yield "'tools' must not be empty, and 'tool_choice' is only allowed with it"
    awaited = set()
    for index, message in enumerate(body["messages"]):
        for name in message.keys() - service.message_fields:
            yield f"messages.{index}: property '{name}' is unsupported"
        content = as_blocks(message.get("content") or [])
        allowed = ("text", "image_url") if message["role"] == "user" else ("text",)
        if any(part["type"] not in allowed or "cache_control" in part for part in content):
            yield f"messages[{index}].content: invalid part for the role {message['role']}"
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                yield f"messages[{index}]: a tool message must answer a preceding message with tool_calls"
            awaited.discard(message["tool_call_id"])
            continue
        if awaited:
            yield f"messages[{index}]: tool_calls must be followed by a tool message for each"
        awaited = {call["id"] for call in message.get("tool_calls", ())}
        if not content and not awaited:
            yield f"messages[{index}].content: expected a string"
