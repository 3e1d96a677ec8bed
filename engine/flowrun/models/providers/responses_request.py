"""A request in the form of OpenAI's Responses API. The server keeps nothing, so each has all the history."""

from collections.abc import Collection
from typing import Any

from flowrun.core.messages import Block, Message, Request
from flowrun.models.blocks import arguments_of, echo_of, image_url, result_parts

_Item = dict[str, Any]


def responses_body(
    request: Request, *, effort: str | None, limit: int | None, refused: Collection[str]
) -> dict[str, Any]:
    body: dict[str, Any] = {"input": input_items(request.messages, refused), "store": False}
    if "include" not in refused:
        body["include"] = ["reasoning.encrypted_content"]
    if request.system.strip():
        body["instructions"] = request.system
    if effort:
        body["reasoning"] = {"effort": effort}
    if limit:
        body["max_output_tokens"] = limit
    # Unless told otherwise the server makes a schema strict, and with that every property required.
    if request.json_schema:
        named = {"name": "result", "schema": request.json_schema, "strict": False}
        body["text"] = {"format": {"type": "json_schema", **named}}
    elif request.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": False,
            }
            for tool in request.tools
        ]
    return body


def input_items(messages: list[Message], refused: Collection[str]) -> list[_Item]:
    return [
        item for one in messages for item in (_user(one) if one.role == "user" else _assistant(one, refused))
    ]


def _assistant(message: Message, refused: Collection[str]) -> list[_Item]:
    items = [item for block in message.content if (item := _item(block))]
    # Reasoning is refused unless what it led to follows it.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    thoughts = [item for item in items if item["type"] == "reasoning"]
    whole = all(item.get("encrypted_content") or item.get("content") for item in thoughts)
    if whole and "reasoning items" not in refused:
        return items
    # An item's id binds it to the reasoning before it.
    others = (item for item in items if item["type"] != "reasoning")
    return [{key: value for key, value in item.items() if key != "id"} for item in others]


def _item(block: Block) -> _Item:
    echo = echo_of(block, "responses")
    if block["type"] == "tool_use":
        call = {"call_id": block["id"], "name": block["name"], "arguments": arguments_of(block)}
        return {**echo, "type": "function_call", **call}
    if block["type"] == "text":
        part = {"type": "output_text", "text": block["text"], "annotations": []}
        return {**echo, "type": "message", "role": "assistant", "content": [part]}
    return echo


def _user(message: Message) -> list[_Item]:
    items: list[_Item] = []
    for block in message.content:
        if block["type"] == "tool_result":
            parts = [_part(part) for part in result_parts(block)]
            output = parts[0]["text"] if len(parts) == 1 else parts
            items.append({"type": "function_call_output", "call_id": block["tool_use_id"], "output": output})
    if said := [_part(block) for block in message.content if block["type"] != "tool_result"]:
        items.append({"type": "message", "role": "user", "content": said})
    return items


def _part(block: Block) -> dict[str, str]:
    if block["type"] == "image":
        return {"type": "input_image", "image_url": image_url(block), "detail": "auto"}
    return {"type": "input_text", "text": block["text"]}
