"""The copies of Claude Code and Codex that bin/test-installed-agents made, and a double for them."""

import json
import os
from dataclasses import replace
from pathlib import Path

from tests.doubles.messages_api import MessagesApi
from tests.doubles.replies import Answer
from tests.doubles.request import as_blocks, join_turns

CLAUDE = Path(os.environ["INSTALLED_AGENTS"]) / "claude"
CODEX = Path(os.environ["INSTALLED_AGENTS"]) / "codex"


class LenientApi(MessagesApi):
    """The programs send fields and roles that flowrun never does, so none is refused."""

    async def handle(self, connection, path, headers, data):
        if headers.get("upgrade") == "websocket":
            # This is how a server tells Codex to use plain HTTP.
            connection.begin(426, {})
            return connection.send([], end=True)
        if path.endswith("/accounts/check"):
            # Codex asks this first, if it is signed in with ChatGPT. It wants an origin with TLS.
            routing = {
                "workspace_backend_origin": "https://127.0.0.1",
                "account_routing_override": "NO_CONSTRAINT",
            }
            connection.begin(200, {"content-type": "application/json"})
            return connection.send(
                [json.dumps({"accounts": [{"id": "dummy", **routing}]}).encode()], end=True
            )
        return await super().handle(connection, path.partition("?")[0], headers, data)

    def _refusal(self, request, prefixes):
        return None


class UniformApi(LenientApi):
    """One reply function serves every way to a model, since tools have flowrun's own names here."""

    async def _ask(self, request):
        offered = {name.removeprefix("mcp__flow__").removeprefix("flow_"): name for name in request.tools}
        turns = [
            (one["role"], as_blocks(one["content"])) for one in request.messages if one["role"] != "system"
        ]
        tools = [{"name": name} for name in offered]
        request.conversation = {**request.conversation, "tools": tools, "messages": join_turns(turns)}
        answer = await super()._ask(request)
        if not isinstance(answer, Answer):
            return answer
        return replace(answer, content=[_renamed(block, offered) for block in answer.content])


def _renamed(block, offered):
    """A name that begins with ! is sent as it is."""
    if block["type"] != "tool_use":
        return block
    return {**block, "name": offered.get(block["name"], block["name"].removeprefix("!"))}
