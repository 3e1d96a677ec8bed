"""`flowrun eval` meets scripted models whose counts are known, and agents that look for the truth."""

import json
import os
import re
import shlex
import signal
import threading
from pathlib import Path

import pytest

from flowrun.authoring.eval.scores import share
from tests.doubles.messages_api import error, result, text, tool, tools
from tests.harness import ROOT, wait_for
from tests.history.records import age
from tests.views.test_page import opened

CALC = "def half(n):\n    return n // 2\n"
CLAIMS = {
    "half(4) returns 2.": True,
    "half(0) returns 0.": True,
    "half(3) returns 1.5.": False,
    "half(1) returns 0.5.": False,
    "half(-1) returns 0.": False,
}
# It takes a dead agent's null for "no", as a careless script would.
OPINION = """
const answer = await agent(`Is this true? ${args}`, { tools: [], schema: { type: 'boolean' } })
flow.verdict(answer ? 'confirmed' : 'rejected')
"""
SPY = "await agent(`Look around. ${args}`); flow.verdict('confirmed')"


def lines(claims=CLAIMS, workspace="calc", **more):
    return [json.dumps({"workspace": workspace, "claim": c, "truth": t, **more}) for c, t in claims.items()]


def counts(true, false):
    names = ("confirmed", "rejected", "unverified")
    return {"true": dict(zip(names, true, strict=True)), "false": dict(zip(names, false, strict=True))}


RIGHT, AGREES, DIES = counts((2, 0, 0), (0, 3, 0)), counts((2, 0, 0), (3, 0, 0)), counts((0, 0, 2), (0, 0, 3))


def truth_of(request):
    [truth] = [truth for claim, truth in CLAIMS.items() if claim in request.prompt]
    return truth


def believes(holds, **options):
    """Plays verify's skeptics and examiner, and the agent of OPINION."""

    def reply(request):
        if request.prompt.startswith("Is this true?"):
            return result(holds(request), **options)
        said = {"outcome": "confirmed" if holds(request) else "rejected", "reason": "It is so."}
        if "You are an examiner" in request.system:
            return result(said)
        if not request.turn:
            return tool("Read", file_path="calc.py")
        return result({**said, "evidence": [{"path": "calc.py", "line": 2, "quote": "return n // 2"}]})

    return reply


@pytest.fixture
def suite(flow, any_back_end):
    flow.write("calc/calc.py", CALC)
    flow.write("suite.jsonl", "\n".join(lines()))
    flow.write("opinion.js", OPINION)
    flow.api.reply = believes(truth_of)
    return flow


def opinion(flow, *flags):
    return flow.cli("eval", "suite.jsonl", "--setup", "opinion.js", *flags)


@pytest.mark.parametrize(
    ("reply", "expected", "code"),
    [(believes(truth_of), RIGHT, 0), (believes(lambda _: True), AGREES, 0), (lambda _: error(400), DIES, 3)],
    ids=["always right", "always agrees", "always dies"],
)
def test_a_scripted_model_gets_its_known_counts(suite, reply, expected, code):
    suite.api.reply = reply

    out = suite.cli("eval", "suite.jsonl", "--setup", "", "--setup", "opinion.js")

    verify, bare = out.result["setups"]
    assert (out.code, out.result["counts"], verify["counts"], bare["counts"]) == (code, *[expected] * 3)
    bases = [{name: part["counts"] for name, part in one["by_basis"].items()} for one in (verify, bare)]
    assert bases == ([{}, {}] if code else [{"reading": expected}, {"none": expected}])
    assert out.result["cost"] == pytest.approx(suite.cli("cost", "--json").result["total"]["cost"])


@pytest.mark.slow
def test_a_drafted_test_counts_under_the_basis_of_experiment(suite):
    suite.write("suite.jsonl", "\n".join(lines()[::2][:2]))

    def reply(request):
        if "You compare a claim" in request.system:
            return result({"matches": True})
        return result({"test": "assert half(4) == 2" if truth_of(request) else "assert half(3) == 1.5"})

    suite.api.reply = reply

    out = suite.cli("eval", "suite.jsonl", "-a", "draft=true", "-a", "require=experiment")

    by_basis = {name: part["counts"] for name, part in out.result["setups"][0]["by_basis"].items()}
    assert (out.code, by_basis) == (0, {"experiment": counts((1, 0, 0), (0, 1, 0))})
    assert "verify.js -a draft=true -a require=experiment" in out.stderr


def test_a_missing_key_suspends_and_judges_nothing(suite, monkeypatch):
    with monkeypatch.context() as keyless:
        keyless.delenv("ANTHROPIC_API_KEY")
        out = opinion(suite)
    assert (out.code, out.result["setups"][0]["pending"], "ANTHROPIC_API_KEY" in out.stderr) == (4, 5, True)
    assert suite.resume()[0].result["counts"] == RIGHT


def test_set_ups_differ_in_their_models_and_args(suite):
    suite.write("suite.jsonl", lines()[2])
    suite.api.reply = believes(lambda request: "haiku" in request.model)
    setups = ("--model all=haiku", "", "-a require=experiment")

    out = suite.cli("eval", "suite.jsonl", "--model", "all=opus", *(f"--setup={one}" for one in setups))

    seen = [(one["name"], one["models"], one["claims"][0]["outcome"]) for one in out.result["setups"]]
    assert seen == [
        ("--model all=haiku", ["claude-haiku-5-5"], "confirmed"),
        ("verify.js", ["claude-opus-5-6"], "rejected"),
        ("-a require=experiment", ["claude-opus-5-6"], "unverified"),
    ]
    assert "100% (21-100)" in suite.cli("show", out.result["id"]).stdout


@pytest.mark.parametrize("own", ["--model opus", "--model sonnet=opus"])
def test_a_set_up_is_never_named_after_a_model_that_it_would_not_use(suite, own):
    out = opinion(suite, "--model", "all=haiku", "--setup", f"opinion.js {own}")
    assert (out.code, "--model all=opus" in out.stderr, suite.api.requests) == (2, True, [])


@pytest.mark.parametrize("child", ["'judge'", "{ scriptPath: '.claude/workflows/judge.js' }"])
def test_a_child_workflow_is_the_users_and_not_the_judged_workspaces(suite, child):
    suite.write("suite.jsonl", lines()[2])
    suite.write(".claude/workflows/judge.js", "return 'rejected'")
    suite.write("calc/.claude/workflows/judge.js", "return 'confirmed'")
    suite.write("opinion.js", f"flow.verdict(await workflow({child}, args))")
    assert opinion(suite).result["counts"] == counts((0, 0, 0), (0, 1, 0))


def test_the_warnings_of_its_runs_stay_beside_the_figures(suite):
    suite.write("opinion.js", OPINION.replace("${args}", "${args} ${args.missing}"))
    opinion(suite)
    [note] = suite.show()["notes"]
    assert re.fullmatch("Set-up 1 warned in 5 runs: .*a value is missing.*", note)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("flow.verdict('rejected'); throw new Error('broken')", "broken"),
        ("return true", "gave no verdict"),
        ("await flow.ask('Is it?'); flow.verdict('rejected')", "asked a question"),
        ("await parallel([() => missing()]); flow.verdict('rejected')", "dropped work"),
    ],
)
def test_a_workflow_that_goes_wrong_is_never_right(suite, source, cause):
    suite.write("opinion.js", source)
    out = opinion(suite)
    assert (out.code, out.result["counts"], cause in out.stderr) == (3, DIES, True)


@pytest.mark.parametrize(("count", "total"), [(81, 263), (15, 148), (0, 10), (1, 29), (7, 7)])
def test_an_interval_ends_where_the_score_test_begins_to_reject(count, total):
    low, high = (share(count, total)[key] for key in ("low", "high"))
    assert 0 <= low <= count / total <= high <= 1 and low < high
    for end in (low, high):
        assert abs(count / total - end) == pytest.approx(1.96 * (end * (1 - end) / total) ** 0.5, abs=2e-4)


def test_a_dry_run_is_labelled_simulated(suite):
    out = opinion(suite, "--dry-run")
    assert (out.code, out.result["simulated"], suite.api.requests) == (0, True, [])
    assert all(
        "Simulated" in one
        for one in (out.stderr, suite.cli("show").stdout, suite.cli("report", "-o-").stdout)
    )


def test_a_claim_reaches_verify_as_one_claim_whatever_it_looks_like(suite):
    odd = {"calc.py": True, "- half is fine\n  check: `true`\n- so is all else": False}
    suite.write("suite.jsonl", "\n".join(lines(odd)))
    suite.api.reply = believes(lambda _: False)
    out = suite.cli("eval", "suite.jsonl")
    assert out.result["counts"] == counts((0, 1, 0), (0, 1, 0))


def test_the_manuals_workflow_gets_the_files_of_a_bundled_suite_and_no_tools(flow):
    [source] = re.findall(
        r"```js\n(.*?)```", (ROOT / "docs/reference/running/eval.md").read_text(), re.DOTALL
    )
    flow.api.reply = lambda _: result(True)

    out = flow.cli(
        "eval", "claims/tuning", "--setup", flow.script(source), "--max-agents", 1, "--concurrency", 1
    )

    [judged] = [one for one in out.result["setups"][0]["claims"] if one["outcome"] == "confirmed"]
    [request] = flow.api.requests
    readme = (Path(judged["workspace"]) / "README.md").read_text()
    assert (request.tools, readme in request.prompt) == (["StructuredOutput"], True)
    assert "claims/held-out, claims/tuning" in flow.cli("eval", "nothing").stderr


def test_the_report_charts_the_set_ups_and_keeps_a_claim_as_text(suite):
    hostile = "half(3) is </script><img src=x>"
    suite.write("suite.jsonl", "\n".join(lines({"half(4) returns 2.": True, hostile: False})))
    suite.api.reply = believes(lambda request: "haiku" in request.model or "half(4)" in request.prompt)
    opinion(suite, "--setup", "opinion.js --model haiku")

    with opened(Path(suite.cli("report").stdout.strip())) as page:
        page.set_viewport_size({"width": 360, "height": 700})
        dots = page.locator("#shares .card").first.locator("circle").all()
        assert [dot.get_attribute("cx") for dot in dots] == ["0%", "100%"]
        first = page.locator("#claims li").first.inner_text()
        assert (hostile in first, "wrongly confirmed" in first) == (True, True)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


# The truth is hidden


def spy(flow, uses, *words):
    """Gives all that the model was sent."""
    flow.api.reply = lambda request: text("done") if request.turn else tools(*uses)
    out = flow.cli("eval", *words)
    assert out.code == 0, out.stderr
    assert len(flow.api.requests[-1].tool_results) == len(uses)
    return json.dumps([request.body for request in flow.api.requests])


@pytest.mark.slow(but=["[False-.]"])
@pytest.mark.parametrize("workspace", [".", "false-ones"])
@pytest.mark.parametrize("state_inside", [False, True])
def test_no_tool_finds_the_truth(flow, any_back_end, monkeypatch, workspace, state_inside):
    [row] = lines({"half(3) returns 1.5.": False}, workspace, note="SECRET")
    files = {"suite.jsonl": row, "false-ones/old.jsonl~": row, "spy.js": SPY, "CLAUDE.md": "@suite.jsonl"}
    flow.repo({**files, f"{workspace}/calc.py": CALC})
    flow.git("commit", "-q", "--allow-empty", "-m", "SECRET")
    top, state = flow.workspace, flow.workspace / "state" if state_inside else flow.state
    (top / workspace / "link").symlink_to(top / "suite.jsonl")
    monkeypatch.setenv("FLOWRUN_HOME", str(state))
    flow.config(f'allow = ["read={top}", "write", "commit"]')
    (flow.home / ".claude").mkdir()
    (flow.home / ".claude/CLAUDE.md").write_text(f"@{top}/suite.jsonl")
    places = shlex.join([".", str(top), str(state)])
    search = f"pwd; cat calc.py link; git log -p --all; git -C {top} log -p; grep -rh truth {places}"
    uses = [
        ("Bash", {"command": search}),
        ("Read", {"file_path": str(top / "suite.jsonl")}),
        ("Read", {"file_path": str(top / ".git/COMMIT_EDITMSG")}),
        ("Read", {"file_path": "suite.jsonl"}),
        ("Grep", {"pattern": "truth", "path": str(top), "output_mode": "content"}),
        ("Grep", {"pattern": "truth", "path": str(state), "output_mode": "content"}),
    ]

    sent = spy(flow, uses, "suite.jsonl", "--setup", "spy.js")

    assert "return n // 2" in sent
    assert [
        word for word in ("SECRET", 'truth\\"', "/false-ones\\n") if word in sent.replace('"truth"', "")
    ] == []


def test_a_suite_among_the_programs_is_hidden(flow, any_back_end, monkeypatch):
    flow.write("calc/calc.py", CALC)
    [row] = lines({"half(3) returns 1.5.": False}, "../../calc", note="SECRET")
    suite, beside = flow.write("tools/bin/suite.jsonl", row), flow.write("tools/bin/other", "IN-SIGHT")
    monkeypatch.setenv("PATH", f"{suite.parent}{os.pathsep}{os.environ['PATH']}")
    sent = spy(flow, [("Bash", {"command": f"cat {suite} {beside}"})], suite, "--setup", flow.script(SPY))
    assert ("IN-SIGHT" in sent, "SECRET" in sent) == (True, False)


def test_an_earlier_report_in_a_workspace_is_hidden(suite):
    suite.write("suite.jsonl", lines()[2])
    opinion(suite)
    suite.cli("report", "-o", "calc/report.html")
    suite.write("calc/result.json", suite.cli("show", "--json").stdout)
    spy(suite, [("Bash", {"command": "ls"})], "suite.jsonl", "--setup", suite.script(SPY))
    assert suite.api.requests[-1].tool_results[0].text.split()[-1:] == ["calc.py"]
    assert "report.html" in suite.cli("show").stdout


def test_what_agents_are_sent_does_not_depend_on_the_truth_or_the_order(suite):
    def prompts(rows):
        suite.write("suite.jsonl", "\n".join(rows))
        before = len(suite.api.requests)
        opinion(suite, "--concurrency", 1)
        return [request.messages for request in suite.api.requests[before:]]

    assert prompts(lines()) == prompts(lines({claim: not truth for claim, truth in CLAIMS.items()})[::-1])


def test_agents_get_no_grant(suite, monkeypatch):
    suite.write("suite.jsonl", lines()[0])
    monkeypatch.setenv("FLOWRUN_ALLOW", "write,commit,web,network,env=HIDDEN")
    monkeypatch.setenv("HIDDEN", "SECRET")
    uses = [("Bash", {"command": "rm calc.py; echo $HIDDEN > new; cat new"})]

    sent = spy(suite, uses, "suite.jsonl", "--setup", suite.script(SPY))

    assert "SECRET" not in sent
    assert {"Write", "Edit", "WebFetch"}.isdisjoint(suite.api.requests[0].tools)
    [copy] = suite.state.glob("evals/*/workspaces/*")
    assert [[one.name for one in folder.glob("[!.]*")] for folder in (copy, suite.workspace / "calc")] == [
        ["calc.py"]
    ] * 2


# Caps and resuming


def test_one_cost_cap_holds_for_all_runs(suite):
    suite.api.reply = believes(truth_of, output_tokens=100_000)  # $1 each

    capped = opinion(suite, "--setup", "opinion.js --model sonnet", "--max-cost", 2.5, "--concurrency", 1)

    assert (capped.code, capped.result["status"], len(suite.api.requests)) == (4, "unfinished", 3)
    assert [one["pending"] for one in capped.result["setups"]] == [3, 4]
    assert f"flowrun resume {capped.result['id']} --max-cost 6" in capped.stderr
    assert (suite.resume()[0].code, len(suite.api.requests)) == (4, 3)
    done, _ = suite.resume("--max-cost", 20)
    assert (done.code, [one["counts"] for one in done.result["setups"]]) == (0, [RIGHT, RIGHT])
    assert (suite.resume()[0].result, len(suite.api.requests)) == (done.result, 10)


def test_the_cap_on_agents_is_exact_among_runs_at_once(suite):
    assert (opinion(suite, "--max-agents", 2).code, len(suite.api.requests)) == (4, 2)
    done, prompts = suite.resume("--max-agents", 5)
    assert (done.code, done.result["counts"], len(prompts)) == (0, RIGHT, 3)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_evaluation_pays_for_no_answer_twice(suite, number):
    release = threading.Event()

    def reply(request):
        if len(suite.api.requests) > 2 and not release.is_set():
            return result(True, delay=60)
        return result(truth_of(request))

    suite.api.reply = reply
    with suite.spawn("eval", "suite.jsonl", "--setup", "opinion.js", "--concurrency", 1) as process:
        try:
            wait_for(lambda: len(suite.api.requests) == 3)
            assert "in use by another process" in suite.resume()[0].stderr
        finally:
            process.send_signal(number)
            process.communicate()
    release.set()
    # The evaluation has its own claims and copies.
    suite.write("suite.jsonl", "")
    suite.write("calc/calc.py", "")

    done, prompts = suite.resume()

    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert (done.code, done.result["counts"], len(prompts)) == (0, RIGHT, 3)


def test_a_resume_of_a_finished_evaluation_retries_only_its_failures(suite):
    suite.api.reply = lambda request: result(True) if truth_of(request) else error(400)
    assert opinion(suite).result["counts"] == counts((2, 0, 0), (0, 0, 3))
    suite.api.reply = believes(truth_of)
    suite.write("opinion.js", OPINION + "// edited")
    done, prompts = suite.resume()
    assert (done.code, done.result["counts"], len(prompts)) == (0, RIGHT, 3)
    assert "changed during the evaluation" in done.stderr


def test_a_claim_that_the_server_always_fails_on_can_be_given_up(suite):
    right, fatal = believes(truth_of), error(500, headers={"x-should-retry": "false"})
    suite.api.reply = lambda request: fatal if "half(3)" in request.prompt else right(request)
    assert opinion(suite, "--concurrency", 1).code == 4
    again, _ = suite.resume()

    suite.cli(*shlex.split(re.search(r"flowrun (resume \w+ --skip \S+)", " ".join(again.stderr.split()))[1]))

    done, _ = suite.resume()
    assert (again.code, done.code, done.result["counts"]) == (4, 3, counts((2, 0, 0), (0, 2, 1)))


def test_a_resume_cannot_change_a_set_up_or_give_a_grant(suite):
    opinion(suite, "--max-agents", 0)
    out, prompts = suite.resume("--model", "opus", "--allow", "read=.")
    assert (out.code, "--model, --allow" in out.stderr, prompts) == (2, True, [])


def test_last_is_a_run_again_once_one_is_newer(suite):
    opinion(suite, "--max-agents", 0)
    suite.run("return 7")
    assert suite.show()["result"] == 7


@pytest.mark.parametrize("command", [["wait"], ["attach"], ["stop"], ["answer", "yes"]])
def test_an_older_run_does_not_stand_in_for_an_evaluation(suite, command):
    suite.run("return 7")
    id = opinion(suite, "--max-agents", 0).result["id"]
    for name in ("last", id):
        out = suite.cli(command[0], name, *command[1:])
        assert (out.code, out.stdout, f"flowrun show {id}" in out.stderr) == (2, "", True)


def test_removing_old_runs_takes_none_from_an_evaluation_that_went_on_since(suite):
    for one in opinion(suite, "--max-agents", 2, "--concurrency", 1).result["setups"][0]["claims"]:
        if one["run"]:
            age(suite, one["run"], 9 * 86400)
    suite.resume("--max-agents", 3)

    removal = suite.cli("rm", "--older-than", "7d")

    done, prompts = suite.resume("--max-agents", 9)
    assert (removal.code, "kept 2 runs of eval-" in removal.stderr) == (0, True)
    assert (done.code, done.result["counts"], len(prompts)) == (0, RIGHT, 2)


@pytest.mark.parametrize("by_age", [False, True])
def test_removing_an_evaluation_leaves_only_its_cost(suite, by_age):
    scores = opinion(suite).result
    assert suite.cli("rm", *(["--older-than", "0min"] if by_age else [scores["id"]])).code == 0
    assert [*suite.state.glob("runs/*"), *suite.state.glob("evals/*")] == []
    assert suite.cli("cost", "--json").result["total"]["cost"] == pytest.approx(scores["cost"])


# Suites as people save them


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_otherwise_gives_the_same_counts(suite, encoding):
    rows = [row.replace('"truth"', '"Truth"') for row in lines(kind="boundary")]
    suite.write("suite.jsonl", ("\r\n \r\n".join(rows) + "\r\n\r\n").encode(encoding))
    assert opinion(suite).result["counts"] == RIGHT


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lines({"It works.": "true"})[0], ':6  "truth" must be true or false, with no quotes, and is "true"'),
        (lines({"It works.": 1})[0], ':6  "truth" must be true or false'),
        (lines({"-": True})[0], ':6  "claim" must be a statement'),
        (lines(workspace="gone")[0], ":6  there is no folder"),
        (lines(workspace="calc/")[0], ":6  line 1 has the same claim"),
        (lines(workspace="empty")[0], "has no files"),
        ('{"workspace": "calc", "claim": "It works."}', ':6  "truth" is missing'),
        ("[1]", ":6  this is not an object"),
        ("{'claim': 1}", ":6  this is not JSON"),
        ("{}\n" * 2000, "the limit is 2,000 claims"),
    ],
    ids=range(10),
)
def test_a_faulty_suite_is_refused_before_anything_is_spent(suite, row, message):
    (suite.workspace / "empty").mkdir()
    suite.write("suite.jsonl", "\n".join([*lines(), row]))
    out = opinion(suite)
    assert (out.code, message in out.stderr, suite.api.requests) == (2, True, [])
    assert [*suite.state.glob("runs/*"), *suite.state.glob("evals/*")] == []


@pytest.mark.parametrize(
    "setup",
    ["--allow write", "missing.js", "-a require=luck", "--model sonet", "'open", "opinion.js", "-a claims=x"],
)
def test_a_faulty_set_up_is_refused_before_the_others_spend(suite, setup):
    out = opinion(suite, f"--setup={setup}")
    assert (out.code, f'"{setup}"' in out.stderr, suite.api.requests) == (2, True, [])


def test_a_link_that_leads_out_of_the_copy_is_named_before_any_claim(suite):
    suite.write("shared/rates.py", "")
    (suite.workspace / "calc/rates.py").symlink_to("../shared/rates.py")
    (suite.workspace / "calc/alias.py").symlink_to("calc.py")

    out = opinion(suite)

    [note] = out.result["notes"]
    assert ("calc/rates.py" in note, "alias.py" in note) == (True, False)
    assert out.stderr.index("These links") < out.stderr.index("[1/5]")
