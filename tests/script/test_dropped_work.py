"""Work that a script loses without failing must not look like success."""

import json

import pytest

import flowrun
from tests.doubles.messages_api import text
from tests.views.test_page import opened, report

ALL_DROPPED = """export const meta = { name: 'w' }
const found = await pipeline(['a', 'b', 'c'], (file) => agent(`Review ${file}`),
  (review) => review.findings.length)
return found
"""
BUG = "await parallel([() => 1, () => missing])"


def test_a_bug_in_a_stage_makes_the_run_partial_even_when_quiet(flow):
    out = flow.run(ALL_DROPPED, "-q")
    assert (out.code, out.result) == (3, [None, None, None])
    assert "partial" in out.stderr
    assert " ".join(out.stderr.split()).count("flow.js:3:31 TypeError: cannot read property 'length'") == 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (BUG, "ReferenceError"),
        ("await parallel([async () => JSON.parse(await agent('x'))])", "SyntaxError"),
        ("await parallel([() => parallel([() => null.x])])", "TypeError"),
        ("await parallel([() => flow.read(7)])", "must be a string"),
        ("await pipeline([1, 2], (n) => { throw new Error(`no ${n}`) })", "Error: no 2"),
        ("[1].forEach(async () => missing); await agent('x')", "ReferenceError"),
        ("agent('x').then(() => { throw 'lost' }); await agent('y'); await agent('z')", "lost"),
        ("['a', 'b'].forEach(async (one) => log(await agent(one)))", "await missing"),
        ("await parallel([() => { agent('x') }])", "await missing"),
        ("pipeline(['a'], (one) => one, (one) => one, agent)", "an unfinished pipeline()"),
        ("async function main() { await agent('x') }; main()", "await missing"),
        ("return { all: await Promise.all([() => agent('x')]) }", "nothing called"),
        ("await parallel([() => { agent('x') }]); await agent('y')", "await missing"),
        ("await pipeline(['a'], (one) => { agent(one) }, () => agent('y'))", "await missing"),
        (
            "await parallel([() => { agent('x') }]); await new Promise((go) => setTimeout(go))",
            "await missing",
        ),
        ("await parallel([() => 1], [() => agent('x')])", "only its first argument"),
        ("async function main() { await agent('x') }", "flow.js:1:16 the script did nothing"),
        ("export const run = async () => agent('x')", "never calls this function"),
    ],
)
def test_work_that_is_lost_unawares_makes_the_run_partial(flow, source, cause):
    out = flow.run(source, "-q", "--concurrency", "1")
    assert out.code == 3
    assert cause in " ".join(out.stderr.split())


def test_a_bug_that_a_child_workflow_hides_makes_the_run_partial(flow):
    flow.write("child.js", BUG)
    out = flow.run("await workflow({ scriptPath: 'child.js' })", "-q")
    assert out.code == 3
    assert "child.js:1:32" in out.stderr


@pytest.mark.parametrize(
    "source",
    [
        "await pipeline([1, 2], (n) => (n === 1 ? null : n))",
        "await parallel([() => { try { return missing } catch { return 0 } }])",
        "const early = (async () => missing)(); await agent('x'); await early.catch(() => {})",
        "parallel([]); return parallel([() => parallel([() => 1])])",
        "await Promise.allSettled([Promise.reject(new TypeError('seen'))])",
        "setTimeout(() => {}, 60_000); return { method() {} }",
        "await Promise.race([agent('x'), new Promise((_, no) => setTimeout(no, 60_000))])",
        "await parallel([async () => { const late = agent('x'); await agent('y'); return late }])",
        "await Promise.all([[() => 1], [() => 2]].map(parallel)); await parallel([], { concurrency: 2 })",
        "async function spare() {}; export default async function main() {}",
        "async function work() { await agent('x') }; if (args) await work()",
    ],
)
def test_a_script_that_handles_its_errors_completes_in_silence(flow, source):
    out = flow.run(source, "-q")
    assert (out.code, out.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("await pipeline([1, 2], (n) => { if (n === 1) throw new Error('odd'); return n })", "Error: odd"),
        ("await Promise.race([agent('slow'), agent('quick')])", "an unfinished agent"),
        ("const plan = agent('x'); await agent(`Do ${plan}`); await agent('z')", "await missing"),
    ],
)
def test_what_a_script_may_have_dropped_on_purpose_is_only_listed(flow, source, said):
    flow.api.reply = lambda request: text("ok", delay=60 if request.prompt == "slow" else 0)
    out = flow.run(source, "-q")
    assert out.code == 0
    assert said in out.stderr
    assert flow.cli("resume", "last").code == 0


@pytest.mark.parametrize(("verdict", "code"), [("confirmed", 3), ("rejected", 5), ("unverified", 6)])
def test_no_verdict_lets_a_bug_exit_with_0(flow, verdict, code):
    out = flow.run(f"{BUG}; flow.verdict('{verdict}')", "-q")
    assert out.code == code
    assert "ReferenceError" in out.stderr
    [run] = flow.cli("report", "--format", "sarif").result["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_a_verdict_still_outranks_calls_that_rejected(flow):
    calls = "parallel([1, 2].map(() => () => agent('x', { agentType: 'nobody' })))"
    assert flow.run(f"await {calls}; flow.verdict('confirmed')").code == 0


def test_a_resume_stays_partial_until_the_script_is_mended(flow):
    assert "flowrun resume" in flow.run(ALL_DROPPED, "-q").stderr
    out, asked = flow.resume()
    assert (out.code, asked) == (3, [])
    flow.script(ALL_DROPPED.replace(".findings", ""))
    out, asked = flow.resume()
    assert (out.code, out.result, asked, flow.show()["dropped"]) == (0, [2, 2, 2], [], [])


def test_every_view_names_the_bug_with_its_line(flow):
    last = json.loads(flow.run(BUG, "--events", "jsonl").stderr.splitlines()[-1])
    [dropped] = flow.show()["dropped"]
    assert last["dropped"] == [dropped]
    assert (dropped["what"], dropped["fault"]) == ("parallel() item 1", True)
    reports = [("report", "--format", form, "-o", "-") for form in ("md", "sarif", "html")]
    for command in (("show",), *reports):
        assert "flow.js:1:32 ReferenceError" in " ".join(flow.cli(*command).stdout.split())


def test_the_page_puts_the_bug_among_the_problems(flow):
    flow.run(BUG)
    with opened(report(flow)) as page:
        assert "The script dropped work" in page.locator(".notice.bad").inner_text()
        assert "parallel() item 1" in page.locator("#problems").inner_text()


def test_python_gets_the_bug_among_the_failures(flow):
    outcome = flowrun.run_workflow(flow.script(BUG))
    assert outcome.status == "partial"
    assert [(one.label, "ReferenceError" in one.error) for one in outcome.failures] == [
        ("parallel() item 1", True)
    ]


def test_a_call_with_no_prompt_is_not_taken_for_a_forgotten_await(flow):
    out = flow.run("await agent().catch(() => {}); flow.verdict('confirmed')", "-q")
    assert (out.code, flow.show()["dropped"]) == (0, [])
