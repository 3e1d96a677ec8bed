"""Agent types: the built-in ones and those of agent files."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import get_args

from pydantic import Field

from flowrun.core import folders
from flowrun.core.data import Data
from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.messages import Effort
from flowrun.core.text import did_you_mean, read_text
from flowrun.definitions.boundaries import project_places, user_places
from flowrun.definitions.claude_plugins import enabled_plugins
from flowrun.definitions.front_matter import markdown_files, names_in, split_front_matter, word_in
from flowrun.definitions.plugins import Plugin, collections, plugin_of

_EDITORS = {"write", "edit", "multiedit"}


class AgentType(Data):
    name: str
    description: str = ""
    prompt: str = ""
    tools: list[str] | None = None
    disallowed_tools: list[str] = []
    model: str | None = None
    effort: str | None = None
    max_turns: int | None = None
    isolated: bool = False
    skills: list[str] = []
    read_only: bool = False
    instructed: bool = True
    """Whether it is given the project's instructions."""
    path: str | None = None
    plugin_root: str | None = None
    # A call's key covers what is dumped, and released runs had none of the fields below.
    memory: str | None = Field(default=None, exclude=True)
    """Where it keeps notes between runs: "user", "project" or "local"."""
    planning: bool = Field(default=False, exclude=True)
    omits_instructions: bool = Field(default=False, exclude=True)

    @property
    def only_reads(self) -> bool:
        return self.read_only or self.planning

    @property
    def gets_instructions(self) -> bool:
        """The built-in Plan gets none. Its `instructed` cannot say so, since released keys cover that."""
        return self.instructed and not self.omits_instructions and (self.name, self.path) != ("Plan", None)


def _built_in() -> dict[str, AgentType]:
    types = (
        AgentType(name="general-purpose", description="Has every tool that the run allows."),
        AgentType(name="claude", description="The same as general-purpose."),
        AgentType(
            name="Explore",
            description="Searches and reads; read-only.",
            prompt="Your job is to find things out. Search widely, read what matters, and report with paths.",
            read_only=True,
            instructed=False,
        ),
        AgentType(
            name="Plan",
            description="Studies the code and plans a change; read-only.",
            prompt="Your job is to plan, not to build. Study the code; give steps, files and trade-offs.",
            read_only=True,
        ),
        AgentType(
            name="claude-code-guide",
            description="Answers questions about Claude Code; read-only.",
            prompt="Your job is to answer a question about Claude Code, from its documentation.",
            model="haiku",
            read_only=True,
        ),
        AgentType(
            name="statusline-setup",
            description="Works on a script for Claude Code's status line.",
            prompt="Your job is to work on the status line of Claude Code.",
            tools=["Read", "Edit"],
            model="sonnet",
        ),
    )
    return {one.name: one for one in types}


class AgentTypes:
    def __init__(self, workspace: Path, *, no_project: bool = False) -> None:
        self._workspace = workspace
        self._project = project_places(workspace, "agents")
        self._no_project = no_project
        self._loaded: dict[Path, dict[str, AgentType]] = {}
        self._unreadable: list[str] = []

    def find(self, name: str, workflow_path: Path | None) -> AgentType:
        prefix = name.lower().partition(":")[0]
        # Only the bundled folder is asked for a bundled name, so that no project can shadow it.
        is_bundled = name.lower().startswith("flowrun:")
        plugins = [one for one in self._plugins if one.name.lower() == prefix]
        types = self._bundled if is_bundled else self._merged(workflow_path, plugins)
        in_any_case = (one for key, one in types.items() if key.lower() == name.lower())
        found = types.get(name) or next(in_any_case, None)
        if found is None:
            known = types if is_bundled else self.all(workflow_path)
            hint = did_you_mean(name, known) + "".join(f" Skipped: {cause}." for cause in self._unreadable)
            raise CallRejected(f'agent type "{name}" not found.{hint} (flowrun list --agents)')
        return found

    def all(self, workflow_path: Path | None) -> dict[str, AgentType]:
        """Every type by each name that it answers to, the strongest source first."""
        return self._merged(workflow_path, self._plugins)

    def _merged(self, workflow_path: Path | None, plugins: list[Plugin]) -> dict[str, AgentType]:
        sources = [self._own]
        plugin = plugin_of(workflow_path) if workflow_path else None
        if plugin and plugin.name != "flowrun":
            # A workflow that came with its agent files means those, whatever else has their names.
            sources.insert(0, self._of(plugin))
            sources += [_prefixed(name, self._of(plugin)) for name in plugin.names]
        sources += [_prefixed(one.name, self._of(one)) for one in plugins]
        built_in, bundled = _built_in(), self._bundled
        types: dict[str, AgentType] = {}
        for source in (*sources, built_in, bundled, {one.name: one for one in bundled.values()}):
            for name, one in source.items():
                if name in ("Explore", "Plan"):
                    one = one.model_copy(update={"read_only": True})
                types.setdefault(name, one)
        return types

    @cached_property
    def _own(self) -> dict[str, AgentType]:
        places = ({} if self._no_project else self._project) | user_places("agents")
        types: dict[str, AgentType] = {}
        for folder, boundary in places.items():
            for _, one in _types_in(folder, boundary, None, self._unreadable):
                types.setdefault(one.name, one)
        return types

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return [*collections(), *enabled_plugins(self._workspace, no_project=self._no_project)]

    @cached_property
    def _bundled(self) -> dict[str, AgentType]:
        folder = folders.bundled("workflows") / "agents"
        return {f"flowrun:{one.name}": one for _, one in _types_in(folder, folder, None, self._unreadable)}

    def _of(self, plugin: Plugin) -> dict[str, AgentType]:
        if plugin.root not in self._loaded:
            self._loaded[plugin.root] = plugin_types(plugin, self._project, self._unreadable)
        return self._loaded[plugin.root]


def plugin_types(
    plugin: Plugin, skipped: Collection[Path] = (), unreadable: list[str] | None = None
) -> dict[str, AgentType]:
    """By their names within it. One in a subfolder is FOLDER:NAME, and also NAME if no other is."""
    places = [place for place in plugin.places("agents") if place not in skipped]
    found = [one for place in places for one in _types_in(place, plugin.root, plugin, unreadable)]
    types: dict[str, AgentType] = {}
    for within, one in found:
        types.setdefault(":".join((*within, one.name)), one)
    for _, one in found:
        types.setdefault(one.name, one)
    return types


def _types_in(
    place: Path, boundary: Path, plugin: Plugin | None, unreadable: list[str] | None
) -> Iterator[tuple[tuple[str, ...], AgentType]]:
    """Each with the folders that lead to it."""
    for path in markdown_files(place, boundary):
        try:
            if one := _load(path, plugin):
                yield path.relative_to(place).parts[:-1], one
        except UsageError as error:
            if unreadable is not None:
                unreadable.append(str(error))


def _prefixed(prefix: str, types: dict[str, AgentType]) -> dict[str, AgentType]:
    return {f"{prefix}:{name}": one for name, one in types.items()}


def _load(path: Path, plugin: Plugin | None) -> AgentType | None:
    text = read_text(path)
    if plugin:
        text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin.root))
    keys, prompt = split_front_matter(text)
    if keys is None:
        # Only in a true plugin is such a file an agent. Elsewhere it is a note.
        if not (plugin and plugin.manifest and prompt):
            return None
        keys = {}
    tools = names_in(keys, "tools") if keys.get("tools", "") != "" else None
    if tools is not None and "*" in tools:
        tools = None
    disallowed = names_in(keys, "disallowedtools")
    held = {"write", "edit"} if tools is None else {rule.partition("(")[0].lower() for rule in tools}
    editors = held & _EDITORS
    effort, turns = word_in(keys, "effort").lower(), word_in(keys, "maxturns")
    memory = word_in(keys, "memory").lower()
    return AgentType(
        name=word_in(keys, "name") or path.stem,
        description=word_in(keys, "description"),
        prompt=prompt,
        tools=tools,
        disallowed_tools=disallowed,
        model=word_in(keys, "model") or None,
        effort=effort if effort in get_args(Effort) else None,
        max_turns=int(turns) or None if turns.isdecimal() else None,
        isolated=word_in(keys, "isolation").lower() == "worktree",
        skills=names_in(keys, "skills"),
        read_only=not editors - {rule.lower() for rule in disallowed},
        omits_instructions=word_in(keys, "omitclaudemd").lower() == "true",
        path=str(path),
        plugin_root=str(plugin.root) if plugin else None,
        memory=memory if memory in ("user", "project", "local") else None,
        # Claude Code does not let a plugin choose the mode.
        planning=word_in(keys, "permissionmode").lower() == "plan" and not (plugin and plugin.manifest),
    )
