"""Skills and commands: Markdown files whose instructions an agent loads when it needs them."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import read_text
from flowrun.definitions.boundaries import project_places, user_places
from flowrun.definitions.claude_plugins import enabled_plugins, merged_setting
from flowrun.definitions.front_matter import markdown_files, names_in, split_front_matter, word_in
from flowrun.definitions.instructions.patterns import RuleScope
from flowrun.definitions.plugins import Plugin

_SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    """Its folder's or, for a command, its file's. A plugin's name comes first."""
    alias: str
    """The name in its front matter."""
    description: str
    path: Path
    folder: Path
    body: str
    parameters: list[str]
    scope: RuleScope | None
    """The files that it is for, if it has `paths`."""
    listed: bool
    """False if only an agent file may load it."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self.name.rpartition(":")[2], self.alias

    @property
    def text(self) -> str:
        return self.filled("")

    def filled(self, arguments: str) -> str:
        """Its instructions, with the arguments in place of `$ARGUMENTS`, `$0` and its named parameters."""
        try:
            words = shlex.split(arguments)
        except ValueError:
            words = arguments.split()
        values = {"ARGUMENTS": arguments}
        values |= {name: "".join(words[number : number + 1]) for number, name in enumerate(self.parameters)}
        for number, word in enumerate(words):
            values[str(number)] = values[f"ARGUMENTS[{number}]"] = word
        used = []

        def value(found: re.Match[str]) -> str:
            if found[2] not in values:
                return found[0].removeprefix("\\") if found[2].isdecimal() else found[0]
            used.extend([] if found[1] else [found[2]])
            return f"${found[2]}" if found[1] else values[found[2]]

        body = re.sub(r"(\\?)\$(ARGUMENTS\[\d+\]|\w+)", value, self.body)
        rest = f"\n\nARGUMENTS: {arguments}" if arguments and not used else ""
        return f"Skill {self.name}. Its files are in {self.folder}\n\n{body}{rest}"


def find_skills(workspace: Path, plugin_root: Path | None, *, no_project: bool) -> dict[str, Skill]:
    """By name, the strongest first. `plugin_root` is the plugin that the agent or its workflow came with."""
    found: list[Skill] = []
    for kind, search in (("skills", _skills_in), ("commands", _commands_in)):
        project = {} if no_project else project_places(workspace, kind)
        # Claude Code puts the user's skills above those of its project's folder.
        places = (
            {one: project[one] for one in project if one.parent.name != ".claude"}
            | user_places(kind)
            | project
        )
        found += [skill for folder, boundary in places.items() for skill in search(folder, boundary)]
    overrides = merged_setting("skillOverrides", workspace, no_project=no_project)
    found = [_overridden(skill, overrides.get(skill.name)) for skill in found]
    plugins = enabled_plugins(workspace, no_project=no_project)
    if plugin_root:
        plugins.insert(0, next((one for one in plugins if one.root == plugin_root), Plugin.at(plugin_root)))
    own = project_places(workspace, "skills") | project_places(workspace, "commands")
    found += [skill for plugin in plugins for skill in plugin_skills(plugin, skipped=own)]
    skills: dict[str, Skill] = {}
    seen = set()
    for skill in found:
        if skill.name not in skills and skill.path not in seen:
            seen.add(skill.path)
            skills[skill.name] = _in_project(skill, workspace)
    return skills


def nested_skills(folder: Path, workspace: Path) -> list[Skill]:
    """Those of a folder below the workspace."""
    places = folders.project_folders(folder, "skills")
    return [_in_project(skill, workspace) for place in places for skill in _skills_in(place, workspace)]


def plugin_skills(plugin: Plugin, skipped: Collection[Path] = ()) -> Iterator[Skill]:
    # A project's own folder, such as .claude, passes for a plugin when its workflow is run from elsewhere.
    prefix = "" if plugin.name.startswith(".") else f"{plugin.name}:"
    boundary = plugin.root.resolve()
    places = [place for place in plugin.places("skills") if place not in skipped]
    if not any(map(os.path.exists, places)):
        places = [plugin.root]
    found = []
    for place in places:
        if file := next(place.glob(_SKILL_FILE), None):
            found += [replace(one, name=one.alias) for one in _load(file, place.name, boundary)]
        elif place != plugin.root or plugin.declared("skills"):
            found += _skills_in(place, boundary)
    found += [
        one
        for place in plugin.places("commands")
        if place not in skipped
        for one in _commands_in(place, boundary)
    ]
    for skill in found:
        body = skill.body.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin.root))
        yield replace(skill, name=prefix + skill.name, body=body)


def skill_named(skills: dict[str, Skill], name: str) -> Skill | None:
    """Also by `/name`, by its alias, and with any plugin's name or none, in any letter case."""
    wanted = name.strip().lstrip("/").lower()
    plugin, _, short = wanted.rpartition(":")
    matches = [one for one in skills.values() if {wanted, short} & set(map(str.lower, one.names))]
    matches.sort(key=lambda one: (one.name.lower() != wanted, one.name.lower().rpartition(":")[0] != plugin))
    return skills.get(name) or next(iter(matches), None)


def _skills_in(folder: Path, boundary: Path) -> Iterator[Skill]:
    for path in sorted(folder.glob(f"*/{_SKILL_FILE}")):
        yield from _load(path, path.parent.name, boundary)


def _commands_in(place: Path, boundary: Path) -> Iterator[Skill]:
    for path in markdown_files(place, boundary):
        name = ":".join((*path.relative_to(place).parts[:-1], path.stem))
        yield from (replace(one, alias=name, scope=None) for one in _load(path, name, boundary))


def _in_project(skill: Skill, workspace: Path) -> Skill:
    return replace(skill, body=skill.body.replace("${CLAUDE_PROJECT_DIR}", str(workspace)))


def _overridden(skill: Skill, setting: object) -> Skill:
    if setting == "name-only":
        return replace(skill, description="")
    return replace(skill, listed=False) if setting in ("off", "user-invocable-only") else skill


def _load(path: Path, name: str, boundary: Path) -> Iterator[Skill]:
    """Nothing, if the file cannot be read or lies past the boundary."""
    real, folder = Path(os.path.realpath(path)), Path(os.path.realpath(path.parent))
    inside = real.is_relative_to(boundary) and folder.is_relative_to(boundary)
    if not (inside and real.suffix.lower() == ".md" and os.path.isfile(real)):
        return
    try:
        keys, body = split_front_matter(read_text(path))
    except UsageError:
        return
    keys = keys or {}
    description = str(keys.get("description") or body.partition("\n")[0].lstrip("# "))
    yield Skill(
        name=name,
        alias=word_in(keys, "name") or name,
        description=" - ".join(filter(None, [description, word_in(keys, "whentouse")])),
        path=folder / path.name,
        folder=folder,
        body=body.replace("${CLAUDE_SKILL_DIR}", str(folder)),
        parameters=names_in(keys, "arguments"),
        scope=RuleScope.parse(keys.get("paths")),
        listed=word_in(keys, "disablemodelinvocation").lower() not in ("true", "yes", "on", "1"),
    )
