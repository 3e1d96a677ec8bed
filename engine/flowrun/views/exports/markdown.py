"""A run as Markdown, for a pull request."""

import re
from collections.abc import Iterator

from flowrun.core.text import printable, shorten
from flowrun.record.state import RunState
from flowrun.views import figures, plan, prose, tally
from flowrun.views.document import RunDocument
from flowrun.views.result import SIMULATED, readable
from flowrun.views.summary import notes, resume_command, spending
from flowrun.views.terminal import inert
from flowrun.views.verdicts import OUTCOMES, Citation, Finding, Verdicts, as_text, read_verdicts

# GitHub refuses a comment of more than 65,536 characters.
_ROOM = 64_000
_CAUSES_SHOWN = 20
# An underscore inside a word means nothing to Markdown. A list or a heading starts only a line.
_PUNCTUATION = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^( ?[0-9]+(?=[.)](?: |$))| ?(?=[#+=:-]))")
# What a forge would turn into a link or a notification, even when it is escaped.
_LINKED = re.compile(
    r"((?:(?:https?://|ftp://|www\.)[^\s`|<>\[\]()\\\"']+|[\w.+-]{0,64}@\w[\w./-]*|#\d+)+)", re.IGNORECASE
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown_report(document: RunDocument) -> str:
    state = document.state
    verdicts = read_verdicts(document.result)
    body = _verdicts(verdicts, state) if verdicts else _result(document)
    head = [*_heading(state), *body, *_trouble(state)]
    foot = list(_spending(state))
    room = _ROOM - sum(len(block) + 2 for block in (*head, *foot))
    votes = _votes(verdicts, room, state.created.id) if verdicts else ()
    return inert("\n\n".join((*head, *votes, *foot))) + "\n"


def text(value: str) -> str:
    """One line that shows as it is, in a paragraph or a table."""
    parts = _LINKED.split(re.sub(r"\s+", " ", printable(value)))
    escaped = "".join(
        f"`{part}`" if index % 2 else _PUNCTUATION.sub(r"\\\g<0>", part).translate(_ENTITIES)
        for index, part in enumerate(parts)
    )
    return _BLOCK_START.sub(r"\1\\", escaped)


def code(value: str) -> str:
    value = " ".join(printable(value).split())
    return text(value) if not value or re.search("[`|<]", value) else f"`{value}`"


def code_block(value: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", value)), default=0))
    return f"{fence}\n{printable(value)}\n{fence}"


def _heading(state: RunState) -> Iterator[str]:
    label = " (simulated)" if state.created.simulated else ""
    yield f"## {text(state.created.name)}: {state.status}{label}"
    if state.created.simulated:
        yield f"> {SIMULATED}"
    if state.status == "running":
        yield "> The run is still going, so this is only how far it has come."
    if verdict := state.verdict:
        yield f"**Verdict: {verdict.outcome}.** {text(verdict.reason)}".rstrip()


def _result(document: RunDocument) -> Iterator[str]:
    if document.result is not None:
        yield from ("### Result", code_block(readable(document.result)))


def _verdicts(verdicts: Verdicts, state: RunState) -> Iterator[str]:
    if summary := prose.parse(verdicts.summary, after=state.verdict.reason if state.verdict else ""):
        yield prose.Writer(text=text, code=code, block=code_block, emphasis="*").write(summary)
    for outcome in OUTCOMES:
        if findings := verdicts.of(outcome):
            columns = {
                "Severity": [text(finding.severity) for finding in findings],
                "Finding": [text(finding.title) for finding in findings],
                "Where": [code(finding.place) for finding in findings],
                "Votes": [text(finding.tally) for finding in findings],
            }
            used = {name: cells for name, cells in columns.items() if name == "Finding" or any(cells)}
            yield f"### {outcome.capitalize()} ({len(findings):,})"
            yield prose.table(list(used), zip(*used.values(), strict=True))
    if verdicts.rest:
        yield code_block(readable(verdicts.rest))


def _votes(verdicts: Verdicts, room: int, run: str) -> Iterator[str]:
    findings = [finding for outcome in OUTCOMES for finding in verdicts.of(outcome)]
    blocks = [block for finding in findings if (block := _finding(finding))]
    if not blocks:
        return
    yield "<details><summary>Votes and evidence</summary>"
    for index, block in enumerate(blocks):
        room -= len(block) + 2
        if room < 0:
            yield f"The votes on {len(blocks) - index:,} more do not fit here. See `flowrun report {run}`."
            break
        yield block
    yield "</details>"


def _finding(finding: Finding) -> str:
    items = [f"- {text(finding.reason)}"] if finding.reason else []
    items += [f"- {text(f'{key}: {as_text(value)}')}" for key, value in finding.rest.items()]
    items += [f"- {_citation(citation)}" for citation in finding.evidence]
    for vote in finding.votes:
        items.append(f"- {text(f'{vote.voter}: {vote.outcome}. {vote.reason}')}".rstrip())
        items += [f"  - {_citation(citation)}" for citation in vote.evidence]
    heading = f"**{finding.outcome.capitalize()}:** {text(finding.title)}"
    return f"{heading}\n\n" + "\n".join(items) if items else ""


def _citation(citation: Citation) -> str:
    parts = (code(shorten(part, 300)) for part in (citation.source, citation.quote) if part)
    return " ".join(("checked:" if citation.checked else "**not checked:**", *parts))


def _trouble(state: RunState) -> Iterator[str]:
    if state.ended and state.ended.error:
        yield from ("### Why it stopped", code_block(state.ended.error))
    for title, causes in (("Failed calls", tally.failures(state)), ("Refusals", tally.refusals(state))):
        if causes:
            rows = [[text(cause.who), text(shorten(cause.text, 500))] for cause in causes[:_CAUSES_SHOWN]]
            more = [["…", f"{len(causes) - len(rows):,} more causes"]] if len(causes) > len(rows) else []
            yield from (f"### {title}", prose.table(["Calls", "Cause"], rows + more))
    if command := resume_command(state):
        yield f"To go on: {code(command)}"


def _spending(state: RunState) -> Iterator[str]:
    yield "### The run"
    if state.created.simulated and (groups := plan.plan(state)):
        yield prose.table(plan.COLUMNS, [[text(cell) for cell in group.cells] for group in groups])
        yield text(f"Rough cost of a real run: {plan.total_range(groups)}. {plan.ASSUMPTIONS}")
    elif rows := [
        [text(title), tally.call_counts(calls), text(figures.money(tally.total_cost(calls)))]
        for title, calls in tally.by_phase(state, state.calls.values()).items()
        if calls
    ]:
        yield prose.table(["Phase", "Calls", "Cost"], rows)
    facts = [(f"Run {state.created.id}", spending(state)), *notes(state)]
    yield "\n".join(f"- {text(f'{name}: {said}')}" for name, said in facts)
