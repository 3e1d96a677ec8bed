"""Explains failures that the sandbox causes, which an agent would otherwise blame on the project."""

import re
import shlex

from flowrun.policy.programs import may_run, runs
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
_NO_STASH = re.compile(r"(?m)^No stash entries found")
NOT_STASHED = (
    "`git stash` could not put any work aside, so none of this command's changes were saved, and its "
    "output is not that of a clean tree."
)


def wanted_commit(command: str, output: str, errors: str) -> bool:
    """Whether git failed because its state is read-only."""
    return "git" in command + errors and bool(_FROZEN_GIT.search(f"{output}\n{errors}"))


def tried_stash(command: str, errors: str) -> bool:
    """`git stash` says nothing when it cannot write, and what follows it counts on the work being safe."""
    gits = runs(command, "git") if "stash" in command else []
    return any(_stashes(words[1:]) for words in gits) or bool(_NO_STASH.search(errors))


def _stashes(arguments: list[str]) -> bool:
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-C", "-c") else 1 :]
    return bool(re.match(r"stash\b(?! (list|show)\b)", " ".join(arguments[:2])))


def hints(command: str, code: int, output: str, errors: str, session: Session) -> list[str]:
    found = [_RENAME] * ("invalid cross-device link" in errors.lower())
    if code and session.temp != TEMP and re.search(r"(?<![\w./])/tmp/", command):
        found.append(_TEMP)
    if may_run(command, "git"):
        names = [name for name in session.spec.masked if name in output or name in errors][:_NAMED]
        if names:
            left_out = " ".join(shlex.quote(f":/!{name}") for name in names)
            found.append(
                f"Hidden from this agent: {', '.join(names)}. git takes what it cannot read for modified or "
                f"deleted, so `git stash` and `git commit -a` fail. Name the files that you mean, or leave "
                f"these out, as in `git diff -- {left_out}`."
            )
    return found
