import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flowrun.views.exports.markdown import text as escaped
from tests.doubles.messages_api import error, text
from tests.harness import wait_for
from tests.views.samples import (
    HOSTILE,
    HOSTILE_SCRIPT,
    REVIEW,
    finding,
    markdown,
    returning,
    reviewing,
    sarif,
    vote,
)


def graded(run):
    return [(one["message"]["text"].split("\n")[0], one["kind"], one["level"]) for one in run["results"]]


def test_markdown_keeps_the_three_outcomes_apart_with_votes_and_evidence(flow):
    flow.run(reviewing(flow, "await agent('REFUSE-ME', { label: 'lost' })"))
    expected = ["## flow: partial", "A **short** summary of snake_case", "### Confirmed (1)"]
    expected += ["| P1 | Real fault | `src/a b.py:3` | 1 confirmed, 1 unverified |", "### Rejected (1)"]
    expected += [
        "False alarm",
        "### Unverified (1)",
        "Not known",
        "### Failed calls",
        "the prompt was refused",
    ]
    expected += ["checked: `src/a.py:3` `a seen quote`", "**not checked:** `$ make test`"]
    assert re.search(".*".join(map(re.escape, expected)), markdown(flow), re.DOTALL), markdown(flow)


def test_hostile_text_stays_text_in_markdown(flow):
    flow.api.reply = lambda request: error(400, HOSTILE) if "REFUSE" in request.prompt else text(HOSTILE)
    flow.run(HOSTILE_SCRIPT)
    page = MarkdownIt("commonmark").enable("table").render(markdown(flow))
    assert not re.search(r"<(script|img|a|h1|!--)\b", page)
    # A forge links bare addresses and names, except in code.
    assert not re.search(r"http://|@someone", re.sub(r"<code>.*?</code>", "", page, flags=re.DOTALL))
    findings = re.search(r"<h3>Confirmed.*?</table>", page, re.DOTALL)[0]
    assert (findings.count("<tr>"), findings.count("<td>")) == (2, 4)
    assert findings.count("| cell | row | ``` # heading") == 4

    flow.run(returning(HOSTILE))
    assert "<h1>" not in MarkdownIt("commonmark").render(markdown(flow))


PIECES = [*"\\`*_[]()<>|~$#+-=:!&;.@ a1\n", "http://", "www.", "amp", "<b>"]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip))
def test_any_text_reads_the_same_in_a_markdown_paragraph_and_table(text):
    for source, tag in ((escaped(text), "p"), (f"| head |\n| --- |\n| {escaped(text)} |", "td")):
        inside = re.search(f"<{tag}>(.*)</{tag}>", PARSER.render(source))[1]
        bare = re.sub("</?code>", "", inside)
        assert "<" not in bare
        assert html.unescape(bare) == " ".join(text.split())


def test_markdown_leaves_out_votes_that_would_not_fit_a_comment(flow):
    long = {**vote("only", "confirmed"), "reason": "word " * 200}
    findings = [finding(f"Fault {n}", "confirmed", votes=[long]) for n in range(200)]
    flow.run(returning({"summary": "", "findings": findings}))
    report = markdown(flow)
    assert len(report) < 65_536
    assert "| Fault 199 |" in report
    assert "more do not fit here" in report


def test_sarif_alerts_on_confirmed_faults_and_never_fails_an_unverified_one(flow):
    more = [
        finding("A nit in {x} [a](b)", "confirmed", severity="P3", path=str(flow.workspace / "d.py")),
        finding("Nowhere", "confirmed", severity="P1"),
    ]
    flow.run(returning({**REVIEW, "findings": REVIEW["findings"] + more}))
    run = sarif(flow)
    assert graded(run) == [
        ("Confirmed: Real fault", "fail", "error"),
        ("Confirmed: A nit in {{x}} [a] (b)", "fail", "note"),
        ("Unverified: Not known", "review", "none"),
    ]
    assert [one["locations"][0]["physicalLocation"] for one in run["results"][:2]] == [
        {"artifactLocation": {"uri": "src/a%20b.py", "uriBaseId": "SRCROOT"}, "region": {"startLine": 3}},
        {"artifactLocation": {"uri": "d.py", "uriBaseId": "SRCROOT"}},
    ]
    assert {one["ruleId"] for one in run["results"]} == {
        rule["id"] for rule in run["tool"]["driver"]["rules"]
    }
    assert run["invocations"][0]["executionSuccessful"]
    assert "Nowhere" in json.dumps(run["invocations"])


def test_sarif_alerts_on_false_claims_and_not_on_true_ones(flow):
    claims = [finding(outcome, outcome, path="claims.md", line=2) for outcome in ("confirmed", "rejected")]
    flow.run(returning({"summary": "", "findings": claims}, "flow.verdict('rejected', 'one is false')"))
    assert graded(sarif(flow)) == [("Rejected: rejected", "fail", "error")]


def test_sarif_of_a_failed_or_simulated_run_is_no_clean_bill(flow):
    flow.run("throw new Error('broken')")
    [invocation] = sarif(flow)["invocations"]
    assert not invocation["executionSuccessful"]
    assert "broken" in json.dumps(invocation)
    flow.run(returning(REVIEW), "--dry-run")
    assert graded(sarif(flow))[0] == ("Simulated: Real fault", "informational", "none")


def test_sarif_of_a_review_whose_reviewers_died_is_no_clean_bill(flow, any_back_end):
    flow.repo({"a.py": "one = 1\n"})
    flow.write("a.py", "one = 2\n")
    flow.api.reply = lambda request: error(400)
    assert flow.cli("run", "review").code == 6
    run = sarif(flow)
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], False)


@pytest.mark.parametrize("complete", [True, False])
def test_sarif_of_a_rejected_review_is_whole_only_if_it_lost_no_reviewer(flow, complete):
    found = {"summary": "", "findings": [finding("Real", "confirmed", path="a.py")]}
    flow.run(returning(found | {"covered": {"complete": complete}}, "flow.verdict('rejected')"))
    assert sarif(flow)["invocations"][0]["executionSuccessful"] is complete


@pytest.mark.parametrize(
    ("outcomes", "before", "is_whole"),
    [(["unverified"], "", True), (["unverified"], "await agent('REFUSE-ME');", False), ([], "", False)],
)
def test_an_unverified_run_is_whole_only_if_its_findings_are_the_cause(flow, outcomes, before, is_whole):
    findings = [finding("Open", outcome, path="a.py") for outcome in outcomes]
    flow.run(returning({"summary": "", "findings": findings}, f"{before} flow.verdict('unverified')"))
    assert sarif(flow)["invocations"][0]["executionSuccessful"] is is_whole


@pytest.mark.parametrize("form", ["md", "sarif", "github"])
def test_every_export_has_the_warnings_and_the_dropped_work(flow, form):
    before = """log('ordinary'); console.warn('careful')
        await agent(`Look at ${{}.path}`); await parallel([() => gone()]);"""
    flow.run(returning(REVIEW, before))
    report = flow.cli("report", "--format", form).stdout
    said = [words in report for words in ("careful", "a value is missing", "gone", "ordinary")]
    assert said == [form != "sarif", True, True, False]


def test_a_report_goes_where_it_is_told_and_by_default_not_into_the_workspace(flow):
    flow.run(returning(REVIEW))
    default = flow.cli("report").stdout.strip()
    assert default == str(flow.state / "work" / flow.show()["id"] / "report.html")
    assert not list(flow.workspace.iterdir())
    assert flow.cli("report", "-o", "-").stdout.startswith("<!doctype html>")
    assert flow.cli("report", "-o", "out/pr.md").stdout == f"{flow.workspace / 'out' / 'pr.md'}\n"
    assert (flow.workspace / "out" / "pr.md").read_text() == markdown(flow)
    refused = flow.cli("report", "-o", "out/pr.md/report.html")
    assert (refused.code, refused.stdout) == (2, "")
    assert "cannot write" in refused.stderr


def test_open_hands_the_file_to_the_users_browser(flow, monkeypatch):
    flow.run(returning(REVIEW))
    browser = flow.write("browser", '#!/bin/sh\necho "$1" > draft && mv draft opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    path = flow.spawn("report", "last", "--open").communicate()[0]
    wait_for((flow.workspace / "opened").exists)
    assert (flow.workspace / "opened").read_text() == f"file://{path}"
