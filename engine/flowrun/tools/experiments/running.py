"""Runs an experiment's arms, and says what they show."""

from flowrun.core.errors import ToolError
from flowrun.core.experiments import Arm, Experiment, ExperimentOutcome, ExperimentResult, Variant
from flowrun.core.text import shorten, uncoloured
from flowrun.environment.base import LayerGone, NoLayer, NotSetUp, ShellRequest, Staged
from flowrun.tools.base import ToolContext
from flowrun.tools.experiments.reproduction import reproduction

_STREAM_BYTES = 20_000


class _Unfit(Exception):
    """The experiment does not fit the files as they are."""


class _Cut(Exception):
    """An arm was killed for a limit of flowrun's, which says nothing about the code."""


async def run_experiment(experiment: Experiment, context: ToolContext) -> ExperimentResult:
    """Raises ToolError if commands run unconfined, or the policy forbids its command."""
    context.policy.check_command(experiment.command)
    while True:
        lacks: list[str] = []
        try:
            result = await _compare(experiment, context, lacks)
        except _Cut as limit:
            return _inconclusive(f"The command was killed for going over {limit}.", None)
        except LayerGone:
            # Arms from two machines cannot be compared. The run suspends if workers keep getting lost.
            continue
        if lacks:
            # A failure there has been tried again here, and a pass has not.
            names = shorten(", ".join(dict.fromkeys(lacks)), 200)
            result["reason"] += f" It passed on a worker that lacks these ignored files: {names}."
        return result


async def _compare(experiment: Experiment, context: ToolContext, lacks: list[str]) -> ExperimentResult:
    try:
        first, _ = await _arm(experiment, Variant(), context, lacks)
        second, _ = await _arm(experiment, Variant(), context, lacks)
    except _Unfit as cause:
        return _inconclusive(f"It could not be set up: {cause}.", None)
    as_is = second if _passed(first) else first
    if _passed(first) != _passed(second):
        both = f"first {_ending(first)}, and then {_ending(second)}"
        return _inconclusive(f"It is flaky: on the code as it is, it {both}.", as_is)
    began = f"As it is, the command {_ending(as_is)}, twice."
    if not (experiment.control.edits or experiment.control.ref):
        return _inconclusive(f"{began} To show why, it needs a control.", as_is)
    if experiment.control.edits and experiment.control.ref:
        return _inconclusive(f"{began} A control takes either `edits` or `ref`, not both.", as_is)
    try:
        control, staged = await _arm(experiment, experiment.control, context, lacks)
    except _Unfit as cause:
        return _inconclusive(f"{began} The control could not be applied: {cause}.", as_is)
    outcome, meaning = _judged(as_is, control)
    return ExperimentResult(
        outcome=outcome,
        reason=f"{began} Under the control, it {_ending(control)}.{meaning}",
        asIs=as_is,
        control=control,
        diff=staged.diff,
        reproduce=reproduction(experiment, staged, context.policy.places),
    )


async def _arm(
    experiment: Experiment, control: Variant, context: ToolContext, lacks: list[str]
) -> tuple[Arm, Staged]:
    request = ShellRequest(
        command=experiment.command, cwd=experiment.cwd, timeout=experiment.seconds, limit=_STREAM_BYTES
    )
    async with context.throwaway() as environment:
        try:
            staged = await environment.stage(experiment.files, control)
            ran = await environment.run(request)
        except (LayerGone, NoLayer, NotSetUp):
            raise
        except ToolError as error:
            raise _Unfit(str(error).rstrip(".")) from None
    lacks += ran.lacks or []
    if ran.exceeded:
        raise _Cut(ran.exceeded)
    stdout, stderr = uncoloured(ran.output.text), uncoloured(ran.errors.text)
    return Arm(code=ran.code, stdout=stdout, stderr=stderr, timedOut=ran.timed_out), staged


def _judged(as_is: Arm, control: Arm) -> tuple[ExperimentOutcome, str]:
    if _passed(as_is) != _passed(control):
        return "passes" if _passed(as_is) else "fails", ""
    if _passed(as_is):
        return "inconclusive", (
            " So nothing shows that it can fail. It may assert nothing, a pipe may hide its exit code, or it"
            " may never run the code that the control changes."
        )
    return "inconclusive", (
        " So it may fail for a reason of its own, such as a wrong import, or the control does not mend the"
        " fault."
    )


def _passed(arm: Arm) -> bool:
    return arm["code"] == 0 and not arm["timedOut"]


def _ending(arm: Arm) -> str:
    return "ran out of time" if arm["timedOut"] else f"exited with {arm['code']}"


def _inconclusive(reason: str, as_is: Arm | None) -> ExperimentResult:
    return ExperimentResult(outcome="inconclusive", reason=reason, asIs=as_is, control=None)
