"""What a check finds, and how it is shown."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from flowrun.core.text import count
from flowrun.definitions.workflows.syntax import Place, shown_path
from flowrun.policy.grants import Grant

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Diagnostic:
    """An error is sure to fail if it is reached. A warning is likely a mistake."""

    place: Place
    severity: Severity
    message: str


@dataclass
class Report:
    path: Path
    loaded: bool = True
    findings: list[Diagnostic] = field(default_factory=list)
    grants: dict[Grant, Place] = field(default_factory=dict)
    """Those that the script seems to need, each with the first place that suggests it."""
    writer: Place | None = None
    """The first agent that may write, as far as the source shows."""
    hint: list[str] = field(default_factory=list)
    """What a plugin's command passes to the script."""

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def as_data(self) -> dict[str, Any]:
        findings = [
            {
                "path": str(finding.place.source.path),
                "line": finding.place.line,
                "column": finding.place.column,
                "severity": finding.severity,
                "message": finding.message,
            }
            for finding in self.findings
        ]
        return {
            "path": str(self.path),
            "findings": findings,
            "allow": [*map(str, self.grants)],
            "may_write": self.writer is not None,
            "hint": self.hint,
        }

    def as_lines(self) -> Iterator[str]:
        for finding in self.findings:
            yield f"{finding.place}  {finding.severity}: {finding.message}"
            if finding.severity == "error" and finding.place.source.data:
                yield finding.place.excerpt()
        counts = [count(self.count(kind), kind) for kind in ("error", "warning") if self.count(kind)]
        yield f"{shown_path(self.path)}: {', '.join(counts) or 'ok'}"
        yield from (f"  {line}" for line in self.hint)
        if self.grants:
            yield f"  seems to need: --allow {shlex.quote(','.join(map(str, self.grants)))}"
            yield from (f"    {grant}: {place}" for grant, place in self.grants.items())
        if self.writer and not any(grant.kind in ("write", "commit") for grant in self.grants):
            yield "  its agents may write, and would ask first. To decide now: --allow write or --read-only"
            yield f"    write: {self.writer}"
        elif self.loaded and not self.grants:
            yield "  seems to need no grants"
