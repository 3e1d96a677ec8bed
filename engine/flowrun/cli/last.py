"""The run that a command means by RUN."""

from pathlib import Path
from typing import TYPE_CHECKING

from flowrun.core.errors import UsageError
from flowrun.core.folders import state_home
from flowrun.record.events import RunCreated
from flowrun.record.runs import RunFiles, find_run
from flowrun.views.events import warning_event
from flowrun.views.terminal import json_text, line, stderr

if TYPE_CHECKING:
    from flowrun.authoring.eval.store import Evaluation


def named_evaluation(name: str) -> "Evaluation | None":
    """None if the name means a run."""
    wanted, home = name.strip().lower(), state_home()
    if not (wanted.startswith("eval") or (wanted == "last" and (home / "evals").exists())):
        return None

    from flowrun.authoring.eval.store import Evaluation

    return Evaluation.last(home, Path.cwd()) if wanted == "last" else Evaluation.find(home, name)


def named_run(name: str, *, here: Path | None = None, as_event: bool = False) -> RunFiles:
    """Says so on standard error, whatever --quiet says, if `last` may not be the run that is meant."""
    if name.strip().lower() != "last":
        _refuse_evaluation(name)

    def tell(text: str, created: RunCreated) -> None:
        if as_event:
            stderr().json([json_text(warning_event(text, created))])
        else:
            stderr().lines([line(("note: ", "yellow"), text)])

    return find_run(state_home(), name, here=here, tell=tell)


def steered_run(name: str) -> RunFiles:
    """`last` means what it does to `show`, so that no older run's result passes for an evaluation's."""
    _refuse_evaluation(name)
    return named_run(name)


def _refuse_evaluation(name: str) -> None:
    if evaluation := named_evaluation(name):
        raise UsageError(
            f'"{name}" is an evaluation, and this needs one run. See it with: flowrun show {evaluation.id}\n'
            "Ctrl-C in its terminal stops it, and flowrun runs lists the runs."
        )
