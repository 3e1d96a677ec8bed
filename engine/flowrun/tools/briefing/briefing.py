"""One agent's instructions: those that it starts with, and those that come with the files it works on."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowrun.core.text import well_formed
from flowrun.core.tool_results import Instruction
from flowrun.definitions.agent_types import AgentType
from flowrun.definitions.instructions.documents import File, ParsedFile
from flowrun.definitions.instructions.library import InstructionLibrary
from flowrun.definitions.instructions.memory import start_of
from flowrun.definitions.instructions.patterns import RuleScope
from flowrun.definitions.instructions.sources import InstructionSource
from flowrun.definitions.skills import Skill
from flowrun.record import events as e
from flowrun.tools.base import ToolContext
from flowrun.tools.briefing.guard import why_withheld
from flowrun.tools.briefing.late_skills import LateSkills
from flowrun.tools.briefing.touched import FILE_TOOLS, touched_files

_AT_THE_START = 400_000
_WITH_A_RESULT = 100_000
_MOST_HOPS = 4


@dataclass
class _Batch:
    """Instructions that are given together."""

    room: int
    """In bytes."""
    taken: list[Instruction] = field(default_factory=list)
    too_long: list[str] = field(default_factory=list)


class Briefing:
    def __init__(
        self,
        library: InstructionLibrary,
        agent_type: AgentType,
        context: ToolContext,
        skills: dict[str, Skill],
    ) -> None:
        self.opening: list[Instruction] = []
        self.memory = library.memory(agent_type)
        self.notes = ""
        """The start of its MEMORY.md."""
        # `omitClaudeMd` keeps the project from steering an agent. The built-in types only save tokens.
        self.goes_on = agent_type.gets_instructions or agent_type.path is None
        """Whether more may come with the results of its tools."""
        self._library = library
        self._agent_type = agent_type
        self._context = context
        self._workspace = context.policy.places.workspace
        self._skills = LateSkills(library, skills, context.policy)
        self._given: set[str] = set()
        self._readable: dict[tuple[File, Path | None, bool], bool] = {}

    async def prepare(self) -> None:
        if self._agent_type.gets_instructions:
            standing = await self._library.standing()
            chosen = [one for one in standing if not await self._scope(one)]
            self.opening = await self._take(chosen, _AT_THE_START)
        memory = self.memory
        # An earlier agent of the run may have changed it, so it is read each time.
        if memory and (file := File.at(memory.index)) and await self._may_read(file, memory.project):
            try:
                self.notes = start_of((await asyncio.to_thread(file.read)).strip())
            except (OSError, ValueError) as error:
                self._leave_out(file, error)

    def apply(self, event: e.Event) -> None:
        """Follows the transcript, so that a resumed agent is not told the same again."""
        if isinstance(event, e.ToolFinished) and event.result:
            self._given.update(one.path for one in event.result.instructions)
        elif isinstance(event, e.Prompted) and event.reason == "fresh":
            self._given = {one.path for one in self.opening}

    async def after(self, tool: str, arguments: dict[str, Any]) -> list[Instruction]:
        """What the agent has yet to be told about the files of a call that was not refused."""
        if not self.goes_on or tool not in FILE_TOOLS:
            return []
        chosen, notices = [], []
        for path in touched_files(tool, arguments, self._context.policy.places):
            if self._context.policy.hides(path):
                continue
            standing, nested = await self._library.standing(), await self._library.nested(path)
            chosen += [one for one in standing if await self._is_about(one, path)]
            chosen += [one for one in nested if not await self._scope(one) or await self._is_about(one, path)]
            notices += await self._skills.notices(path, self._given)
            self._given.update(one.path for one in notices)
        return [*await self._take(chosen, _WITH_A_RESULT), *notices]

    async def late_skills(self) -> dict[str, Skill]:
        return await self._skills.told(set(self._given))

    async def _scope(self, source: InstructionSource) -> RuleScope | None:
        is_read = source.is_rule and await self._may_give(source.file, source.folder)
        document = await self._read(source.file) if is_read else None
        return document.scope if document else None

    async def _is_about(self, source: InstructionSource, path: Path) -> bool:
        base, scope = source.folder or self._workspace, await self._scope(source)
        return scope is not None and path.is_relative_to(base) and scope.holds(path.relative_to(base))

    async def _take(self, sources: list[InstructionSource], room: int) -> list[Instruction]:
        batch = _Batch(room)
        for source in sources:
            await self._add(source.file, source.folder, batch, hops=0)
        if batch.too_long:
            more = f" and {len(batch.too_long) - 1} more" * (len(batch.too_long) > 1)
            self._context.host.warn(
                f"instructions left out: {batch.too_long[0]}{more}, since agents are given at most "
                f"{room // 1000} KB at a time. Shorten them, or name them in claudeMdExcludes"
            )
        return batch.taken

    async def _add(self, file: File, folder: Path | None, batch: _Batch, *, hops: int) -> None:
        name = self._name(file.real)
        if not await self._may_give(file, folder, imported=hops > 0) or name in self._given:
            return
        if (size := len(name) + file.size) > batch.room:
            batch.too_long.append(name)
            return
        self._given.add(name)
        if document := await self._read(file):
            batch.room -= size
            batch.taken += [Instruction(path=name, text=document.text)] * bool(document.text)
            for one in document.imports if hops < _MOST_HOPS else ():
                await self._add(one, folder, batch, hops=hops + 1)

    async def _read(self, file: File) -> ParsedFile | None:
        if isinstance(document := await self._library.document(file), ParsedFile):
            return document
        self._leave_out(file, document)
        return None

    async def _may_give(self, file: File, folder: Path | None, *, imported: bool = False) -> bool:
        return not self._library.excludes(file) and await self._may_read(file, folder, imported=imported)

    async def _may_read(self, file: File, folder: Path | None, *, imported: bool = False) -> bool:
        if (key := (file, folder, imported)) not in self._readable:
            if cause := await why_withheld(file, folder, self._context, imported=imported):
                self._leave_out(file, cause)
            self._readable[key] = cause is None
        return self._readable[key]

    def _leave_out(self, file: File, cause: object) -> None:
        self._context.host.warn(f"instructions left out: {self._name(file.path)}: {cause}")

    def _name(self, path: Path) -> str:
        """Relative where it can be, so that it also holds in a worktree."""
        return well_formed(str(path).removeprefix(f"{self._workspace}/"))
