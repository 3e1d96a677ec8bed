"""A project with a fault in it, and the scripted agents that find and test that fault."""

from tests.doubles.messages_api import result, tool
from tests.views.samples import CALC, ODD

BASE = {"calc.py": CALC.replace("//", "/"), "CHANGELOG.md": "# Changes\n", ".gitignore": "*.pyc\n"}
FAULTY = {"calc.py": CALC}
FAULT = {
    "title": "half(3) gives 1",
    "path": "calc.py",
    "line": 2,
    "category": "logic",
    "severity": "P1",
    "description": "Odd numbers are rounded down.",
    "rationale": "It divides as integers.",
    "code": "return n // 2",
}
ONE_REVIEWER = {"options": "-a dimensions=correctness"}


def reviewers(faults=(FAULT,), *, look="cat calc.py", reason="It is 1."):
    """A fault is reported by whoever is shown its line as added. Skeptics first run `look`."""

    def reply(request):
        if "You are an examiner" in request.system:
            return result({"reason": "The test shows it.", "outcome": "confirmed", "upheld": [1]})
        if "Your dimension" in request.prompt:
            return result({"findings": [one for one in faults if f"+    {one['code']}" in request.prompt]})
        if not request.turn:
            return tool("Bash", command=look)
        vote = {"outcome": "confirmed", "reason": reason, "severity": "P1", "taste": False}
        return result({**vote, "evidence": [], "experiment": ODD})

    return reply
