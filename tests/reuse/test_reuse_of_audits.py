"""What the bundled audit pays for with --reuse, with a scripted model that reads, searches and runs."""

import re
from collections import Counter

import pytest

from tests.doubles.messages_api import result, tool
from tests.workflows.test_verdicts import examines

pytestmark = pytest.mark.usefixtures("any_back_end")

NAMES = [f"m{number:02}" for number in range(12)]
FAULTY = "m03"
FAULT = {"title": "It adds", "line": 2, "category": "logic", "severity": "P1", "code": "return n + 2"}
# As a test runner does, it never prints the same twice.
EXPERIMENT = {
    "command": f"echo took $RANDOM$RANDOM; grep -q 'n . 2 ' {FAULTY}.py",
    "control": {"edits": [{"path": f"{FAULTY}.py", "old": "n + 2", "new": "n * 2 "}]},
}


def source(name):
    return f"def {name}(n):\n    return n {'+' if name == FAULTY else '*'} 2\n"


def who(request):
    if "You are an examiner" in request.system:
        return "examiner"
    return "refuter" if "You are a skeptic" in request.system else re.search(r"m\d\d", request.prompt)[0]


def model(request):
    if (name := who(request)) == "examiner":
        return examines("confirmed")(request)
    if name == "refuter":
        cited = [{"path": f"{FAULTY}.py", "line": 2, "quote": FAULT["code"]}]
        verdict = {
            "outcome": "confirmed",
            "reason": "It adds.",
            "line": 2,
            "severity": "P1",
            "evidence": cited,
        }
        turns = [tool("Read", file_path=f"{FAULTY}.py"), tool("Experiment", **EXPERIMENT)]
        return [*turns, result(verdict | {"experiment": EXPERIMENT})][request.turn]
    is_new = name == FAULTY and "Already reported" not in request.prompt
    turns = [
        tool("Read", file_path=f"{name}.py"),
        tool("Grep", pattern=f"import {name}"),
        # Whether or not it has a shell, since small models call tools that they were not offered.
        *[tool("Bash", command=f"wc -l {name}.py")] * (int(name[1:]) % 3 == 0),
        result({"findings": [FAULT | {"description": "It should double.", "rationale": "Read."}] * is_new}),
    ]
    return turns[request.turn]


@pytest.fixture
def audit(flow):
    flow.repo({f"{name}.py": source(name) for name in NAMES})
    flow.api.reply = model

    def run(*words):
        """Gives the number of requests for each file's auditors, for refuters and for examiners."""
        before = len(flow.api.requests)
        out = flow.cli("audit.js", *words)
        assert (out.code, out.result["funnel"]["confirmed"]) == (5, 1), out.stderr
        return Counter(map(who, flow.api.requests[before:]))

    return run


def test_a_nightly_audit_pays_for_the_files_that_changed_and_for_its_findings(flow, audit):
    first = audit()
    assert first.total() == 84
    flow.write("m06.py", source("m06") + "# More\n")
    flow.git("commit", "-qam", "Change one")
    assert audit("--reuse", "last") == {name: first[name] for name in ("m06", "refuter", "examiner")}
    flow.write("m13.py", source("m13"))
    assert audit("--reuse", "last").keys() == {"m13", "refuter", "examiner"}


@pytest.mark.slow
def test_an_audit_of_one_file_and_then_of_all_pays_again_only_to_examine_new_output(audit):
    audit(f"{FAULTY}.py")
    assert audit("--reuse", "last").keys() == {*NAMES, "examiner"} - {FAULTY}
