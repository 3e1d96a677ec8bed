"""Explains failures that the sandbox causes, which an agent would otherwise blame on the project.

These are guesses from text, so they only ever add a note.
"""

import shlex

from flowrun.policy.programs import may_run
from flowrun.sandbox.session import Session

_NAMED = 5
_RENAME = "The sandbox cannot rename an existing folder in one step. `mv` works, as it copies."


def hints(command: str, output: str, errors: str, session: Session) -> list[str]:
    found = [_RENAME] * ("invalid cross-device link" in errors.lower())
    if may_run(command, "git"):
        names = [name for name in session.spec.masked if name in output or name in errors][:_NAMED]
        if names:
            left_out = " ".join(shlex.quote(f":/!{name}") for name in names)
            found.append(
                f"Hidden from this agent: {', '.join(names)}. git shows nothing of what they hold. If it "
                f"fails at them, leave them out, as in `git diff -- {left_out}`."
            )
    return found
