"""The project's standing instructions to agents."""

import re
from collections.abc import Callable
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.core.text import read_text
from flowrun.definitions.front_matter import markdown_files, split_front_matter

_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.md)\b", re.IGNORECASE)


def project_instructions(workspace: Path, warn: Callable[[str], None]) -> str:
    """CLAUDE.md, else AGENTS.md, then .claude/rules, and the files that they pull in with `@path`."""
    main = [*_named(workspace, "claude.md"), *_named(workspace / ".claude", "claude.md")]
    queue = [*(main or _named(workspace, "agents.md")), *markdown_files(workspace / ".claude" / "rules")]
    sections: dict[Path, str] = {}
    for path in queue:
        real = path.resolve()
        if real in sections:
            continue
        # A stranger's link must not bring a key file into every prompt.
        if not real.is_relative_to(workspace) or real.suffix.lower() != ".md":
            warn(f"{path} is ignored: it is not a Markdown file inside the workspace")
            continue
        try:
            keys, body = split_front_matter(read_text(real, limit=1 << 20))
        except UsageError as error:
            warn(f"{error}; it is ignored")
            continue
        scope = f" (for {keys['paths']})" if keys and keys.get("paths") else ""
        sections[real] = f"## {real.relative_to(workspace)}{scope}\n\n{body}"
        queue += [path.parent / name for name in _IMPORT.findall(body) if (path.parent / name).is_file()]
    return "\n\n".join(sections.values())


def _named(folder: Path, name: str) -> list[Path]:
    named = [path for path in folder.glob("*.[Mm][Dd]") if path.name.lower() == name and path.is_file()]
    return sorted(named)[:1]
