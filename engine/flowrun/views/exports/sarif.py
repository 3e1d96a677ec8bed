"""A run's findings as SARIF 2.1.0, for code scanning."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from flowrun.core.text import printable
from flowrun.record.state import RunState
from flowrun.views import plan, tally
from flowrun.views.citations import Citation
from flowrun.views.document import RunDocument
from flowrun.views.result import SIMULATED
from flowrun.views.verdicts import CLOSED, Finding, Verdicts, read_verdicts

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULES = {
    "confirmed": "A fault that the workflow confirmed",
    "rejected": "A claim that the workflow found to be false",
    "unverified": "A finding that was neither confirmed nor rejected",
    "simulated": "A finding that a dry run invented",
}
_LEVELS = {
    **dict.fromkeys(("p0", "p1", "blocker", "critical", "high", "major", "error"), "error"),
    **dict.fromkeys(("p3", "p4", "low", "minor", "nit", "info", "note"), "note"),
}


def sarif_report(document: RunDocument) -> dict[str, Any]:
    state = document.state
    verdicts = read_verdicts(document)
    alerts = _alerts(verdicts, state) if verdicts else []
    results = [_result(finding, state) for finding in alerts if finding.path]
    rules = [
        {
            "id": f"flowrun/{name}",
            **{key: {"text": f"{about}."} for key in ("shortDescription", "fullDescription", "help")},
        }
        for name, about in _RULES.items()
        if any(result["ruleId"] == f"flowrun/{name}" for result in results)
    ]
    notices = [
        {"level": level, "message": _message(said)} for level, said in _notices(state, verdicts, alerts)
    ]
    whole = _looked_at_all(state, document.result, alerts)
    run = {
        "tool": {"driver": {"name": "flowrun", "version": state.created.version, "rules": rules}},
        "automationDetails": {"id": f"{printable(state.created.name)}/{state.created.id}"},
        "originalUriBaseIds": {"SRCROOT": {"uri": Path(state.created.workspace).as_uri().rstrip("/") + "/"}},
        "invocations": [{"executionSuccessful": whole, "toolExecutionNotifications": notices}],
        "results": results,
        "properties": {"status": state.status, "simulated": state.created.simulated}
        | (_coverage(verdicts, document.result) if verdicts else {}),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _looked_at_all(state: RunState, result: Any, alerts: list[Finding]) -> bool:
    """If not, the lack of an alert must not read as a clean bill: a code scanner would close it."""
    if state.created.simulated or state.faults:
        return False
    match result:
        # A review that lost one reviewer is still rejected for what the others found.
        case {"covered": {"complete": False}}:
            return False
    if state.status == "unverified":
        # Its findings may be undecided. Any other cause is work that was not done.
        return not state.failures and any(one.outcome == "unverified" for one in alerts)
    return state.status in ("completed", "rejected")


def _coverage(verdicts: Verdicts, result: dict[str, Any]) -> dict[str, Any]:
    # GitHub opens an alert for every result, even a suppressed one, so closed findings are no results.
    closed = [
        {"id": finding.id, "state": finding.state, "title": finding.title}
        for state in CLOSED
        for finding in verdicts.of(state)
    ]
    return {
        "subject": result["subject"] if verdicts.subject else None,
        "unseen": [asdict(one) for one in verdicts.unseen],
        "closed": closed,
    }


def _alerts(verdicts: Verdicts, state: RunState) -> list[Finding]:
    faults = state.verdict is None or verdicts.are_faults(state.verdict.outcome)
    return [*verdicts.of("confirmed" if faults else "rejected"), *verdicts.of("unverified")]


def _result(finding: Finding, state: RunState) -> dict[str, Any]:
    if state.created.simulated:
        rule, kind, level = "simulated", "informational", "none"
    elif finding.outcome == "unverified":
        rule, kind, level = "unverified", "review", "none"
    elif finding.outcome == "rejected":
        rule, kind, level = "rejected", "fail", "error"
    else:
        rule, kind, level = "confirmed", "fail", _LEVELS.get(finding.severity.lower(), "warning")
    # Only the votes that carried it: a reader skims, and must not take a lone vote for the outcome.
    reasons = [f"{vote.voter}: {vote.reason}" for vote in finding.votes if vote.outcome == finding.outcome]
    said = [f"{rule.capitalize()}: {finding.title}", *_grounds(finding), *reasons]
    artifact = _artifact(finding.path, state.created.workspace)
    region = {"region": {"startLine": finding.line}} if finding.line else {}
    identity = hashlib.sha256(f"{artifact['uri']}\n{finding.title}".encode()).hexdigest()
    return {
        "ruleId": f"flowrun/{rule}",
        "kind": kind,
        "level": level,
        "message": _message("\n\n".join(filter(None, said))),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, **region}}],
        "partialFingerprints": {"flowrun/v1": identity} | ({"flowrun/v2": finding.id} if finding.id else {}),
        "properties": {
            "id": finding.id or None,
            "state": finding.state or None,
            "outcome": finding.outcome,
            "severity": finding.severity or None,
            "basis": finding.basis or None,
            "dissent": [
                {"voter": vote.voter, "outcome": vote.outcome, "reason": vote.reason, "call": vote.call}
                for vote in finding.dissenters
            ],
            "experiment": asdict(finding.experiment) if finding.experiment else None,
            "evidence": [_citation(citation) for citation in finding.all_evidence],
        },
    }


def _grounds(finding: Finding) -> Iterator[str]:
    if finding.id:
        yield f"Id: {finding.id}" + f" ({finding.standing})" * bool(finding.standing) + "."
    if finding.basis:
        yield f"Basis: {finding.basis}."
    for vote in finding.dissenters:
        yield f"Dissent: {vote.who} {vote.outcome}. {vote.reason}".rstrip()
    yield finding.reason
    if experiment := finding.experiment:
        yield f"Experiment #{experiment.call}: $ {experiment.command}\n{experiment.reason}"
    for remark in finding.remarks:
        yield f"{remark.title.capitalize()}: {remark.text}"


def _citation(citation: Citation) -> dict[str, Any]:
    attached = {name: getattr(citation, name) for name in ("output", "caveat", "changed", "scratch")}
    return {"source": citation.source, "quote": citation.quote, "checked": citation.checked} | {
        name: text for name, text in attached.items() if text
    }


def _artifact(path: str, workspace: str) -> dict[str, str]:
    absolute = Path(os.path.normpath(os.path.join(workspace, path.replace("\\", "/"))))
    if absolute.is_relative_to(workspace):
        return {"uri": quote(absolute.relative_to(workspace).as_posix()), "uriBaseId": "SRCROOT"}
    return {"uri": absolute.as_uri()}


def _notices(state: RunState, verdicts: Verdicts | None, alerts: list[Finding]) -> Iterator[tuple[str, str]]:
    if state.created.simulated:
        yield "warning", SIMULATED
    if state.ended and state.ended.error:
        yield "error", state.ended.error
    if verdicts is None:
        yield "warning", f"The run is {state.status}, and has no result with findings."
    for cause in tally.failures(state):
        yield "error", f"{cause.who} failed: {cause.text}"
    for loss in tally.dropped(state):
        yield "error" if loss.fault else "warning", f"The script dropped {loss.who}: {loss.text}"
    # Not the script's own, which would change what released workflows report.
    yield from (("warning", one.text) for one in state.log if one.by_engine)
    if state.unreached_phases:
        yield "warning", plan.why_no_estimate(state)
    for unseen in verdicts.unseen if verdicts else ():
        yield "warning", f"No reviewer saw {unseen}"
    for finding in alerts:
        if not finding.path:
            yield "warning", f"{finding.outcome.capitalize()}, with no file: {finding.title}"


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, braces make a placeholder and `[text](url)` a link."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}
