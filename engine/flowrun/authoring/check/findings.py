"""What a check finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from flowrun.definitions.workflows.syntax import Place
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

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)
