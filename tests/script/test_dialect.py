import json
from pathlib import Path

import pytest

from tests.doubles.messages_api import result, text
from tests.harness import ROOT

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.js")))
def test_a_case_gives_what_claude_code_gave(flow, name):
    assert flow.cli("run", CASES / f"{name}.js").result == EXPECTED[name]


def test_combinators_pass_values_untouched_and_await_promises(flow):
    out = flow.run("""
        const map = new Map([[1, 2]])
        const [same, awaited, plain] = await parallel([() => map, agent('x'), 5])
        const [piped] = await pipeline([Promise.resolve(map)], (previous, item) => previous === item && item)
        return [same === map, awaited, plain, piped === map, await parallel([]), await pipeline([1])]
    """)
    assert out.result == [True, "ok", 5, True, [], [1]]


def test_thunks_start_in_order_after_the_callers_own_code(flow):
    out = flow.run("""
        const seen = []
        const all = parallel([1, 2, 3].map((n) => () => seen.push(n)))
        seen.push('caller')
        await all
        return seen
    """)
    assert out.result == ["caller", 1, 2, 3]


def test_a_thunk_or_stage_that_throws_is_reported_with_its_line(flow):
    out = flow.run("""const nothing = null
        await parallel([() => 1, () => nothing.findings])
        await pipeline([1], (n) => n,
          () => { throw new Error('bad stage') })
    """)
    assert out.code == 3
    assert (
        "flow.js:2:48  parallel() item 1 gave null: TypeError: cannot read property 'findings'" in out.stderr
    )
    assert "flow.js:4:25  pipeline() item 0 gave null: Error: bad stage" in out.stderr


def test_misuse_rejects_with_a_real_error_and_asks_no_model(flow):
    out = flow.run("""
        const loop = {}
        loop.self = loop
        const calls = [
          agent(), agent(' '), agent({ prompt: 'x' }), agent(Promise.resolve('x')), agent('x', 'label'),
          agent('x', { schema: loop }), agent('x', { readOnly: () => true }),
          workflow(), flow.exec(['echo', undefined]), flow.read(7), flow.need(null),
        ]
        return Promise.all(calls.map((call) => call.then(() => null, (e) => e instanceof Error && e.message)))
    """)
    causes = [
        *("not undefined", "is empty", "not an object", "is an await missing", "must be an object"),
        *("circular reference at .self", "readOnly", "workflow()", "argument 1", "not a number", "not null"),
    ]
    assert [cause for cause, message in zip(causes, out.result, strict=True) if cause not in message] == []
    assert flow.api.requests == []


def test_a_call_takes_the_phase_that_is_current_when_it_is_made(flow):
    flow.run("""
        phase('One')
        const first = agent('a')
        phase('Two')
        await Promise.all([first, agent('b'), agent('c', { phase: 'Other' })])
    """)
    assert [call["phase"] for call in flow.show()["calls"]] == ["One", "Two", "Other"]


def test_log_prints_objects_as_json_and_survives_cycles(flow):
    out = flow.run("""
        const loop = { n: 1n }
        loop.self = loop
        log('found', { a: [1, new Set(['x'])] }, undefined)
        console.error(loop, new RangeError('far'))
    """)
    assert 'found {"a":[1,["x"]]} undefined' in out.stderr
    assert '{"n":1,"self":"[a circular reference]"} RangeError: far' in out.stderr


def test_the_budget_follows_what_was_spent(flow):
    flow.api.reply = lambda request: text("ok", output_tokens=30)
    script = "await agent('x'); return [budget.total, budget.spent(), budget.remaining()]"
    assert flow.run(script, "--token-budget", "100").result == [100, 30, 70]


def test_the_run_ends_when_the_body_returns(flow):
    out = flow.run("""
        setTimeout(() => log('too late'), 3_600_000)
        ;(async () => { for (;;) await null })()
        return 'done'
    """)
    assert (out.code, out.result) == (0, "done")


def test_clearing_a_made_up_timer_cancels_no_agent(flow):
    assert flow.run("const call = agent('x'); clearTimeout(1); clearTimeout(); return call").result == "ok"


def test_the_clock_and_random_numbers_repeat_on_resume_and_are_in_utc(flow, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    script = """
        const draw = () => [Date.now(), new Date().toISOString(), Date(), Math.random()]
        const before = draw()
        await new Promise((done) => setTimeout(done, 20))
        return [before, draw(), new Date(0).getHours(), new Date().constructor === Date, typeof performance]
    """
    first = flow.run(script).result
    before, after, *facts = first
    assert after[0] >= before[0] + 20
    assert 0 <= before[3] < 1 and before[3] != after[3]
    assert facts == [0, True, "undefined"]
    assert flow.cli("resume", "last").result == first
    assert flow.run(script).result[0][3] != before[3]


def test_a_result_keeps_what_json_has_no_form_for(flow):
    out = flow.run("""return {
        map: new Map([['a', new Set([1])]]), small: 5n, big: 2n ** 70n, date: new Date(0), nan: NaN,
        error: new TypeError('bad'), gone: undefined, holes: [undefined, () => 1], ['__proto__']: 1,
    }""")
    assert out.result == {
        "map": {"a": [1]},
        "small": 5,
        "big": str(2**70),
        "date": "1970-01-01T00:00:00.000Z",
        "nan": None,
        "error": {"name": "TypeError", "message": "bad"},
        "holes": [None, None],
        "__proto__": 1,
    }


def test_half_an_emoji_breaks_nothing(flow):
    flow.api.reply = lambda request: result({"said": request.prompt})
    out = flow.run(r"""
        const half = '😀'.slice(0, 1)
        phase(half)
        log(half)
        const { said } = await agent(`a${half}b`, { label: half, schema: { type: 'object' } })
        return { [half]: half, said, whole: '😀', escape: '\\ud83d' }
    """)
    assert out.result == {"�": "�", "said": "a�b", "whole": "😀", "escape": r"\ud83d"}
    assert flow.show()["calls"][0]["label"] == "�"


def test_a_misspelt_verdict_fails_the_run(flow):
    assert flow.run("flow.verdict('rejected', 'wrong total'); return 1").code == 5
    out = flow.run("flow.verdict('reject')")
    assert out.code == 1
    assert "flow.js:1:1" in out.stderr and "not 'reject'" in out.stderr


def test_a_worktree_has_methods_and_passes_as_an_option(flow):
    flow.repo({"a.txt": "a\n"})
    out = flow.run("""
        const tree = await flow.worktree()
        await agent('x', { worktree: tree, readOnly: true })
        const diff = await tree.diff()
        await tree.discard()
        return [tree, diff]
    """)
    tree, diff = out.result
    assert (sorted(tree), diff) == (["id", "path"], "")
    assert flow.show()["calls"][1]["options"]["worktree"] == tree["id"]


def test_the_manuals_example_checks_clean_and_runs(flow):
    page = (ROOT / "docs/reference/writing/scripts.md").read_text()
    flow.write("find-bugs.js", page.partition("```js\n")[2].partition("```")[0])
    flow.api.reply = lambda request: result({"bugs": ["one"]}) if "List" in request.prompt else text("real")
    assert "find-bugs.js: ok" in flow.cli("check", "find-bugs.js").stdout
    assert flow.cli("find-bugs.js", "a.py", "b.py").result == ["real", "real"]


def test_agent_can_be_given_to_map(flow):
    out = flow.run("return Promise.all(['one', 'two'].map(agent))")
    assert (out.code, out.result) == (0, ["ok", "ok"])
