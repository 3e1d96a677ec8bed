import pytest

from tests.run.agents import shell_by_prompt

# The same prompt for every item, so that only the key tells the worktrees apart.
EACH = """
const held = {}
await parallel(ITEMS.map((item) => async () => {
  const worktree = await flow.worktree({ key: item })
  await agent('build', { worktree })
  held[item] = worktree.id
}))
return held"""


@pytest.fixture(autouse=True)
def project(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt({"build": "echo x >> built"})


def test_a_key_gets_its_worktree_whatever_comes_before_it(flow):
    first = flow.run(EACH.replace("ITEMS", "['A', 'B']"), "--allow", "write").result
    flow.script(EACH.replace("ITEMS", "[7, 'B', 'A']"))
    out, sent = flow.resume()
    assert (out.result, sent) == (first | {"7": out.result["7"]}, ["build"] * 2)
    assert len(set(out.result.values())) == 3


@pytest.mark.slow
def test_keys_that_a_script_gains_later_cost_no_work(flow):
    keyed = EACH.replace("ITEMS", "['A', 'B']")
    first = flow.run(keyed.replace("{ key: item }", ""), "--allow", "write").result
    flow.script(keyed)
    for _ in range(2):
        out, sent = flow.resume()
        assert (out.result, sent) == (first, [])


@pytest.mark.slow
def test_keys_hold_beside_a_worktree_that_has_none(flow):
    source = f"await flow.worktree(); await flow.ask('Go on?'); {EACH}"
    flow.run(source.replace("ITEMS", "['A', 'B']"), "--allow", "write")
    first = flow.resume("--answer", "yes")[0].result
    flow.script(source.replace("ITEMS", "['B', 'A']"))
    out, sent = flow.resume()
    assert (out.result, sent) == (first, [])


@pytest.mark.slow
def test_each_run_of_a_child_workflow_has_keys_of_its_own(flow):
    flow.write(".claude/workflows/child.js", EACH.replace("ITEMS", "['A']"))
    first = flow.run(
        "return await parallel([1, 1].map((n) => () => workflow('child', n)))", "--allow", "write"
    )
    out, sent = flow.resume()
    assert (first.result[0] != first.result[1], out.result, sent) == (True, first.result, [])


@pytest.mark.slow
def test_redo_gives_a_key_a_new_worktree(flow):
    first = flow.run(EACH.replace("ITEMS", "['A', 'B']"), "--allow", "write").result
    again = flow.resume("--redo", "worktree A")[0].result
    assert (again["A"] == first["A"], again["B"] == first["B"]) == (False, True)


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_key_that_is_taken_is_refused(flow, flags):
    out = flow.run("for (const key of [1, '1']) await flow.worktree({ key })", *flags)
    assert (out.code, 'the key "1" is taken' in out.stderr) == (1, True)


@pytest.mark.parametrize("key", ["''", "true", "1.5", "['a']", "{ name: 'a' }"])
def test_a_bad_key_is_refused_by_a_run_as_by_check(flow, key):
    script = flow.script(f"await flow.worktree({{ key: {key} }})")
    for command in ("run", "check"):
        out = flow.cli(command, script)
        assert (out.code > 0, "option key of flow.worktree()" in out.stdout + out.stderr) == (True, True)


def test_a_key_given_bare_draws_a_warning(flow):
    out = flow.run("await flow.worktree('A')")
    assert (out.code, "takes { key }" in out.stderr) == (0, True)
