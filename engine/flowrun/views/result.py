"""A run's result on standard output."""

from collections.abc import Iterator
from typing import Any

from flowrun.views.prose import plain
from flowrun.views.terminal import Line, Span, json_text, line, mark, stdout
from flowrun.views.verdicts import OUTCOMES, Citation, Finding, Verdicts, as_text, read_verdicts

SIMULATED = "Simulated: a dry run invented these answers. Nothing here is a real result."
# A confirmed fault is no good news, and a rejected one no bad.
_FAULT_MARKS: dict[str, Span] = {"confirmed": ("!", "red"), "rejected": ("-", "dim")}


def print_result(result: Any, *, as_json: bool, simulated: bool) -> None:
    out = stdout()
    if as_json or not out.is_terminal:
        out.json([json_text(result, indent=2)])
    elif result is not None:
        out.lines([line(), *result_lines(result, simulated=simulated)])


def result_lines(result: Any, *, simulated: bool) -> Iterator[Line]:
    if simulated:
        yield from (line((SIMULATED, "yellow"), wrap=True), line())
    if verdicts := read_verdicts(result):
        yield from _verdicts(verdicts)
    else:
        yield line(readable(result))


def readable(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value, indent=2)


def _verdicts(verdicts: Verdicts) -> Iterator[Line]:
    marks = _FAULT_MARKS if verdicts.are_faults(None) else {}
    for outcome in OUTCOMES:
        if findings := verdicts.of(outcome):
            yield line((f"{outcome.capitalize()} ({len(findings):,})", marks.get(outcome, mark(outcome))[1]))
            for finding in findings:
                yield from _finding(finding, marks)
            yield line()
    yield from _rest(verdicts.rest, "")
    # Last, so that it is still in sight when the findings have scrolled by.
    yield line(plain(verdicts.summary) or verdicts.tally, wrap=True)


def _finding(finding: Finding, marks: dict[str, Span]) -> Iterator[Line]:
    severity = f"[{finding.severity}] " if finding.severity else ""
    sign = marks.get(finding.outcome, mark(finding.outcome))
    yield line(sign, " ", (severity + finding.title, "bold"), wrap=True)
    if finding.place:
        yield line("  ", (finding.place, "cyan"))
    if finding.reason:
        yield line("  ", finding.reason, wrap=True)
    yield from _rest(finding.rest, "  ")
    yield from _evidence(finding.evidence, "  ")
    for vote in finding.votes:
        said = f"{vote.voter}: {vote.outcome}" + (f". {vote.reason}" if vote.reason else "")
        yield line("  ", marks.get(vote.outcome, mark(vote.outcome)), " ", said, wrap=True)
        yield from _evidence(vote.evidence, "    ")


def _evidence(citations: list[Citation], indent: str) -> Iterator[Line]:
    for citation in citations:
        state: Span = ("checked ", "green") if citation.checked else ("not checked ", "yellow")
        text = "  ".join(filter(None, (citation.source, citation.quote.strip())))
        yield line(indent, state, (text, "dim"), wrap=True)


def _rest(fields: dict[str, Any], indent: str) -> Iterator[Line]:
    for key, value in fields.items():
        yield line(indent, (f"{key}: ", "dim"), as_text(value), wrap=True)
