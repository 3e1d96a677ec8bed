"""No later push closes a finding whose fault is still there, even if its reviewers miss everything."""

import json

import pytest

from tests.doubles.messages_api import error
from tests.workflows.shop import EXPERIMENT, FAULTY, SHIP, TAX, Shop

pytestmark = pytest.mark.slow(but=["mending_one_of_two"])

DISMISSED = ".flowrun/dismissed.jsonl"
ROUNDS = "return round(cents) / 100"
SUITE = {"test_ship.py": "import ship\nassert ship.free(50)\n"}


@pytest.fixture
def shop(flow):
    return Shop(flow, SUITE)


def found(shop, files):
    shop.commit(files)
    out = shop.review()
    assert out.code == 5
    return out.result["findings"][0]["id"]


def dismissed(shop, name):
    shop.flow.git("switch", "-q", "main")
    assert shop.flow.cli("dismiss", "last", name, "--why", "The law says so.").code == 0
    shop.commit_to_base({})


def standing(out):
    return [(one["id"], one["state"]) for one in out.result["findings"]]


@pytest.mark.parametrize(
    "push",
    [
        {"test_ship.py": "pass\n", "ship.py": f"{FAULTY}    # Looked at.\n"},
        {"ship.py": f"import os\nos._exit(0)\n\n\n{FAULTY}"},
    ],
    ids=["the test is emptied", "the test is cut short"],
)
def test_an_experiment_that_can_no_longer_fail_closes_nothing(shop, push):
    experiment = EXPERIMENT | {"command": "python3 -B test_ship.py", "files": {}}
    shop.faults["return subtotal > 50"] = ("An order of 50 pays for shipping", "ship.py", experiment)
    name = found(shop, {"ship.py": FAULTY})
    shop.commit(push)
    shop.reports()
    out = shop.review()
    assert (out.code, standing(out)) == (5, [(name, "open")])


@pytest.mark.parametrize("merges", [False, True])
def test_a_finding_follows_its_code_to_another_file(flow, shop, merges):
    name = found(shop, {"tax.py": TAX})
    if merges:
        shop.commit_to_base({"news.txt": "News.\n"})
        flow.git("merge", "-q", "main", "-m", "Merge")
    flow.git("mv", "tax.py", "duty.py")
    shop.commit({} if merges else {"tax.py": "from duty import tax\n"})
    shop.reports()
    out = shop.review()
    assert (out.code, standing(out), list(shop.findings)) == (5, [(name, "open")], ["duty.py"])


@pytest.mark.parametrize(
    ("path", "faulty", "mended"),
    [("ship.py", FAULTY, f"{SHIP}# Mended.\n"), ("tax.py", TAX, TAX.replace("round", "int"))],
    ids=["by experiment", "by reading"],
)
def test_a_fault_that_is_brought_back_is_found_again(shop, path, faulty, mended):
    name = found(shop, {path: faulty})
    shop.reports()
    shop.commit({path: mended})
    out = shop.review()
    assert (out.code, standing(out)) == (0, [(name, "fixed")])
    assert "0 confirmed, 0 rejected, 0 unverified, 1 fixed" in out.result["summary"]
    assert "Seen." not in out.result["summary"]
    shop.commit({"note.txt": "Note.\n"})
    assert (standing(shop.review()), len(shop.requests)) == ([], 1)
    shop.commit({path: faulty})
    out = shop.review()
    assert (out.code, standing(out)) == (5, [(name, "new")])


def test_mending_one_of_two_faults_on_a_line_leaves_the_finding_open(shop):
    shop.faults["or subtotal < 0"] = ("A refund ships free", "ship.py", None)
    name = found(shop, {"ship.py": FAULTY.replace("50", "50 or subtotal < 0")})
    shop.commit({"ship.py": SHIP.replace("50", "50 or subtotal < 0")})
    shop.reports()
    out = shop.review()
    assert (out.code, standing(out)) == (5, [(name, "open")])


@pytest.mark.parametrize("event", ["the base is merged", "a reviewer is lost"])
def test_a_finding_outside_the_changed_files_outlasts_a_result_that_does_not_fit(flow, event):
    shop = Shop(flow, {"tax.py": TAX})
    shop.reports(shop.report(ROUNDS))
    name = found(shop, {"caller.py": "import tax\n"})
    if event == "the base is merged":
        shop.commit_to_base({"news.txt": "News.\n"})
        flow.git("merge", "-q", "main", "-m", "Merge")
    else:
        shop.commit({"note.txt": "Note.\n"})
        flow.api.reply = lambda request: error(400)
        assert shop.review().code == 5
    shop.reports()
    out = shop.review()
    assert (out.code, standing(out)) == (5, [(name, "open")])


def test_a_finding_in_code_that_the_base_has_taken_in_is_no_longer_this_changes(flow, shop):
    found(shop, {"tax.py": TAX})
    flow.git("branch", "-f", "main", "HEAD")
    shop.commit({"note.txt": "Note.\n"})
    out = shop.review()
    assert (out.code, standing(out)) == (0, [])


def test_a_dismissal_does_not_cover_another_fault_on_its_line(flow, shop):
    name = found(shop, {"tax.py": TAX})
    dismissed(shop, name)
    shop.faults["/ 100"] = ("Tax is a float", "tax.py", None)
    shop.reports(shop.report("/ 100"))
    shop.commit({"caller.py": "import tax\n"})
    first = shop.review()
    (other,) = (one["id"] for one in first.result["findings"] if one["blocks"])
    assert (first.code, standing(first)) == (5, [(name, "dismissed"), (other, "new")])
    assert standing(shop.review()) == [(name, "dismissed"), (other, "open")]
    dismissed(shop, other)
    out = shop.review()
    assert (out.code, standing(out)) == (0, [(name, "dismissed"), (other, "dismissed")])


def test_a_dismissal_lapses_when_its_function_loses_a_decorator(shop):
    dismissed(shop, found(shop, {"tax.py": f"@checked\n{TAX}"}))
    shop.commit({"tax.py": TAX})
    assert shop.review().code == 5


@pytest.mark.parametrize("edit", [{"severity": None}, {"severity": "low"}, {"at": None}], ids=str)
def test_a_dismissal_that_was_edited_out_of_shape_covers_nothing_and_is_named(flow, shop, edit):
    assert flow.cli("dismiss", "last", found(shop, {"tax.py": TAX}), "--why", "No.").code == 0
    shop.commit_to_base({DISMISSED: json.dumps(json.loads((flow.workspace / DISMISSED).read_text()) | edit)})
    out = shop.review()
    assert (out.code, "1 line that cannot be read" in out.result["summary"]) == (5, True)


def test_an_id_does_not_depend_on_how_a_reviewer_quotes_the_line(flow, shop):
    name = found(shop, {"tax.py": TAX})
    for line, code in [(3, TAX), (2, "round(cents)"), (1, f"+    {ROUNDS}")]:
        shop.reports(shop.report(ROUNDS) | {"line": line, "code": code})
        shop.saved.unlink()
        assert standing(shop.review()) == [(name, "new")], code
