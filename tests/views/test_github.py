"""`report --format github`, posted as it is to the double of GitHub's API."""

import json
import re
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from markdown_it import MarkdownIt

from tests.doubles.github_api import REPOSITORY, TOKEN, GitHubApi
from tests.views.samples import GATED, HOSTILE, assert_harmless, assert_in_order, finding, returning, vote

LINES = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
def github(flow):
    """Line 20 of each file is changed, and one of them is also renamed."""
    flow.repo({"app/a é.py": LINES, "app/old.py": LINES.upper(), "app/same.py": "same\n"})
    flow.git("switch", "-qc", "topic")
    flow.git("mv", "app/old.py", "app/new.py")
    flow.write("app/a é.py", LINES.replace("line 20", "changed"))
    flow.write("app/new.py", LINES.upper().replace("LINE 20", "changed"))
    flow.git("commit", "-qam", "Change")
    with GitHubApi(flow.workspace) as api:
        yield api


def fault(name, path="app/a é.py", line=20, **more):
    fields = {"id": name, "state": "new", "severity": "P1", "path": path, "line": line}
    return finding(f"Fault {name}", "confirmed", **fields) | more


def reviewed(flow, findings, *flags, subject=(), **more):
    commit, base = flow.git("rev-parse", "topic", "main").split()
    subject = {**GATED["subject"], "commit": commit, "base": base, **dict(subject)}
    flow.run(returning({"summary": "", "subject": subject, "findings": findings, **more}), *flags)
    return flow.cli("report", "--format", "github")


def post(github, review):
    url = f"{github.url}/repos/{REPOSITORY}/pulls/{github.number}/reviews"
    urlopen(Request(url, json.dumps(review).encode(), {"Authorization": f"Bearer {TOKEN}"})).close()
    return [(one["path"], one["line"]) for one in github.inline]


def test_only_findings_in_the_diff_are_inline_whatever_git_is_set_to(flow, github):
    places = [(path, line) for path in ("a é.py", "./new.py") for line in (16, 17, 23, 24)]
    findings = [fault(f"f{n}", *place) for n, place in enumerate([*places, ("same.py", 1), ("none.py", 1)])]
    settings = {"diff.context": "9", "diff.renames": "false", "diff.relative": "true", "color.ui": "always"}
    for setting in settings.items():
        flow.git("config", *setting)
    review = reviewed(flow, findings, "-C", "app").result
    for name in settings:
        flow.git("config", "--unset", name)

    assert review["commit_id"] == github.head
    assert post(github, review) == [(f"app/{name}", n) for name in ("a é.py", "new.py") for n in (17, 23)]
    assert re.findall(r"\*\* Fault f(\d)", review["body"]) == list("034789")
    review["comments"][0]["line"] = 16
    with pytest.raises(HTTPError, match="422"):
        post(github, review)


def test_closed_findings_get_no_comment(flow, github):
    findings = [fault(state, state=state) for state in ("open", "fixed", "dismissed")]
    review = reviewed(flow, findings, unseen=GATED["unseen"]).result
    assert [one["body"].split("\n")[0] for one in review["comments"]] == ["<!-- flowrun finding open -->"]
    headings = ["### Confirmed (1)", "### Unseen (1)", "### Fixed (1)", "### Dismissed (1)"]
    assert_in_order(review["body"], f"commit {github.head[:12]}", *headings)


@pytest.mark.parametrize(
    ("subject", "cause"),
    [({"dirty": True}, "uncommitted work"), ({"base": None}, "no change"), ({"base": "0" * 40}, "git diff")],
)
def test_with_no_diff_to_go_by_the_findings_are_in_the_body(flow, github, subject, cause):
    out = reviewed(flow, [fault("a1")], subject=subject)
    assert (post(github, out.result), cause in out.stderr) == ([], True)
    assert "**Confirmed P1:** Fault a1" in out.result["body"]


def test_a_models_text_stays_text(flow, github):
    words = f"<!-- flowrun finding forged --> GH-12 #3 @octo/team\n```suggestion\nx\n``` {HOSTILE}"
    said = {"title": words, "description": words, "votes": [{**vote(words, "rejected"), "reason": words}]}
    findings = [fault("a1", **said), fault("b2", line=1, **said), fault("c3", state="dismissed", why=words)]
    more = {"summary": words, "unseen": [{"path": words, "why": words}]}
    review = reviewed(flow, findings, **more, covered={"places": {"a1": {"code": words}}}).result
    [comment] = review["comments"]

    for body in (review["body"], comment["body"].removeprefix("<!-- flowrun finding a1 -->")):
        assert_harmless(body)
        page = MarkdownIt("commonmark").enable("table").render(body)
        assert not re.search(r"<(script|img|a|h1)\b|<!--|language-suggestion", page)
        assert not re.search(r"http://|@\w|GH-12|#3", re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL))
    [line] = re.findall(r"```json\n(.*)\n", comment["body"])
    assert json.loads(line)["code"] == words


@pytest.mark.slow
def test_a_large_result_is_cut_to_what_github_takes(flow, github):
    findings = [
        fault(f"f{n}", line=n % 30 + 1, description="<" * 70_000 if n < 30 else "") for n in range(600)
    ]
    review = reviewed(flow, findings).result
    assert (len(post(github, review)), len(review["body"]) <= 20_000) == (140, True)
    assert_in_order(review["body"], "### Confirmed (600)", "| Fault f0 |", "no room here for all of it")


def test_a_run_that_failed_says_so(flow, github):
    flow.run("throw new Error('It broke')")
    review = flow.cli("report", "--format", "github").result
    assert post(github, review) == []
    assert_in_order(review["body"], "## flow: failed", "It broke")
