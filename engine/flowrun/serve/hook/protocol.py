"""What Claude Code, Codex and Cursor send to a hook, and what they take back."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, Field

from flowrun.core.data import Data
from flowrun.core.errors import UsageError
from flowrun.core.text import decode, parse_json


@dataclass(frozen=True, kw_only=True)
class Ruling:
    to_agent: str = ""
    """Holds the agent back."""
    to_person: str = ""


class HookEvent(Data):
    hook_event_name: str = "Stop"
    session: str = Field(validation_alias=AliasChoices("conversation_id", "session_id"))
    cwd: Path | None = None
    stop_hook_active: bool = False
    # The rest are Cursor's.
    workspace_roots: list[Path] | None = None
    status: str = "completed"
    loop_count: int = 0

    @property
    def folder(self) -> Path:
        """Where the agent is now."""
        return (self.cwd or next(iter(self.workspace_roots or ()), Path.cwd())).resolve()

    @property
    def project(self) -> Path:
        """Where the session began. `cwd` follows the agent's own `cd`."""
        began = Path(os.environ.get("CLAUDE_PROJECT_DIR") or self.folder).resolve()
        return began if self.folder.is_relative_to(began) else self.folder

    @property
    def was_held(self) -> bool:
        return self.stop_hook_active or self.loop_count > 0

    def reply(self, ruling: Ruling) -> dict[str, str]:
        """Codex refuses a key that it does not know, and Cursor has none that reaches the person."""
        if self.workspace_roots is not None:
            return {"followup_message": ruling.to_agent} if ruling.to_agent else {}
        held = {"decision": "block", "reason": ruling.to_agent} if ruling.to_agent else {}
        return held | ({"systemMessage": ruling.to_person} if ruling.to_person else {})


def read_event(data: bytes) -> HookEvent:
    try:
        return HookEvent.model_validate(parse_json(decode(data)))
    except ValueError:
        raise UsageError(
            "a hook reads a coding agent's event on standard input, as JSON. "
            """To try it: echo '{"session_id": "1"}' | flowrun hook"""
        ) from None
