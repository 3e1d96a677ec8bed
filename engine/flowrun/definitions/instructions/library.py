"""The instructions that the agents of one run share. Each folder and file is read when first needed."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from flowrun.definitions.agent_types import AgentType
from flowrun.definitions.claude_settings import settings_files
from flowrun.definitions.instructions.documents import File, ParsedFile, read_document
from flowrun.definitions.instructions.memory import Memory, find_memory
from flowrun.definitions.instructions.patterns import Excludes
from flowrun.definitions.instructions.sources import InstructionSource, Standing, sources_in, standing_sources
from flowrun.definitions.skills import Skill, nested_skills

T = TypeVar("T")


class InstructionLibrary:
    def __init__(self, workspace: Path, warn: Callable[[str], None], *, no_project: bool) -> None:
        self._warn = warn
        self._workspace = workspace
        self._no_project = no_project
        self._known: dict[tuple[Any, ...], Any] = {}
        self._reading = asyncio.Lock()

    async def standing(self) -> list[InstructionSource]:
        """The user's, and those of the workspace and the folders above it."""
        return (await self._once(self._standing)).sources

    async def nested(self, path: Path) -> list[InstructionSource]:
        """Those of the folders between the workspace and a file in it."""
        uses_agents_md = (await self._once(self._standing)).uses_agents_md
        return [
            one
            for folder in self._between(path)
            for one in await self._once(sources_in, folder, uses_agents_md)
        ]

    async def nested_skills(self, path: Path) -> list[tuple[Path, Skill]]:
        """Each with the folder that it is for."""
        return [
            (folder, skill)
            for folder in self._between(path)
            for skill in await self._once(nested_skills, folder, self._workspace)
        ]

    async def document(self, file: File) -> ParsedFile | str:
        """Or why it cannot be used."""
        return await self._once(_document, file)

    def excludes(self, file: File) -> bool:
        return file.path in self._excludes or file.real in self._excludes

    def memory(self, agent_type: AgentType) -> Memory | None:
        if agent_type.memory is None or not self._keeps_memory:
            return None
        return find_memory(agent_type, self._workspace, no_project=self._no_project)

    def _between(self, path: Path) -> Iterator[Path]:
        if self._no_project or not path.parent.is_relative_to(self._workspace):
            return
        folder = self._workspace
        for name in path.parent.relative_to(self._workspace).parts:
            if not os.path.isdir(folder := folder / name):
                return
            yield folder

    def _standing(self) -> Standing:
        return standing_sources(self._workspace, no_project=self._no_project)

    async def _once(self, read: Callable[..., T], *arguments: Any) -> T:
        if (key := (read, *arguments)) not in self._known:
            async with self._reading:
                if key not in self._known:
                    self._known[key] = await asyncio.to_thread(read, *arguments)
        return cast(T, self._known[key])

    @cached_property
    def _settings(self) -> list[dict[str, Any]]:
        return [file.values for file in settings_files(self._workspace, no_project=self._no_project)]

    @cached_property
    def _excludes(self) -> Excludes:
        lists = (values.get("claudeMdExcludes") for values in self._settings)
        globs = (glob for one in lists if isinstance(one, list) for glob in one if isinstance(glob, str))
        try:
            return Excludes(globs)
        except ValueError as error:
            self._warn(f"claudeMdExcludes of Claude Code's settings has no effect: {error}")
            return Excludes(())

    @cached_property
    def _keeps_memory(self) -> bool:
        if os.environ.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").lower() in ("1", "true"):
            return False
        choices = (values.get("autoMemoryEnabled") for values in reversed(self._settings))
        return next((one for one in choices if isinstance(one, bool)), True)


def _document(file: File) -> ParsedFile | str:
    try:
        return read_document(file)
    except (OSError, ValueError) as error:
        return str(error)
