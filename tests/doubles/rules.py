"""The requests that the Messages API answers with a 400.

Each rule has its source beside it. "docs/" stands for platform.claude.com/docs/en/, "sdk/" for the
`anthropic` package, and OWNER/NAME#N for an issue on GitHub. "Reports" are users' quotations of the very
message, where no page gives the rule.
"""

import json
import re

from tests.doubles.prefix import signature
from tests.doubles.request import as_blocks, of_type

# sdk/types/message_create_params.py, and the two that the clouds' clients add
FIELDS = {
    *("model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "output_config"),
    *("thinking", "metadata", "stop_sequences", "anthropic_version", "anthropic_beta"),
}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
# docs/build-with-claude/structured-outputs, and sdk/lib/_parse/_transform.py
NOT_ENFORCED = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not")
# The first is on AWS's model card. A gateway's models have whatever limit their makers chose.
LONGEST_REPLY = {"haiku-4-5": 64_000, "opus-4-5": 64_000, "small-deployment": 8_192}


def is_before_4_6(model):
    return bool(re.search(r"claude-\w+-4-[0-5]", model))


def thinks(request):
    """docs/build-with-claude/thinking-troubleshooting: models before 5 think only when they are asked to."""
    return "thinking" in request.body or not re.search(r"claude-\w+-4", request.model)


def violations(request, prefixes):
    body = request.conversation
    if request.provider == "bedrock":
        yield from _bedrock(body, request.model)
    yield from _options(body, request.model)
    yield from _tools(body.get("tools", []))
    for block in as_blocks(body.get("system", [])):
        # anthropics/claude-code#59812
        if not block["text"].strip():
            yield "system: text content blocks must be non-empty"
    yield from _messages(body["messages"], prefixes)
    # continuedev/continue#6937
    if len(prefixes.breakpoints) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"


def _bedrock(body, model):
    # docs/api/versioning, and docs/build-with-claude/claude-on-amazon-bedrock-legacy.
    # An ARN may stand for any model.
    is_old = re.search(r"claude-\w+-4-[0-6]|^arn:", model)
    if body.get("anthropic_version") not in ("bedrock-2023-05-31", *([] if is_old else ["2026-10-21"])):
        # boto/boto3#4218
        yield f"Invalid API version: {body.get('anthropic_version')}"
    # anthropics/claude-code#110
    if model.startswith("anthropic."):
        yield f"Invocation of model ID {model} with on-demand throughput isn\u2019t supported."
    # vercel/ai#14773, and anthropics/anthropic-sdk-python#1759
    if "format" in body.get("output_config", {}) and re.search("opus-4-[78]", model):
        yield "output_config.format: Extra inputs are not permitted"
    # vercel/ai#2772
    if body["max_tokens"] > (limit := _longest_reply(model)):
        yield f"The maximum tokens you requested exceeds the model limit of {limit}."


def _longest_reply(model):
    return next((limit for name, limit in LONGEST_REPLY.items() if name in model), 128_000)


def _options(body, model):
    for name in body.keys() - FIELDS:
        yield f"{name}: not supported on this model"
    if not isinstance(body.get("max_tokens"), int) or body["max_tokens"] < 1:
        yield "max_tokens: must be a positive integer"
    # anthropics/claude-code#24451
    elif body["max_tokens"] > (limit := _longest_reply(model)):
        yield (
            f"max_tokens: {body['max_tokens']} > {limit}, "
            f"which is the maximum allowed number of output tokens for {model}"
        )
    # docs/api/errors, "Common validation errors", for these three
    if body.get("thinking", {}).get("type") == "adaptive" and is_before_4_6(model):
        yield "adaptive thinking is not supported on this model"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: forced tool use is not supported on this model"
    if "budget_tokens" in body.get("thinking", {}):
        yield "thinking.budget_tokens: not supported on this model"
    output = body.get("output_config", {})
    # docs/build-with-claude/effort, and coder/coder#25356
    if "effort" in output:
        fewer = {
            "haiku-4-5": (),
            "small-deployment": (),
            "opus-4-5": EFFORTS[:3],
            "-4-6": (*EFFORTS[:3], "max"),
        }
        if output["effort"] not in next((fewer[name] for name in fewer if name in model), EFFORTS):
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
    # anthropics/claude-code#10687
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: Tool names must be unique"
    for index, tool in enumerate(tools):
        # home-assistant/core#147760
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
            yield f"tools.{index}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        if tool.get("type", "").startswith("web_search_"):
            # sdk/types/web_search_tool_20250305_param.py
            if "allowed_domains" in tool and "blocked_domains" in tool:
                yield f"tools.{index}: allowed_domains cannot be used alongside blocked_domains"
        # sdk/types/tool_param.py
        elif tool["input_schema"].get("type") != "object":
            yield f"tools.{index}.input_schema.type: Input should be 'object'"
        # anthropics/claude-code#4886
        elif tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"tools.{index}.input_schema: does not support oneOf, allOf, or anyOf at the top level"
        # freee/freee-mcp#15
        for key in tool.get("input_schema", {}).get("properties", {}):
            if not re.fullmatch(pattern := r"[a-zA-Z0-9_.-]{1,64}", key):
                yield f"tools.{index}.input_schema.properties: Property keys should match '^{pattern}$'"


def _messages(messages, prefixes):
    # livekit/agents#669
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must use the user role"
        return
    # docs/api/errors, "Common validation errors"
    if messages[-1]["role"] == "assistant" and not of_type(messages[-1]["content"], "server_tool_use"):
        yield "This model does not support assistant message prefill"
    awaited = []
    for index, message in enumerate(messages):
        content = as_blocks(message["content"])
        # anthropics/claude-code#6774
        if not content:
            yield f"messages.{index}: all messages must have non-empty content"
        # docs/agents-and-tools/tool-use/troubleshooting-tool-use, for these two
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
        # anthropics/claude-code#23440
        case "text" if not block["text"].strip():
            yield "text content blocks must contain non-whitespace text"
        # docs/build-with-claude/preserved-thinking/fix-bound-to-a-different-conversation
        case "thinking" if block.get("signature") != signature(prefix, block["thinking"]):
            yield "Invalid signature in thinking block: it, or what came before it, was modified"
        # sdk/types/thinking_block_param.py
        case "thinking" if "cache_control" in block:
            yield "cache_control cannot be set for thinking blocks"
        # sdk/types/tool_use_block_param.py
        case "tool_use" if not isinstance(block["input"], dict):
            yield "tool_use.input: Input should be a valid dictionary"
        # Reports, for these two
        case "tool_use" if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
            yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        case "tool_result" if block.get("is_error") and not block.get("content"):
            yield "tool_result: content cannot be empty if is_error is true"
        case "tool_result" if isinstance(block.get("content"), list):
            for inner in block["content"]:
                yield from _block(inner, prefix)


def parse_body(data):
    """Raises ValueError for what is not JSON, or holds half an emoji (anthropics/claude-code#3277)."""
    body = json.loads(data.decode())
    if b"\\ud" in data or b"\\uD" in data:
        json.dumps(body, ensure_ascii=False).encode()
    return body
