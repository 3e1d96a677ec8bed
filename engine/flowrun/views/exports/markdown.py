"""A run as Markdown, for a pull request."""

from collections.abc import Iterator, Sequence

from flowrun.core.text import shorten
from flowrun.record.state import CallState, RunState
from flowrun.views import figures, plan, prose, tally
from flowrun.views.document import RunDocument
from flowrun.views.exports.escaping import code, code_block, text
from flowrun.views.exports.grounds import cited, grounds
from flowrun.views.result import SIMULATED, readable
from flowrun.views.summary import notes, resume_command, spending
from flowrun.views.terminal import inert
from flowrun.views.verdicts import CLOSED, GROUPS, Finding, Verdicts, read_verdicts

# GitHub refuses a comment of more than 65,536 characters.
_ROOM = 64_000
_CAUSES_SHOWN = 20
_UNSEEN_SHOWN = 50


def markdown_report(document: RunDocument) -> str:
    state = document.state
    verdicts = read_verdicts(document)
    body = _verdicts(verdicts, state) if verdicts else _result(document)
    head = [*heading(state, verdicts), *body, *_trouble(state)]
    foot = list(_spending(state))
    room = _ROOM - sum(len(inert(block)) + 2 for block in (*head, *foot))
    folded = grounds(verdicts, state, room) if verdicts else ()
    return inert("\n\n".join((*head, *folded, *foot))) + "\n"


def heading(state: RunState, verdicts: Verdicts | None) -> Iterator[str]:
    label = " (simulated)" if state.created.simulated else ""
    yield f"## {text(state.created.name)}: {figures.headline(state)}{label}"
    if state.created.simulated:
        yield f"> {SIMULATED}"
    if state.status == "running":
        yield "> The run is still going, so this is only how far it has come."
    if verdict := state.verdict:
        yield f"**Verdict: {figures.verdict_word(verdict.outcome)}.** {text(verdict.reason)}".rstrip()
    if verdicts and verdicts.subject:
        yield f"Subject: {text(str(verdicts.subject))}"


def _result(document: RunDocument) -> Iterator[str]:
    if document.result is not None:
        yield from ("### Result", code_block(readable(document.result)))


def summary_text(verdicts: Verdicts, state: RunState) -> str:
    summary = prose.parse(verdicts.summary, after=state.verdict.reason if state.verdict else "")
    return prose.ProseWriter(text=text, code=code, block=code_block, emphasis="*").write(summary)


def _verdicts(verdicts: Verdicts, state: RunState) -> Iterator[str]:
    if summary := summary_text(verdicts, state):
        yield summary
    for group in GROUPS:
        if findings := verdicts.of(group):
            yield from (f"### {group.capitalize()} ({len(findings):,})", findings_table(findings))
    yield from unseen_table(verdicts, _UNSEEN_SHOWN)
    if suite := verdicts.suite:
        yield from ("### The suite", text(suite.reason))
        if suite.evidence:
            yield "\n".join(cited(suite.evidence))
    words = {key: value for key, value in verdicts.rest.items() if isinstance(value, str | int | float)}
    if words:
        yield "\n".join(f"- {text(f'{key}: {readable(value)}')}" for key, value in words.items())
    if others := {key: value for key, value in verdicts.rest.items() if key not in words}:
        yield code_block(readable(others))


def findings_table(findings: list[Finding]) -> str:
    rows = [_row(finding) for finding in findings]
    used = [name for name in rows[0] if name == "Finding" or any(row[name] for row in rows)]
    return prose.table(used, ([row[name] for name in used] for row in rows))


def _row(finding: Finding) -> dict[str, str]:
    grounds = {"Basis": finding.basis, "Votes": finding.tally, "Dissent": finding.dissent}
    closed = finding.state in CLOSED
    return {
        "Id": code(finding.id),
        "State": text(finding.standing),
        "Severity": text(finding.severity),
        "Finding": text(finding.title),
        "Where": code(finding.place),
        **{name: "" if closed else text(said) for name, said in grounds.items()},
        "Fix": text(finding.fix),
        "Why": text(shorten(finding.why, 300)),
    }


def unseen_table(verdicts: Verdicts, most: int) -> Iterator[str]:
    if unseen := verdicts.unseen:
        rows = [[code(shorten(one.path, 200)), text(shorten(one.why, 200))] for one in unseen[:most]]
        more = [["…", f"{len(unseen) - most:,} more"]] if unseen[most:] else []
        yield from (f"### Unseen ({len(unseen):,})", prose.table(["File", "Why"], rows + more))


def _trouble(state: RunState) -> Iterator[str]:
    if state.ended and state.ended.error:
        yield from ("### Why it stopped", code_block(state.ended.error))
    sections: list[tuple[str, str, Sequence[tally.Cause | tally.Loss]]] = [
        ("Dropped work", "What", tally.dropped(state)),
        ("Failed calls", "Calls", tally.failures(state)),
        ("Refusals", "Calls", tally.refusals(state)),
    ]
    for title, column, causes in sections:
        if causes:
            rows = [[text(cause.who), text(shorten(cause.text, 500))] for cause in causes[:_CAUSES_SHOWN]]
            more = [["…", f"{len(causes) - len(rows):,} more causes"]] if len(causes) > len(rows) else []
            yield from (f"### {title}", prose.table([column, "Cause"], rows + more))
    yield from warnings_list(state, _CAUSES_SHOWN)
    if command := resume_command(state):
        yield f"To go on: {code(command)}"


def warnings_list(state: RunState, most: int) -> Iterator[str]:
    if warnings := tally.warnings(state):
        more = [f"and {len(warnings) - most:,} more"] if warnings[most:] else []
        yield "### Warnings"
        yield "\n".join(f"- {text(shorten(one, 500))}" for one in (*warnings[:most], *more))


def _spending(state: RunState) -> Iterator[str]:
    yield "### The run"
    if state.created.simulated and any(estimate := plan.estimate(state)):
        columns, planned = plan.table(state)
        if planned:
            yield prose.table(columns, [[text(cell) for cell in row] for row in planned])
        yield text(" ".join(estimate))
    elif state.calls:
        yield _spent("Phase", tally.by_phase(state, state.calls.values()))
        yield _spent("Model", tally.by_model(state))
    facts = [(f"Run {state.created.id}", spending(state)), *notes(state)]
    yield "\n".join(f"- {text(f'{name}: {said}')}" for name, said in facts)


def _spent(title: str, groups: dict[str, list[CallState]]) -> str:
    rows = [
        [
            text(name),
            tally.call_counts(calls),
            figures.duration(figures.busy_seconds(calls)),
            text(tally.cost_text(calls)),
        ]
        for name, calls in groups.items()
        if calls
    ]
    return prose.table([title, "Calls", "Time", "Cost"], rows)
