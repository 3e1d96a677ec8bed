"""A stand-in for the model APIs, on loopback, that the real SDKs talk to.

It refuses what the real services refuse, models the prefix cache, and signs its thinking blocks, so that
any test fails if a conversation's history is ever rewritten.
"""

import asyncio
import inspect
import json
import re
import time
from urllib.parse import unquote

from tests.doubles import chat_wire, responses_wire, rules
from tests.doubles.claude_wire import BedrockWire, ClaudeWire
from tests.doubles.loopback import LoopbackServer
from tests.doubles.prefix import Cache, Prefixes, signature, tokens
from tests.doubles.replies import (
    Error,
    HangUp,
    RawInput,
    blocks,
    cut_short,
    default_reply,
    drip,
    drop,
    error,
    error_event,
    flaky,
    hang_up,
    in_turn,
    linger,
    overflow,
    pings,
    quota,
    result,
    stall,
    text,
    tool,
    tools,
)
from tests.doubles.request import Request

__all__ = [
    "MessagesApi",
    "RawInput",
    "blocks",
    "cut_short",
    "default_reply",
    "drip",
    "drop",
    "error",
    "error_event",
    "flaky",
    "hang_up",
    "in_turn",
    "linger",
    "overflow",
    "pings",
    "quota",
    "result",
    "stall",
    "text",
    "tool",
    "tools",
]

MODELS = (
    *("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-2"),
    *("claude-sonnet-4-6", "claude-haiku-4-5", "us.anthropic.claude-sonnet-5-6-v1:0"),
    *("gpt-5", "gpt-4.1", "gpt-5.4", "gpt-5.6-sol", "local-model", "org/model:8b", "strict-model"),
    *("gemini-3-pro", "deepseek-v4-pro", "grok-4.20", "anthropic/claude-sonnet-5.6", "qwen3:8b"),
)
ROUTES = {
    "anthropic": r"/v1/messages",
    "foundry": r"/anthropic/v1/messages",
    "bedrock": r"/model/(?P<model>[^/]+)/invoke-with-response-stream",
    "vertex": r"/v1/projects/.+/publishers/anthropic/models/(?P<model>[^/]+):streamRawPredict",
    "chat": r"/v1/chat/completions",
    "responses": r"/v1/responses",
}
OPENAI_APIS = {"chat": chat_wire, "responses": responses_wire}


class MessagesApi(LoopbackServer):
    def __init__(self, reply=default_reply, *, at_once=None, latency=0, keep=True, port=0):
        super().__init__(port)
        self.reply = reply
        """From a Request to a reply. It runs on the server's loop: to wait, make it async or give a delay."""
        self.at_once = at_once
        """Requests beyond this many in flight get a 429."""
        self.latency = latency
        self.models = set(MODELS)
        self.key = None
        """If set, the only key that is accepted."""
        self.absent = {}
        """The error that each of these ROUTES answers, as on a server that lacks it."""
        self.loaded = {}
        """The context of each model that Ollama has in memory."""
        self.requests = []
        self.violations = []
        """Why requests were refused as invalid."""
        self.active = self.peak = self.count = 0
        self._keep = keep
        self._cache = Cache()
        self._crashes = []

    def __exit__(self, *exception):
        super().__exit__(*exception)
        if self._crashes:
            raise AssertionError("a reply function raised") from self._crashes[0]

    async def handle(self, connection, path, headers, data):
        if path == "/api/ps":
            # ProcessModelResponse in api/types.go, of github.com/ollama/ollama
            models = [{"name": name, "context_length": size} for name, size in self.loaded.items()]
            connection.begin(200, {"content-type": "application/json"})
            return connection.send([json.dumps({"models": models}).encode()], end=True)
        self.count += 1
        try:
            request = _parse(path, headers, data)
            prefixes = Prefixes(request)
            refusal = self._refusal(request, prefixes)
        except (ValueError, LookupError, TypeError, AttributeError) as problem:
            return _send_error(
                connection, ClaudeWire(), self._invalid(f"the request is not valid: {problem!r}")
            )
        if self._keep:
            self.requests.append(request)
        wire = _wire(request)
        if refusal:
            request.status = refusal.status
            return _send_error(connection, wire, refusal)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            return await self._answer(connection, wire, request, prefixes)
        finally:
            self.active -= 1

    def _refusal(self, request, prefixes):
        if request.provider in self.absent:
            return self.absent[request.provider]
        if not request.key or self.key not in (None, request.key):
            return error(401, f"invalid API key: {request.key}")
        if request.model not in self.models:
            return error(404, f"model: {request.model}")
        if violation := next(OPENAI_APIS.get(request.provider, rules).violations(request, prefixes), None):
            return self._invalid(violation)
        if request.provider != "bedrock" and not request.body.get("stream"):
            return self._invalid("stream: this double only streams")
        if self.at_once is not None and self.active >= self.at_once:
            return error(429, "too many requests at once", headers={"retry-after-ms": "50"})
        return None

    def _invalid(self, violation):
        self.violations.append(violation)
        return error(400, violation)

    async def _answer(self, connection, wire, request, prefixes):
        usage = (
            {"input_tokens": prefixes.tokens}
            if request.provider in OPENAI_APIS
            else self._cache.usage(prefixes)
        )
        answer = await self._ask(request)
        if delay := answer.delay + self.latency:
            await asyncio.sleep(delay)
        if isinstance(answer, HangUp):
            raise ConnectionResetError
        if isinstance(answer, Error):
            request.status = answer.status
            return _send_error(connection, wire, answer)
        if answer.input_tokens is not None:
            usage = {**dict.fromkeys(usage, 0), "input_tokens": answer.input_tokens}
        made = tokens(len(str(answer.content))) if answer.output_tokens is None else answer.output_tokens
        request.status, request.usage = 200, {**usage, "output_tokens": made}
        self._cache.write(prefixes)
        connection.begin(200, {"content-type": wire.content_type, **answer.headers})
        await _stream(
            connection, wire, answer, wire.events(request, answer, _content(answer, request, prefixes))
        )
        request.finished = answer.fault is None
        return None

    async def _ask(self, request):
        try:
            answer = self.reply(request)
            return await answer if inspect.isawaitable(answer) else answer
        except Exception as crash:
            self._crashes.append(crash)
            return error(400, f"the test's reply function raised {crash!r}")


def _parse(path, headers, data):
    for provider, pattern in ROUTES.items():
        if route := re.fullmatch(pattern, path):
            body = rules.parse_body(data)
            model = unquote(route["model"]) if route.groupdict() else body["model"]
            conversation = OPENAI_APIS[provider].as_conversation(body) if provider in OPENAI_APIS else body
            return Request(path, headers, body, len(data), provider, model, conversation)
    raise LookupError(path)


def _wire(request):
    if request.provider == "chat":
        return chat_wire.ChatWire(request.model)
    return {"bedrock": BedrockWire, "responses": responses_wire.ResponsesWire}.get(
        request.provider, ClaudeWire
    )()


def _content(answer, request, prefixes):
    content = [
        {"id": f"toolu_{request.turn}_{index}_{prefixes.whole[:8]}", **block}
        if block["type"] == "tool_use"
        else block
        for index, block in enumerate(answer.content)
    ]
    if answer.thinking is None:
        return content
    signed = signature(prefixes.whole, answer.thinking)
    return [{"type": "thinking", "thinking": answer.thinking, "signature": signed}, *content]


def _send_error(connection, wire, refusal):
    connection.begin(refusal.status, {"content-type": "application/json", **refusal.headers})
    connection.send([json.dumps(wire.error(refusal)).encode()], end=True)


async def _stream(connection, wire, answer, events):
    if not (answer.fault or answer.gap or answer.pings):
        return connection.send(events, end=True)
    # Late enough to fall inside the last block, and before the stop reason.
    half = max(1, len(events) - 4)
    await _send_slowly(connection, events[:half], answer.gap)
    until = time.monotonic() + answer.pings
    while time.monotonic() < until:
        await _send_slowly(connection, [wire.ping()], 0.02)
    match answer.fault:
        case "drop":
            raise ConnectionResetError
        case "stall":
            await connection.abandoned()
        case "linger":
            connection.send(events[half:])
            await connection.abandoned()
        case "error_event":
            connection.send([wire.error_event(error(answer.fault_status))])
        case None:
            await _send_slowly(connection, events[half:], answer.gap)
    return connection.send([], end=True)


async def _send_slowly(connection, events, gap):
    for event in events:
        connection.send([event])
        await asyncio.sleep(gap)
