"""OpenAI's chat completions on the wire."""

import json

from tests.doubles.claude_wire import input_text, pieces
from tests.doubles.request import as_blocks, text_of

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

    def events(self, request, answer, content):
        deltas, calls = [{"role": "assistant", "content": None}], 0
        for block in content:
            if block["type"] == "text":
                deltas += [{"content": piece} for piece in pieces(block["text"], answer.piece)]
            elif block["type"] == "tool_use":
                parts = [{"id": block["id"], "type": "function", "function": {"name": block["name"]}}]
                parts += [
                    {"function": {"arguments": piece}} for piece in pieces(input_text(block), answer.piece)
                ]
                deltas += [{"tool_calls": [{"index": calls, **part}]} for part in parts]
                calls += 1
        finish = FINISH_REASONS.get(answer.stop_reason, answer.stop_reason)
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
        if request.body.get("stream_options", {}).get("include_usage"):
            given, made = request.usage["input_tokens"], request.usage["output_tokens"]
            ending.append(
                {"choices": [], "usage": {"prompt_tokens": given, "completion_tokens": made, **answer.usage}}
            )
        frames = [self.frame({"object": "chat.completion.chunk", **chunk}) for chunk in chunks + ending]
        return [*frames[: len(chunks)], b"".join(frames[len(chunks) :]), b"data: [DONE]\n\n"]

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n".encode()

    def ping(self):
        return b": ping\n\n"

    def error(self, error):
        code = "insufficient_quota" if error.code == "enforced_spend_limit_reached" else error.code
        return {"error": {"message": error.message, "type": error.type, "code": code}}

    def error_event(self, error):
        return self.frame(self.error(error))


def as_conversation(body):
    """The same request in the Messages API's form, so that one reply function serves every provider."""
    conversation = {"messages": [], "tools": []}
    for tool in body.get("tools", ()):
        conversation["tools"].append(
            {"name": tool["function"]["name"], "input_schema": tool["function"]["parameters"]}
        )
    messages = conversation["messages"]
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
        role = "assistant" if message["role"] == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            content = messages.pop()["content"] + content
        messages.append({"role": role, "content": content})
    return conversation


def violations(request, prefixes):
    body = request.body
    for name in body.keys() - FIELDS:
        yield f"Unrecognized request argument supplied: {name}"
    if "reasoning_effort" in body and not request.model.startswith("gpt-5"):
        yield "Unsupported parameter: 'reasoning_effort' is not supported with this model"
    if "max_tokens" in body and request.model.startswith("gpt-5"):
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead"
    if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
        yield "'tools' must not be empty, and 'tool_choice' is only allowed with it"
    awaited = set()
    for index, message in enumerate(body["messages"]):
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
