"""Keeps a stranger's import or link from bringing a private file into a prompt."""

from dataclasses import replace
from pathlib import Path

from flowrun.core import folders
from flowrun.definitions.instructions.documents import File
from flowrun.policy.visibility import named_like_secret, nearest
from flowrun.tools.base import ToolContext


async def why_withheld(
    file: File, folder: Path | None, context: ToolContext, *, imported: bool
) -> str | None:
    """`folder` is the project's folder on whose behalf the file would be given. None stands for the user."""
    visibility = context.policy.visibility
    # With "/" among the roots, a rule such as Read(*.pem) holds everywhere.
    wider = replace(visibility, roots=(*visibility.roots, "/"))
    if folder is None:
        homes = {str(folders.claude_home()), str(folders.claude_home().resolve())}
        keys = {f"{home}/.credentials.json".lower(): "it holds credentials" for home in homes}
        wider = replace(wider, roots=(*wider.roots, *homes), closed=wider.closed | keys)
    elif not (file.real.is_relative_to(folder) or nearest(str(file.real), visibility.roots)):
        return f"it is outside {folder}; that takes --allow read={file.real}"
    # An agent that may read only some paths is still told how to work there.
    if folder is None or not (imported or file.real.suffix.lower() != ".md"):
        wider = replace(wider, allowed=())
    for path in dict.fromkeys(map(str, (file.path, file.real))):
        if cause := wider.why_hidden(path):
            return cause
        may_be_secret = named_like_secret(path.removeprefix(str(folder or Path.home())))
        if may_be_secret and await context.environment.real_text(path) is None:
            return "it is a .env file that agents may not read"
    return None
