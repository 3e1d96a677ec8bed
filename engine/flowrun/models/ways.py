"""What somebody with no Anthropic key can do on this machine. It runs no program and reads no login."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from flowrun.core.errors import FlowrunError
from flowrun.definitions.providers import USUAL_KEYS, Provider
from flowrun.definitions.settings import load_settings
from flowrun.models.names import PROGRAMS
from flowrun.models.providers.endpoint import Endpoint


def no_key() -> str:
    """The message of a run that needs Claude."""
    return "\n".join(
        [
            "an agent needs Claude, and there is no API key. Set ANTHROPIC_API_KEY.",
            "Any other provider's key will do too, with --model all=PROVIDER/MODEL. These ways are open now:",
            *(f"  {way}" for way in open_ways()),
        ]
    )


def open_ways() -> list[str]:
    ways = [*_ways(), ("--dry-run", "simulates the agents, in a new run")]
    width = max(len(flags) for flags, _ in ways)
    return [f"{flags:{width}}  {what}" for flags, what in ways]


def _ways() -> Iterator[tuple[str, str]]:
    if shutil.which(PROGRAMS["claude-code"]):
        yield "--via claude-code", "uses your Claude Code"
    if shutil.which(PROGRAMS["codex"]):
        yield "--model all=codex/MODEL", "uses your Codex"
    tables: dict[str, Provider] = {}
    with contextlib.suppress(FlowrunError):
        tables = load_settings(Path(), {"no_project": True}).providers
    if "ollama" not in tables and (shutil.which("ollama") or os.environ.get("OLLAMA_HOST")):
        yield "--model all=ollama/MODEL", "uses your Ollama"
    for name, table in (dict.fromkeys(USUAL_KEYS, Provider()) | tables).items():
        with contextlib.suppress(FlowrunError):
            endpoint = Endpoint.of(name, table)
            if name != "anthropic" and (endpoint.key or name in tables):
                source = endpoint.key_variable if endpoint.key else f"[providers.{name}]"
                yield f"--model all={name}/MODEL", f"uses your {source}"
