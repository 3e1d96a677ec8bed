"""review.js over several pushes to one branch: since, failOn, dismissals and the team's rules."""

import json

import pytest

from tests.doubles.messages_api import error, result
from tests.workflows.shop import FAULTY, SHIP, TAX, Shop, is_reviewer

pytestmark = pytest.mark.slow(
    but=["a_force_push", "of_whole_files", "fail_on_sets", "cannot_excuse_itself", "dismiss_takes"]
)

DISMISSED, RULES = ".flowrun/dismissed.jsonl", ".flowrun/review.md"
FOUR = ("correctness", "security", "failure", "tests")
NEWS = {"CHANGELOG.md": "# Changes\n- Tax.\n"}


@pytest.fixture
def shop(flow):
    return Shop(flow)


def dismiss(shop, path):
    out = shop.flow.cli("dismiss", "last", shop.findings[path]["id"][:6], "--why", "The law says so.")
    assert out.code == 0, out.stderr


def test_five_pushes(flow, shop):
    def push():
        return shop.review(flags=["--no-project"], dimensions=FOUR)

    shop.commit({"ship.py": FAULTY, "tax.py": TAX})
    out = push()
    assert (out.code, shop.states) == (5, {"ship.py": "new", "tax.py": "new"})
    head, base, tree = flow.git("rev-parse", "HEAD", "main", "HEAD^{tree}").split()
    name = "the change since main"
    assert out.result["subject"] == {"name": name, "commit": head, "base": base, "tree": tree, "dirty": False}
    first, ids = len(shop.requests), {path: one["id"] for path, one in shop.findings.items()}

    shop.commit(NEWS)
    assert (push().code, shop.states) == (5, {"ship.py": "open", "tax.py": "open"})
    assert len(shop.requests) == 1 <= first / 3
    assert "+- Tax." in shop.shown and "subtotal" not in shop.shown
    report = flow.cli("report", "last", "--format", "md").stdout
    assert "not on record" not in report and "exec git" not in report

    dismiss(shop, "tax.py")
    shop.commit_to_base({})
    out = push()
    assert (out.code, shop.states, shop.requests) == (5, {"ship.py": "open", "tax.py": "dismissed"}, [])
    assert [one["blocks"] for one in shop.findings.values()] == [True, False]
    assert shop.findings["tax.py"]["why"] == "The law says so." and "1 dismissed" in out.result["summary"]

    shop.commit({"ship.py": SHIP})
    out = push()
    assert (out.code, shop.states) == (0, {"ship.py": "fixed", "tax.py": "dismissed"})
    assert "Its experiment now passes" in out.result["summary"]
    assert len(shop.requests) == 1 and "+    return subtotal >= 50" in shop.shown
    assert {path: one["id"] for path, one in shop.findings.items()} == ids

    flow.git("reset", "-q", "--soft", base)
    shop.commit({"tax.py": f"import math\n\n\n{TAX}"})
    shop.wording = ", in other words"
    out = push()
    assert (out.code, shop.states) == (0, {"tax.py": "dismissed"})
    assert (shop.findings["tax.py"]["id"], shop.findings["tax.py"]["line"]) == (ids["tax.py"], 6)
    assert "force-push" in out.result["summary"] and "+def tax" in shop.shown


def test_an_id_outlasts_rewording_and_moved_lines_with_no_earlier_result(shop):
    shop.commit({"tax.py": TAX})
    shop.review()
    before = shop.findings["tax.py"]
    shop.saved.unlink()
    shop.commit({"tax.py": f"# Tax.\r\n\r\n{TAX}".replace("\n", "\r\n").replace("\r\r", "\r")})
    shop.wording = ", again"
    shop.review()
    assert (shop.findings["tax.py"]["id"], shop.findings["tax.py"]["line"]) == (before["id"], 5)


def test_a_finding_by_reading_is_judged_again_when_its_file_changes(shop):
    shop.commit({"tax.py": TAX})
    shop.review()
    shop.commit({"tax.py": f"# Tax.\n{TAX}"})
    assert (shop.review().code, shop.states) == (5, {"tax.py": "open"})
    assert not all(map(is_reviewer, shop.requests))
    shop.commit({"tax.py": TAX.replace("round", "int")})
    assert (shop.review().code, shop.states) == (0, {"tax.py": "fixed"})


def test_a_force_push_does_not_lose_a_finding_that_the_reviewers_now_miss(flow, shop):
    shop.commit({"tax.py": TAX})
    shop.review()
    flow.git("commit", "-q", "--amend", "-m", "Reworded")
    shop.reports()
    assert (shop.review().code, shop.states, len(shop.requests)) == (5, {"tax.py": "open"}, 1)
    assert "+def tax" in shop.shown


def test_an_experiment_that_still_fails_keeps_its_finding_open_though_its_control_no_longer_fits(shop):
    shop.commit({"ship.py": FAULTY})
    shop.review()
    shop.commit({"ship.py": FAULTY.replace("subtotal > 50", "50 < subtotal")})
    assert (shop.review().code, shop.states, len(shop.requests)) == (5, {"ship.py": "open"}, 1)


def test_an_experiment_that_breaks_on_something_else_leaves_its_finding_to_the_skeptics(shop):
    shop.commit({"ship.py": FAULTY})
    shop.review()
    shop.commit({"ship.py": "FREE_FROM = 50\n"})
    assert (shop.review().code, shop.states) == (0, {"ship.py": "fixed"})
    assert not all(map(is_reviewer, shop.requests))


def test_a_fix_that_was_thrown_away_leaves_its_finding_open(flow, shop):
    shop.commit({"ship.py": FAULTY})
    shop.review()
    earlier = json.loads(shop.saved.read_text())
    earlier["findings"][0] |= {"state": "fixed", "fix": {"status": "FIXED", "files": ["ship.py"]}}
    shop.saved.write_text(json.dumps(earlier))
    assert (shop.review().code, shop.states) == (5, {"ship.py": "open"})


def other_base(shop):
    shop.review("base=HEAD^")


def other_dimensions(shop):
    shop.review(dimensions=["design"])


def other_paths(shop):
    shop.review("paths=CHANGELOG.md")


def other_rules(shop):
    shop.review()
    shop.commit_to_base({RULES: "Be strict.\n"})


def dry_run(shop):
    shop.review(flags=["--dry-run"])


def lost_reviewer(shop):
    shop.flow.api.reply = lambda request: error(400)
    assert shop.review().code == 6


def no_review(shop):
    shop.saved.write_text('{"summary": "", "findings": []}')


def findings_cut_out(shop):
    shop.flow.api.reply = shop.reply
    shop.saved.write_text(json.dumps(shop.review().result | {"findings": []}))


@pytest.mark.parametrize(
    ("earlier", "why"),
    [
        (other_base, "starts from another commit"),
        (other_dimensions, "other dimensions"),
        (other_paths, "other paths"),
        (other_rules, "rules in"),
        (dry_run, "dry run"),
        (lost_reviewer, "was lost"),
        (no_review, "not the whole result of a review"),
        (findings_cut_out, "not the whole result of a review"),
    ],
)
def test_a_result_that_does_not_fit_spares_nothing(flow, shop, earlier, why):
    shop.commit({"tax.py": TAX})
    shop.commit(NEWS)
    shop.reports()
    earlier(shop)
    flow.api.reply = shop.reply
    out = shop.review()
    assert (out.code, shop.states) == (5, {"tax.py": "new"})
    assert why in out.result["summary"]


def test_an_unverified_finding_is_judged_again(flow, shop):
    shop.commit({"tax.py": TAX})
    flow.api.reply = lambda request: shop.reply(request) if is_reviewer(request) else error(400)
    assert shop.review().code == 6
    flow.api.reply = shop.reply
    assert (shop.review().code, shop.states, shop.shown) == (5, {"tax.py": "open"}, "")


def test_source_that_went_unseen_is_not_taken_for_reviewed(shop):
    shop.commit({"tax.py": TAX, ".claude/settings.json": '{"permissions": {"deny": ["Read(tax.py)"]}}'})
    assert [shop.review().code, shop.review().code] == [6, 6]
    assert (shop.review(flags=["--no-project"]).code, shop.states) == (5, {"tax.py": "new"})


def test_uncommitted_work_is_covered_as_it_was(flow, shop):
    flow.write("tax.py", "RATE = 8\n")
    flow.write("note.txt", "KEPT\n")
    assert shop.review().result["subject"]["dirty"] is True
    flow.write("tax.py", TAX)
    flow.write("out.json", shop.saved.read_text())
    assert (shop.review().code, shop.states) == (5, {"tax.py": "new"})
    assert "KEPT" not in shop.shown and "out.json" not in shop.shown


def test_with_no_base_every_commit_since_the_earlier_result_is_reviewed(flow, shop):
    shop.commit({"note.txt": "Note.\n"})
    shop.review()
    shop.commit({"tax.py": TAX})
    shop.commit(NEWS)
    assert flow.cli("review.js", "-a", f"since=@{shop.saved}").code == 5


def test_of_whole_files_only_those_that_changed_are_reviewed_again(flow):
    flow.api.reply = lambda request: result({"findings": []})
    flow.write("src/a.py", "A = 1\n")
    flow.write("src/b.py", "B = 1\n")
    words = ["review.js", "src", "-a", "dimensions=design"]
    flow.write("out.json", flow.cli(*words).stdout)
    flow.write("src/b.py", "B = 2\n")
    out = flow.cli(*words, "-a", "since=@out.json")
    assert (out.code, out.result["subject"]["commit"], out.result["subject"]["base"]) == (0, None, None)
    assert "src/b.py" in flow.api.requests[1].prompt and "src/a.py" not in flow.api.requests[1].prompt


def test_fail_on_sets_the_least_severity_that_fails_the_run(shop):
    shop.commit({"tax.py": TAX})
    shop.severity = "P2"
    out = shop.review("failOn=P1")
    assert (out.code, shop.findings["tax.py"]["blocks"]) == (0, False)
    assert "Less severe than P1" in out.result["summary"]
    assert (shop.review().code, shop.findings["tax.py"]["blocks"]) == (5, True)


def test_a_change_cannot_excuse_itself(flow):
    shop = Shop(flow, {".flowrun/REVIEW.md": "\ufeffTEAM-RULE\r\n".encode("utf-16-le")})
    shop.commit({"tax.py": TAX})
    shop.review(flags=["--no-project"])
    assert all("TEAM-RULE" in one.prompt for one in shop.requests[:-1])
    dismiss(shop, "tax.py")
    shop.commit({RULES: "OWN-RULE\n"})
    out = shop.review()
    assert (out.code, shop.states) == (5, {"tax.py": "open"})
    assert "which you follow:\n\nTEAM-RULE\n\n" in shop.shown
    assert "only once it is in the base" in out.result["summary"]


@pytest.mark.parametrize("lapse", ["its code changes", "the fault is graver"])
def test_a_dismissal_lapses(flow, shop, lapse):
    shop.commit({"tax.py": TAX})
    shop.review()
    flow.write(DISMISSED, "\ufeffnot json\r\n[]")
    dismiss(shop, "tax.py")
    shop.commit_to_base({})
    out = shop.review()
    assert (out.code, "2 lines that cannot be read" in out.result["summary"]) == (0, True)
    if lapse == "its code changes":
        shop.commit({"tax.py": TAX.replace("* 8", "* 9")})
    else:
        shop.severity = "P0"
        shop.saved.unlink()
    out = shop.review()
    assert (out.code, "No longer dismissed" in out.result["summary"]) == (5, True)


def test_dismiss_takes_a_result_from_elsewhere_and_refuses_what_it_cannot_record(flow, shop):
    shop.commit({"tax.py": TAX})
    shop.review()
    known = shop.findings["tax.py"]["id"]
    wrong = flow.cli("dismiss", "last", "zz", "--why", "No.")
    assert (wrong.code, known in wrong.stderr) == (2, True)
    assert flow.cli("dismiss", "last", known, "--why", " ").code == 2
    flow.run("return 1")
    assert flow.cli("dismiss", "last", known, "--why", "No.").code == 2
    assert not (flow.workspace / DISMISSED).exists()
    for _ in range(2):
        assert flow.cli("dismiss", shop.saved, known.upper(), "--why", 'A "b"\nc').code == 0
    assert json.loads((flow.workspace / DISMISSED).read_text())["why"] == 'A "b"\nc'


def test_dismiss_says_that_an_earlier_releases_review_has_no_ids(flow):
    flow.run("return { summary: '', findings: [{ title: 'Tax', path: 'tax.py', line: 1, severity: 'P1' }] }")
    out = flow.cli("dismiss", "last", "1", "--why", "No.")
    assert (out.code, "have no ids" in out.stderr) == (2, True)
