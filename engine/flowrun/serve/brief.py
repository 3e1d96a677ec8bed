"""A run in a few thousand characters, for a coding agent to act on. Bad news comes first."""

from collections.abc import Iterator

from flowrun.core.text import clip, printable, uncoloured
from flowrun.record.state import RunState
from flowrun.views import summary, tally
from flowrun.views.document import RunDocument
from flowrun.views.prose import plain
from flowrun.views.result import readable
from flowrun.views.terminal import Output
from flowrun.views.verdicts import Finding, Verdicts, read_verdicts

# Claude Code cuts what a hook says at 10,000 characters.
_DETAILS, _RESULT = 2500, 6000
_STANDINGS = {
    "running": "is still running, and has no result yet",
    "completed": "completed",
    "rejected": "FAILED its verification",
    "unverified": "is UNVERIFIED, which is not a pass",
    "partial": "is PARTIAL: some of its work was lost, so this is not a pass",
    "failed": "FAILED with an error, and has no result",
    "suspended": "is SUSPENDED, and has no result. Only the user can let it go on",
    "interrupted": "was INTERRUPTED, and has no result",
}


def succeeded(state: RunState) -> bool:
    return state.status == "completed" and not state.created.simulated


def headline(state: RunState) -> str:
    standing = _STANDINGS[state.status]
    if state.created.simulated:
        standing = f"is a SIMULATED dry run, whose answers are invented. It {standing}"
    elif succeeded(state):
        standing = "PASSED" if state.verdict else "completed, with no verdict"
    return printable(f"Run {state.created.id} ({state.created.name}) {standing}.")


def brief(document: RunDocument) -> str:
    state = document.state
    if state.status == "running":
        return printable("\n".join([headline(state), *_progress(state)]))
    details = Output(None, essential=False).render(summary.detail_lines(state, document.result))
    parts = [f"{headline(state)}\n{clip(details.rstrip(), _DETAILS)}"]
    if verdicts := read_verdicts(document):
        parts += _verdicts(verdicts, state)
    elif state.ended and state.ended.error is None:
        parts.append(f"Result:\n{clip(readable(document.result), _RESULT)}")
    return printable(uncoloured("\n\n".join(filter(None, parts))))


def _progress(state: RunState) -> Iterator[str]:
    yield f"Calls: {tally.call_counts(state.current)}. Spent: {summary.spending(state)}."
    yield from map(summary.quota_note, state.quotas.values())
    if state.questions:
        yield f"It waits for the user: {clip(state.questions[0].text, _DETAILS)}"
        yield f"You cannot answer this. Ask the user to answer it in `flowrun attach {state.created.id}`."


def _verdicts(verdicts: Verdicts, state: RunState) -> Iterator[str]:
    faults = verdicts.are_faults(state.verdict.outcome if state.verdict else None)
    pressing = [*verdicts.of("confirmed" if faults else "rejected"), *verdicts.of("unverified")]
    room = _RESULT
    for shown, finding in enumerate(pressing):
        text = clip("\n".join(filter(None, _finding(finding, "fault" if faults else "claim"))), _RESULT)
        if shown and len(text) > room:
            yield f"And {len(pressing) - shown:,} more: flowrun show {state.created.id}"
            return
        room -= len(text)
        yield text
    if room > 0:
        yield clip(plain(verdicts.summary), room)


def _finding(finding: Finding, noun: str) -> Iterator[str]:
    followed = (finding.id and f"id {finding.id}", finding.standing)
    notes = ", ".join(filter(None, (finding.severity, finding.place, finding.fix, *followed)))
    yield f"{finding.outcome.capitalize()} {noun}: {clip(finding.title, 500)}" + f" ({notes})" * bool(notes)
    agreeing = [vote for vote in finding.votes if vote.outcome == finding.outcome]
    yield clip(finding.reason or next((vote.reason for vote in agreeing), ""), 800)
    if experiment := finding.experiment:
        yield f"Experiment: $ {clip(experiment.command, 500)}"
        if experiment.cwd:
            yield f"In the folder: {experiment.cwd}"
        for path, content in experiment.files.items():
            yield f"With the new file {path}:\n{clip(content.rstrip(), 1500)}"
        for arm in experiment.arms:
            yield f"{arm.title}: {arm.ending}\n{clip(arm.output, 1200)}".rstrip()
        yield f"The control is {experiment.control}:\n{clip(experiment.diff.rstrip(), 800)}"
        return
    cited = [*(one for vote in agreeing for one in vote.evidence), *finding.evidence]
    for citation in [one for one in dict.fromkeys(cited) if one.checked][:3]:
        yield f"{clip(citation.source, 500)}\n{clip(citation.quote.strip(), 2000)}".rstrip()
