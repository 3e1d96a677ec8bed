import os
import signal

import pytest

from tests.doubles.messages_api import stall
from tests.harness import wait_for
from tests.run.agents import shell_by_prompt

BUILD = {f"build {item}": f"echo {item} >> {item}.txt" for item in "AB"}
EACH_IN_A_TREE = """
for (const item of ['A', 'B']) {
  if (!(await agent(`plan ${item}`, { label: `plan ${item}` }))) continue
  const tree = await flow.worktree()
  if (!(await agent(`build ${item}`, { worktree: tree }))) continue
  if ((await tree.apply()).applied) await tree.discard()
}"""


def built(flow):
    return {path.name: path.read_text() for path in flow.workspace.glob("*.txt")}


@pytest.mark.slow(but=["True-build"])
@pytest.mark.parametrize("broken", ["plan A", "build A"])
@pytest.mark.parametrize("planned", [True, False])
def test_each_item_keeps_its_worktree_when_a_failed_call_is_retried(flow, broken, planned):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD, broken=[broken])
    flow.run(
        EACH_IN_A_TREE if planned else EACH_IN_A_TREE.replace("if (!(await agent(`plan", "// "),
        "--allow",
        "write",
    )
    flow.api.reply = shell_by_prompt(BUILD)
    for _ in range(2):
        out, sent = flow.resume()
        assert (out.code, "build B" in sent, built(flow)) == (0, False, {"A.txt": "A\n", "B.txt": "B\n"})


def test_edits_repeat_only_the_edited_builder_whose_work_is_applied(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt({**BUILD, "build B again": "echo C > C.txt"})
    flow.run(EACH_IN_A_TREE, "--allow", "write")
    edited = EACH_IN_A_TREE.replace("`build ${item}`", "item === 'B' ? 'build B again' : 'build A'")
    flow.script(edited.replace("agent(`plan", "agent(`carefully plan"))
    assert flow.resume()[0].code == 0
    assert built(flow) == {"A.txt": "A\n", "B.txt": "B\n", "C.txt": "C\n"}


@pytest.mark.slow
def test_stale_rerun_makes_an_untouched_worktree_again(flow):
    flow.repo({"state": "green"})
    flow.run("""
        const ran = await flow.exec('cat state', { worktree: await flow.worktree() })
        await flow.ask('Go on?')
        return ran.stdout""")
    flow.write("state", "red")
    assert flow.resume("--stale", "rerun", "--answer", "yes")[0].result == "red"


def test_a_users_edit_in_a_kept_worktree_is_stale(flow):
    flow.repo({"state": "old"})
    flow.run(
        """
        const worktree = await flow.worktree()
        await flow.exec('echo green > state', { worktree, grants: ['write'] })
        await flow.ask('Apply?')
        await worktree.apply()""",
        *("--allow", "write"),
    )
    [copy] = flow.state.glob("work/*/worktrees/*/state")
    copy.write_text("red")
    out, _ = flow.resume("--answer", "yes")
    assert (out.code, "--stale" in out.stderr, (flow.workspace / "state").read_text()) == (4, True, "old")


@pytest.mark.slow
def test_an_edit_in_a_kept_worktree_after_ctrl_c_is_stale(flow):
    flow.repo({"state": "old"})
    flow.api.reply = lambda request: stall()
    script = flow.script("""
        await flow.exec('echo green > state', { worktree: await flow.worktree(), grants: ['write'] })
        await agent('describe')""")
    with flow.fork(script, "--allow", "write") as process:
        wait_for(lambda: flow.api.requests)
        os.kill(process.pid, signal.SIGINT)
        assert process.finish()[0] == 130
    [copy] = flow.state.glob("work/*/worktrees/*/state")
    copy.write_text("red")
    out, _ = flow.resume()
    assert (out.code, "--stale" in out.stderr) == (4, True)


SIDE_BY_SIDE = """
const found = await parallel(['A', 'B'].map((item) => async () => (await agent(`find ${item}`)) && item))
const trees = await parallel(found.filter(Boolean).map((item) => async () => {
  const tree = await flow.worktree()
  await flow.exec('true', { worktree: tree })
  await agent(`build ${item}`, { worktree: tree })
  return tree
}))
"""
APPLY = "for (const tree of trees) await tree.apply()"


@pytest.mark.slow
def test_a_worktree_follows_its_builder_when_a_retry_adds_a_sibling_before_it(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD, broken=["find A"])
    flow.run(SIDE_BY_SIDE + APPLY, "--allow", "write")
    flow.api.reply = shell_by_prompt(BUILD)
    for expected in ({"find A", "build A"}, set()):
        out, sent = flow.resume()
        assert (out.code, set(sent), built(flow)) == (0, expected, {"A.txt": "A\n", "B.txt": "B\n"})


@pytest.mark.slow
def test_the_work_of_an_item_that_an_edit_dropped_is_not_applied(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD)
    flow.run(SIDE_BY_SIDE, "--allow", "write")
    flow.script(SIDE_BY_SIDE.replace("'A', ", "") + APPLY)
    out, sent = flow.resume()
    assert (out.code, sent, built(flow)) == (0, [], {"B.txt": "B\n"})


@pytest.mark.slow
def test_checks_in_a_discarded_worktree_are_replayed_whatever_changed(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD, broken=["build A"])
    checked = "await flow.exec('true', { worktree: tree })\n  if ((await tree.apply())"
    flow.run(EACH_IN_A_TREE.replace("if ((await tree.apply())", checked), "--allow", "write")
    flow.api.reply = shell_by_prompt(BUILD)
    out, _ = flow.resume()
    assert (out.code, "cannot run again" in out.stderr) == (0, False)
    flow.write("notes.md", "by the user")
    out, _ = flow.resume("--stale", "rerun")
    assert (out.code, "cannot run again" in out.stderr) == (0, True)
    assert built(flow) == {"A.txt": "A\n", "B.txt": "B\n"}


@pytest.mark.slow
def test_a_worktree_with_no_work_in_it_is_made_again_after_a_newer_change(flow):
    flow.repo({"state": "start"})
    flow.api.reply = shell_by_prompt({"fix": "echo green > state"})
    flow.run(
        """
        await agent('fix')
        const ran = await flow.exec('cat state', { worktree: await flow.worktree() })
        await agent('report')
        return ran.stdout""",
        *("--allow", "write", "--max-agents", "1"),
    )
    flow.api.reply = shell_by_prompt({"fix": "echo red > state"})
    assert flow.resume("--redo", "fix", "--max-agents", "9")[0].result == "red\n"


ONE_TREE = "const worktree = await flow.worktree(); await agent('build A', { worktree })"


@pytest.mark.slow
def test_an_edited_builder_keeps_the_new_worktree_that_it_was_given(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD)
    flow.run(ONE_TREE, "--allow", "write")
    flow.script(ONE_TREE.replace("build A", "change nothing"))
    assert [flow.resume()[1] for _ in range(2)] == [["change nothing"], []]


@pytest.mark.slow
def test_a_step_that_is_put_before_a_finished_builder_does_not_repeat_it(flow):
    flow.repo({})
    flow.api.reply = shell_by_prompt(BUILD)
    source = f"{ONE_TREE}; await worktree.apply()"
    flow.run(source, "--allow", "write")
    flow.script(source.replace("; await agent", "; await agent('build B', { worktree }); await agent"))
    out, sent = flow.resume()
    assert (out.code, "build A" in sent, built(flow)) == (0, False, {"A.txt": "A\n", "B.txt": "B\n"})
