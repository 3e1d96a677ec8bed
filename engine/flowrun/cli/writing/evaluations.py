"""What `eval`, `resume`, `show` and `report` do with an evaluation."""

import asyncio
import shlex
from collections.abc import Mapping
from functools import partial
from typing import Any

from flowrun.authoring.eval.outcomes import ClaimOutcome, read_outcomes
from flowrun.authoring.eval.running import LIMITS, Evaluator
from flowrun.authoring.eval.scores import score
from flowrun.authoring.eval.showing import score_lines, score_page
from flowrun.authoring.eval.store import EvalPlan, Evaluation, Seat
from flowrun.cli.foreground import until_signalled
from flowrun.cli.options import given
from flowrun.core.errors import UsageError
from flowrun.core.text import count, shorten
from flowrun.record import events as e
from flowrun.run.attempt import EXIT_CODES
from flowrun.views.history.table import table_width
from flowrun.views.progress import log_line, quota_line
from flowrun.views.terminal import fact, json_text, line, mark, stderr, stdout


def carry_on(evaluation: Evaluation, limits: Mapping[str, Any], *, as_json: bool, quiet: bool) -> int:
    """Gives the exit code."""
    plan, out, err = evaluation.plan, stdout(), stderr()
    with evaluation.owned():
        on_judged = (lambda *_: None) if quiet else partial(_say_judged, plan)
        evaluator = Evaluator(evaluation, limits, on_judged=on_judged, on_notice=_say_notice)
        if not quiet:
            work = f"{count(len(plan.claims), 'claim')}, {count(len(plan.setups), 'set-up')}"
            err.lines([line((evaluation.id, "bold"), f"  {work}{' (simulated)' * plan.simulated}")])
            err.lines([fact("Note", note) for note in plan.notes])
        asyncio.run(until_signalled(evaluator.execute(), evaluator.interrupt))
    scores = score(evaluation, evaluator.outcomes)
    wants_json = as_json or not out.is_terminal
    if wants_json:
        out.json([json_text(scores, indent=2)])
    if not (wants_json and quiet):
        shown = err if wants_json else out
        shown.lines([line(), *score_lines(scores, table_width(shown))])
    if evaluator.stopped:
        err.lines([fact("Stopped", evaluator.stopped[1])])
    if scores["status"] != "completed":
        command = shlex.join(["flowrun", "resume", evaluation.id, *evaluator.flags])
        err.lines([fact("Resume" if evaluator.stopped else "Retry", command, wrap=False)])
    if not quiet:
        err.lines([fact("Report", f"flowrun report {evaluation.id} --open", wrap=False)])
    return evaluator.stopped[0] if evaluator.stopped else EXIT_CODES[scores["status"]]


def resume_evaluation(
    evaluation: Evaluation, options: Mapping[str, Any], *, as_json: bool, quiet: bool
) -> int:
    limits = given(options)
    if others := [name for name in limits if name not in LIMITS]:
        flags = [", ".join("--" + name.replace("_", "-") for name in names) for names in (others, LIMITS)]
        raise UsageError(f"an evaluation cannot be resumed with {flags[0]}. It takes only {flags[1]}")
    return carry_on(evaluation, limits, as_json=as_json, quiet=quiet)


def show_evaluation(evaluation: Evaluation, call: str | None, *, as_json: bool) -> None:
    if call is not None:
        raise UsageError(f"{evaluation.id} has no calls of its own. Its report names the run of each claim")
    scores, out = score(evaluation, read_outcomes(evaluation)), stdout()
    if as_json:
        out.json([json_text(scores, indent=2)])
    else:
        out.lines(score_lines(scores, table_width(out)))


def evaluation_report(evaluation: Evaluation, form: str) -> str:
    if form != "html":
        raise UsageError(
            f"an evaluation's report is HTML. For its figures: flowrun show {evaluation.id} --json"
        )
    return score_page(score(evaluation, read_outcomes(evaluation)))


def _say_judged(plan: EvalPlan, seat: Seat, outcomes: Mapping[Seat, ClaimOutcome]) -> None:
    one, claim = outcomes[seat], next(claim for claim in plan.claims if claim.line == seat[1])
    done = sum(other.verdict is not None for other in outcomes.values())
    is_right = (one.verdict == "confirmed") == claim.truth
    sign = mark("unverified" if one.verdict == "unverified" else "completed" if is_right else "failed")
    setup = f"set-up {seat[0] + 1}, " * (len(plan.setups) > 1)
    where = f"{setup}run {one.run}{', simulated' * plan.simulated}"
    said = f"{str(claim.truth).lower()} claim {one.verdict} ({where})"
    stderr().lines(
        [line(f"[{done}/{len(outcomes)}] ", sign, " ", f"{said}: {shorten(claim.claim, 60)}", wrap=True)]
    )


def _say_notice(event: e.Logged | e.QuotaAwaited) -> None:
    stderr().lines([log_line(event) if isinstance(event, e.Logged) else quota_line(event)])
