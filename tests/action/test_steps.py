"""The Action's own steps, against a double of GitHub. Its installation and checkout are stand-ins."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from tests.action.project import BASE, FAULT, FAULTY, ONE_REVIEWER, reviewers
from tests.action.runner import KEY
from tests.doubles.github_api import BOT, READ_ONLY_TOKEN, TOKEN, Refused
from tests.views.samples import assert_in_order

pytestmark = pytest.mark.slow


def shown(comment):
    return comment["body"].partition(" -->")[2].strip()


def dismissal(comment):
    [line] = re.findall(r"```json\n(.*)\n", comment["body"])
    return line


def failing(name):
    return lambda step, env: step.startswith(name) and 1


def builds_on_a_result(runner, inputs=(), **options):
    """Runs no review: the first step alone decides."""
    ended = runner.job(inputs, before=failing("Install"), **options)
    return (ended.reports.parent / "earlier.json").exists()


def test_a_pull_request_gets_one_comment_and_one_summary_over_all_its_pushes(runner, github):
    for number in range(120):
        github.add(github.comments, "someone", f"Remark {number}")
        github.add(github.inline, "someone", f"Remark {number}")
    base = github.head

    bug = runner.push(FAULTY)
    first = runner.job()
    [comment] = github.inline[120:]
    assert (first.code, comment["path"], comment["line"]) == (5, "calc.py", 2), first.log
    assert_in_order(shown(comment), "Confirmed P1", "half(3) gives 1", "test_odd.py", "exit code 1")
    assert_in_order(shown(runner.summary), "review: failed", bug[:12], base[:12], "new, fails the run")
    assert bug[:12] in first.summary
    assert {one.name for one in first.reports.iterdir()} == {
        *("result.json", "report.html", "report.md", "report.sarif")
    }

    changelog = runner.push({"CHANGELOG.md": "# Changes\n\nHalve faster.\n"})
    second = runner.job()
    assert (second.code, len(github.reviews)) == (5, 1)
    assert_in_order(shown(comment), "Confirmed P1", "half(3) gives 1", "test_odd.py")
    assert 0 < len(second.requests) <= len(first.requests) / 3
    assert_in_order(shown(runner.summary), "review: failed", changelog[:12], "open, fails the run")

    line = dismissal(comment).replace("SAY WHY", "We want integers")
    runner.push({".flowrun/dismissed.jsonl": f"{line}\n"}, "main")
    third = runner.job()
    assert (third.code, third.requests) == (0, [])
    assert shown(comment).startswith(f"**Dismissed** as of commit {changelog}.")
    assert_in_order(shown(runner.summary), "review: passed", "### Dismissed (1)", "We want integers")

    runner.push({"calc.py": FAULTY["calc.py"] + "    # Rounds down.\n"}, amend=True)
    assert runner.job(ONE_REVIEWER).code == 5
    assert_in_order(shown(runner.summary), "Everything was reviewed", "No longer dismissed")
    assert shown(comment).startswith("**Confirmed P1:**")
    assert "Rounds down" in json.loads(dismissal(comment))["code"]

    fix = runner.push({"calc.py": BASE["calc.py"]})
    assert runner.job(ONE_REVIEWER).code == 0
    assert shown(comment).startswith(f"**Fixed** as of commit {fix}.")
    assert "### Confirmed" not in shown(runner.summary)
    assert (len(github.comments), len(github.inline), len(github.reviews), github.refused) == (
        121,
        121,
        1,
        [],
    )


def test_only_a_result_that_this_gate_signed_for_this_pull_request_is_built_on(runner, github):
    runner.push({"CHANGELOG.md": "# Changes\n\nNone.\n"})
    assert runner.job(ONE_REVIEWER).code == 0
    summary, signed = runner.summary, runner.summary["body"]
    assert builds_on_a_result(runner)
    assert not builds_on_a_result(runner, {"signing-key": KEY[::-1]})
    assert not builds_on_a_result(runner, {"signing-key": ""})

    summary["body"] = signed.replace(" -->", "AAAA -->", 1)
    assert not builds_on_a_result(runner)

    summary["body"] = signed.replace("summary review", "summary other", 1)
    assert not builds_on_a_result(runner, env={"GITHUB_JOB": "other"})

    summary["body"] = signed
    for name, other in (("number", 8), ("base", "release")):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(github, name, other)
            assert not builds_on_a_result(runner)
    assert builds_on_a_result(runner)

    summary.update(body=signed, user={"login": "author"})
    assert not builds_on_a_result(runner)
    assert summary["body"] == signed


def test_no_agent_gets_the_token_or_the_key_and_the_change_cannot_replace_the_gate(runner, flow):
    flow.api.reply = reviewers(look="env; cat .git/config link")
    (flow.home / "login").write_text(TOKEN)
    (flow.workspace / "link").symlink_to(flow.home / "login")
    traps = dict.fromkeys(("json.py", "flowrun.py", "job.py"), "raise SystemExit('steered')")
    runner.push({**FAULTY, **traps, ".claude/workflows/review.js": "return 1", "CLAUDE.md": "STEERED"})
    steps = {}
    ended = runner.job(ONE_REVIEWER, before=lambda step, env: steps.update({step: json.dumps(env)}))

    assert ended.code == 5, ended.log
    seen = "".join(told.text for request in ended.requests for told in request.tool_results)
    assert "PATH=" in seen and "[core]" in seen
    assert not any("STEERED" in request.system for request in ended.requests)
    assert TOKEN not in steps["Review"] and KEY not in steps["Review"]
    written = [one.read_text() for one in ended.reports.iterdir()]
    for secret in (TOKEN, KEY, os.environ["ANTHROPIC_API_KEY"]):
        assert secret not in "".join([seen, ended.log, runner.summary["body"], *written])


def test_what_earlier_steps_left_neither_runs_the_change_nor_leaks_to_it(runner, github, flow):
    """Installing a project's packages often sets git up to run the project's own files."""
    ran, left = flow.home / "ran-with-no-sandbox", {}
    flow.write("tool", f'#!/bin/sh\necho "$0 $*" >>{ran}\n')
    (flow.workspace / "tool").chmod(0o755)
    attributes = "*.md filter=local\n*.py filter=global\n"
    runner.push({**FAULTY, "CHANGELOG.md": "", ".gitattributes": attributes, ".gitignore": "*.pyc\nlogin\n"})

    def earlier_steps(step, env):
        work = Path(env["GITHUB_WORKSPACE"])
        if step.startswith("Withdraw"):
            script = """git config core.fsmonitor ./tool; git config filter.local.smudge ./tool
                git config --global filter.global.smudge ./tool; ln -s ../../tool .git/hooks/post-checkout
                git config http.other.extraheader SECRET; echo SECRET >login; touch kept.pyc"""
            runner.check_out(env, {"ref": github.git("rev-parse", "main").strip(), "fetch-depth": "1"})
            subprocess.run(["sh", "-ec", script], cwd=work, check=True)
        left.update(files={one.name for one in work.iterdir()}, config=(work / ".git/config").read_text())

    runner.job({"options": "--no-such-option"}, before=earlier_steps)

    assert not ran.exists(), ran.read_text()
    assert left["files"] & {"tool", "kept.pyc", "login"} == {"tool", "kept.pyc"}
    assert "SECRET" not in left["config"] and TOKEN not in left["config"]


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ({"before": failing("Install")}, ""),
        ({"before": failing("Check out")}, ""),
        ({"inputs": {"options": "--no-such-option"}}, "flowrun refused to start"),
        ({"inputs": {"options": "-a 'x"}}, "options cannot be read"),
        ({"inputs": {"signing-key": "short"}}, "signing-key needs 32 characters"),
        ({"env": {"PATH": "/usr/bin:/bin:node_modules/.bin"}}, 'PATH names "node_modules/.bin"'),
        ({"env": {"LD_LIBRARY_PATH": ":/opt/lib"}}, 'LD_LIBRARY_PATH names "."'),
        ({"env": {"BASH_ENV": "ci/env.sh"}}, 'BASH_ENV names "ci/env.sh"'),
    ],
)
def test_a_gate_that_cannot_start_withdraws_the_older_verdict(runner, github, trouble, said):
    github.add(github.comments, BOT, "<!-- flowrun summary review 00:AAAA -->\n\n## review: passed")
    commit = runner.push(FAULTY)
    ended = runner.job(**trouble)
    assert ended.code and not ended.requests and said in ended.log, ended.log
    for text in (shown(runner.summary), ended.summary):
        assert_in_order(text, "## review: no verdict", commit, "could not start")
        assert "passed" not in text
    assert "00:AAAA" in runner.summary["body"]


def test_with_no_sandbox_the_summary_names_the_cause_and_the_commit(runner, github):
    commit = runner.push(FAULTY)
    ended = runner.job(env={"FLOWRUN_SANDBOX": "seatbelt"})
    assert (ended.code, ended.requests) == (1, [])
    assert_in_order(shown(runner.summary), "no sandbox works", commit)


def test_a_job_that_is_killed_leaves_no_older_verdict(runner, github):
    github.add(github.comments, BOT, "<!-- flowrun summary review  -->\n\n## review: passed")
    commit = runner.push(FAULTY)
    runner.job(before=lambda step, env: not step.startswith("Withdraw") and 137)
    assert_in_order(shown(runner.summary), "## review: no verdict", commit, "has not ended")


def test_an_old_job_that_is_run_again_leaves_the_newer_verdict(runner, github):
    old = runner.push({"CHANGELOG.md": "# Changes\n\nNone.\n"})
    runner.push(FAULTY)
    newer = github.add(github.comments, BOT, "<!-- flowrun summary review  -->\n\n## review: failed").copy()
    assert runner.job(ONE_REVIEWER, commit=old).code == 0
    assert runner.summary == newer


def test_a_job_that_a_push_overtakes_gives_no_verdict_but_keeps_its_result(runner, github):
    runner.push(FAULTY)

    def overtake(step, env):
        if step.startswith("Comment"):
            runner.push({"CHANGELOG.md": "# Changes\n\nMore.\n"})

    assert runner.job(ONE_REVIEWER, before=overtake).code == 5
    assert ("is out of date" in shown(runner.summary), github.inline) == (True, [])
    assert builds_on_a_result(runner)


def test_a_forks_run_with_no_secrets_and_a_token_that_only_reads_fails_and_says_why(runner, github):
    runner.push(FAULTY)
    env = {"ANTHROPIC_API_KEY": "", "GITHUB_EVENT_NAME": "pull_request"}
    ended = runner.job({"signing-key": ""}, token=READ_ONLY_TOKEN, env=env)
    assert (ended.code, github.comments) == (4, [])
    assert "pull-requests: write" in ended.log and "ANTHROPIC_API_KEY" in ended.summary


def test_a_dry_run_is_no_pass_and_is_not_built_on(runner, github):
    runner.push(FAULTY)
    assert runner.job({"options": "-a dimensions=correctness --dry-run"}).code == 6
    assert ("(simulated)" in shown(runner.summary), github.inline) == (True, [])
    assert not builds_on_a_result(runner)


def test_comments_that_have_no_line_go_to_the_summary_and_own_stale_ones_are_marked(runner, github, flow):
    for login, job in [(BOT, "review"), (BOT, "other"), ("author", "review")]:
        github.add(github.inline, login, f"<!-- flowrun finding {job} abc -->\n\nA fault")
    other = {**FAULT, "title": "third(4) gives 1", "path": "large.py", "code": "return n // 3"}
    flow.api.reply = reviewers([FAULT, other])
    commit = runner.push({**FAULTY, "large.py": "def third(n):\n    return n // 3\n"})
    github.large_files.add("large.py")
    github.faults = [
        ("GET", Refused(502, "Server Error")),
        ("POST", Refused(403, "You have exceeded a secondary rate limit", {"retry-after": "0"})),
    ]
    ended = runner.job(ONE_REVIEWER)
    assert (ended.code, "::warning::" in ended.log, github.faults) == (5, False, []), ended.log
    stale, *others, new = github.inline
    assert (new["path"], [shown(one) for one in others]) == ("calc.py", ["A fault", "A fault"])
    assert_in_order(shown(stale), f"**No longer reported** as of commit {commit}", "<details>", "A fault")
    assert_in_order(shown(runner.summary), "**Confirmed P1:** third(4) gives 1", "test_odd.py", "Dismiss it")


def test_a_result_that_is_too_large_to_keep_still_gets_its_comments(runner, github, flow):
    noise = random.Random(0).randbytes(60_000).hex()
    flow.api.reply = reviewers([{**FAULT, "description": noise}])
    runner.push(FAULTY)
    assert runner.job(ONE_REVIEWER).code == 5
    assert (len(github.inline), github.refused) == (1, [])
    assert_in_order(shown(runner.summary), "review: failed", "too large to keep")


def test_a_result_with_long_votes_is_kept_without_them(runner, flow):
    flow.api.reply = reviewers(reason=random.Random(0).randbytes(60_000).hex())
    runner.push(FAULTY)
    assert runner.job(ONE_REVIEWER).code == 5
    again = runner.job(ONE_REVIEWER)
    assert (again.code, again.requests) == (5, [])
    assert "open, fails the run" in shown(runner.summary) and "2 confirmed |" not in shown(runner.summary)


def test_another_event_is_refused(runner):
    ended = runner.job(env={"GITHUB_EVENT_NAME": "push"})
    assert ended.code == 2 and "::error::flowrun reviews pull requests" in ended.log
