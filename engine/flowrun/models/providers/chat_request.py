"""A request in the form of OpenAI's chat completions."""

from collections.abc import Collection
from typing import Any

from flowrun.core.messages import Block, Message, Request
from flowrun.models.blocks import arguments_of, echo_of, image_url, result_parts


def chat_body(
    request: Request, *, effort: str | None, limit: int | None, refused: Collection[str]
) -> dict[str, Any]:
    messages = [{"role": "system", "content": request.system}] if request.system.strip() else []
    for message in request.messages:
        messages += _user(message) if message.role == "user" else [_assistant(message, refused)]
    body: dict[str, Any] = {"messages": messages}
    if "stream_options" not in refused:
        body["stream_options"] = {"include_usage": True}
    if effort:
        body["reasoning_effort"] = effort
    if limit:
        body["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] = limit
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


def _assistant(message: Message, refused: Collection[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {"reasoning_content": ""} if "turns without reasoning" in refused else {}
    for block in message.content:
        echo = {key: value for key, value in echo_of(block, "chat").items() if f"field {key}" not in refused}
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": arguments_of(block)}
            call = {"id": block["id"], "type": "function", "function": function, **echo}
            fields.setdefault("tool_calls", []).append(call)
        else:
            fields |= echo
    return {"role": "assistant", "content": message.text, **fields}


def _user(message: Message) -> list[dict[str, Any]]:
    """A tool message holds only text, so a tool's images follow in a message from the user."""
    messages: list[dict[str, Any]] = []
    said: list[Block] = []
    for block in message.content:
        if block["type"] != "tool_result":
            said.append(block)
            continue
        text, *images = result_parts(block)
        messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": text["text"]})
        said += images
    if any(block["type"] == "image" for block in said):
        messages.append({"role": "user", "content": [_part(block) for block in said]})
    elif said:
        messages.append({"role": "user", "content": "\n\n".join(block["text"] for block in said)})
    return messages


def _part(block: Block) -> Block:
    return (
        {"type": "image_url", "image_url": {"url": image_url(block)}} if block["type"] == "image" else block
    )
