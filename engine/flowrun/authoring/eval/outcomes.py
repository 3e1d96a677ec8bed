"""What one claim's run came to, as its record tells."""

from dataclasses import dataclass

from flowrun.authoring.eval.store import Evaluation, Seat
from flowrun.core.data import Verdict
from flowrun.core.errors import RecordError
from flowrun.record.runs import RunFiles
from flowrun.record.state import ENDED, RunState
from flowrun.views.document import RunDocument, open_run
from flowrun.views.verdicts import BASES, read_verdicts


@dataclass(frozen=True, kw_only=True)
class ClaimOutcome:
    run: str | None = None
    state: RunState | None = None
    """None if there is no run that could go on."""
    verdict: Verdict | None = None
    """None while the claim has yet to be judged."""
    basis: str | None = None
    error: str | None = None
    """The failure that left it unverified."""


def read_outcomes(evaluation: Evaluation) -> dict[Seat, ClaimOutcome]:
    plan = evaluation.plan
    seats = [(index, one.line) for index in range(len(plan.setups)) for one in plan.claims]
    begun = {seat: read_outcome(files) for seat, files in dict(evaluation.runs()).items()}
    return {seat: begun.get(seat, ClaimOutcome()) for seat in seats}


def read_outcome(files: RunFiles) -> ClaimOutcome:
    if not files.record.exists():
        # A run that stopped before it began leaves no account.
        lost = ClaimOutcome(verdict="unverified", error="the record of its run was removed")
        return lost if files.account.exists() else ClaimOutcome()
    try:
        with open_run(files) as document:
            return _outcome(document) if document.state.attempts else ClaimOutcome()
    except RecordError as error:
        return ClaimOutcome(run=files.id, verdict="unverified", error=str(error))


def _outcome(document: RunDocument) -> ClaimOutcome:
    state = document.state
    run = state.created.id

    def unverified(error: str | None) -> ClaimOutcome:
        return ClaimOutcome(run=run, state=state, verdict="unverified", error=error)

    if state.status == "suspended" and any(
        call.kind == "ask" and not call.finished_seq for call in state.current
    ):
        return unverified("the workflow asked a question, and an evaluation answers none")
    if state.status not in ENDED or not state.ended:
        return ClaimOutcome(run=run, state=state)
    if state.status == "failed":
        return unverified(state.ended.error or "the run failed")
    if state.faults:
        return unverified(f"the script dropped work: {state.faults[0].cause}")
    failure = next((f"a call failed: {call.error}" for call in state.failures), None)
    if not state.verdict:
        return unverified(
            failure or "the workflow gave no verdict. It must call flow.verdict() or conclude()"
        )
    if (verdict := state.verdict.outcome) == "unverified":
        return unverified(failure)
    verdicts = read_verdicts(document)
    bases = {one.basis for one in verdicts.findings if one.outcome == verdict} if verdicts else set()
    basis = bases.pop() if len(bases) == 1 and bases <= set(BASES) else None
    # A panel that lost one voter can still decide. A script that takes null for "no" has decided nothing.
    answered = any(call.kind == "agent" and call.status == "completed" for call in state.current)
    if failure and not (basis and answered):
        return unverified(failure)
    return ClaimOutcome(run=run, state=state, verdict=verdict, basis=basis)
