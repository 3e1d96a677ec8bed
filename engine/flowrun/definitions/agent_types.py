"""Agent types: the built-in ones and those of agent files."""

from pathlib import Path
from typing import Any, get_args

from pydantic import Field

from flowrun.core import folders
from flowrun.core.data import Data
from flowrun.core.errors import CallRejected, UsageError
from flowrun.core.messages import Effort
from flowrun.core.text import did_you_mean, read_text
from flowrun.definitions.front_matter import markdown_files, split_front_matter
from flowrun.definitions.workflows.catalog import collection_roots, plugin_of
from flowrun.policy.rules import split_rules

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


def _built_in() -> dict[str, AgentType]:
    types = (
        AgentType(name="general-purpose", description="Has every tool that the run allows."),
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
    )
    return {one.name: one for one in types}


class AgentTypes:
    def __init__(self, workspace: Path, *, no_project: bool = False) -> None:
        self._project = folders.project_folders(workspace, "agents")
        self._no_project = no_project
        self._loaded: dict[Path, dict[str, AgentType]] = {}
        self._unreadable: list[str] = []

    def find(self, name: str, workflow_path: Path | None) -> AgentType:
        # Only the bundled folder is asked for a bundled name, so that no project can shadow it.
        types = self._bundled() if name.lower().startswith("flowrun:") else self.all(workflow_path)
        in_any_case = (one for key, one in types.items() if key.lower() == name.lower())
        found = types.get(name) or next(in_any_case, None)
        if found is None:
            hint = did_you_mean(name, types) + "".join(f" Skipped: {cause}." for cause in self._unreadable)
            raise CallRejected(f'agent type "{name}" not found.{hint} (flowrun list --agents)')
        return found

    def all(self, workflow_path: Path | None) -> dict[str, AgentType]:
        """Every type by each name that it answers to, the strongest source first."""
        project = [] if self._no_project else self._project
        sources = [self._folder(folder) for folder in (*project, *folders.user_folders("agents"))]
        plugin = plugin_of(workflow_path) if workflow_path else None
        if plugin and plugin.name != "flowrun":
            own = self._plugin(plugin.root)
            # A workflow that came with its agent files means those, whatever else has their names.
            sources.insert(0, own)
            sources.append(_prefixed(plugin.name, own))
        sources += [_prefixed(root.name, self._plugin(root)) for root in collection_roots()]
        built_in, bundled = _built_in(), self._bundled()
        types: dict[str, AgentType] = {}
        for source in (*sources, built_in, bundled, {one.name: one for one in bundled.values()}):
            for name, one in source.items():
                if name in built_in and built_in[name].read_only:
                    one = one.model_copy(update={"read_only": True})
                types.setdefault(name, one)
        return types

    def _bundled(self) -> dict[str, AgentType]:
        return _prefixed("flowrun", self._folder(folders.bundled("workflows") / "agents"))

    def _plugin(self, root: Path) -> dict[str, AgentType]:
        types: dict[str, AgentType] = {}
        for folder in (*reversed(folders.project_folders(root, "agents")), root / "agents"):
            if folder not in self._project:
                types |= self._folder(folder, root)
        return types

    def _folder(self, folder: Path, plugin_root: Path | None = None) -> dict[str, AgentType]:
        if folder not in self._loaded:
            types = self._loaded[folder] = {}
            for path in markdown_files(folder):
                try:
                    if one := _load(path, plugin_root):
                        types.setdefault(one.name, one)
                except UsageError as error:
                    self._unreadable.append(str(error))
        return self._loaded[folder]


def _prefixed(prefix: str, types: dict[str, AgentType]) -> dict[str, AgentType]:
    return {f"{prefix}:{name}": one for name, one in types.items()}


def _load(path: Path, plugin_root: Path | None) -> AgentType | None:
    text = read_text(path)
    if plugin_root:
        text = text.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin_root))
    keys, prompt = split_front_matter(text)
    if keys is None:
        return None
    tools = _names(keys["tools"]) if keys.get("tools", "") != "" else None
    if tools is not None and "*" in tools:
        tools = None
    disallowed = _names(keys.get("disallowedtools", ""))
    held = {"write", "edit"} if tools is None else {rule.partition("(")[0].lower() for rule in tools}
    editors = held & _EDITORS
    effort, turns = _word(keys, "effort").lower(), _word(keys, "maxturns")
    memory = _word(keys, "memory").lower()
    return AgentType(
        name=_word(keys, "name") or path.stem,
        description=_word(keys, "description"),
        prompt=prompt,
        tools=tools,
        disallowed_tools=disallowed,
        model=_word(keys, "model") or None,
        effort=effort if effort in get_args(Effort) else None,
        max_turns=int(turns) or None if turns.isdecimal() else None,
        isolated=_word(keys, "isolation").lower() == "worktree",
        skills=_names(keys.get("skills", "")),
        read_only=not editors - {rule.lower() for rule in disallowed},
        instructed=_word(keys, "omitclaudemd").lower() != "true",
        path=str(path),
        plugin_root=str(plugin_root) if plugin_root else None,
        memory=memory if memory in ("user", "project", "local") else None,
    )


def _word(keys: dict[str, Any], name: str) -> str:
    value = keys.get(name)
    return value.strip() if isinstance(value, str) else ""


def _names(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [name for name, on in value.items() if str(on).lower() not in ("false", "no", "deny")]
    items = value if isinstance(value, list) else [value]
    return [name for item in items if isinstance(item, str) for name in split_rules(item)]
