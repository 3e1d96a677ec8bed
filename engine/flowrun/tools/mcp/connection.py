"""The connection to one MCP server. Imports the `mcp` package, which is slow, and an extra."""

import asyncio
import contextlib
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Any, TextIO, cast

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from flowrun.core.errors import DidNotStart, ToolError
from flowrun.core.text import shorten
from flowrun.definitions.mcp_servers import ServerConfig

_START_MS = 30_000
_CALL_MS = 120_000
_MAX_STARTS = 4
_MAX_PAGES = 100

# The server leads a process group. A watcher in it ends the group once the server or the engine is gone,
# even if the engine was killed.
_WATCHER = 'while kill -0 "$1" && kill -0 "$2"; do sleep 1; done; kill -s KILL 0'
_LAUNCHER = f"""/bin/sh -c '{_WATCHER}' sh "$PPID" "$$" </dev/null >/dev/null 2>&1 & exec "$@\""""

# With no handler the package prints a traceback for every stray line of a server's output.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class _Session:
    """One life of a server. A task of its own holds it, since the package's contexts are bound to a task."""

    def __init__(self, config: ServerConfig, workspace: Path) -> None:
        self._config = config
        self._workspace = workspace
        self._scope = anyio.CancelScope()
        self._errors: IO[bytes] = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed by `end`)
        self._ready: asyncio.Future[tuple[Client, list[types.Tool]] | None] = asyncio.Future()
        self._why_ended = ""
        self.broken = False
        self._task = asyncio.create_task(self._live())

    async def started(self) -> tuple[Client, list[types.Tool]]:
        # Other agents wait for the same start, so one that is cancelled must not cancel it.
        if ready := await asyncio.shield(self._ready):
            return ready
        raise ToolError(self._why_ended + self.last_words())

    async def end(self) -> None:
        self._scope.cancel()
        await asyncio.wait([self._task])
        self._errors.close()

    def last_words(self) -> str:
        if self._errors.closed:
            return ""
        size = os.fstat(self._errors.fileno()).st_size
        lines = (
            os.pread(self._errors.fileno(), 2000, max(size - 2000, 0)).decode(errors="replace").splitlines()
        )
        return next(
            (f". Its last words: {shorten(line, 300)}" for line in reversed(lines) if line.strip()), ""
        )

    async def _live(self) -> None:
        seconds = _seconds("MCP_TIMEOUT", _START_MS)
        try:
            with self._scope:
                self._scope.deadline = anyio.current_time() + seconds
                async with self._client() as client:
                    tools = await _all_tools(client)
                    self._scope.deadline = float("inf")
                    self._ready.set_result((client, tools))
                    await anyio.sleep_forever()
            self._why_ended = (
                f"it did not answer within {seconds:g} s (set MCP_TIMEOUT, in ms, to wait longer)"
            )
        except Exception as error:
            self._why_ended = _cause(error)
        finally:
            self.broken = True
            if not self._ready.done():
                self._ready.set_result(None)

    @contextlib.asynccontextmanager
    async def _client(self) -> AsyncIterator[Client]:
        config = self._config
        async with contextlib.AsyncExitStack() as stack:
            transport: Any
            if config.is_local:
                arguments = ["-c", _LAUNCHER, "flowrun", config.command, *config.args]
                program = StdioServerParameters(
                    command="/bin/sh", args=arguments, env=config.env, cwd=self._workspace
                )
                transport = stdio_client(program, errlog=cast(TextIO, self._errors))
            elif config.type == "sse":
                transport = sse_client(config.url, headers=config.headers)
            else:
                http = httpx2.AsyncClient(headers=config.headers, timeout=httpx2.Timeout(30, read=None))
                transport = streamable_http_client(
                    config.url,
                    http_client=await stack.enter_async_context(http),
                    keep_open_on_network_error=True,
                )
            mode = "legacy" if config.type == "sse" else "auto"
            yield await stack.enter_async_context(Client(transport, mode=mode, validate_tool_results=False))


class Connection:
    def __init__(self, config: ServerConfig, workspace: Path) -> None:
        self._config = config
        self._workspace = workspace
        self._sessions = [_Session(config, workspace)]

    async def tools(self) -> list[types.Tool]:
        """As the server listed them when it first started. Raises ToolError."""
        return (await self._sessions[0].started())[1]

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """A server that died is started again, but the call that it died in is never repeated."""
        name = f'the MCP server "{self._config.name}"'
        if self._sessions[-1].broken:
            if len(self._sessions) == _MAX_STARTS:
                raise DidNotStart(f"{name} has died {_MAX_STARTS} times, and is not started again")
            self._sessions.append(_Session(self._config, self._workspace))
        session = self._sessions[-1]
        try:
            client, _ = await session.started()
        except ToolError as error:
            raise DidNotStart(f"{name} did not start again: {error}") from None
        seconds = (self._config.timeout or 0) / 1000 or _seconds("MCP_TOOL_TIMEOUT", _CALL_MS)
        try:
            with anyio.fail_after(seconds) as waiting:

                async def progress(*_: object) -> None:
                    waiting.deadline = anyio.current_time() + seconds

                return await client.call_tool(tool, arguments, progress_callback=cast(Any, progress))
        except TimeoutError:
            raise ToolError(
                f"{name} did not answer within {seconds:g} s. The call may have taken effect"
            ) from None
        except Exception as error:
            if isinstance(error, MCPError) and not isinstance(
                error, ConnectionClosedError | SessionNotFoundError
            ):
                raise ToolError(f"{name} answered with an error: {_cause(error)}") from None
            session.broken |= not isinstance(error, ValueError)
            raise ToolError(f"{name} failed during the call: {_cause(error)}{session.last_words()}") from None

    async def close(self) -> None:
        await asyncio.gather(*(session.end() for session in self._sessions))


async def _all_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _seconds(variable: str, default_ms: int) -> float:
    given = os.environ.get(variable, "")
    return ((given.isdecimal() and int(given)) or default_ms) / 1000


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # The message of an HTTP error holds the URL, and that may hold a token.
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return shorten(str(error), 500) or type(error).__name__
