"""A request in the Messages API's form, with its cache breakpoints. The request itself is never changed."""

from typing import Any

from flowrun.core.messages import RESULT_TOOL, Block, Message, Request
from flowrun.models.blocks import input_object, without_echoes
from flowrun.models.providers.claude_abilities import Abilities

_SCALARS = ("string", "number", "integer", "boolean", "null")


def claude_body(request: Request, model: str, abilities: Abilities) -> dict[str, Any]:
    effort = abilities.effort(request)
    body: dict[str, Any] = {
        "model": model,
        "max_tokens": abilities.max_tokens(request),
        "stream": True,
        "messages": _messages(request),
    }
    if abilities.thinking == "ask":
        body["thinking"] = {"type": "adaptive"}
    tools = [vars(tool) for tool in request.tools]
    if request.web_search is not None:
        tools.append({"type": "web_search_20250305", "name": "web_search", **request.web_search})
    if request.system.strip():
        body["system"] = [_marked({"type": "text", "text": request.system})]
    elif tools:
        tools[-1] = _marked(tools[-1])
    if tools:
        body["tools"] = tools
    output: dict[str, Any] = {"effort": effort} if effort else {}
    if abilities.formats and request.json_schema and _is_strict(request.json_schema):
        output["format"] = {"type": "json_schema", "schema": request.json_schema}
    if output:
        body["output_config"] = output
    return body


def _messages(request: Request) -> list[dict[str, Any]]:
    contents = [_content(message) for message in request.messages]
    if request.shared_head:
        contents[0] = _split(contents[0], request.shared_head)
    # Writing to the cache costs extra, so not for a first turn that will likely be the last.
    if len(contents) > 1 or any(tool.name != RESULT_TOOL for tool in request.tools):
        # The server looks back only 20 blocks for an entry, so the turn before is marked again.
        users = [index for index, message in enumerate(request.messages) if message.role == "user"]
        for index in users[-2:]:
            contents[index] = [*contents[index][:-1], _marked(contents[index][-1])]
    return [
        {"role": message.role, "content": content}
        for message, content in zip(request.messages, contents, strict=True)
    ]


def _content(message: Message) -> list[Block]:
    if message.role == "user":
        return message.content
    return [
        {**block, "input": input_object(block)} if block["type"] == "tool_use" else block
        for block in without_echoes(message.content)
    ]


def _split(content: list[Block], at: int) -> list[Block]:
    first, *others = content
    text = first.get("text", "")
    head, tail = text[:at], text[at:]
    # The API refuses a block that is only white space.
    if not head or head.isspace():
        return content
    if not tail or tail.isspace():
        return [_marked(first), *others]
    return [_marked({"type": "text", "text": head}), {"type": "text", "text": tail}, *others]


def _marked(block: Block) -> Block:
    return {**block, "cache_control": {"type": "ephemeral"}}


def _is_strict(schema: Any) -> bool:
    """Whether the server can enforce the schema as it stands. It answers any other with a 400."""
    if not isinstance(schema, dict):
        return False
    keys = schema.keys() - {"type", "description", "title"}
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return (
            keys == {"properties", "required", "additionalProperties"}
            and schema["additionalProperties"] is False
            and set(schema["required"]) == set(properties)
            and all(map(_is_strict, properties.values()))
        )
    if schema.get("type") == "array":
        return keys == {"items"} and _is_strict(schema["items"])
    return schema.get("type") in _SCALARS and keys <= {"enum", "const"}
