"""The copies of Claude Code and Codex that bin/test-installed-agents made, and a double for them."""

import os
from pathlib import Path

from tests.doubles.messages_api import MessagesApi

CLAUDE = Path(os.environ["INSTALLED_AGENTS"]) / "claude"
CODEX = Path(os.environ["INSTALLED_AGENTS"]) / "codex"


class LenientApi(MessagesApi):
    """The programs send fields and roles that flowrun never does, so none is refused."""

    async def handle(self, connection, path, headers, data):
        await super().handle(connection, path.partition("?")[0], headers, data)

    def _refusal(self, request, prefixes):
        return None
