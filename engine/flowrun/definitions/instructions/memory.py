"""The notes that a type of agent keeps between runs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from flowrun.core import folders
from flowrun.core.errors import Refused
from flowrun.definitions.agent_types import AgentType
from flowrun.definitions.plugins import Plugin
from flowrun.policy.policy import Policy

_MOST_LINES = 200
_MOST_CHARACTERS = 25_000


@dataclass(frozen=True)
class Memory:
    index: Path
    """Its MEMORY.md, which may not be there yet."""
    project: Path | None
    """The project's folder that holds it. None if it is the user's."""

    def to_open(self, workspace: Path) -> list[Path]:
        """Its folder, if the agent could not otherwise read it. A link must not open another."""
        folder = self.index.parent
        is_there = os.path.isdir(folder) and os.path.realpath(folder) == str(folder)
        return [folder] if is_there and self.project != workspace else []

    def is_writable(self, policy: Policy) -> bool:
        try:
            return (
                policy.offers("Write") and policy.decide(policy.check_write(self.index, "Write")) == "allow"
            )
        except Refused:
            return False


def find_memory(agent_type: AgentType, workspace: Path, *, no_project: bool) -> Memory | None:
    plugin = f"{Plugin.at(Path(agent_type.plugin_root)).name}:" if agent_type.plugin_root else ""
    index = Path(re.sub(r"[^\w-]", "-", plugin + agent_type.name), "MEMORY.md")
    if agent_type.memory == "user":
        return Memory(Path(os.path.realpath(folders.claude_home() / "agent-memory")) / index, None)
    if agent_type.memory is None or no_project:
        return None
    index = Path(".claude", "agent-memory-local" if agent_type.memory == "local" else "agent-memory", index)
    root = next((one for one in folders.project_roots(workspace) if os.path.isfile(one / index)), workspace)
    return Memory(root / index, root)


def start_of(notes: str) -> str:
    start = "\n".join(notes.split("\n")[:_MOST_LINES])[:_MOST_CHARACTERS]
    return start if start == notes else f"{start}\n(The file goes on.)"
