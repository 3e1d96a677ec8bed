"""OpenAI's Responses API on the wire. Its shapes are those of `types/responses` in the `openai` package."""

import json

from tests.doubles.chat_services import bare_arrays, refused_effort
from tests.doubles.claude_wire import input_text, pieces
from tests.doubles.request import as_blocks, join_turns, text_of

INCOMPLETE = {"max_tokens": "max_output_tokens", "content_filter": "content_filter"}
FIELDS = {
    *("model", "input", "instructions", "stream", "store", "include", "tools", "tool_choice", "reasoning"),
    *("text", "max_output_tokens", "parallel_tool_calls", "prompt_cache_key"),
}
PARTS = {"assistant": ("output_text", "refusal"), None: ("input_text", "input_image")}


class ResponsesWire:
    content_type = "text/event-stream"

    def events(self, request, answer, content):
        name = f"{request.turn}_{request.size}"
        response = {"id": f"resp_{name}", "object": "response", "model": request.model}
        events = [{"type": "response.created", "response": {**response, "status": "in_progress"}}]
        if request.model == "gpt-4.1":
            content = [block for block in content if block["type"] != "thinking"]
        items = [_item(block, f"{name}_{index}", request, answer) for index, block in enumerate(content)]
        for index, item in enumerate(items):
            begun, deltas = _streamed(item, answer.piece)
            events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
            events += [{**delta, "output_index": index, "item_id": item["id"]} for delta in deltas]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        response |= {"output": items, "usage": _usage(request, answer), **_ending(answer)}
        events.append({"type": f"response.{response['status']}", "response": response})
        return [self.frame({**event, "sequence_number": number}) for number, event in enumerate(events)]

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def ping(self):
        return self.frame({"type": "keepalive"})

    def error(self, error):
        code = "insufficient_quota" if error.code == "enforced_spend_limit_reached" else error.code
        return {"error": {"message": error.message, "type": error.type, "code": code}}

    def error_event(self, error):
        code = {400: "invalid_prompt", 429: "rate_limit_exceeded"}.get(error.status, "server_error")
        failed = {"status": "failed", "error": {"code": error.code or code, "message": error.message}}
        return self.frame({"type": "response.failed", "response": failed})


def _item(block, name, request, answer):
    if block["type"] == "thinking":
        return {
            "id": f"rs_{name}",
            "type": "reasoning",
            "summary": [{"type": "summary_text", "text": block["thinking"]}] if block["thinking"] else [],
            "encrypted_content": request.seal(request.turn),
        }
    if block["type"] == "tool_use":
        call = {"call_id": block["id"], "arguments": input_text(block), **_address(block["name"], request)}
        return {"id": f"fc_{name}", "type": "function_call", "status": "completed", **call}
    part = {"type": "output_text", "text": block["text"], "annotations": []}
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "phase": block.get("phase", "commentary" if answer.stop_reason == "tool_use" else "final_answer"),
        "content": [
            {"type": "refusal", "refusal": block["text"]} if answer.stop_reason == "refusal" else part
        ],
    }


def _address(name, request):
    """A test may name a namespace's tool in full, as `request.tools` does, or by its own name alone."""
    offered = [address for address, _ in _offered(request.body)]
    named = [address for address in offered if _full_name(address) == name]
    return next(iter(named or [address for address in offered if address["name"] == name]), {"name": name})


def _streamed(item, size):
    if item["type"] == "reasoning":
        # The package's docs of this field warn that it is whole only in output_item.done.
        return {**item, "encrypted_content": item["encrypted_content"][:8]}, []
    if item["type"] == "function_call":
        kind, text, empty = "function_call_arguments", item["arguments"], {"arguments": ""}
    else:
        (part,) = item["content"]
        kind, text, empty = part["type"], part.get("text", part.get("refusal")), {"content": []}
    deltas = [{"type": f"response.{kind}.delta", "delta": piece} for piece in pieces(text, size)]
    return {**item, **empty, "status": "in_progress"}, deltas


def _usage(request, answer):
    given, made = request.usage["input_tokens"], request.usage["output_tokens"]
    return {
        "input_tokens": given,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": made,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": given + made,
        **answer.usage,
    }


def _ending(answer):
    if answer.stop_reason == "failed":
        return {"status": "failed", "error": {"code": "invalid_prompt", "message": "The prompt was flagged."}}
    if answer.stop_reason in INCOMPLETE:
        return {"status": "incomplete", "incomplete_details": {"reason": INCOMPLETE[answer.stop_reason]}}
    return {"status": "completed"}


def items_of(body):
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message", **item} for item in items]


def _offered(body):
    """Each tool, after the fields by which a call names it. Codex offers its tools in an input item."""
    later = [tool for item in items_of(body) if item["type"] == "additional_tools" for tool in item["tools"]]
    for tool in (*(body.get("tools") or ()), *later):
        if tool["type"] == "namespace":
            yield from (({"namespace": tool["name"], "name": one["name"]}, one) for one in tool["tools"])
        else:
            yield {"name": tool.get("name", tool["type"])}, tool


def _full_name(address):
    """Such as mcp__flow__Read, as in the Messages API. `functions` is the namespace of all other tools."""
    namespace = (address.get("namespace") or "functions").rstrip("_")
    return address["name"] if namespace == "functions" else f"{namespace}__{address['name']}"


def as_conversation(body):
    """The same request in the Messages API's form, so that one reply function serves every provider."""
    system, turns = as_blocks(body.get("instructions") or []), []
    for item in items_of(body):
        match item["type"]:
            case "message" if item["role"] in ("system", "developer"):
                system = system + _blocks(item["content"])
            case "message":
                turns.append((item["role"], _blocks(item["content"])))
            case "reasoning":
                thinking = {"type": "thinking", "thinking": "", "signature": item.get("encrypted_content")}
                turns.append(("assistant", [thinking]))
            case "function_call":
                use = {
                    "id": item["call_id"],
                    "name": _full_name(item),
                    "input": json.loads(item["arguments"]),
                }
                turns.append(("assistant", [{"type": "tool_use", **use}]))
            case "function_call_output":
                content = _blocks(item["output"])
                said, images = text_of(content), [block for block in content if block["type"] == "image"]
                content = [*as_blocks(said.removeprefix("Error: ")), *images]
                outcome = {"content": content, "is_error": said.startswith("Error: ")}
                turns.append(("user", [{"type": "tool_result", "tool_use_id": item["call_id"], **outcome}]))
    tools = [
        {"name": _full_name(address), "input_schema": tool.get("parameters")}
        for address, tool in _offered(body)
    ]
    return {"system": system, "tools": tools, "messages": join_turns(turns)}


def _blocks(content):
    return [
        {"type": "image", "url": part["image_url"]}
        if part["type"] == "input_image"
        else {"type": "text", "text": part.get("text", part.get("refusal", ""))}
        for part in as_blocks(content)
    ]


def violations(request, prefixes):
    body, model = request.body, request.model
    for name in body.keys() - FIELDS:
        yield f"Unknown parameter: '{name}'."
    yield from refused_effort(model, "reasoning.effort", body.get("reasoning", {}).get("effort"))
    # github.com/pydantic/pydantic-ai/issues/2865
    if model == "gpt-4.1" and "reasoning.encrypted_content" in body.get("include", ()):
        yield "Encrypted content is not supported with this model."
    for index, tool in enumerate(body.get("tools", ())):
        # FunctionToolParam: a tool is flat, unlike one of chat completions.
        for name in {"name", "parameters", "strict"} - tool.keys():
            yield f"Missing required parameter: 'tools[{index}].{name}'."
        yield from bare_arrays(tool.get("parameters", {}))
        if tool.get("parameters", {}).keys() & {"oneOf", "anyOf", "allOf"}:
            yield f"Invalid schema for function '{tool['name']}': 'oneOf'/'anyOf'/'allOf' at the top level."
    items, turn = items_of(body), -1
    for index, item in enumerate(items):
        turn += _is_models(item) and not (index and _is_models(items[index - 1]))
        before, after = items[max(index - 1, 0)], next(iter(items[index + 1 :]), {"type": None})
        yield from _item_violations(item, before, after, request.seal(turn), model)
    calls, outputs = (
        [item["call_id"] for item in items if item["type"] == kind]
        for kind in ("function_call", "function_call_output")
    )
    if sorted(calls) != sorted(outputs):
        yield "No tool output found for a function call, or no function call for an output."


def _item_violations(item, before, after, seal, model):
    if item["type"] == "reasoning":
        # github.com/vercel/ai/issues/7543
        if not item.get("encrypted_content"):
            yield f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
        # github.com/Wei-Shaw/sub2api/issues/3138
        elif item["encrypted_content"] != seal:
            yield f"The encrypted content for item {item['id']} could not be verified."
        # github.com/openai/openai-agents-python/issues/1611
        if not (_is_models(after) and after.get("id")):
            yield f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
    # The `openai` package's docs of ResponseReasoningItemParam: these must be among the input.
    elif item.get("id") and model != "gpt-4.1" and not _is_models(before):
        yield f"Item '{item['id']}' was provided without its required 'reasoning' item."
    content = item.get("content", item.get("output"))
    for part in content if isinstance(content, list) and item["type"] != "reasoning" else ():
        if part["type"] not in PARTS.get(item.get("role"), PARTS[None]):
            yield f"Invalid value: '{part['type']}'."


def _is_models(item):
    return item["type"] in ("reasoning", "function_call") or item.get("role") == "assistant"
