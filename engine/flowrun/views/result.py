"""A run's result on standard output."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flowrun.core.errors import RecordError
from flowrun.record.runs import RunFiles
from flowrun.record.state import RunState
from flowrun.record.store import Record
from flowrun.views.backing import as_text
from flowrun.views.citations import Citation
from flowrun.views.document import RunDocument
from flowrun.views.prose import plain
from flowrun.views.terminal import Line, Span, json_text, line, mark, stdout
from flowrun.views.verdicts import BASES, CLOSED, GROUPS, Finding, Remark, Verdicts, read_verdicts

SIMULATED = "Simulated: a dry run invented these answers. Nothing here is a real result."
# A confirmed fault is no good news, and a rejected one no bad.
_FAULT_MARKS: dict[str, Span] = {
    "confirmed": ("!", "red"),
    "rejected": ("-", "dim"),
    "fixed": ("✓", "green"),
    "dismissed": ("-", "dim"),
}


def print_result(result: Any, files: RunFiles, state: RunState, *, as_json: bool) -> None:
    out = stdout()
    if out.is_terminal and not as_json:
        if result is None:
            return
        # A full disk can leave the record short, and the result must not be lost with it.
        with suppress(RecordError), Record(files.record) as record:
            out.lines([line(), *result_lines(RunDocument(record, state))])
            return
    out.json([json_text(result, indent=2)])


def result_lines(document: RunDocument) -> Iterator[Line]:
    if document.state.created.simulated:
        yield from (line((SIMULATED, "yellow"), wrap=True), line())
    if verdicts := read_verdicts(document):
        yield from _verdicts(verdicts)
    else:
        yield line(readable(document.result))


def readable(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value, indent=2)


def _verdicts(verdicts: Verdicts) -> Iterator[Line]:
    marks = _FAULT_MARKS if verdicts.are_faults(None) else {}
    for group in GROUPS:
        if findings := verdicts.of(group):
            yield line((f"{group.capitalize()} ({len(findings):,})", marks.get(group, mark(group))[1]))
            for finding in findings:
                yield from _finding(finding, marks)
            yield line()
    if suite := verdicts.suite:
        yield line(mark(suite.outcome), " ", f"suite: {suite.reason}", wrap=True)
        yield from _evidence(suite.evidence, "  ")
    yield from _rest(verdicts.rest, "")
    # Last, so that it is still in sight when the findings have scrolled by.
    yield line(plain(verdicts.summary) or verdicts.tally, wrap=True)


def _finding(finding: Finding, marks: dict[str, Span]) -> Iterator[Line]:
    severity = f"[{finding.severity}] " if finding.severity else ""
    sign = marks.get(finding.group, mark(finding.group))
    yield line(sign, " ", (severity + finding.title, "bold"), wrap=True)
    if finding.place:
        yield line("  ", (finding.place, "cyan"))
    if finding.id:
        yield line("  ", ("id: ", "dim"), finding.id, f" ({finding.standing})" * bool(finding.standing))
    if finding.state in CLOSED:
        # Its votes still say that it is a fault.
        yield from _remarks([one for one in finding.remarks if one.name != "examiner"], "  ")
        return
    if finding.basis:
        yield line("  ", ("basis: ", "dim"), (finding.basis, "" if finding.basis in BASES else "yellow"))
    if finding.dissent:
        yield line("  ", ("dissent: ", "yellow"), finding.dissent, wrap=True)
    if finding.reason:
        yield line("  ", finding.reason, wrap=True)
    if experiment := finding.experiment:
        yield line("  ", (f"experiment #{experiment.call}: ", "dim"), f"$ {experiment.command}")
        yield line("    ", f"{experiment.outcome}. {experiment.reason}", wrap=True)
    yield from _remarks(finding.remarks, "  ")
    yield from _rest(finding.rest, "  ")
    yield from _evidence(finding.evidence, "  ")
    for vote in finding.votes:
        said = f"{vote.who}: {vote.outcome}" + (f". {vote.reason}" if vote.reason else "")
        yield line("  ", marks.get(vote.outcome, mark(vote.outcome)), " ", said, wrap=True)
        yield from _remarks(vote.remarks, "    ")
        yield from _evidence(vote.evidence, "    ")


def _remarks(remarks: list[Remark], indent: str) -> Iterator[Line]:
    for remark in remarks:
        yield line(indent, (f"{remark.title}: ", "dim"), remark.text, wrap=True)


def _evidence(citations: list[Citation], indent: str) -> Iterator[Line]:
    for citation in citations:
        state: Span = ("checked ", "green") if citation.checked else ("not checked ", "yellow")
        text = "  ".join(filter(None, (citation.source, citation.quote.strip())))
        yield line(indent, state, (text, "dim"), wrap=True)
        if citation.caveat:
            yield line(indent, "  ", (citation.caveat, "yellow"))
        for title, rows in citation.briefly():
            yield line(indent, (f"  {title}: ", "dim"), (rows, "dim"))


def _rest(fields: dict[str, Any], indent: str) -> Iterator[Line]:
    for key, value in fields.items():
        yield line(indent, (f"{key}: ", "dim"), as_text(value), wrap=True)
