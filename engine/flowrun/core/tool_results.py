"""What a tool gives back, as it is recorded."""

import re
from collections.abc import Iterable
from typing import Literal

from flowrun.core.data import Data
from flowrun.core.errors import Refused, ToolError

INSTRUCTIONS_TAG = "project-instructions"
_FORGED_TAG = re.compile(f"<(?=/?{INSTRUCTIONS_TAG})", re.IGNORECASE)


class Image(Data):
    media_type: str
    data: str
    """Base64."""


class Refusal(Data):
    cause: str
    grant: str | None = None

    @classmethod
    def of(cls, error: Exception | None) -> "Refusal | None":
        return cls(cause=str(error), grant=error.grant) if isinstance(error, Refused) else None


class Sighting(Data):
    """Something that an agent was really shown, and so may cite as evidence."""

    kind: Literal["file", "written", "command", "experiment", "url", "absent", "screenshot"]
    source: str
    """An absolute path, the command, the URL, the pattern or path that gave nothing, or the target."""
    text: str = ""
    """Exactly what was shown of it, without line numbers or the engine's remarks."""
    line: int = 1
    """For a file, the line that `text` starts on."""
    scope: str | None = None
    """For a search that gave nothing, the file or folder that it covered."""
    sought: Literal["text", "files"] = "text"
    """Whether that search was for lines, or for names of files."""
    globs: str = ""
    file_type: str = ""
    """With `globs`, the filters that narrowed that search."""
    code: int | None = None
    """A command's exit code, or a page's status."""
    tainted: bool = False
    """The agent's own doing: a file that it wrote in its throwaway layer, or a command that ran while
    the project's existing files were changed there. An absence may be, if the layer held any change."""
    changed: str = ""
    """For a command, how the layer differed from the real files, new files included."""


class Instruction(Data):
    """The text of one file that tells agents how to work, such as a CLAUDE.md."""

    path: str
    text: str


def sections(instructions: Iterable[Instruction]) -> str:
    return "\n\n".join(f"## {one.path}\n\n{one.text}" for one in instructions)


class ToolResult(Data):
    text: str
    images: list[Image] = []
    is_error: bool = False
    refusal: Refusal | None = None
    seen: list[Sighting] = []
    discarded: int = 0
    """How many changed files the agent's throwaway layer now holds."""
    sandbox: str | None = None
    """The back end that ran the command."""
    ref: str = ""
    """The short id by which an agent that gives evidence can cite this call."""
    asked: str = ""
    """With `ref`, the tool's name and input."""
    instructions: list[Instruction] = []
    """Those that apply to the files of this call. They are no part of what the tool gave, so no evidence."""

    @property
    def told(self) -> str:
        """What the agent is shown."""
        # A page or a command's output must not pass for the project's instructions.
        text = _FORGED_TAG.sub("&lt;", self.text) if self.text.strip() else "(no output)"
        text += f"\n[ref: {self.ref}]" * bool(self.ref)
        if self.instructions:
            text += f"\n\n<{INSTRUCTIONS_TAG}>\n{sections(self.instructions)}\n</{INSTRUCTIONS_TAG}>"
        return text

    @classmethod
    def failure(cls, error: ToolError | OSError) -> "ToolResult":
        refusal = Refusal.of(error)
        return cls(text=f"Refused: {error}" if refusal else str(error), is_error=True, refusal=refusal)
