"""Sees a part of a command fail where the exit code hides it, as in `curl ... | head` or `curl ...; echo`."""

import contextlib
import re
import shlex
from pathlib import Path

from flowrun.sandbox.base import Spec

# bash reads this before the command, and passes neither the variable nor the traps on. 141 is a closed pipe.
_TRAPS = """unset BASH_ENV
__flowrun_failed() {{ : >| {mark} || :; }}
trap '{{ __flowrun_failed; }} 2> /dev/null' ERR
trap '{{ if [[ "${{PIPESTATUS[*]//141/0}}" = *[1-9]* ]]; then __flowrun_failed; fi; }} 2> /dev/null' EXIT
"""


def report_failing_parts(spec: Spec) -> dict[str, str]:
    """The variables under which bash leaves word for `a_part_failed`."""
    traps = spec.output / "traps.sh"
    traps.write_text(_TRAPS.format(mark=shlex.quote(str(_mark(spec)))), errors="surrogateescape")
    return {"BASH_ENV": re.sub(r"([$`\\])", r"\\\1", str(traps))}


def a_part_failed(spec: Spec) -> bool:
    with contextlib.suppress(OSError):
        _mark(spec).unlink()
        return True
    return False


def _mark(spec: Spec) -> Path:
    return spec.home / ".flowrun-failed"
