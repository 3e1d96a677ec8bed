"""A pass rests on source that the engine put before an agent, and no report is dropped without a verdict."""

import json
import re

import pytest

from tests.doubles.messages_api import error, result
from tests.workflows.shop import FAULTY, TAX, Shop, is_reviewer
from tests.workflows.test_open_findings import ROUNDS, dismissed, found
from tests.workflows.test_verdicts import CALC, CLAIM, ODD, READ, cast, examines, plays, report, requests_of

pytestmark = pytest.mark.slow(but=["a_finder_that_opens_no_file", "a_file_that_no_finder"])

WHOLE = [["audit.js"], ["review.js", "-a", "dimensions=correctness"]]
each_whole = pytest.mark.parametrize("words", WHOLE, ids=["audit", "review"])


@pytest.fixture
def lazy(flow):
    """Its finders use no tool, and find nothing."""
    flow.api.reply = lambda request: result({"findings": []})
    return flow


@each_whole
def test_a_finder_that_opens_no_file_has_still_had_every_line(lazy, words):
    rows = [f"ROW_{number} = 'generated value {number}'" for number in range(1, 3000)]
    lazy.write("src/long.py", "\r\n".join(rows))
    lazy.write("src/wide.ps1", "Write-Host 'Привет'\n".encode("utf-16"))
    assert lazy.cli(*words, "src").code == 0
    prompts = [one.prompt for one in lazy.api.requests]
    numbered = dict(re.findall(r"^(\d+)\t(ROW_.*)", "\n".join(prompts), re.MULTILINE))
    assert numbered == {str(number): row for number, row in enumerate(rows, 1)}
    assert "Привет" in "".join(prompts) and max(map(len, prompts)) < 65_000


@each_whole
@pytest.mark.parametrize("cause", ["denied", "binary"])
def test_a_file_that_no_finder_can_have_is_named_and_does_not_pass(lazy, words, cause):
    rule = json.dumps({"permissions": {"deny": ["Read(b.py)"] * (cause == "denied")}})
    source = "hush\n" if cause == "denied" else b"hush\0" + bytes(range(256))
    lazy.repo({"src/a.py": "A = 1\n", "src/b.py": source, ".claude/settings.json": rule})
    out = lazy.cli(*words, "src")
    assert (out.code, "No agent saw src/b.py" in out.result["summary"]) == (6, True)
    assert not any("hush" in one.prompt for one in lazy.api.requests)
    assert lazy.cli(*words, "src", ":!src/b.py").code == 0


@each_whole
@pytest.mark.parametrize("named", ["src/*.{py,js}", "{workspace}/src"])
def test_a_hidden_file_does_not_pass_however_it_is_named(lazy, words, named):
    rule = json.dumps({"permissions": {"deny": ["Read(b.py)"]}})
    lazy.repo({"src/a.py": "A = 1\n", "src/b.py": "hush\n", ".claude/settings.json": rule})
    named = named.replace("{workspace}", str(lazy.workspace))
    out = lazy.cli(*words, named)
    assert (out.code, "No agent saw src/b.py" in out.result["summary"]) == (6, True)
    assert lazy.cli(*words, named, ":!src/b.py").code == 0


@each_whole
def test_a_hidden_file_that_would_be_skipped_for_its_name_fails_nothing(lazy, words):
    rule = json.dumps({"permissions": {"deny": ["Read(*.lock)"]}})
    lazy.repo({"src/a.py": "A = 1\n", "src/uv.lock": "hush\n", ".claude/settings.json": rule})
    assert lazy.cli(*words, "src").code == 0


@pytest.mark.parametrize("later", [False, True], ids=["in one pass", "in two"])
def test_an_audit_judges_both_of_two_reports_on_one_line(flow, later):
    flow.repo({"calc.py": CALC})
    first = [report("A false alarm"), report("A nit", line=6, code="return n + 2")]

    def auditor(request):
        is_time = ("Already reported" in request.prompt) == later
        return result({"findings": first + [report("half rounds down")] * is_time})

    def says(request):
        return "confirmed" if re.search("half rounds down|A nit", request.prompt) else "rejected"

    def refuter(request):
        grade = {"severity": "P3", "line": 6} if "A nit" in request.prompt else {"severity": "P1", "line": 2}
        return plays([READ], says(request), [{"ref": "t1"}], **grade)(request)

    cast(flow, reviewer=auditor, skeptic=refuter, examiner=lambda request: examines(says(request))(request))
    assert flow.cli("audit.js").code == 5


def test_of_two_unverified_reports_on_one_line_neither_is_lost(flow):
    shop = Shop(flow)
    real = shop.report(ROUNDS) | {"line": 3}
    for files, raised in [
        ({"tax.py": TAX}, real | {"title": "A false alarm"}),
        ({"a.py": "import tax\n"}, real),
    ]:
        shop.commit(files)
        flow.api.reply = lambda request, one=raised: (
            result({"findings": [one]}) if is_reviewer(request) else error(400)
        )
        assert shop.review().code == 6
    shop.reports()
    assert shop.review().code == 5


@pytest.mark.parametrize("trouble", ["both are lost", "one is careless"])
def test_it_takes_both_skeptics_to_put_a_new_report_under_a_dismissal(flow, trouble):
    shop = Shop(flow)
    dismissed(shop, found(shop, {"tax.py": TAX}))
    shop.faults["/ 100"] = ("Tax is a float", "tax.py", None)
    shop.commit({"caller.py": "import tax\n"})
    shop.reports(shop.report("/ 100"))
    usual, vote = flow.api.reply, {"outcome": "confirmed", "reason": "Seen.", "evidence": [{"ref": "t1"}]}

    def reply(request):
        if trouble == "both are lost" and not is_reviewer(request):
            return error(400)
        if request.turn and "Would anyone ever meet it?" in request.prompt:
            return result(vote | {"severity": "P1", "taste": False, "other": False})
        return usual(request)

    flow.api.reply = reply
    assert shop.review().code == (6 if trouble == "both are lost" else 5)


def test_a_skeptic_can_cite_a_line_that_the_change_removed(flow):
    shop = Shop(flow)
    shop.commit({"ship.py": FAULTY})
    removed = [{"path": "ship.py", "quote": "return subtotal >= 50"}]
    cast(flow, skeptic=plays([], "rejected", removed), examiner=examines("rejected"))
    assert flow.cli("verify.js", "Nothing has changed.", "-a", "base=main").code == 5


def test_the_examiner_is_told_how_little_time_a_run_had(flow):
    flow.repo({"calc.py": CALC})
    slow = ODD | {"command": "if grep -q // calc.py; then sleep 9; fi", "files": {}, "timeoutMs": 1000}
    cast(flow, skeptic=plays([], "rejected", experiment=slow), examiner=examines("unverified", upholds=False))
    flow.cli("verify.js", CLAIM)
    assert "it was stopped after 1 s" in requests_of(flow, "You are an examiner")[0].prompt


def test_the_examiner_sees_the_new_files_that_another_commit_lacks(flow):
    flow.repo({"README.md": "Halves.\n"})
    flow.write("calc.py", CALC)
    imports = {"command": "test -f calc.py", "control": {"ref": "HEAD"}}
    cast(flow, skeptic=plays([], "confirmed", experiment=imports), examiner=examines("unverified"))
    flow.cli("verify.js", CLAIM)
    assert "-def half(n):" in requests_of(flow, "You are an examiner")[0].prompt


@pytest.mark.parametrize(
    "beside", [{"path": "calc.py", "quote": "def half(n):"}, {"absent": "zzzz"}], ids=str
)
def test_a_second_source_does_not_let_a_citation_invent_an_exit_code(flow, beside):
    flow.repo({"calc.py": CALC})
    command = "grep -q 'n / 2' calc.py; head -1 calc.py"
    uses = [("Bash", {"command": command}), ("Grep", {"pattern": "zzzz"}), READ]
    forged = {"command": "grep -q 'n / 2' calc.py", "code": 0, "quote": "def half(n):", **beside}
    cast(flow, skeptic=plays(uses, "confirmed", [forged]), examiner=examines("unverified"))
    [finding] = flow.cli("verify.js", CLAIM).result["findings"]
    assert finding["votes"][0]["evidence"][0]["command"] == command


def test_a_report_in_the_words_of_a_dismissal_does_not_shelter_another_on_its_line(flow):
    shop = Shop(flow)
    dismissed(shop, found(shop, {"tax.py": TAX}))
    shop.faults["/ 100"] = ("Tax is a float", "tax.py", None)
    shop.saved.unlink()
    shop.reports(shop.report(ROUNDS), shop.report("/ 100"))
    out = shop.review()
    assert [one["title"] for one in out.result["findings"] if one["blocks"]] == ["Tax is a float"]


def test_an_audit_judges_a_graver_report_on_the_line_of_a_nit(flow):
    flow.repo({"calc.py": CALC})

    def auditor(request):
        is_later = "Already reported" in request.prompt
        return result(
            {"findings": [report("half rounds down") if is_later else report("A nit", severity="P3")]}
        )

    def refuter(request):
        severity = "P3" if "A nit" in request.prompt else "P1"
        return plays([READ], "confirmed", [{"ref": "t1"}], severity=severity, line=2)(request)

    cast(flow, reviewer=auditor, skeptic=refuter, examiner=examines("confirmed"))
    out = flow.cli("audit.js")
    assert (out.code, [one["severity"] for one in out.result["findings"]]) == (5, ["P1", "P3"])


def test_the_examiner_is_told_that_a_merged_finding_falls_only_with_all_its_reports(flow):
    flow.repo({"calc.py": CALC})
    both = [report("A false alarm"), report("half rounds down")]
    refuter = plays([READ], "rejected", [{"ref": "t1"}], severity="P1", line=2)
    cast(
        flow,
        reviewer=lambda request: result({"findings": both}),
        skeptic=refuter,
        examiner=examines("rejected"),
    )
    flow.cli("audit.js")
    assert "false only if every one" in requests_of(flow, "You are an examiner")[0].prompt
