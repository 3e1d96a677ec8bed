"""What a gate's result adds to every view: its subject, what was unseen, and each finding's id and state."""

import hashlib

import pytest
from playwright.sync_api import expect

from flowrun.cli.last import named_run
from flowrun.serve.brief import brief
from flowrun.views.document import open_run
from tests.views.samples import GATED, SUBJECT, assert_in_order, finding, markdown, returning, sarif
from tests.views.test_page import opened, report

NAMED = "the change since main (commit cccccccccccc, base bbbbbbbbbbbb)"


def test_the_summary_names_the_subject_though_the_result_goes_to_a_file(flow):
    out = flow.run(returning(GATED))
    assert out.result == GATED
    for summary in (out.stderr, flow.cli("show").stdout, flow.cli("attach", "last").stderr):
        assert_in_order(summary, f"Subject  {NAMED}", "Unseen   big.bin: it is binary")


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        ({"dirty": True}, " (commit cccccccccccc with uncommitted work, base bbbbbbbbbbbb)"),
        ({"base": None}, " (commit cccccccccccc)"),
        ({"commit": None, "base": None}, ""),
    ],
)
def test_the_subject_says_only_what_is_known(flow, subject, said):
    flow.run(returning({**GATED, "subject": SUBJECT | subject}))
    assert f"Subject: the change since main{said}\n" in markdown(flow)


def test_the_terminal_keeps_closed_findings_apart(flow):
    flow.run(returning(GATED))
    shown = flow.cli("show").stdout
    open_ones = ["Confirmed (2)", "! [P1] Fresh", "id: aa01 (new, fails the run)", "id: bb02 (open)"]
    closed = ["Fixed (1)", "✓ [P1] Mended", "Dismissed (1)", "- [P1] Excused", "because: By design"]
    assert_in_order(shown, *open_ones, *closed, "2 confirmed, 0 rejected, 0 unverified, 1 fixed, 1 dismissed")
    assert "first: confirmed" not in shown.partition("Fixed (1)")[2]


def test_markdown_keeps_closed_findings_apart(flow):
    flow.run(returning(GATED))
    tables, _, folded = markdown(flow).partition("<details>")
    open_ones = ["### Confirmed (2)", "| `aa01` | new, fails the run | P1 | Fresh |", "| `bb02` | open |"]
    closed = ["### Fixed (1)", "`cc03`", "### Dismissed (1)", "| Excused | `a.py:1` | By design |"]
    assert_in_order(tables, NAMED, *open_ones, *closed, "### Unseen (1)", "| `big.bin` | it is binary |")
    assert ("Fresh" in folded, "Mended" in folded, "Excused" in folded) == (True, False, False)


def test_sarif_has_alerts_only_for_open_findings_under_both_fingerprints(flow):
    flow.run(returning(GATED))
    run = sarif(flow)
    assert [one["partialFingerprints"] for one in run["results"]] == [
        {"flowrun/v1": hashlib.sha256(f"a.py\n{title}".encode()).hexdigest(), "flowrun/v2": key}
        for title, key in (("Fresh", "aa01"), ("Lasting", "bb02"))
    ]
    assert [one["properties"]["state"] for one in run["results"]] == ["new", "open"]
    assert [(one["id"], one["state"]) for one in run["properties"]["closed"]] == [
        ("cc03", "fixed"),
        ("dd04", "dismissed"),
    ]
    assert (run["properties"]["subject"], run["properties"]["unseen"]) == (SUBJECT, GATED["unseen"])
    [notice] = run["invocations"][0]["toolExecutionNotifications"]
    assert notice["message"]["text"] == "No reviewer saw big.bin: it is binary"


def test_a_coding_agent_is_not_sent_after_closed_findings(flow):
    flow.run(returning(GATED))
    with open_run(named_run("last")) as document:
        told = brief(document)
    assert_in_order(told, NAMED, "big.bin", "Fresh (P1, a.py:1, id aa01, new, fails the run)", "Lasting")
    assert "Mended" not in told and "Excused" not in told


def test_the_page_keeps_closed_findings_apart(flow):
    flow.run(returning(GATED))
    with opened(report(flow)) as page:
        expect(page.locator(".subject")).to_have_text(f"Subject: {NAMED}")
        expect(page.locator(".outcome h3")).to_have_text(["Confirmed 2", "Fixed 1", "Dismissed 1"])
        pills = ["New, fails the run", "Id: aa01", "Open", "Id: bb02"]
        expect(page.locator("#confirmed .grounds .pill")).to_have_text(pills)
        expect(page.locator("#fixed .bad:visible, #dismissed .bad:visible")).to_have_count(0)
        expect(page.locator("#unseen-files")).to_contain_text("big.bin")
        page.locator("#dismissed summary").click()
        expect(page.locator("#dismissed")).to_contain_text("By design")


def test_keys_of_the_same_names_stay_the_workflows_own(flow):
    own = finding("Claim", "confirmed", path="a.py", state="fixed", id=7)
    flow.run(returning({"summary": "", "findings": [own], "subject": "Taxes", "unseen": ["Spain"]}))
    assert_in_order(flow.cli("show").stdout, "Confirmed (1)", "id: 7", "subject: Taxes", 'unseen: ["Spain"]')
    assert len(sarif(flow)["results"]) == 1


def test_a_reviews_suite_is_shown_in_words(flow, any_back_end):
    flow.run("""
        import { check } from 'flowrun'
        return { summary: '', findings: [], suite: await check('echo 3 passed'), commit: 'abc1234' }
    """)
    expected = ["### The suite", "- checked: `$ echo 3 passed", "- commit: abc1234"]
    assert_in_order(markdown(flow), *expected)
    assert '"voter"' not in markdown(flow) + flow.cli("show").stdout
