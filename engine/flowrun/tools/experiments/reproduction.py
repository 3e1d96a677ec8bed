"""An experiment as a shell script, for somebody who has no flowrun or does not trust it."""

import posixpath
import re
import shlex

from flowrun.core.experiments import Experiment
from flowrun.core.text import well_formed
from flowrun.environment.base import Staged

_HEAD = """\
# Run this with bash, in the project's folder as it was when the experiment ran. It works in two temporary
# copies, but with no sandbox, so read it first."""
# git needs the whole repository, of which the project may be one folder.
_COPY = """\
  top=$(git rev-parse --show-toplevel 2>/dev/null || pwd) inside=$(git rev-parse --show-prefix 2>/dev/null)
  copy=$(mktemp -d) && cp -a "$top/." "$copy" && cd "$copy/$inside" || exit"""
_PYTHON_CACHE = "  export PYTHONPYCACHEPREFIX=$(mktemp -d)  # Old bytecode could hide a change."
# What would not survive being shown and copied. The views escape `::` at a line's start, `##[` and `##vso[`,
# which CI runners obey, and a browser copies a no-break space as a plain one.
_FRAGILE = re.compile(
    r"([^\n\t -~\xa1-\u167f\u1681-\u1fff\u3001-\ud7ff]+|^[ \t]*:(?=:)|(?:(?<=##)|(?<=##vso))\[)", re.MULTILINE
)


def reproduction(experiment: Experiment, staged: Staged) -> str:
    if staged.commit:
        control = f"git clean -fdq && git restore --source {staged.commit} -- :/"
    else:
        control = f"printf %s {_quoted(staged.diff)} | patch -p1 --silent --binary"
    files = [
        line
        for path, text in zip(staged.paths, experiment.files.values(), strict=True)
        for line in _writing(path, text)
    ]
    command = experiment.command
    run = " ".join(map(_quoted, ["bash", "-c", command] if isinstance(command, str) else command))
    lines = [
        _HEAD,
        "arm() (",
        _COPY,
        *([_PYTHON_CACHE] if ".py" in staged.diff else []),
        f'  if [ "$1" = control ]; then {control} || exit; fi',
        *files,
        *([f"  cd {_quoted(experiment.cwd)} || exit"] if experiment.cwd else []),
        f"  $(command -v timeout >/dev/null && echo timeout {experiment.seconds:g}) {run} </dev/null",
        '  echo "$1: exit code $?"',
        ")",
        "arm as-is",
        "arm control",
    ]
    return "\n".join(lines) + "\n"


def _writing(path: str, text: str) -> list[str]:
    target, folder = _quoted(f"./{path}"), posixpath.dirname(path)
    return [
        *([f"  mkdir -p {_quoted(f'./{folder}')}"] if folder else []),
        f"  printf %s {_quoted(text)} > {target}",
        *([f"  chmod +x {target}"] if text.startswith("#!") else []),
    ]


def _quoted(text: str) -> str:
    parts = _FRAGILE.split(well_formed(text))
    words = [
        "$'" + "".join(f"\\x{byte:02x}" for byte in part.encode()) + "'" if index % 2 else shlex.quote(part)
        for index, part in enumerate(parts)
        if part
    ]
    return "".join(words) or "''"
