def test_a_child_has_its_own_args_globals_and_verdict(flow):
    flow.write(
        ".claude/workflows/file.js",
        """export const meta = { name: 'child' }
        globalThis.fromChild = 1
        phase('Inner')
        flow.verdict('rejected', 'only the child thinks so')
        return [typeof args, globalThis.args ?? null, typeof fromParent, await agent('inner')]""",
    )
    out = flow.run(
        """globalThis.fromParent = 1
        phase('Outer')
        const scriptPath = '.claude/workflows/file.js'
        const results = [await workflow('child', { n: 1 }), await workflow({ scriptPath })]
        await agent('outer')
        return [...results, typeof fromChild, args]""",
        "mine",
    )
    assert out.code == 0
    assert out.result == [
        ["object", {"n": 1}, "undefined", "ok"],
        ["undefined", None, "undefined", "ok"],
        "undefined",
        "mine",
    ]
    phases = {call["prompt"]: call["phase"] for call in flow.show()["calls"]}
    assert (phases["inner"], phases["outer"]) == ("Inner", "Outer")


def test_a_childs_throw_rejects_and_is_reported_in_the_childs_file(flow):
    flow.script("\nthrow Object.assign(new RangeError('too far'), { code: 7 })", "child.js")
    caught = flow.run("return workflow('child').catch((e) => [e instanceof RangeError, e.message, e.code])")
    assert caught.result == [True, "too far", 7]
    out = flow.run("\n\nawait workflow('child')")
    assert out.code == 1
    assert "child.js:2:21  RangeError: too far" in out.stderr
    assert "flow.js:3:7" in out.stderr


def test_what_a_child_left_pending_ends_with_it(flow):
    flow.script("setTimeout(() => log('from beyond'), 10); workflow('sleeper'); return 1", "child.js")
    flow.script("await new Promise((done) => setTimeout(done, 3_600_000))", "sleeper.js")
    out = flow.run("await workflow('child'); await new Promise(() => {})")
    assert "nothing can ever settle" in out.stderr
    assert "from beyond" not in out.stderr


def test_workflows_nest_eight_levels_deep(flow):
    out = flow.run("return workflow('flow', (args ?? 0) + 1).catch((error) => [args, error.message])")
    assert out.result == [8, "workflows nest at most 8 levels deep"]


def test_children_run_side_by_side_with_random_numbers_of_their_own(flow):
    flow.script("await agent(`item ${args}`); return [args, Math.random()]", "child.js")
    out = flow.run("return parallel([0, 1, 2, 3].map((n) => () => workflow('child', n)))")
    assert [n for n, _ in out.result] == [0, 1, 2, 3]
    assert len({drawn for _, drawn in out.result}) == 4
    assert flow.cli("resume", "last").result == out.result


def test_a_file_that_is_no_script_is_not_quoted_to_the_caller(flow):
    flow.write(".env", "TOKEN = hunter two")
    out = flow.run("return workflow('./.env').catch((error) => error.message)")
    assert out.result == 'workflow "./.env" is not a .js or .mjs file'
