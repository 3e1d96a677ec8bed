"""A run as a review of a pull request, in the JSON that GitHub's API takes."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from flowrun.core.text import count, shorten
from flowrun.record.state import RunState
from flowrun.views import tally
from flowrun.views.backing import as_text
from flowrun.views.document import RunDocument
from flowrun.views.exports import markdown
from flowrun.views.exports.escaping import code, code_block, text
from flowrun.views.exports.grounds import Room, experiment_choices
from flowrun.views.result import readable
from flowrun.views.summary import spending
from flowrun.views.terminal import inert
from flowrun.views.verdicts import CLOSED, Finding, Verdicts

# GitHub takes 65,536 characters. The Action keeps the run's result in what the body leaves of them.
_BODY_ROOM, _COMMENT_ROOM = 20_000, 60_000
_UNSEEN_SHOWN, _CAUSES_SHOWN, _WARNINGS_SHOWN, _LONGEST_REMARK = 10, 3, 5, 1000


def bad_news(verdicts: Verdicts, state: RunState) -> list[Finding]:
    faults = verdicts.are_faults(state.verdict.outcome if state.verdict else None)
    return verdicts.of("confirmed" if faults else "rejected")


def github_review(
    document: RunDocument, verdicts: Verdicts | None, in_diff: Mapping[tuple[str, int], str]
) -> dict[str, Any]:
    """`in_diff` has the places that may have a comment, each with the path that GitHub knows its file by."""
    comments, elsewhere = [], []
    for finding in bad_news(verdicts, document.state) if verdicts else ():
        if path := in_diff.get((finding.path, finding.line or 0)):
            # The Action knows its comments by this first line, which no model's text can precede.
            marker = [f"<!-- flowrun finding {finding.id} -->"] * finding.id.isalnum()
            body = _joined([*marker, *_details(finding, document, Room(_COMMENT_ROOM))])
            comments.append({"path": path, "line": finding.line, "side": "RIGHT", "body": body})
        else:
            elsewhere.append(finding)
    commit = verdicts.subject.commit if verdicts and verdicts.subject else ""
    return {
        **({"commit_id": commit} if commit else {}),
        "event": "COMMENT",
        "body": _body(document, verdicts, elsewhere),
        "comments": comments,
    }


def _joined(blocks: list[str]) -> str:
    return inert("\n\n".join(filter(None, blocks)))


def _body(document: RunDocument, verdicts: Verdicts | None, elsewhere: list[Finding]) -> str:
    state, room = document.state, Room(_BODY_ROOM - 200)
    spent = room.take(text(f"Run {state.created.id}: {spending(state)}"))
    blocks = [room.take(block) for block in (*markdown.heading(state, verdicts), *_trouble(state))]
    warnings = room.take("\n\n".join(markdown.warnings_list(state, _WARNINGS_SHOWN)))
    if verdicts:
        bad = bad_news(verdicts, state)
        # What fails the run gets its room first.
        tables = [_table(room, findings) for findings in (bad, verdicts.of("unverified")) if findings]
        tables += [room.take("\n\n".join(markdown.unseen_table(verdicts, _UNSEEN_SHOWN)))]
        summary = room.take(markdown.summary_text(verdicts, state))
        tables += [_table(room, findings) for findings in map(verdicts.of, CLOSED) if findings]
        blocks += [summary, *tables]
        for finding in (*elsewhere, *verdicts.of("unverified")):
            if rule := room.take("---"):
                details = _details(finding, document, room)
                blocks += [rule, *details] if any(details) else []
    elif document.result is not None:
        blocks.append(room.take(code_block(readable(document.result))))
    cut = f"There is no room here for all of it. See {code(f'flowrun report {state.created.id}')}."
    return _joined([*blocks, warnings, cut * room.is_short, spent])


def _trouble(state: RunState) -> Iterator[str]:
    if state.ended and state.ended.error:
        yield code_block(shorten(state.ended.error, 3000))
    for cause in tally.failures(state)[:_CAUSES_SHOWN]:
        yield text(f"{count(len(cause.calls), 'call')} failed: {shorten(cause.text, 300)}")
    for loss in tally.dropped(state)[:_CAUSES_SHOWN]:
        yield text(f"The script dropped {shorten(loss.who, 200)}: {shorten(loss.text, 300)}")


def _table(room: Room, findings: list[Finding]) -> str:
    title = f"### {findings[0].group.capitalize()} ({len(findings):,})"
    sizes = (len(findings) >> times for times in range(len(findings).bit_length()))
    tables = [f"{title}\n\n{markdown.findings_table(findings[:size])}" for size in sizes]
    return room.take(*tables, title)


def _details(finding: Finding, document: RunDocument, room: Room) -> list[str]:
    label = "Simulated" if document.state.created.simulated else finding.outcome.capitalize()
    title = room.take(f"**{text(f'{label} {finding.severity}'.strip())}:** {_short(finding.title)}")
    if not title:
        return []
    # A comment outlives the push that it was made for, so it does not call its finding new.
    blocks = {True: "Fails the run", False: "Does not fail the run", None: ""}[finding.blocks]
    basis = finding.basis and f"Basis: {text(finding.basis)}"
    facts = (code(finding.place), finding.id and f"Id: {code(finding.id)}", basis, blocks)
    reason = finding.reason or next(
        (one.reason for one in finding.votes if one.outcome == finding.outcome), ""
    )
    said = [as_text(finding.rest.get("description")), reason]
    said += [f"Dissent: {vote.voter} {vote.outcome}. {vote.reason}" for vote in finding.dissenters]
    shown = [title, *map(room.take, (" · ".join(filter(None, facts)), *map(_short, said)))]
    dismissal = room.take(_dismissal(finding, document.result))
    if experiment := finding.experiment:
        shown.append(room.take(*experiment_choices(experiment, document.state.created.id)))
    return [*shown, dismissal]


def _short(said: str) -> str:
    return text(shorten(said, _LONGEST_REMARK))


def _dismissal(finding: Finding, result: Any) -> str:
    """The line that `flowrun dismiss` would write, for a reader who does not have the run."""
    match result:
        case {"covered": {"places": {finding.id: dict(place)}}}:
            about = {key: getattr(finding, key) for key in ("id", "path", "title", "severity")}
            # Escaped as JSON, it passes through all that would otherwise respell it.
            line = json.dumps(about | {"why": "SAY WHY"} | place).replace("##", "#\\u0023")
        case _:
            return ""
    how = "Say why in this line, add it to `.flowrun/dismissed.jsonl`, and merge that into the base branch."
    return _joined(["<details><summary>Dismiss it</summary>", how, code_block(line, "json"), "</details>"])
