"""The run that a command means by RUN."""

from pathlib import Path

from flowrun.core.folders import state_home
from flowrun.record.events import RunCreated
from flowrun.record.runs import RunFiles, find_run
from flowrun.views.events import warning_event
from flowrun.views.terminal import json_text, line, stderr


def named_run(name: str, *, here: Path | None = None, as_event: bool = False) -> RunFiles:
    """Says so on standard error, whatever --quiet says, if `last` is a run of another folder."""

    def tell(text: str, created: RunCreated) -> None:
        if as_event:
            stderr().json([json_text(warning_event(text, created))])
        else:
            stderr().lines([line(("note: ", "yellow"), text)])

    return find_run(state_home(), name, here=here, tell=tell)
