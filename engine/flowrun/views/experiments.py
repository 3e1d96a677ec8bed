"""An experiment as the record has it. What a script says of one is never shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flowrun.core.experiments import Arm, ExperimentOutcome, ExperimentResult
from flowrun.record.state import CallState
from flowrun.views.document import RunDocument


@dataclass(frozen=True, kw_only=True)
class ArmRun:
    title: str
    ending: str
    """Such as `exit code 1`."""
    code: int
    passed: bool
    output: str


@dataclass(frozen=True, kw_only=True)
class RecordedExperiment:
    call: int
    command: str
    cwd: str
    files: dict[str, str]
    outcome: ExperimentOutcome
    reason: str
    control: str
    """What its control is, in words."""
    diff: str
    arms: list[ArmRun]
    """Those that ran: first the code as it is, and then the control."""
    reproduce: str


def recorded_experiment(document: RunDocument, call: CallState | None) -> RecordedExperiment | None:
    if call is None or call.kind != "experiment" or call.status != "completed":
        return None
    issued = document.issued(call)
    result: ExperimentResult = document.result_of(call)
    control = issued.options.get("control") or {}
    return RecordedExperiment(
        call=call.id,
        command=issued.prompt,
        cwd=issued.options.get("cwd") or "",
        files=issued.options.get("files") or {},
        outcome=result["outcome"],
        reason=result["reason"],
        control=_control(control),
        diff=result.get("diff") or "\n".join(_edits(control)),
        arms=[
            _arm(title, arm)
            for title, arm in (("As it is", result["asIs"]), ("Under the control", result["control"]))
            if arm
        ],
        reproduce=result.get("reproduce", ""),
    )


def _control(control: dict[str, Any]) -> str:
    paths = ", ".join(dict.fromkeys(edit["path"] for edit in control.get("edits") or ()))
    parts = (paths and f"edits to {paths}", control.get("ref") and f"the files of {control['ref']}")
    return " and ".join(filter(None, parts)) or "none"


def _edits(control: dict[str, Any]) -> Iterator[str]:
    """A control that was never applied has no diff on record."""
    for edit in control.get("edits") or ():
        yield f"@@ {edit['path']} (not applied) @@"
        for sign, side in (("-", "old"), ("+", "new")):
            yield from (sign + row for row in edit[side].splitlines())


def _arm(title: str, arm: Arm) -> ArmRun:
    return ArmRun(
        title=title,
        ending="timed out" if arm["timedOut"] else f"exit code {arm['code']}",
        code=arm["code"],
        passed=arm["code"] == 0 and not arm["timedOut"],
        output="\n".join(filter(None, (arm["stdout"].rstrip(), arm["stderr"].rstrip()))),
    )
