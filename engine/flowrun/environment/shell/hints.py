"""Explains failures that the sandbox causes, which an agent would otherwise blame on the project."""

import re
import shlex

from flowrun.core.errors import Refused
from flowrun.policy.command_rules import CommandRules
from flowrun.policy.rules import parse_rules
from flowrun.sandbox.base import TEMP
from flowrun.sandbox.session import Session

_NAMED = 5
_RENAME = "The sandbox cannot rename an existing folder in one step. `mv` works, as it copies."
_TEMP = (
    "In this sandbox a program cannot be started from /tmp by that name, nor enter a folder there "
    "(`git clone`, `git -C`, `make -C`). If that is why this failed, write $TMPDIR for /tmp."
)
_FROZEN_GIT = re.compile(
    r"(?im)(^fatal: |^error: |\.git\b).*read-only file system|\.lock': (permission denied|operation not)"
)
# `git stash` says nothing when it cannot write, and what follows it counts on the work being safe.
_STASHES = re.compile(r"\bgit(\s+-[cC]\s+\S+|\s+--\S+)*\s+stash\b(?!\s+(list|show)\b)")
_NO_STASH = re.compile(r"(?m)^No stash entries found")
NOT_STASHED = (
    "`git stash` could not put any work aside, so none of this command's changes were saved, and its "
    "output is not that of a clean tree."
)


def wanted_commit(command: str, output: str, errors: str) -> bool:
    """Whether git failed because its state is read-only."""
    return "git" in command + errors and bool(_FROZEN_GIT.search(f"{output}\n{errors}"))


def tried_stash(command: str, errors: str) -> bool:
    if _STASHES.search(command):
        # The parser tells a command from the same words in a string.
        changing = re.sub(r"\bstash(?=\s+(list|show)\b)", "log", command)
        try:
            CommandRules([], parse_rules(["Bash(git stash:*)"]), None).check(changing)
        except Refused:
            return True
    return bool(_NO_STASH.search(errors))


def hints(command: str, code: int, output: str, errors: str, session: Session) -> list[str]:
    found = [_RENAME] * ("invalid cross-device link" in errors.lower())
    if code and session.temp != TEMP and re.search(r"(?<![\w./])/tmp/", command):
        found.append(_TEMP)
    if re.search(r"\bgit\b", command):
        names = [name for name in session.spec.masked if name in output or name in errors][:_NAMED]
        if names:
            left_out = " ".join(shlex.quote(f":/!{name}") for name in names)
            found.append(
                f"Hidden from this agent: {', '.join(names)}. git takes what it cannot read for modified or "
                f"deleted, so `git stash` and `git commit -a` fail. Name the files that you mean, or leave "
                f"these out, as in `git diff -- {left_out}`."
            )
    return found
