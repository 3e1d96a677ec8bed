"""The findings of the page, each with its calls and the number that their labels give it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from flowrun.record.state import RunState
from flowrun.views.verdicts import BASES, Finding

_NUMBERED = re.compile(r"\b[^\W\d_]+(?:[ _-]#?|#)?(\d{1,9}(?:\.\d+)*)(?!\d)")
"""A word with its number, such as `finding 3` or `claim-12`."""


def page_findings(findings: list[Finding], state: RunState) -> list[dict[str, Any]]:
    calls = [_calls(finding) for finding in findings]
    numbered = {call: _numbered(state.calls[call].label) for ids in calls for call in ids}
    users = Counter(name for ids in calls for name in {name for call in ids for name in numbered[call]})

    def name_of(finding: Finding, ids: list[int | None]) -> str | None:
        """What most of these calls are named after, unless that is a voter or also another finding."""
        voters = {name for vote in finding.votes for name in _numbered(vote.voter)}
        names = Counter(name for call in ids if call for name in numbered[call])
        return next(
            (name for name, _ in names.most_common() if users[name] == 1 and name not in voters), None
        )

    # A later phase may number it anew, as in `fix 1` of `finding 3`.
    names = [
        list(dict.fromkeys(filter(None, (name_of(one, _judging(one)), name_of(one, _later(one))))))
        for one in findings
    ]
    return [
        {
            **asdict(finding),
            "id": number,
            "key": finding.id,
            "group": finding.group,
            "standing": finding.standing,
            "names": its_names,
            "calls": ids,
            "dissent": finding.dissent,
            "borne_out": finding.basis in BASES,
        }
        for finding, number, its_names, ids in zip(findings, _numbers(names), names, calls, strict=True)
    ]


def _numbered(label: str) -> list[str]:
    return [match[0] for match in _NUMBERED.finditer(label)]


def _judging(finding: Finding) -> list[int | None]:
    tried = [remark.call for vote in finding.votes for remark in vote.remarks]
    decisive = finding.experiment.call if finding.experiment else None
    return [*(vote.call for vote in finding.votes), decisive, *tried]


def _later(finding: Finding) -> list[int | None]:
    return [remark.call for remark in finding.remarks]


def _calls(finding: Finding) -> list[int]:
    return list(dict.fromkeys(filter(None, _judging(finding) + _later(finding))))


def _numbers(names: list[list[str]]) -> Iterator[str]:
    """For addresses. A finding with no number of its own gets the first that is free."""
    wanted = [_NUMBERED.findall(own[0])[0] if own else None for own in names]
    times = Counter(wanted)
    free = (number for number in map(str, itertools.count(1)) if number not in times)
    return (number if number and times[number] == 1 else next(free) for number in wanted)
