"""Opens a session for each agent that goes through an installed program."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from flowrun.core.errors import Suspend
from flowrun.core.prices import ALIASES
from flowrun.models.installed.claude_code import ClaudeCode
from flowrun.models.installed.codex import Codex
from flowrun.models.installed.codex_setup import ModelCatalog
from flowrun.models.installed.session import ProgramSession
from flowrun.models.names import PROGRAMS, split
from flowrun.models.pool import ModelPool


class ProgramSessions:
    def __init__(self, models: ModelPool, folder: Path) -> None:
        """`folder` lasts as long as the attempt."""
        self._models = models
        self._folder = folder
        self._catalog = ModelCatalog(folder / "codex-models.json")

    @asynccontextmanager
    async def open(self, call: int, *, model: str, name: str) -> AsyncIterator[ProgramSession | None]:
        """None unless a program was asked for. `model` is what `name` was resolved to. Raises Suspend."""
        if not (program := self._models.program(model)):
            yield None
            return
        command, folder = shutil.which(PROGRAMS[program]), self._folder / str(call)
        if command is None:
            raise Suspend(
                f'{model} is to run through {program}, but there is no "{PROGRAMS[program]}" on PATH'
            )
        session = (
            Codex(command, split(model)[1], folder, self._catalog)
            if program == Codex.name
            else ClaudeCode(command, _as_named(model, name), folder)
        )
        try:
            yield session
        finally:
            await session.close()


def _as_named(model: str, name: str) -> str:
    """An alias stays one, since the user's version of Claude Code may not know the id that it is here."""
    aliases = (alias for alias, id in ALIASES.items() if id == model and id not in name.lower())
    named = next(aliases, split(model)[1])
    # It gives some models their longer context only when asked.
    return f"{named.removesuffix('[1m]')}[1m]" if name.endswith("[1m]") else named
