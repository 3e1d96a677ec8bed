"""The tools of a run's MCP servers."""

import asyncio
import base64
import binascii
import contextlib
import json
import shlex
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowrun.core.errors import DidNotStart, ToolError, Unavailable
from flowrun.core.extras import missing_extra
from flowrun.core.images import load_image
from flowrun.core.importing import import_late
from flowrun.core.messages import ToolSpec
from flowrun.core.text import well_formed
from flowrun.core.tool_results import Image, ToolResult
from flowrun.definitions.mcp_servers import ServerConfig, load_servers
from flowrun.definitions.settings import Settings
from flowrun.environment.base import Host
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.policy.rules import mcp_name
from flowrun.tools.base import Tool, ToolContext
from flowrun.tools.mcp.schema import plain_object

if TYPE_CHECKING:
    from mcp import types

    from flowrun.tools.mcp.connection import Connection

_MAX_OUTPUT = 50_000
_MAX_DESCRIPTION = 2048
_MAX_IMAGES = 5


class McpServers:
    def __init__(self, workspace: Path, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._connections: dict[str, Connection] = {}
        self._tools: dict[str, list[McpTool]] = {}
        self._failures: dict[str, str] = {}

    async def tools(self, policy: Policy, host: Host) -> list[Tool]:
        """Those that this agent is offered. Raises Suspend and Unavailable."""
        configured, warnings = self._configured
        for warning in warnings:
            host.warn(warning)
        usable = [server for server in configured if _may_use(server, policy)]
        if configured and (problem := missing_extra("mcp", "mcp")):
            for server in usable:
                _insist(server, policy, f'the MCP server "{server.name}" did not start: {problem}')
            host.warn(f"the MCP servers of {configured[0].file} are left out: {problem}")
            return []
        wanted = [server for server in usable if await _may_start(server, policy, host)]
        listed = await asyncio.gather(*(self._tools_of(server, host) for server in wanted))
        for server in wanted:
            if cause := self._failures.get(server.name):
                failure = f'the MCP server "{server.name}" did not start'
                _insist(server, policy, f"{failure}: {cause}")
                host.warn(f"{failure}, so agents go without its tools: {cause}")
        return [tool for tool in chain(*listed) if policy.offers(tool.spec.name, read_only=tool.read_only)]

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))

    @cached_property
    def _configured(self) -> tuple[list[ServerConfig], list[str]]:
        return load_servers(self._workspace, no_project=self._settings.no_project)

    async def _tools_of(self, server: ServerConfig, host: Host) -> list["McpTool"]:
        if server.name in self._tools:
            return self._tools[server.name]
        # The import takes a second, in which other agents go on.
        await import_late("flowrun.tools.mcp.connection")
        from flowrun.tools.mcp.connection import Connection

        tools: list[McpTool] = []
        try:
            if server.name not in self._connections:
                expanded = server.expanded(self._workspace, self._settings.key_variables)
                self._connections[server.name] = Connection(expanded, server.folder(self._workspace))
            connection = self._connections[server.name]
            for listed in await connection.tools():
                try:
                    tools.append(McpTool(server, connection, listed))
                except ValueError as fault:
                    host.warn(
                        f'the tool "{listed.name}" of the MCP server "{server.name}" is left out: {fault}'
                    )
        except ToolError as error:
            self._failures[server.name] = str(error)
        # A request with two tools of one name is refused.
        return self._tools.setdefault(server.name, list({tool.spec.name: tool for tool in tools}.values()))


def _may_use(server: ServerConfig, policy: Policy) -> bool:
    return policy.decide(Grant("mcp", server.name)) != "deny" and policy.lists.could_offer(server.prefix)


async def _may_start(server: ServerConfig, policy: Policy, host: Host) -> bool:
    grant = Grant("mcp", server.name)
    if policy.decide(grant) == "allow" or not server.from_workspace:
        return True
    return await host.ask(
        grant, f'use the MCP server "{server.name}" of .mcp.json, which {server.describe()}'
    )


def _insist(server: ServerConfig, policy: Policy, failure: str) -> None:
    """A user who allowed a server by name counts on it, so no result may rest on agents that lacked it."""
    grant = Grant("mcp", server.name)
    if any(named.includes(grant) for named in policy.held("mcp")):
        raise Unavailable(f"{failure.rstrip('.')}. To go on without it, add --deny {shlex.quote(str(grant))}")


class McpTool:
    def __init__(self, server: ServerConfig, connection: "Connection", listed: "types.Tool") -> None:
        """Raises ValueError if no model can be offered it."""
        self.read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        self.spec = ToolSpec(
            name=mcp_name(server.prefix + listed.name),
            description=(listed.description or listed.name)[:_MAX_DESCRIPTION],
            input_schema=plain_object(listed.input_schema),
        )
        self._server = server
        self._connection = connection
        self._name = listed.name

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        await context.require(Grant("mcp", self._server.name), f"call {self.spec.name}")
        async with contextlib.nullcontext() if self.read_only else context.host.effect(None, lasting=True):
            try:
                result = await self._connection.call(self._name, arguments)
            except DidNotStart as error:
                _insist(self._server, context.policy, str(error))
                context.host.warn(str(error))
                raise
        texts: list[str] = []
        images: list[Image] = []
        for block in result.content:
            if block.type == "image" and len(images) < _MAX_IMAGES:
                try:
                    media_type, data, _ = await context.helpers.call(load_image, base64.b64decode(block.data))
                    images.append(Image(media_type=media_type, data=data))
                except (ToolError, binascii.Error) as error:
                    texts.append(f"(An image is left out: {error})")
            else:
                texts.append(_text_of(block))
        if not texts and result.structured_content is not None:
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
        text = well_formed("\n".join(texts)) or "(No text.)"
        if len(text) > _MAX_OUTPUT:
            text = f"{text[:_MAX_OUTPUT]}\n(Truncated: {_MAX_OUTPUT:,} of {len(text):,} characters.)"
        return ToolResult(text=text, images=images, is_error=bool(result.is_error))


def _text_of(block: "types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return (
            getattr(block.resource, "text", None) or f"(Binary content of {block.resource.uri} is left out.)"
        )
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    return f"(Content of type {block.type} is left out.)"
