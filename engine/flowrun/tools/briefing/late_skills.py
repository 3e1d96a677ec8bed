"""Skills that an agent is told of only once it works on the files that they are for."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from flowrun.core.text import shorten, well_formed
from flowrun.core.tool_results import Instruction
from flowrun.definitions.instructions.library import InstructionLibrary
from flowrun.definitions.skills import Skill
from flowrun.policy.policy import Policy
from flowrun.workspace.ignoring import ignored

_MOST_AT_ONCE = 30


class LateSkills:
    """Those of the folders below the workspace, and those with `paths`."""

    def __init__(self, library: InstructionLibrary, standing: dict[str, Skill], policy: Policy) -> None:
        self._library = library
        self._standing = standing
        self._policy = policy
        self._workspace = policy.places.workspace

    async def notices(self, path: Path, given: Collection[str]) -> list[Instruction]:
        """Of those for this file. `given` has the paths of the notices so far."""
        if not self._policy.offers("Skill") or not path.is_relative_to(self._workspace):
            return []
        scoped = (one for one in self._standing.values() if one.scope)
        notices = [
            Instruction(path=self._place(one), text=_notice(one))
            for one in (*scoped, *await self._nested(path))
            if one.listed and (one.scope is None or one.scope.holds(path.relative_to(self._workspace)))
        ]
        return [one for one in notices if one.path not in given][:_MOST_AT_ONCE]

    async def told(self, given: Collection[str]) -> dict[str, Skill]:
        """The nested ones that the agent knows of. `given` is rebuilt on a resume, and so these are too."""
        found = [one for name in sorted(given) for one in await self._nested(self._workspace / name)]
        return {one.name: one for one in found if self._place(one) in given}

    async def _nested(self, path: Path) -> list[Skill]:
        skills: dict[str, Skill] = {}
        found = await self._library.nested_skills(path)
        # Those of a dependency, as in node_modules, are not the project's.
        folders = {folder: str(folder.relative_to(self._workspace)) for folder, _ in found}
        asked = [f"{name}/any" for name in folders.values()]
        foreign = await ignored(self._workspace, asked, in_git=False) if asked else ()
        for folder, skill in found:
            is_taken = skill.name in self._standing or skill.name in skills
            name = f"{folders[folder]}:{skill.name}" if is_taken else skill.name
            if f"{folders[folder]}/any" not in foreign and not self._policy.hides(skill.path):
                skills[name] = replace(skill, name=name)
        return list(skills.values())

    def _place(self, skill: Skill) -> str:
        return well_formed(str(skill.path).removeprefix(f"{self._workspace}/"))


def _notice(skill: Skill) -> str:
    return well_formed(
        "This skill is for the files that you work on. If it fits your task, load it or read its file.\n"
        f"- {skill.name}: {shorten(skill.description, 250)}"
    )
