"""verify with `draft`: a model only words the test, and what the engine runs decides."""

import os
import shutil
import sys

import pytest

from tests.doubles.messages_api import error, result
from tests.harness import require

CALC = """LIMIT = 20


def half(n):
    return n // 2


def double(n):
    assert n >= 0
    return n * 2


def mean(numbers):
    return sum(numbers) / len(numbers)
"""
LISTS = """export function last(items, count) {
  if (count < 0) throw new RangeError('negative')
  return items.slice(-count)
}

export const first = items => items[0]
"""
FILES = {
    "calc.py": CALC,
    "lists.mjs": LISTS,
    "old.cjs": "function twice(n) {\n  return n * 2\n}\nmodule.exports = { twice }\n",
    "src/geo/__init__.py": "",
    "src/geo/units.py": "SIDES = 4\n",
    "src/geo/square.py": "from .units import SIDES\n\n\ndef around(side):\n    return side * SIDES\n",
    "test_calc.py": "import calc\n",
}
DRAFTER, EXAMINER, SKEPTIC = "You turn a claim", "You compare a claim", "You are a skeptic"


@pytest.fixture
def project(flow, any_back_end, monkeypatch):
    require(shutil.which("node"), "needs node")
    # A version manager's shim would take most of the time of each run.
    monkeypatch.setenv("PATH", os.path.dirname(sys._base_executable), prepend=os.pathsep)
    flow.repo(FILES)
    return flow


def asked(flow, role):
    return [request for request in flow.api.requests if role in request.system and not request.turn]


def verify(flow, claim, *drafts, shows=True, flags=("-a", "draft=true")):
    """The examiner agrees with everything unless told otherwise, and the skeptics abstain."""
    left = [{"test": one} if isinstance(one, str) else one for one in drafts]

    def reply(request):
        if DRAFTER in request.system:
            return result(left.pop(0) if len(left) > 1 else left[0]) if left else error(400)
        if EXAMINER in request.system:
            return error(400) if shows is None else result({"matches": shows})
        return result({"outcome": "unverified", "reason": "No idea.", "evidence": []})

    flow.api.reply = reply
    out = flow.cli("verify.js", claim, *flags)
    return out, out.result["findings"][0]


@pytest.mark.slow(but=["half(3) in calc.py", "last() refuses"])
@pytest.mark.parametrize(
    ("claim", "test", "outcome"),
    [
        ("half(4) returns 2", "assert half(4) == 2", "confirmed"),
        ("half(3) in calc.py returns 1.5", "```python\ncalc.half(3) == 1.5\n```", "rejected"),
        ("LIMIT is 25", "from calc import LIMIT\nassert LIMIT == 25, 'no'", "rejected"),
        ("half('a') raises ValueError", "assert not raises(TypeError, lambda: half('a'))", "rejected"),
        ("half(-1) raises ValueError", "assert raises(ValueError, lambda: half(-1))", "rejected"),
        ("around(2) returns 8", "assert around(2) == 8", "confirmed"),
        ("last([1, 2], 0) is empty", "assert.deepEqual(last([1, 2], 0), []);", "rejected"),
        ("last([1, 2], 0) has 5 items", "assert.equal(last([1, 2], 0).length, 5)", "rejected"),
        ("last() refuses -1", "assert.throws(() => last([1], -1), RangeError)", "confirmed"),
        ("first([7, 8]) is 8", "console.assert(first([7, 8]) === 8)", "rejected"),
        ("twice(2) is 4", "const { twice } = require('./old.cjs')\nassert(twice(2) === 4)", "confirmed"),
    ],
)
def test_one_assertion_settles_a_claim_without_skeptics(project, claim, test, outcome):
    out, finding = verify(project, claim, test, flags=("-a", "draft=true", "-a", "require=experiment"))

    assert (finding["outcome"], finding["basis"]) == (outcome, "experiment")
    ran = finding["experiment"]["result"]["outcome"]
    assert (out.code, ran) == {"confirmed": (0, "passes"), "rejected": (5, "fails")}[outcome]
    assert [request.tools for request in project.api.requests] == [["StructuredOutput"]] * 2
    assert {name: (project.workspace / name).read_text() for name in FILES} == FILES
    assert not list(project.workspace.glob("flowrun_draft*"))


@pytest.mark.slow(but=["or True"])
@pytest.mark.parametrize(
    ("claim", "test", "told"),
    [
        ("half(3) is 1.5", "assert half(3) == 1.5 or True", "checks nothing"),
        ("half(3) is 1.5", "def test_it():\n    assert half(3) == 1.5", "checks nothing"),
        ("half(3) is 1.5", "assert double(2) == 4", "checks nothing"),
        ("half(4) is 2", "assert double(2) == 5", "may be in the test"),
        ("half(4) is 2", "half(4)\nassert False", "may be in the test"),
        ("half(4) is 2", "import calculus\nassert half(4) == 2", "No module named 'calculus'"),
        ("half(4) is 2", "assert half(4) = 2", "SyntaxError"),
        ("half(4) is 2", "assert half('4') == 2", "TypeError"),
        ("double(2) is 4", "double(-1)\nassert double(2) == 4", "It crashed"),
        ("last([1], 1) is [1]", "assert(last([1], 1) === [1])", "may be in the test"),
        ("last([1], 1) is [1]", "assert.deepEqual(lats([1], 1), [1])", "lats is not defined"),
    ],
)
def test_a_test_that_shows_nothing_is_handed_back_and_never_decides(project, claim, test, told):
    out, finding = verify(project, claim, test, "")

    assert (out.code, finding["outcome"]) == (6, "unverified")
    assert told in asked(project, DRAFTER)[1].prompt
    assert (len(asked(project, EXAMINER)), len(asked(project, SKEPTIC))) == (0, 3)


@pytest.mark.slow
def test_a_mended_draft_decides(project):
    mended = "assert not raises(ZeroDivisionError, lambda: mean([]))"

    _, finding = verify(project, "mean([]) returns 0", "assert mean([]) == 0", mended)

    assert (finding["outcome"], finding["reason"]) == ("rejected", f"This test fails: {mended}")


@pytest.mark.slow
def test_the_drafter_may_name_a_control_that_the_engine_did_not_find(project):
    test = "assert not hasattr(calc, 'third')"
    control = {"line": "LIMIT = 20", "replacement": "LIMIT = third = 20"}

    _, finding = verify(project, "calc.py has no third()", test, {"test": test, **control})

    assert finding["outcome"] == "confirmed"
    assert "+LIMIT = third = 20" in finding["experiment"]["result"]["diff"]


@pytest.mark.slow(but=["[drafts0"])
@pytest.mark.parametrize(("drafts", "calls"), [(["a", "b", "c", "d"], 3), (["a"], 2), ([""], 1), ([], 1)])
def test_drafting_is_bounded(project, drafts, calls):
    out, _ = verify(project, "half(4) is 2", *drafts)

    assert (out.code, len(asked(project, DRAFTER)), len(asked(project, SKEPTIC))) == (6, calls, 3)


@pytest.mark.slow
@pytest.mark.parametrize("shows", [False, None])
def test_a_test_that_no_examiner_upholds_goes_to_the_skeptics(project, shows):
    out, _ = verify(project, "half() never rounds", "assert half(4) == 2", shows=shows)

    assert (out.code, len(asked(project, DRAFTER)), len(asked(project, SKEPTIC))) == (6, 1, 3)


def test_the_skeptics_are_asked_the_same_with_or_without_a_draft(project):
    verify(project, "half(4) is 2", flags=())
    assert asked(project, DRAFTER) == []
    verify(project, "half(4) is 2", "")

    prompts = [request.prompt for request in asked(project, SKEPTIC)]
    assert sorted(prompts[:3]) == sorted(prompts[3:])


@pytest.mark.parametrize(
    "claim", ["test_calc.py would notice a fault in half()", "main.go halves 4", "half() agrees with twice()"]
)
def test_a_claim_that_no_runner_could_test_is_not_drafted(project, claim):
    project.write("main.go", "package main\n")

    verify(project, claim, "assert half(4) == 2")

    assert (len(asked(project, DRAFTER)), len(asked(project, SKEPTIC))) == (0, 3)


@pytest.mark.slow
def test_of_a_long_file_only_the_named_code_is_shown(project):
    project.write("calc.py", CALC + "".join(f"PADDING_{n} = {n}\n" for n in range(1000)))

    _, finding = verify(project, "half(4) is 2", "assert half(4) == 2")

    [request] = asked(project, DRAFTER)
    assert (finding["outcome"], "n // 2" in request.prompt) == ("confirmed", True)
    assert len(request.system + request.prompt) < 3000


@pytest.mark.slow
def test_a_file_with_a_bom_and_crlf_gives_the_same_verdict(project):
    text = "def half(n):\n    return n // 2\n\n\nclass Box:\n    def half(n):\n        return n // 2\n"
    (project.workspace / "calc.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    _, finding = verify(project, "half(3) is 1.5", "assert half(3) == 1.5")

    assert finding["outcome"] == "rejected"


def test_without_a_sandbox_no_draft_runs(project):
    test = "open('ran', 'w')\nassert half(4) == 2"

    out, _ = verify(project, "half(4) is 2", test, flags=("-a", "draft=true", "--no-sandbox"))

    assert (out.code, (project.workspace / "ran").exists()) == (6, False)
    assert (project.workspace / "calc.py").read_text() == CALC


@pytest.mark.slow
@pytest.mark.parametrize("form", ["html", "md"])
def test_a_report_shows_the_drafted_test(project, form):
    verify(project, "half(3) is 1.5", "assert half(3) == 1.5")

    project.cli("report", "last", "--format", form, "-o", "report.out")

    assert "flowrun_draft.py" in (project.workspace / "report.out").read_text()


def test_a_claim_that_names_nothing_gets_the_source_but_no_hidden_files(flow, any_back_end):
    flow.repo({"calc.py": CALC, ".flowrun/workflows/mine.js": "return 'A-WORKFLOW'\n"})

    verify(flow, "halving 4 gives 2", "")

    [request] = asked(flow, DRAFTER)
    assert ("n // 2" in request.prompt, "A-WORKFLOW" in request.prompt) == (True, False)


def test_without_skeptics_what_the_draft_leaves_is_unverified(project):
    out, finding = verify(project, "half(4) is 2", "", flags=("-a", "draft=true", "-a", "skeptics=false"))

    assert (out.code, finding["outcome"], len(project.api.requests)) == (6, "unverified", 1)
