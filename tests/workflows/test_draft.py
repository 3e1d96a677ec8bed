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
        ("half(3) is 1.5", "def test_it():\n    assert half(3) == 1.5", "did not reach"),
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


ALONE = ("-a", "draft=true", "-a", "skeptics=false")
QUITS_PY = "import sys\n\n\ndef main():\n    sys.exit(0)\n"
QUITS_JS = "export function main() {\n  process.exit(0)\n}\n"
QUITS_LATER_JS = "export async function main() {\n  await new Promise(setImmediate)\n  process.exit(1)\n}\n"
PARSE_PY = "def parse(text):\n    return text\n"
PARSE_JS = "export function parse(text) {\n  return text\n}\n"
BROKEN_PY = "import os\n\nRATE = os.environ['NO_SUCH']\n\n\ndef tax(n):\n    return n * RATE\n"
LONG_PY = "def total(items):\n    return sum(items +\n               [0])\n"
LONG_JS = "export function total(items) {\n  return Math.max(0\n    , ...items)\n}\n"


@pytest.mark.slow(but=["ends-py"])
@pytest.mark.parametrize(
    ("files", "claim", "test"),
    [
        pytest.param({"app.py": QUITS_PY}, "main() returns 5", "assert main() == 5", id="ends-py"),
        pytest.param({"app.mjs": QUITS_JS}, "main() returns 5", "assert.equal(main(), 5)", id="ends-js"),
        pytest.param(
            {"app.py": PARSE_PY},
            "parse('') raises a ValueError that says empty",
            "try:\n    parse('')\nexcept ValueError as error:\n    assert 'empty' in str(error)",
            id="unreached-py",
        ),
        pytest.param(
            {"app.mjs": PARSE_JS},
            "parse('') throws an Error that says empty",
            "try { parse('') } catch (error) { assert(error instanceof Error && /empty/.test(error)) }",
            id="unreached-js",
        ),
        pytest.param(
            {"app.py": BROKEN_PY},
            "tax(1) applies RATE with no error",
            "assert not raises(Exception, lambda: tax(1))",
            id="not-imported-as-it-is",
        ),
        pytest.param(
            {"app.py": LONG_PY},
            "total(None) raises no error",
            "assert not raises(Exception, lambda: total)",
            id="not-imported-under-the-control-py",
        ),
        pytest.param(
            {"app.mjs": LONG_JS},
            "total(null) throws no error",
            "assert.doesNotThrow(() => total)",
            id="not-imported-under-the-control-js",
        ),
        pytest.param(
            {"new.py": PARSE_PY, "old.py": "def parse(text):\n    return 7\n"},
            "Unlike new.py, old.py has a parse() that returns 7",
            "assert parse('a') == 7",
            id="two-meanings-py",
        ),
        pytest.param(
            {"a/util.py": PARSE_PY, "b/util.py": "def parse(text):\n    return 7\n"},
            "Unlike a/util.py, b/util.py has a parse() that returns 7",
            "assert parse('a') == 7",
            id="two-modules-of-one-name",
        ),
        pytest.param(
            {"new.mjs": PARSE_JS, "was.mjs": "export const parse = () => 7\n"},
            "Unlike new.mjs, was.mjs has a parse() that returns 7",
            "assert.equal(parse('a'), 7)",
            id="two-meanings-js",
        ),
        pytest.param(
            {"new.py": BROKEN_PY, "old.py": "def tax(n):\n    return 1\n"},
            "Unlike old.py, new.py has a tax() that returns 7",
            "assert tax(1) == 7",
            id="one-of-two-not-imported",
        ),
        pytest.param(
            {"app.mjs": QUITS_LATER_JS},
            "main() resolves to 5",
            "(async () => { assert.equal(await main(), 5) })()",
            id="ends-later-js",
        ),
        pytest.param(
            {"app.mjs": PARSE_JS},
            "parse('') throws an Error that says empty",
            "import assert from 'node:assert'\ntry { parse('') } catch (e) { assert(/empty/.test(e)) }",
            id="unreached-own-assert-js",
        ),
        pytest.param(
            {"app.py": PARSE_PY},
            "parse('a') is 'a', and parse('') raises a ValueError",
            "assert parse('a') == 'a'\ntry:\n    parse('')\nexcept ValueError as error:\n    assert error",
            id="half-reached-py",
        ),
    ],
)
def test_only_an_assertion_that_ran_on_the_claims_code_decides(project, files, claim, test):
    for name, text in files.items():
        project.write(name, text)

    out, finding = verify(project, claim, test, "", flags=ALONE)

    assert (out.code, finding["outcome"]) == (6, "unverified")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "claim", "test"),
    [
        ({"app.py": QUITS_PY}, "main() exits", "assert raises(SystemExit, main)"),
        (
            {},
            "half('a') raises TypeError",
            "try:\n    half('a')\n    assert False\nexcept TypeError:\n    pass",
        ),
        ({}, "first([7]) is 7", "import assert from 'node:assert'\nassert.equal(first([7]), 7)"),
        ({"b.py": "def half(n):\n    return 0\n"}, "half(4) is 2", "assert calc.half(4) == 2"),
        ({"b.py": "from calc import half\n"}, "half(4) in b.py and calc.py is 2", "assert half(4) == 2"),
        ({"b.mjs": "export const process = n => n\n"}, "process(1) is 1", "assert.equal(process(1), 1)"),
        ({"b.py": "def b():\n    return 1\n"}, "b() is 1", "assert b() == 1"),
        ({"b.mjs": "export default function b() {\n  return 1\n}\n"}, "b() is 1", "assert.equal(b(), 1)"),
    ],
)
def test_a_sound_test_in_an_unusual_form_still_decides(project, files, claim, test):
    for name, text in files.items():
        project.write(name, text)

    assert verify(project, claim, test, "", flags=ALONE)[1]["outcome"] == "confirmed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "claim", "test"),
    [
        ("b.py", "CAP = 20\n", "CAP is 25", "assert CAP == 25"),
        ("b.mjs", "export const cap = () => 20\n", "cap() is 25", "assert.equal(cap(), 25)"),
    ],
)
def test_a_first_line_with_a_bom_and_crlf_can_be_the_control(project, name, text, claim, test):
    project.write(name, text.replace("\n", "\r\n").encode("utf-8-sig"))

    assert verify(project, claim, test, flags=ALONE)[1]["outcome"] == "rejected"


@pytest.mark.slow
def test_a_draft_changes_nothing_with_the_write_grant_and_a_resume_asks_nothing(project):
    test = "open('ran', 'w')\nassert half(3) == 1.5"
    verify(project, "half(3) is 1.5", "nonsense", test, flags=(*ALONE, "--allow", "write"))

    out, prompts = project.resume()

    assert (out.code, prompts, project.git("status", "--porcelain")) == (5, [], "")


@pytest.mark.slow
def test_a_users_copy_of_verify_drafts_too(project):
    assert project.cli("new", "mine", "--from", "verify").code == 0
    project.api.reply = lambda request: result(
        {"test": "assert half(3) == 1.5"} if DRAFTER in request.system else {"matches": True}
    )

    assert project.cli("run", "mine", "half(3) is 1.5", *ALONE).code == 5
