import pytest


@pytest.mark.parametrize(
    ("script", "report"),
    [
        ("const o = null; o.foo", "1:19  TypeError: cannot read property 'foo' of null"),
        ("log(1)\nconst r = null\n\nif (r.findings.length) {}", "4:7  TypeError: cannot read property"),
        ("const a = 1\n\nconst b = '😀' + missing", "3:17  ReferenceError: missing is not defined"),
        ("log(1)\n\nconst { a } = null", "3:7  TypeError"),
        ("\nthrow new Error(\n  'two ' + String('lines'))", "2:7  two lines"),
        ("log(1)\nthrow 'plain text'", '2:1  the script threw "plain text"'),
        (
            "\nconst r = await agent(\n  'a' + 1,\n  { agentType: String('nobody') })",
            '2:17  agent type "nobody"',
        ),
        ("function f() {\n  f()\n}\nf()", "2:3  RangeError: Maximum call stack size exceeded"),
        (
            "\nconst fs = require('fs')",
            "2:12  ReferenceError: require is not defined. A workflow has no Node",
        ),
        ("setTimeout(() => {\n  throw new Error('late') })\nawait new Promise(() => {})", "2:9  late"),
    ],
)
def test_an_uncaught_error_fails_the_run_at_its_place(flow, script, report):
    out = flow.run(script)
    line = int(report.partition(":")[0])
    assert out.code == 1
    assert f"flow.js:{report}" in out.stderr
    assert f"{line} | {script.splitlines()[line - 1]}" in out.stderr


def test_an_error_in_an_imported_file_names_that_file_and_the_caller(flow):
    flow.script("export function explode() {\n  throw new Error('inside')\n}", "lib.js")
    out = flow.run("import { explode } from './lib.js'\n\nexplode()")
    assert "lib.js:2:9  inside" in out.stderr
    assert "flow.js:3:1" in out.stderr


def test_a_bundled_workflows_complaint_about_its_input_shows_none_of_its_source(flow):
    out = flow.cli("verify.js", "missing.md")
    assert out.code == 1
    assert '\n  Cannot read the claims file "missing.md"' in out.stderr
    assert "throw" not in out.stderr


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("log('before')\n\nwhile (true) {}", "flow.js:3:1"),
        ("\nfor (;;) try { await null } catch {}", "flow.js:2:1"),
        ("\nfor (;;) { log('again'); for (let i = 0; i < 1e4; i++); }", "flow.js:2:1"),
        ("\nfor (;;) clearTimeout(setTimeout(log, 1))", "flow.js:2:1"),
        ("\n/(a+)+$/.test('a'.repeat(64) + '!')", "flow.js:2"),
        (
            "const again = () => { Promise.resolve().then(again) }\nagain()\nawait new Promise(() => {})",
            "flow.js",
        ),
    ],
)
def test_a_script_that_never_yields_is_stopped(flow, monkeypatch, script, place):
    monkeypatch.setenv("FLOWRUN_SPIN_SECONDS", "0.3")
    out = flow.run(script)
    assert out.code == 1
    assert any(place in line and "ran for 0.3 s without waiting" in line for line in out.stderr.splitlines())


def test_waiting_is_not_spinning(flow, monkeypatch):
    monkeypatch.setenv("FLOWRUN_SPIN_SECONDS", "0.5")
    assert flow.run("await new Promise((done) => setTimeout(done, 1000)); return 1").result == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "const kept = []\nfor (;;) kept.push(new Array(1e6).fill(0))",
        "return parallel([() => new ArrayBuffer(2 ** 30)])",
    ],
)
def test_running_out_of_memory_fails_the_run_and_never_becomes_null(flow, script):
    out = flow.run(script)
    assert (out.code, out.stdout) == (1, "")
    assert "ran out of memory (the limit is 512 MiB)" in out.stderr


def test_a_promise_that_nothing_can_settle_fails_at_once(flow):
    out = flow.run("await agent('x'); await new Promise(() => {})")
    assert out.code == 1
    assert "nothing can ever settle" in out.stderr
    assert flow.show()["calls"][0]["result"] == "ok"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("const a = { list: [{}] }; a.list[0].up = a; return a", "a circular reference at .list[0].up"),
        ("let a = 1; for (let i = 0; i < 101; i++) a = [a]; return a", "nested more than 100 levels"),
        ("return { answer: Promise.resolve(1) }", "a promise that was not awaited at .answer"),
    ],
)
def test_a_result_that_cannot_be_json_is_an_error(flow, script, cause):
    out = flow.run(script)
    assert out.code == 1
    assert cause in out.stderr


def test_a_result_at_the_nesting_limit_and_a_deep_recursion_work(flow):
    out = flow.run("""
        const depth = (n) => (n ? depth(n - 1) + 1 : 0)
        let value = depth(2000)
        for (let i = 0; i < 100; i++) value = [value]
        return value
    """)
    assert str(out.result) == "[" * 100 + "2000" + "]" * 100
