"""A request in the form of OpenAI's chat completions."""

import json
from typing import Any

from flowrun.core.messages import Block, Message, Request
from flowrun.models.blocks import input_object

_EFFORTS = {"low": "low", "medium": "medium"}


def chat_body(request: Request, model: str) -> dict[str, Any]:
    messages = [{"role": "system", "content": request.system}] if request.system.strip() else []
    for message in request.messages:
        messages += _user(message) if message.role == "user" else _assistant(message)
    body: dict[str, Any] = {
        "model": model,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.effort:
        body["reasoning_effort"] = _EFFORTS.get(request.effort, "high")
    # Local servers enforce either a format or their tools' grammar, never both.
    if request.json_schema:
        named = {"name": "result", "schema": request.json_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    elif request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.input_schema,
                },
            }
            for tool in request.tools
        ]
    return body


def _assistant(message: Message) -> list[dict[str, Any]]:
    calls = [
        {
            "id": block["id"],
            "type": "function",
            "function": {
                "name": block["name"],
                "arguments": json.dumps(input_object(block), ensure_ascii=False),
            },
        }
        for block in message.content
        if block["type"] == "tool_use"
    ]
    return [{"role": "assistant", "content": message.text, **({"tool_calls": calls} if calls else {})}]


def _user(message: Message) -> list[dict[str, Any]]:
    """A tool message holds only text, so a tool's images follow in a message from the user."""
    messages: list[dict[str, Any]] = []
    said: list[Block] = []
    for block in message.content:
        if block["type"] != "tool_result":
            said.append(block)
            continue
        content = block["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = f"{'Error: ' if block.get('is_error') else ''}{_text(parts)}"
        messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": text})
        said += [part for part in parts if part["type"] == "image"]
    if any(block["type"] == "image" for block in said):
        messages.append({"role": "user", "content": [_part(block) for block in said]})
    elif said:
        messages.append({"role": "user", "content": _text(said)})
    return messages


def _part(block: Block) -> Block:
    if block["type"] != "image":
        return block
    source = block["source"]
    return {"type": "image_url", "image_url": {"url": f"data:{source['media_type']};base64,{source['data']}"}}


def _text(blocks: list[Block]) -> str:
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
