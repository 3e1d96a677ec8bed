"""Claude Code, driven through the stream that its own SDK uses."""

import json
from collections.abc import Mapping
from typing import Any

from flowrun.core import VERSION
from flowrun.core.messages import Block, Reply, Request, ToolSpec
from flowrun.models.exchange import Backend, Exchange, Transient
from flowrun.models.installed.process import Line, ProgramProcess
from flowrun.models.installed.session import ProgramSession, conversation, parts, text_of
from flowrun.models.providers.claude_reply import ClaudeReply
from flowrun.models.providers.errors import ServerError

_SERVER = "flow"
_PREFIX = f"mcp__{_SERVER}__"
_NOTICE = f"""\
Where this prompt or the task names a tool, call the one that has that name after {_PREFIX}. \
Your tools work in the working folder above, whatever folder the program that runs you is in."""
_FLAGS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--include-partial-messages", "--no-session-persistence", "--permission-mode", "dontAsk"),
    # With only its tools off, it would still run hooks, start servers and read instructions.
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
)
_VARIABLES = {
    # Otherwise @path in a prompt reads that file, wherever it is.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "ENABLE_TOOL_SEARCH": "false",
    # These would be requests that it does not stream, and so could not be recorded.
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_COMPACT": "1",
    # After a refusal it would ask again, perhaps another model, although the call has failed.
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    # Enough to renew a login. Longer trouble is left to flowrun, which slows all the run's agents down.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    # A tool may wait for a person, and flowrun has already bounded its result.
    "MCP_TOOL_TIMEOUT": str(2**31 - 1),
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "MAX_MCP_OUTPUT_TOKENS": "1000000",
    # The list of skills is a tool's description.
    "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "1000000",
}
_WHOLE_RESULTS = {"anthropic/maxResultSizeChars": 500_000}
_TOTALS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadInputTokens",
    "cache_write_tokens": "cacheCreationInputTokens",
    "web_searches": "webSearchRequests",
}


class ClaudeCode(ProgramSession):
    name = "claude-code"
    title = "Claude Code"
    tested_with = "2.1.358"
    login = "claude auth login"

    _tools: Mapping[str, ToolSpec] = {}
    """By the name that the model sees."""
    _limit: Mapping[str, Any] = {}
    """What it last said of the plan's limit."""
    _fault: str | None = None

    def searcher(self) -> Backend:
        return _Search(self._command, self._model, self._folder.with_name("search"))

    async def _start(self, exchange: Exchange) -> None:
        request = exchange.request
        self._tools, self._limit, self._fault = {_PREFIX + one.name: one for one in request.tools}, {}, None
        # Its tools are served over this pipe, so no other process can reach them.
        servers = json.dumps({"mcpServers": {_SERVER: {"type": "sdk", "name": _SERVER}}})
        flags = ["--tools", "", "--mcp-config", servers, "--allowedTools", f"mcp__{_SERVER}"]
        await self._launch(request, f"{request.system}\n\n{_NOTICE}", flags)
        *earlier, last = conversation(request, {one.name: name for name, one in self._tools.items()})
        for number, one in enumerate(earlier):
            if one.role == "user":
                await self._tell(one.content)
            else:
                message = {"id": f"msg_flowrun_{number}", "type": "message", **one.model_dump()}
                self._process.write({"type": one.role, "message": message})
        self._say(last.content, reply=True)

    async def _launch(self, request: Request, system: str, flags: list[str]) -> None:
        prompt = self._folder.with_name("system.txt")
        prompt.write_text(system, encoding="utf-8", errors="replace")
        flags = [*_FLAGS, *flags, f"--model={self._model}", "--system-prompt-file", str(prompt)]
        # The flag would lose to the user's own value of this variable.
        variables = _VARIABLES | ({"CLAUDE_CODE_EFFORT_LEVEL": request.effort} if request.effort else {})
        self._running = await ProgramProcess.start([self._command, *flags], self._folder, variables)
        self._process.write(
            {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
        )
        # It lists its tools whenever it takes a message, even an empty one that asks for no reply.
        await self._tell([])

    def _say(self, content: list[Block], *, reply: bool) -> None:
        message = {"role": "user", "content": content}
        # client_composed is the second guard against @path.
        self._process.write(
            {"type": "user", "message": message, "client_composed": True, "shouldQuery": reply}
        )

    async def _tell(self, content: list[Block]) -> None:
        self._say(content, reply=False)
        checked = False
        while (line := await self._next())["type"] != "result":
            checked |= line.get("subtype") == "init"
        if not checked:
            raise self._unconfined("did not say which tools it has")

    async def _reply(self, exchange: Exchange) -> Reply:
        reader: ClaudeReply | None = None
        while True:
            match await self._next():
                case {"type": "stream_event", "event": {"type": "message_start"} as event} if not reader:
                    reader, self.served_by = ClaudeReply(exchange), event["message"]["model"]
                    reader.take(event)
                    self._reply_began()
                case {"type": "stream_event", "event": {"type": "message_stop"}} if reader:
                    return _as_ours(reader.finish())
                case {"type": "stream_event", "event": event} if reader and event["type"] != "message_start":
                    if reader.take(event):
                        exchange.progress()
                case {"type": "result"} if self._unsaid:
                    self._say(self._unsaid, reply=True)
                    self._unsaid = []
                case {"type": "result"} | {"type": "stream_event"}:
                    raise Transient("the stream ended before the reply did")
                case {"type": "system", "subtype": "api_retry"} | {"status": "requesting"} if reader:
                    raise Transient("the stream ended before the reply did")

    async def _next(self) -> Line:
        self._take(line := await self._process.read())
        if line["type"] == "result" and line["is_error"]:
            raise self._failure(line)
        return line

    def _take(self, line: Line) -> None:
        match line:
            case {"type": "system", "subtype": "init"}:
                self._check_tools(line["tools"], self._tools)
            case {"type": "control_request", "request": {"subtype": "mcp_message", "message": message}}:
                self._serve(line["request_id"], message)
            case {"type": "control_request"}:
                refusal = {"subtype": "error", "request_id": line["request_id"], "error": "not supported"}
                self._process.write({"type": "control_response", "response": refusal})
            case {"type": "user", "message": {"content": list(content)}}:
                results = (block for block in content if block["type"] == "tool_result")
                self._shown |= {block["tool_use_id"]: text_of(parts(block)) for block in results}
            case {"type": "rate_limit_event"}:
                self._limit = line["rate_limit_info"]
            case {"type": "assistant", "error": str(fault)}:
                self._fault = fault

    def _failure(self, result: Line) -> Exception:
        status = result.get("api_error_status")
        words = str(result.get("result") or "; ".join(result.get("errors", ())))
        if self._limit.get("status") == "rejected" and self._fault == "rate_limit":
            return self._plan_spent(self._limit.get("resetsAt"), words)
        if self._fault == "authentication_failed" and status != 403:
            return self._signed_out()
        usual = {"billing_error": 402, "rate_limit": 429, "invalid_request": 400, "max_output_tokens": 400}
        return ServerError({"message": words}, status or usual.get(self._fault or ""))

    def _serve(self, id: str, message: Line) -> None:
        def respond(result: Line) -> None:
            answer = {"mcp_response": {"jsonrpc": "2.0", "id": message.get("id", 0), "result": result}}
            response = {"subtype": "success", "request_id": id, "response": answer}
            self._process.write({"type": "control_response", "response": response})

        match message.get("method"):
            case "initialize":
                about = {"serverInfo": {"name": "flowrun", "version": VERSION}, "capabilities": {"tools": {}}}
                respond({"protocolVersion": message["params"]["protocolVersion"], **about})
            case "tools/list":
                respond({"tools": [_mcp_tool(tool) for tool in self._tools.values()]})
            case "tools/call":
                use = message["params"]["_meta"]["claudecode/toolUseId"]
                self._called(use, lambda result: respond(_mcp_result(result)))
            case _:
                respond({})


class _Search(ClaudeCode):
    """One search, by a process that has Claude Code's own WebSearch and no other tool."""

    async def _start(self, exchange: Exchange) -> None:
        request = exchange.request
        self._tools = {"WebSearch": ToolSpec(name="WebSearch", description="", input_schema={})}
        filters = {key: value for key, value in (request.web_search or {}).items() if key.endswith("domains")}
        system = f"{request.system} Call WebSearch once, with these further arguments: {json.dumps(filters)}"
        await self._launch(
            request, system, ["--tools=WebSearch", "--allowedTools=WebSearch", "--max-turns=1"]
        )
        self._say(request.messages[0].content, reply=True)

    async def _reply(self, exchange: Exchange) -> Reply:
        content: list[Block] = []
        while (line := await self._process.read())["type"] != "result":
            exchange.progress()
            self._take(line)
            if isinstance(found := line.get("tool_use_result"), dict):
                content += [
                    {"type": "text", "text": one}
                    if isinstance(one, str)
                    else {"type": "web_search_tool_result", "content": one["content"]}
                    for one in found["results"]
                ]
        # The search is a request of its own, which only the totals show.
        for ours, theirs in _TOTALS.items():
            setattr(exchange.usage, ours, sum(used[theirs] for used in line["modelUsage"].values()))
        if line["is_error"] and line["subtype"] != "error_max_turns":
            raise self._failure(line)
        await self.close()
        return Reply(content=content, usage=exchange.usage)


def _mcp_tool(tool: ToolSpec) -> Line:
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "_meta": _WHOLE_RESULTS,
    }


def _mcp_result(result: Block) -> Line:
    content = [
        {"type": "image", "data": part["source"]["data"], "mimeType": part["source"]["media_type"]}
        if part["type"] == "image"
        else part
        for part in result["content"]
    ]
    return {"content": content, "isError": result.get("is_error", False)}


def _as_ours(reply: Reply) -> Reply:
    """Thinking is not kept: it is bound to Claude Code's own request, so no other could send it back."""
    reply.content = [
        {**block, "name": block["name"].removeprefix(_PREFIX)} if block["type"] == "tool_use" else block
        for block in reply.content
        if "thinking" not in block["type"]
    ]
    return reply
