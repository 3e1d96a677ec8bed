"""Codex, driven through its app server, which alone reports each request's usage and types its errors."""

import itertools
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from flowrun.core import VERSION
from flowrun.core.errors import CallFailed
from flowrun.core.messages import Block, Reply, Request, ToolSpec
from flowrun.models.base import ContextFull
from flowrun.models.blocks import estimated_usage, finished_reply, image_url, result_parts, tool_input
from flowrun.models.exchange import Backend, Exchange, Transient
from flowrun.models.installed import codex_setup
from flowrun.models.installed.codex_probe import probe
from flowrun.models.installed.codex_setup import ModelCatalog
from flowrun.models.installed.process import Line, ProgramEnded, ProgramProcess
from flowrun.models.installed.session import ProgramSession, conversation, parts, text_of
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.responses_request import input_items

# Codex keeps names that begin with mcp__ for the servers that it starts itself.
_PREFIX = "flow_"
_HARMLESS = ("userMessage", "agentMessage", "reasoning", "dynamicToolCall")
_STATUS = {
    **dict.fromkeys(("apiKeySpendLimitExceeded", "projectSpendLimitExceeded"), 402),
    "organizationSpendLimitExceeded": 402,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    **dict.fromkeys(("serverOverloaded", "flexUnavailable", "policyCapacityUnavailable"), 503),
    "internalServerError": 500,
    "unauthorized": 401,
}


class Codex(ProgramSession):
    name = "codex"
    title = "Codex"
    tested_with = "0.177.3"
    login = "codex login"

    def __init__(self, command: str, model: str, folder: Path, catalog: ModelCatalog) -> None:
        super().__init__(command, model, folder)
        self._catalog = catalog
        self._ids = itertools.count()
        self._names: Mapping[str, str] = {}
        """What the model calls each of our tools."""
        self._thread = ""
        self._limits: Mapping[str, Any] = {}

    def searcher(self) -> Backend:
        raise CallFailed("Codex's own search does not show its results to flowrun. Use WebFetch")

    async def _start(self, exchange: Exchange) -> None:
        request = exchange.request
        self._names = {one.name: _PREFIX * one.name.startswith("mcp__") + one.name for one in request.tools}
        catalog = await self._catalog.path(self._command, self._folder)
        command = [self._command, "app-server", *codex_setup.flags(catalog)]
        self._running = await ProgramProcess.start(command, self._folder, codex_setup.variables())
        client = {"name": "flowrun", "version": VERSION}
        await self._ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._process.write({"method": "initialized"})
        account = await self._ask("account/read")
        if account["requiresOpenaiAuth"] and not account["account"]:
            raise self._signed_out()
        servers = (await self._ask("config/read"))["config"].get("mcp_servers") or {}
        config = {"mcp_servers": {name: {"enabled": False} for name in servers}}
        offered = await self._rehearse(request, config)
        tools = [_spelled_out(one, offered[self._names[one.name]]) for one in request.tools]
        await self._open_thread(request.model_copy(update={"tools": tools}), config)
        items = input_items(conversation(request, self._names), refused=["reasoning items"])
        await self._ask("thread/inject_items", threadId=self._thread, items=items)
        effort = request.effort and self._catalog.nearest_effort(self._model, request.effort)
        if effort != request.effort:
            exchange.warn(f'{request.model} has no effort "{request.effort}", so it runs at "{effort}"')
        await self._ask("turn/start", threadId=self._thread, input=[], effort=effort)

    async def _rehearse(self, request: Request, config: Line) -> Line:
        """Codex cannot be asked which tools it offers. So it first makes a request to flowrun itself."""
        async with probe() as (provider, offered):
            await self._open_thread(request, {**config, **provider})
            self._say([{"type": "text", "text": "Which tools do you have?"}])
            while (await self._process.read()).get("method") != "turn/completed":
                pass
        if not offered:
            raise self._unconfined("could not be made to show which tools it has")
        self._check_tools(offered[0], self._names.values())
        return offered[0]

    async def _open_thread(self, request: Request, config: Line) -> None:
        tools = [
            {"type": "function", "name": self._names[one.name], "description": one.description}
            | {"inputSchema": one.input_schema}
            for one in request.tools
        ]
        started = await self._ask(
            "thread/start",
            model=self._model,
            baseInstructions=request.system,
            dynamicTools=tools,
            config=config,
            **codex_setup.THREAD,
        )
        self._thread = started["thread"]["id"]

    def _say(self, content: list[Block]) -> None:
        params = {"threadId": self._thread, "input": content}
        self._process.write({"id": next(self._ids), "method": "turn/start", "params": params})

    async def _ask(self, method: str, **params: Any) -> Any:
        self._process.write({"id": (id := next(self._ids)), "method": method, "params": params})
        while "method" in (line := await self._read()) or line["id"] != id:
            pass
        return line["result"]

    async def _read(self) -> Line:
        if "error" in (line := await self._process.read()):
            raise ProgramEnded(f"it refused what flowrun asked: {line['error']['message']}")
        return line

    async def _reply(self, exchange: Exchange) -> Reply:
        items: list[Line] = []
        content: list[Block] = []
        retried = False
        while True:
            line = await self._read()
            match line.get("method"), line.get("params"):
                case "rawResponseItem/completed", {"item": {"type": "function_call_output"} as item}:
                    self._shown[item["call_id"]] = text_of(parts({"content": item["output"]}))
                case "rawResponseItem/completed", {"item": item}:
                    items.append(item)
                    content += self._blocks(item)
                case "rawResponse/completed", {"usage": usage}:
                    _count(exchange, usage or {})
                    self._reply_began()
                    return self._whole(items, exchange)
                case "item/started", {"item": {"type": "contextCompaction"}}:
                    raise ContextFull("Codex says that the conversation must be shortened")
                case "item/started", {"item": {"type": kind}} if kind not in _HARMLESS:
                    raise self._unconfined(f"began something that is no tool of flowrun's: {kind}")
                case "item/tool/call", {"callId": use}:
                    self._called(use, partial(self._answer, line["id"]))
                case method, _ if method and "id" in line:
                    raise self._unconfined(f"asked for something that is no tool of flowrun's: {method}")
                case "account/rateLimits/updated", {"rateLimits": limits}:
                    self._limits = limits
                case "error", {"willRetry": True} if content:
                    raise Transient("the stream ended before the reply did")
                case "error", {"willRetry": True}:
                    retried = True
                case "turn/completed", {"turn": {"error": dict(error)}}:
                    if content:
                        # Codex gives no count of a reply that was cut off, yet it is paid for.
                        exchange.usage = estimated_usage(exchange.request, content)
                    raise self._failure(error, retried=retried)
                case "turn/completed", _ if self._unsaid:
                    self._say(self._unsaid)
                    self._unsaid = []
                case "turn/completed", _:
                    raise Transient("the turn ended with no reply")
            if content or str(line.get("method")).startswith("item/"):
                exchange.progress()

    def _whole(self, items: list[Line], exchange: Exchange) -> Reply:
        """A commentary is no part of an answer. After one that stands alone, the model has more to say."""
        if any(item.get("phase") == "final_answer" for item in items):
            items = [item for item in items if item.get("phase") != "commentary"]
        content = [block for item in items for block in self._blocks(item)]
        paused = items and items[-1].get("phase") == "commentary" and all("text" in one for one in content)
        return finished_reply(exchange, content, "pause_turn" if paused else "end_turn")

    def _blocks(self, item: Line) -> list[Block]:
        match item:
            case {"type": "message", "role": "assistant"}:
                return [{"type": "text", "text": text_of(item["content"])}]
            case {"type": "function_call", "name": name}:
                name = next((ours for ours, theirs in self._names.items() if theirs == name), name)
                given = tool_input(item["arguments"], cut_off=False)
                return [{"type": "tool_use", "id": item["call_id"], "name": name, "input": given}]
        return []

    def _answer(self, id: int, result: Block) -> None:
        items = [
            {"type": "inputImage", "imageUrl": image_url(part)}
            if part["type"] == "image"
            else {"type": "inputText", "text": part["text"]}
            for part in result_parts(result)
        ]
        self._process.write(
            {"id": id, "result": {"success": not result.get("is_error"), "contentItems": items}}
        )

    def _failure(self, error: Line, *, retried: bool) -> Exception:
        words, kind = error["message"], error.get("codexErrorInfo") or "other"
        if isinstance(kind, dict):
            status = next(iter(kind.values())).get("httpStatusCode")
        else:
            # A refused request and a lost connection are both "other", but Codex retries only the second.
            status = _STATUS.get(kind, None if retried else 400)
        if kind == "usageLimitExceeded":
            windows = (self._limits.get(name) or {} for name in ("primary", "secondary"))
            resets = [one["resetsAt"] or 0 for one in windows if one.get("usedPercent", 0) >= 100]
            return self._plan_spent(max(resets, default=None), words)
        if kind == "contextWindowExceeded":
            return ContextFull(words)
        return self._signed_out() if status == 401 else ServerError({"message": words}, status)


def _count(exchange: Exchange, usage: Line) -> None:
    counted = exchange.usage
    counted.output_tokens = usage.get("outputTokens", 0)
    counted.cache_read_tokens = usage.get("cachedInputTokens", 0)
    counted.cache_write_tokens = usage.get("cacheWriteInputTokens", 0)
    counted.input_tokens = (
        usage.get("inputTokens", 0) - counted.cache_read_tokens - counted.cache_write_tokens
    )


def _spelled_out(tool: ToolSpec, shown: Any) -> ToolSpec:
    """Codex drops a schema's bounds, and a long one's descriptions and depth. It leaves a description be."""
    if shown == tool.input_schema:
        return tool
    schema = json.dumps(tool.input_schema, ensure_ascii=False, separators=(",", ":"))
    return tool.model_copy(update={"description": f"{tool.description}\nIts whole input schema: {schema}"})
