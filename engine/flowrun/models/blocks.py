"""A reply's content, made fit to record and to send back."""

import json
from typing import Any, Literal

from flowrun.core.messages import Block, Reply, Request, Usage
from flowrun.core.text import parse_json, plain_data
from flowrun.models.exchange import Exchange

_Api = Literal["chat", "responses"]
_REQUIRED = {"text": ("text",), "tool_use": ("id", "name")}
_CHARACTERS_PER_TOKEN = 4


def fit_to_keep(block: Block) -> Block:
    """The same block, but for half emojis and endless nesting. Raises ValueError if it is malformed."""
    kept = {key: plain_data(value) for key, value in block.items() if key != "input"}
    for key in ("type", *_REQUIRED.get(str(block.get("type")), ())):
        if not isinstance(kept.get(key), str):
            raise ValueError(f'a content block has no "{key}"')
    if "input" in block or kept["type"] == "tool_use":
        try:
            kept["input"] = plain_data(block.get("input", {}))
        except ValueError as error:
            kept["input"] = f"(unusable input: {error})"
    return kept


def tool_input(text: str, *, cut_off: bool) -> Any:
    """What is not JSON stays text, which no tool accepts, so the model is told and tries again."""
    try:
        return parse_json(text) if text.strip() else {}
    except ValueError as error:
        return {} if cut_off else f"(unusable input: {error}) {text[:1000]}"


def input_object(block: Block) -> dict[str, Any]:
    """Servers take back only an object as a tool's input."""
    given = block["input"]
    return given if isinstance(given, dict) else {"invalid_input": given}


def arguments_of(block: Block) -> str:
    return json.dumps(input_object(block), ensure_ascii=False)


def result_parts(block: Block) -> list[Block]:
    """A tool's text and then its images, for an API that has no mark for an error."""
    content = block["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = "\n\n".join(part["text"] for part in parts if part["type"] == "text")
    said = {"type": "text", "text": f"Error: {text}" if block.get("is_error") else text}
    return [said, *(part for part in parts if part["type"] == "image")]


def image_url(block: Block) -> str:
    return f"data:{block['source']['media_type']};base64,{block['source']['data']}"


def echoing(block: Block, api: _Api, fields: dict[str, Any]) -> Block:
    """Adds what the server sent beyond the block's own fields. It goes back unread, and to that API alone."""
    return {**block, "echo": {api: fields}} if fields else block


def echo_of(block: Block, api: _Api) -> dict[str, Any]:
    return dict(block.get("echo", {}).get(api, {}))


def without_echoes(content: list[Block]) -> list[Block]:
    """For Claude, which refuses an unknown field, and thinking that it did not sign."""
    return [
        {key: value for key, value in block.items() if key != "echo"}
        for block in content
        if not (block["type"] == "thinking" and "echo" in block)
    ]


def finished_reply(exchange: Exchange, content: list[Block], stop: str) -> Reply:
    """For an API that has no stop reason of its own for tool calls. Raises ValueError."""
    request, content = exchange.request, [fit_to_keep(block) for block in content]
    if stop == "end_turn" and any(block["type"] == "tool_use" for block in content):
        stop = "tool_use"
    # A server that reports no usage must not slip past the caps as free.
    usage = exchange.usage if exchange.usage.prompt_tokens else estimated_usage(request, content)
    return Reply(content=content, stop_reason=stop, usage=usage)


def estimated_usage(request: Request, content: list[Block]) -> Usage:
    """A rough count, for when no server gives one."""
    tools = sum(len(tool.description) + len(str(tool.input_schema)) for tool in request.tools)
    prompt = len(request.system) + tools + sum(_size(message.content) for message in request.messages)
    return Usage(
        input_tokens=prompt // _CHARACTERS_PER_TOKEN + 1,
        output_tokens=_size(content) // _CHARACTERS_PER_TOKEN + 1,
    )


def _size(content: list[Block]) -> int:
    return sum(len(block.get("text") or block.get("thinking") or str(block)) for block in content)
