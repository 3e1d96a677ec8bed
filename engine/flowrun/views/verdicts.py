"""Reads a result as verdicts, if it has that form or one near it. What does not fit is kept as `rest`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from flowrun.core.data import Verdict
from flowrun.record.state import CallState
from flowrun.views.backing import Backing, as_text
from flowrun.views.citations import Citation, read_citation
from flowrun.views.document import RunDocument
from flowrun.views.experiments import RecordedExperiment, recorded_experiment
from flowrun.views.subject import ResultSubject, UnseenFile, read_subject, read_unseen

OUTCOMES = get_args(Verdict)
CLOSED = ("fixed", "dismissed")
"""The states of a finding that needs no attention, whatever its outcome."""
GROUPS = (*OUTCOMES, *CLOSED)
_STATES = ("new", "open", *CLOSED)
BASES = ("check", "experiment", "reading")
_NOT_ON_RECORD = "not on record"


@dataclass(frozen=True)
class Remark:
    """One more thing to know of a finding or a vote, such as the examiner's word."""

    name: str
    text: str
    call: int | None = None

    @property
    def title(self) -> str:
        return _numbered(self.name, self.call)


@dataclass
class Vote:
    voter: str
    outcome: str
    reason: str
    call: int | None
    remarks: list[Remark]
    evidence: list[Citation]
    rest: dict[str, Any]

    @property
    def who(self) -> str:
        return _numbered(self.voter, self.call)


@dataclass
class Finding:
    id: str
    state: str
    """Both are empty unless its workflow follows findings from run to run."""
    blocks: bool | None
    """Whether it fails the run, if its workflow says."""
    why: str
    """Why it was dismissed."""
    title: str
    outcome: str
    """One of OUTCOMES. Anything else that a script wrote counts as unverified."""
    severity: str
    path: str
    line: int | None
    reason: str
    basis: str
    """One of BASES, or empty. An experiment that the record does not bear out has the cause added."""
    experiment: RecordedExperiment | None
    fix: str
    """Its status."""
    remarks: list[Remark]
    votes: list[Vote]
    evidence: list[Citation]
    """Without the citations that its votes already show."""
    rest: dict[str, Any]

    @property
    def group(self) -> str:
        """One of GROUPS."""
        return self.state if self.state in CLOSED else self.outcome

    @property
    def standing(self) -> str:
        """Such as `new, fails the run`. A report that was rejected is neither new nor open."""
        if self.group == "rejected":
            return ""
        return ", ".join(filter(None, (self.state, "fails the run" * bool(self.blocks))))

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path

    @property
    def tally(self) -> str:
        votes = Counter(vote.outcome for vote in self.votes)
        return ", ".join(f"{number} {outcome}" for outcome, number in votes.most_common())

    @property
    def dissenters(self) -> list[Vote]:
        current = [vote for vote in self.votes if vote.rest.get("earlier") is not True]
        against = [vote for vote in current if vote.outcome in {"confirmed", "rejected"} - {self.outcome}]
        # Votes that agree, but were not enough, are no dispute.
        if self.outcome == "unverified" and len({vote.outcome for vote in against}) < 2:
            return []
        return against

    @property
    def dissent(self) -> str:
        return ", ".join(f"{vote.who} {vote.outcome}" for vote in self.dissenters)

    @property
    def all_evidence(self) -> list[Citation]:
        return list(dict.fromkeys([*self.evidence, *(one for vote in self.votes for one in vote.evidence)]))


@dataclass
class Verdicts:
    summary: str
    findings: list[Finding]
    subject: ResultSubject | None
    unseen: list[UnseenFile]
    suite: Vote | None
    """What the project's tests said of the workflow's own fixes."""
    rest: dict[str, Any]

    def of(self, group: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.group == group]

    def are_faults(self, verdict: str | None) -> bool:
        """A fault is bad news when it is confirmed, and a claim when it is rejected.

        Faults have a severity, or belong to a run whose `verdict` goes against them.
        """
        against = verdict is not None and not self.of("rejected" if verdict == "rejected" else "confirmed")
        return against or any(finding.severity or finding.state for finding in self.findings)

    @property
    def tally(self) -> str:
        groups = [*OUTCOMES, *filter(self.of, CLOSED)]
        return ", ".join(f"{len(self.of(group)):,} {group}" for group in groups)


def read_verdicts(document: RunDocument) -> Verdicts | None:
    result = document.result
    if not isinstance(result, dict) or not isinstance(items := result.get("findings"), list):
        return None
    if not all(isinstance(item, dict) and ("title" in item or "claim" in item) for item in items):
        return None
    judged = any(as_text(item.get("outcome")).lower() in OUTCOMES for item in items)
    if not (judged if items else isinstance(result.get("summary"), str)):
        return None
    subject, unseen, reader = read_subject(result), read_unseen(result), _Reader(document)
    taken = {"findings": True, "subject": subject, "unseen": unseen, "covered": subject}
    rest = {key: value for key, value in result.items() if not taken.get(key)}
    suite = _take_object(rest, "suite", having="voter")
    return Verdicts(
        summary=_take(rest, "summary"),
        findings=[reader.finding(dict(item)) for item in items],
        subject=subject,
        unseen=unseen,
        suite=reader.vote(suite, 1) if suite else None,
        rest=_filled(rest),
    )


class _Reader:
    """Each method takes what it reads out of the fields that it is given."""

    def __init__(self, document: RunDocument) -> None:
        self._document = document
        self._backing = Backing(document)

    def finding(self, fields: dict[str, Any]) -> Finding:
        outcome = as_text(fields.get("outcome")).lower()
        if outcome in OUTCOMES:
            del fields["outcome"]
        votes = [self.vote(vote, number) for number, vote in enumerate(_take_list(fields, "votes"), 1)]
        cited = [citation for vote in votes for citation in vote.evidence]
        number = as_text(fields.get("line"))
        located = (
            bool(fields.get("path") or fields.get("file")) and number.isdecimal() and 0 < len(number) < 10
        )
        basis = fields.pop("basis") if fields.get("basis") in BASES else ""
        claimed = _take_object(fields, "experiment", having=None if basis == "experiment" else "call")
        experiment = self._experiment(claimed.get("call"))
        if basis == "experiment" and (experiment is None or experiment.outcome == "inconclusive"):
            basis += f" ({experiment.outcome if experiment else _NOT_ON_RECORD})"
        lacking = claimed and not experiment and _NOT_ON_RECORD not in basis
        fix = _take_object(fields, "fix", having="status")
        # Either key alone is the workflow's own, and stays.
        followed = fields.get("state") in _STATES and isinstance(fields.get("id"), str)
        state = fields.pop("state") if followed else ""
        why = _take(fields, "why") if state == "dismissed" else ""
        return Finding(
            id=fields.pop("id") if followed else "",
            state=state,
            why=why,
            blocks=fields.pop("blocks") if followed and isinstance(fields.get("blocks"), bool) else None,
            title=_take(fields, "title", "claim"),
            outcome=outcome if outcome in OUTCOMES else "unverified",
            severity=_take(fields, "severity"),
            path=_take(fields, "path", "file"),
            line=(int(fields.pop("line")) or None) if located else None,
            reason=_take(fields, "reason"),
            basis=basis,
            experiment=experiment,
            fix=as_text(fix.get("status")),
            remarks=[
                *([Remark("dismissed because", why)] if why else []),
                *([Remark("experiment", _NOT_ON_RECORD)] if lacking else []),
                *self._examiner(fields),
                *self._fix(fix),
                *_also(fields),
            ],
            votes=votes,
            evidence=[citation for citation in self._evidence(fields) if citation not in cited],
            rest=_filled(fields),
        )

    def vote(self, given: Any, number: int) -> Vote:
        fields = dict(given) if isinstance(given, dict) else {"reason": given}
        outcome = _take(fields, "outcome", "verdict", "vote") or "unverified"
        tried = _take_object(fields, "experiment", having="call")
        return Vote(
            voter=_take(fields, "voter", "label", "name") or f"vote {number}",
            outcome=outcome.lower() if outcome.lower() in OUTCOMES else outcome,
            reason=_take(fields, "reason", "reasoning"),
            call=self._take_call(fields),
            remarks=[self._tried(tried["call"])] if tried else [],
            evidence=self._evidence(fields),
            rest=_filled(fields),
        )

    def _evidence(self, fields: dict[str, Any]) -> list[Citation]:
        return [read_citation(item, self._backing) for item in _take_list(fields, "evidence")]

    def _examiner(self, fields: dict[str, Any]) -> Iterator[Remark]:
        if said := _take_object(fields, "examiner", having="outcome"):
            call = self._take_call(said)
            yield Remark("examiner", _sentences(_take(said, "outcome"), _take(said, "reason")), call)
            yield from _others("examiner", said)

    def _fix(self, fix: dict[str, Any]) -> Iterator[Remark]:
        if not fix:
            return
        yield Remark("fix", _sentences(_take(fix, "status"), _take(fix, "reason")))
        if files := _take_list(fix, "files"):
            yield Remark("files of the fix", ", ".join(map(as_text, files)))
        for when in ("before", "after"):
            if (number := fix.pop(when, None)) is not None:
                yield self._rerun(f"{when} the fix", number)
        yield from _others("fix", fix)

    def _tried(self, number: Any) -> Remark:
        if experiment := self._experiment(number):
            return Remark("experiment", _sentences(experiment.outcome, experiment.reason), experiment.call)
        return self._unfinished("experiment", number)

    def _rerun(self, name: str, number: Any) -> Remark:
        """Only the code as it is matters here: a fix leaves the control nothing to mend."""
        if experiment := self._experiment(number):
            ending = experiment.arms[0].ending if experiment.arms else experiment.reason
            return Remark(name, ending, experiment.call)
        return self._unfinished(name, number)

    def _unfinished(self, name: str, number: Any) -> Remark:
        call = self._call(number)
        if call and call.kind == "experiment" and call.error is not None:
            return Remark(name, f"could not run: {call.error}", call.id)
        return Remark(name, _NOT_ON_RECORD)

    def _experiment(self, number: Any) -> RecordedExperiment | None:
        return recorded_experiment(self._document, self._call(number))

    def _call(self, number: Any) -> CallState | None:
        return self._document.state.calls.get(number) if type(number) is int else None

    def _take_call(self, fields: dict[str, Any]) -> int | None:
        return fields.pop("call") if self._call(fields.get("call")) else None


def _also(fields: dict[str, Any]) -> Iterator[Remark]:
    reports = fields.get("also")
    if isinstance(reports, list) and all(isinstance(one, dict) and "title" in one for one in reports):
        for one in fields.pop("also"):
            yield Remark(
                "also reported as", _sentences(as_text(one["title"]), as_text(one.get("description")))
            )


def _others(owner: str, fields: dict[str, Any]) -> Iterator[Remark]:
    return (Remark(f"{key} of the {owner}", as_text(value)) for key, value in _filled(fields).items())


def _sentences(first: str, second: str) -> str:
    return f"{first.removesuffix('.')}. {second}" if first and second else first or second


def _numbered(name: str, call: int | None) -> str:
    return name if call is None else f"{name} #{call}"


def _take(fields: dict[str, Any], *names: str) -> str:
    return next((as_text(fields.pop(name)) for name in names if name in fields), "")


def _take_list(fields: dict[str, Any], name: str) -> list[Any]:
    return list(fields.pop(name)) if isinstance(fields.get(name), list) else []


def _take_object(fields: dict[str, Any], name: str, *, having: str | None) -> dict[str, Any]:
    """One that lacks the key `having` is a user's own, and stays."""
    value = fields.get(name)
    return dict(fields.pop(name)) if isinstance(value, dict) and (not having or having in value) else {}


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
