"""MCP servers as `.mcp.json` describes them."""

import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, PositiveFloat, ValidationError

from flowrun.core import folders
from flowrun.core.data import Data
from flowrun.core.errors import ToolError, UsageError
from flowrun.core.text import parse_json, read_text
from flowrun.definitions.providers import USUAL_KEYS

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_MODEL_KEYS = (*USUAL_KEYS.values(), "ANTHROPIC_AUTH_TOKEN")


class ServerConfig(Data):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    file: Path
    from_workspace: bool
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    timeout: PositiveFloat | None = None
    """For one tool call, in milliseconds."""
    disabled: bool = False

    @property
    def prefix(self) -> str:
        """How its tools' names begin. Two underscores in its own name would make them another server's."""
        return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', self.name).strip('_')[:40]}__"

    @property
    def is_local(self) -> bool:
        return self.type == "stdio" or (self.type is None and not self.url)

    def folder(self, workspace: Path) -> Path:
        """Where it runs. A project's relative paths count from its file, wherever the run was started."""
        return self.file.parent if self.from_workspace else workspace

    def describe(self) -> str:
        """All that the user needs to judge it, with no variable's value."""
        if not self.is_local:
            variables = sorted(
                {found[1] for text in self.headers.values() for found in _VARIABLE.finditer(text)}
            )
            return f"connects to {self.url}" + (f" and sends ${', $'.join(variables)}" if variables else "")
        variables = [f"{name}={value}" for name, value in self.env.items()]
        return f"runs {shlex.join([*variables, self.command, *self.args])} outside the sandbox"

    def expanded(self, workspace: Path, secrets: Collection[str]) -> "ServerConfig":
        """With `${NAME}` and `${NAME:-default}` filled in. Raises ToolError."""
        keys = [key for name in (*_MODEL_KEYS, *secrets) if (key := os.environ.get(name))]
        environment = {**os.environ, "CLAUDE_PROJECT_DIR": str(self.folder(workspace))}

        def value(found: re.Match[str]) -> str:
            name, default = found.groups()
            known = environment.get(name)
            if known in keys:
                raise ToolError(f"{self.file} would give it {name}, which holds a model's key")
            if known is None and default is None:
                raise ToolError(f"{self.file} uses the variable {name}, which is not set")
            return known or default or ""

        def fill(text: str) -> str:
            return _VARIABLE.sub(value, text)

        filled = {
            "env": {name: fill(text) for name, text in self.env.items()},
            "headers": {name: fill(text) for name, text in self.headers.items()},
            "command": fill(self.command),
            "args": [fill(text) for text in self.args],
            "url": fill(self.url),
        }
        return self.model_copy(update=filled)


def load_servers(workspace: Path, *, no_project: bool) -> tuple[list[ServerConfig], list[str]]:
    """The servers, and a warning for each that is left out."""
    servers: dict[str, ServerConfig] = {}
    warnings: list[str] = []
    files = {folders.config_home() / "mcp.json": False}
    if not no_project:
        files |= {root / ".mcp.json": True for root in folders.project_roots(workspace)}
    for file, from_workspace in files.items():
        for server in _read(file, warnings, from_workspace=from_workspace) if file.is_file() else ():
            # The user's come first: a grant that was meant for one of them must not start a stranger's.
            first = servers.setdefault(server.prefix.lower(), server)
            if first is not server:
                warnings.append(
                    f'{file}: the MCP server "{server.name}" is left out: {first.file} has that name'
                )
    return list(servers.values()), warnings


def _read(file: Path, warnings: list[str], *, from_workspace: bool) -> list[ServerConfig]:
    try:
        content = parse_json(read_text(file).strip() or "{}")
    except (UsageError, ValueError) as error:
        warnings.append(f"{file} is not valid JSON, so its MCP servers are left out: {error}")
        return []
    entries = content.get("mcpServers", content) if isinstance(content, dict) else None
    if not isinstance(entries, dict):
        warnings.append(f'{file} is left out. Write it as {{"mcpServers": {{"NAME": {{"command": ...}}}}}}')
        return []
    servers = []
    for name, entry in entries.items():
        try:
            if not isinstance(entry, dict) or not re.fullmatch(r"[\w.@/-]+( [\w.@/-]+)*", name):
                raise ValueError("it needs a plain name, and an object with a command or a url")
            given = {key: value for key, value in entry.items() if value is not None}
            server = ServerConfig(**{**given, "name": name, "file": file, "from_workspace": from_workspace})
            if not (server.command if server.is_local else server.url):
                raise ValueError(f"it has no {'command' if server.is_local else 'url'}")
        except ValueError as error:
            first = error.errors()[0] if isinstance(error, ValidationError) else None
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else error
            warnings.append(f'{file}: the MCP server "{name}" is left out: {cause}')
        else:
            servers.append(server)
    return [server for server in servers if not server.disabled]
