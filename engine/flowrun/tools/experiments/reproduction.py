"""An experiment as a shell script, for somebody who has no flowrun or does not trust it."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from flowrun.core.experiments import Experiment
from flowrun.core.text import well_formed
from flowrun.environment.base import Staged
from flowrun.policy.places import Places
from flowrun.workspace.venvs import venv_in

_HEAD = """\
# Run this with bash, in the project's folder as it was when the experiment ran. It works in two temporary
# copies, but has no sandbox to keep the command there, so read it first. If the project is installed from
# this folder into an environment outside it, the control will have no effect."""
_COPY = '  here=$PWD copy=$(mktemp -d) && cp -a ./. "$copy" && cd "$copy" || exit'
# git needs the whole repository, of which the project may be one folder.
_COPY_REPOSITORY = """\
  here=$PWD top=$(git rev-parse --show-toplevel) inside=$(git rev-parse --show-prefix) copy=$(mktemp -d)
  cp -a "${top:?}/." "$copy" && cd "$copy/$inside" && copy=$PWD || exit"""
_MOVE_VENV = r"""  PATH=${PATH//"$here"/"$copy"}  # The venv must lead to the copy's code.
  grep -lIF -- "$here" VENV/bin/* VENV/lib/*/site-packages/{*.pth,__editable__*.py} 2>/dev/null |
    here=$here copy=$copy xargs -I{} perl -pi -e 's/\Q$ENV{here}\E/$ENV{copy}/g' {}"""
_PYTHON_CACHE = "  export PYTHONPYCACHEPREFIX=$(mktemp -d)  # Old bytecode could hide a change."
# What would not survive being shown and copied. The views escape `::` at a line's start, `##[` and `##vso[`,
# which CI runners obey, and a browser copies a no-break space as a plain one.
_FRAGILE = re.compile(
    r"([^\n\t -~\xa1-\u167f\u1681-\u1fff\u3001-\ud7ff]+|^[ \t]*:(?=:)|(?:(?<=##)|(?<=##vso))\[)", re.MULTILINE
)


def reproduction(experiment: Experiment, staged: Staged, places: Places) -> str:
    folders = "|".join(re.escape(str(folder)) for folder in (places.root, places.workspace))

    def in_copy(text: str) -> str:
        """Quoted, with the copy wherever it names the project's own folder."""
        parts = re.split(rf"(?<![\w./-])(?:{folders})(?![\w.-])", text)
        return '"$copy"'.join(_quoted(part) if part else "" for part in parts) or "''"

    if staged.commit:
        control = f"git clean -fdq && git restore --source {staged.commit} -- :/"
    else:
        control = f"printf %s {_quoted(staged.diff)} | patch -p1 --silent --binary"
    files = zip(staged.paths, experiment.files.values(), strict=True)
    command, venv = experiment.command, venv_in(places.root)
    run = " ".join(map(in_copy, ["bash", "-c", command] if isinstance(command, str) else command))
    lines = [
        _HEAD,
        "arm() (",
        _COPY_REPOSITORY if staged.commit else _COPY,
        *([_MOVE_VENV.replace("VENV", f"./{venv}")] if venv else []),
        *([_PYTHON_CACHE] if ".py" in staged.diff else []),
        f'  if [ "$1" = control ]; then {control} || exit; fi',
        *(line for path, text in files for line in _writing(path, in_copy(text), text.startswith("#!"))),
        *([f"  cd {in_copy(experiment.cwd)} || exit"] if experiment.cwd else []),
        f"  $(command -v timeout >/dev/null && echo timeout {experiment.seconds:g}) {run} </dev/null",
        '  echo "$1: exit code $?"',
        ")",
        "arm as-is",
        "arm control",
    ]
    return "\n".join(lines) + "\n"


def _writing(path: str, quoted: str, executable: bool) -> Iterator[str]:
    target = _quoted(f"./{path}")
    if folder := posixpath.dirname(path):
        yield f"  mkdir -p {_quoted(f'./{folder}')}"
    yield f"  printf %s {quoted} > {target}"
    if executable:
        yield f"  chmod +x {target}"


def _quoted(text: str) -> str:
    parts = _FRAGILE.split(well_formed(text))
    words = [
        "$'" + "".join(f"\\x{byte:02x}" for byte in part.encode()) + "'" if index % 2 else shlex.quote(part)
        for index, part in enumerate(parts)
        if part
    ]
    return "".join(words) or "''"
