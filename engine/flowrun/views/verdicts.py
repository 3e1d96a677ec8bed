"""Reads a result as verdicts, if it has that form or one near it. What does not fit is kept as `rest`."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, get_args

from flowrun.core.data import Verdict

OUTCOMES = get_args(Verdict)


@dataclass(frozen=True)
class Citation:
    source: str
    quote: str
    checked: bool


@dataclass
class Vote:
    voter: str
    outcome: str
    reason: str
    evidence: list[Citation]
    rest: dict[str, Any]


@dataclass
class Finding:
    title: str
    outcome: str
    """One of OUTCOMES. Anything else that a script wrote counts as unverified."""
    severity: str
    path: str
    line: int | None
    reason: str
    votes: list[Vote]
    evidence: list[Citation]
    """Without the citations that its votes already show."""
    rest: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path

    @property
    def tally(self) -> str:
        votes = Counter(vote.outcome for vote in self.votes)
        return ", ".join(f"{number} {outcome}" for outcome, number in votes.most_common())

    @property
    def all_evidence(self) -> list[Citation]:
        return list(dict.fromkeys([*self.evidence, *(one for vote in self.votes for one in vote.evidence)]))


@dataclass
class Verdicts:
    summary: str
    findings: list[Finding]
    rest: dict[str, Any]

    def of(self, outcome: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome == outcome]

    def are_faults(self, verdict: str | None) -> bool:
        """A fault is bad news when it is confirmed, and a claim when it is rejected.

        Faults have a severity, or belong to a run whose `verdict` goes against them.
        """
        against = verdict is not None and not self.of("rejected" if verdict == "rejected" else "confirmed")
        return against or any(finding.severity for finding in self.findings)

    @property
    def tally(self) -> str:
        return ", ".join(f"{len(self.of(outcome)):,} {outcome}" for outcome in OUTCOMES)


def read_verdicts(result: Any) -> Verdicts | None:
    if not isinstance(result, dict) or not isinstance(items := result.get("findings"), list):
        return None
    if not all(isinstance(item, dict) and ("title" in item or "claim" in item) for item in items):
        return None
    judged = any(as_text(item.get("outcome")).lower() in OUTCOMES for item in items)
    if not (judged if items else isinstance(result.get("summary"), str)):
        return None
    rest = {key: value for key, value in result.items() if key != "findings"}
    return Verdicts(_take(rest, "summary"), [_finding(dict(item)) for item in items], _filled(rest))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _finding(fields: dict[str, Any]) -> Finding:
    outcome = as_text(fields.get("outcome")).lower()
    if outcome in OUTCOMES:
        del fields["outcome"]
    votes = [_vote(vote, number) for number, vote in enumerate(_take_list(fields, "votes"), 1)]
    cited = [citation for vote in votes for citation in vote.evidence]
    number = as_text(fields.get("line"))
    located = bool(fields.get("path") or fields.get("file")) and number.isdecimal() and 0 < len(number) < 10
    return Finding(
        title=_take(fields, "title", "claim"),
        outcome=outcome if outcome in OUTCOMES else "unverified",
        severity=_take(fields, "severity"),
        path=_take(fields, "path", "file"),
        line=(int(fields.pop("line")) or None) if located else None,
        reason=_take(fields, "reason"),
        votes=votes,
        evidence=[citation for citation in _evidence(fields) if citation not in cited],
        rest=_filled(fields),
    )


def _vote(given: Any, number: int) -> Vote:
    fields = dict(given) if isinstance(given, dict) else {"reason": given}
    outcome = _take(fields, "outcome", "verdict", "vote") or "unverified"
    return Vote(
        voter=_take(fields, "voter", "label", "name") or f"vote {number}",
        outcome=outcome.lower() if outcome.lower() in OUTCOMES else outcome,
        reason=_take(fields, "reason", "reasoning"),
        evidence=_evidence(fields),
        rest=_filled(fields),
    )


def _evidence(fields: dict[str, Any]) -> list[Citation]:
    return [_citation(item) for item in _take_list(fields, "evidence")]


def _citation(given: Any) -> Citation:
    if not isinstance(given, dict):
        return Citation("", as_text(given), checked=False)
    text = {key: as_text(value) for key, value in given.items() if value not in (None, "")}
    sources = [
        ":".join(text[key] for key in ("path", "line") if key in text) if "path" in text else "",
        f"$ {text['command']}" if "command" in text else "",
        f"(exit {text['code']})" if "code" in text else "",
        text.get("url", ""),
        f"nothing found for {text['absent']}" if "absent" in text else "",
        f"screenshot of {text['screenshot']}" if "screenshot" in text else "",
    ]
    source = " ".join(filter(None, sources))
    return Citation(source, text.get("quote", "" if source else as_text(given)), given.get("checked") is True)


def _take(fields: dict[str, Any], *names: str) -> str:
    return next((as_text(fields.pop(name)) for name in names if name in fields), "")


def _take_list(fields: dict[str, Any], name: str) -> list[Any]:
    return list(fields.pop(name)) if isinstance(fields.get(name), list) else []


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
