"""A reply's content, made fit to record and to send back."""

from typing import Any

from flowrun.core.messages import Block, Request, Usage
from flowrun.core.text import parse_json, plain_data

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


def estimated_usage(request: Request, content: list[Block]) -> Usage:
    """A rough count, for when no server gives one."""
    tools = sum(len(tool.description) + len(str(tool.input_schema)) for tool in request.tools)
    prompt = len(request.system) + tools + sum(_size(message.content) for message in request.messages)
    return Usage(
        input_tokens=prompt // _CHARACTERS_PER_TOKEN + 1,
        output_tokens=_size(content) // _CHARACTERS_PER_TOKEN + 1,
    )


def _size(content: list[Block]) -> int:
    return sum(len(block.get("text") or str(block)) for block in content)
