"""The requests that the Messages API answers with a 400."""

import json
import re

from tests.doubles.prefix import signature
from tests.doubles.request import as_blocks, of_type

FIELDS = {
    *("model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "output_config"),
    *("thinking", "metadata", "stop_sequences", "anthropic_version", "anthropic_beta"),
}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
NOT_ENFORCED = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not")


def violations(request, prefixes):
    body = request.conversation
    yield from _options(body, request.model)
    yield from _tools(body.get("tools", []))
    for block in as_blocks(body.get("system", [])):
        if not block["text"].strip():
            yield "system: text content blocks must be non-empty"
    yield from _messages(body["messages"], prefixes)
    if len(prefixes.breakpoints) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"


def _options(body, model):
    for name in body.keys() - FIELDS:
        yield f"{name}: not supported on this model"
    if not isinstance(body.get("max_tokens"), int) or not 0 < body["max_tokens"] <= 128_000:
        yield "max_tokens: must be an integer from 1 to 128000"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: forced tool use is not supported on this model"
    if "budget_tokens" in body.get("thinking", {}):
        yield "thinking.budget_tokens: not supported on this model"
    output = body.get("output_config", {})
    if "effort" in output:
        levels = (
            () if "haiku-4-5" in model else ("low", "medium", "high", "max") if "-4-6" in model else EFFORTS
        )
        if output["effort"] not in levels:
            yield f"output_config.effort: this model does not support {output['effort']!r}"
    if "format" in output:
        yield from _enforceable(output["format"]["schema"])


def _enforceable(schema):
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "output_config.format.schema: 'additionalProperties' must be false for an object"
    for keyword in schema.keys() & NOT_ENFORCED:
        yield f"output_config.format.schema: '{keyword}' is not supported"
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from _enforceable(inner)


def _tools(tools):
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: Tool names must be unique"
    for index, tool in enumerate(tools):
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
            yield f"tools.{index}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        if tool.get("type", "").startswith("web_search_"):
            if "allowed_domains" in tool and "blocked_domains" in tool:
                yield f"tools.{index}: allowed_domains cannot be used alongside blocked_domains"
        elif tool["input_schema"].get("type") != "object":
            yield f"tools.{index}.input_schema.type: Input should be 'object'"
        elif tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"tools.{index}.input_schema: does not support oneOf, allOf, or anyOf at the top level"


def _messages(messages, prefixes):
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must use the user role"
        return
    if messages[-1]["role"] == "assistant" and not of_type(messages[-1]["content"], "server_tool_use"):
        yield "This model does not support assistant message prefill"
    awaited = []
    for index, message in enumerate(messages):
        content = as_blocks(message["content"])
        if not content:
            yield f"messages.{index}: all messages must have non-empty content"
        answered = [block["tool_use_id"] for block in of_type(content, "tool_result")]
        if set(answered) - set(awaited) or len(answered) > len(set(answered)):
            yield f"messages.{index}: each tool_result must have one tool_use in the previous message"
        if {block.get("tool_use_id") for block in content[: len(awaited)]} != set(awaited):
            yield f"messages.{index}: tool_use ids were found without tool_result blocks immediately after"
        awaited = [block["id"] for block in of_type(content, "tool_use")]
        for block in content:
            for problem in _block(block, prefixes.before_message[index]):
                yield f"messages.{index}: {problem}"


def _block(block, prefix):
    match block["type"]:
        case "text" if not block["text"].strip():
            yield "text content blocks must contain non-whitespace text"
        case "thinking" if block.get("signature") != signature(prefix, block["thinking"]):
            yield "Invalid signature in thinking block: it, or what came before it, was modified"
        case "thinking" if "cache_control" in block:
            yield "cache_control cannot be set for thinking blocks"
        case "tool_use" if not isinstance(block["input"], dict):
            yield "tool_use.input: Input should be a valid dictionary"
        case "tool_use" if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
            yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        case "tool_result" if block.get("is_error") and not block.get("content"):
            yield "tool_result: content cannot be empty if is_error is true"
        case "tool_result" if isinstance(block.get("content"), list):
            for inner in block["content"]:
                yield from _block(inner, prefix)


def parse_body(data):
    """Raises ValueError for what is not JSON, or holds half an emoji."""
    body = json.loads(data.decode())
    if b"\\ud" in data or b"\\uD" in data:
        json.dumps(body, ensure_ascii=False).encode()
    return body
