"""The Messages API on the wire, as Anthropic, Foundry, Vertex and Bedrock each serve it."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass

from tests.doubles.replies import Answer, RawInput
from tests.doubles.rules import thinks


@dataclass
class Refusal(Answer):
    """The `anthropic` package's types/raw_message_delta_event.py and types/refusal_stop_details.py."""

    stop_reason: str = "refusal"
    category: str | None = None
    explanation: str | None = None


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def input_text(block):
    return block["input"] if isinstance(block["input"], RawInput) else json.dumps(block["input"])


class ClaudeWire:
    content_type = "text/event-stream"

    def events(self, request, answer, content):
        usage = request.usage
        # Claude Code takes messages with one id for parts of one message.
        name = f"msg_double_{request.turn}"
        message = {"id": name, "type": "message", "role": "assistant", "model": request.model}
        begun = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
        events = [{"type": "message_start", "message": message | begun}]
        content = [block for block in content if block["type"] != "thinking" or thinks(request)]
        for index, block in enumerate(content):
            start, deltas = _streamed(block, answer.piece)
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ended = {"output_tokens": usage["output_tokens"], **answer.usage}
        stop = {"stop_reason": answer.stop_reason, "stop_details": None}
        if isinstance(answer, Refusal):
            stop["stop_details"] = {
                "type": "refusal",
                "category": answer.category,
                "explanation": answer.explanation,
            }
        events.append({"type": "message_delta", "delta": stop, "usage": ended})
        events.append({"type": "message_stop"})
        return [self.frame(event) for event in events]

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def ping(self):
        return self.frame({"type": "ping"})

    def error(self, error):
        details = {"details": {"error_code": error.code}} if error.code else {}
        return {"type": "error", "error": {"type": error.type, "message": error.message, **details}}

    def error_event(self, error):
        return self.frame(self.error(error))


class BedrockWire(ClaudeWire):
    content_type = "application/vnd.amazon.eventstream"

    def frame(self, event):
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        return _aws_message({":message-type": "event", ":event-type": "chunk"}, payload)

    def error(self, error):
        """AWS's errors have only a message. A test that gives a code gets Anthropic's form."""
        return super().error(error) if error.code else {"message": error.message}

    def error_event(self, error):
        # ResponseStream, in botocore's description of bedrock-runtime
        kinds = {400: "validationException", 429: "throttlingException", 529: "throttlingException"}
        kind = kinds.get(error.status, "internalServerException")
        return _aws_message(
            {":message-type": "exception", ":exception-type": kind}, {"message": error.message}
        )


def _streamed(block, size):
    match block["type"]:
        case "text":
            deltas = [{"type": "citations_delta", "citation": one} for one in block.get("citations", ())]
            deltas += [{"type": "text_delta", "text": piece} for piece in pieces(block["text"], size)]
            return {"type": "text", "text": ""}, deltas
        case "thinking":
            deltas = [
                {"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"], size)
            ]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return {"type": "thinking", "thinking": "", "signature": ""}, deltas
        case "tool_use" | "server_tool_use":
            parts = ["", *pieces(input_text(block), size)]
            return {**block, "input": {}}, [
                {"type": "input_json_delta", "partial_json": part} for part in parts
            ]
    return block, []


def _aws_message(headers, payload):
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))
