import json

import pytest

from tests.doubles.messages_api import error, in_turn, quota, text, tool

TWO_STAGES = """
return await pipeline([...Array(10).keys()],
  (n) => agent(`find ${n}`),
  (found, n) => agent(`judge ${n} ${found}`))
"""


def echo(request):
    return text(f"<{request.prompt}>")


def resume(flow, *flags):
    """Gives the output and the prompts that were sent."""
    before = len(flow.api.requests)
    out = flow.cli("resume", "last", *flags)
    return out, [request.prompt for request in flow.api.requests[before:]]


def test_resume_repeats_only_the_failed_call_and_what_follows_from_it(flow):
    def reply(request, order, broken=None):
        if request.prompt == broken:
            return error(400)
        return text(f"<{request.prompt}>", delay=order(int(request.prompt.split()[1])) * 0.02)

    flow.api.reply = lambda request: reply(request, lambda n: n, broken="find 3")
    first = flow.run(TWO_STAGES)
    assert (first.code, first.result[3], len(flow.api.requests)) == (3, None, 19)

    flow.api.reply = lambda request: reply(request, lambda n: 9 - n)
    second, sent = resume(flow)
    assert (second.code, sent) == (0, ["find 3", "judge 3 <find 3>"])
    assert second.result == [f"<judge {n} <find {n}>>" for n in range(10)]
    assert "18" in second.stderr
    assert "failed before" in second.stderr
    assert sum(call["replayed"] for call in flow.show()["calls"]) == 18

    third, sent = resume(flow)
    assert (third.result, sent) == (second.result, [])


def test_identical_prompts_replay_as_they_were_answered(flow):
    flow.api.reply = in_turn(text("yes"), text("no"), text("yes"))
    first = flow.run("return await parallel([1, 2, 3].map(() => () => agent('vote')))", "--concurrency", "1")
    again, sent = resume(flow)
    assert (first.result, again.result, sent) == (["yes", "no", "yes"], ["yes", "no", "yes"], [])


def test_a_scripts_own_retry_is_not_paid_for_again(flow):
    flow.api.reply = in_turn(error(400), text("second time"))
    flow.run(
        "let tries = 0, got = null; while (!got) { tries++; got = await agent('try') } return [tries, got]"
    )
    again, sent = resume(flow)
    assert (again.result, sent) == ([2, "second time"], [])


def test_a_lost_vote_is_cast_again_although_identical_ones_succeeded(flow):
    flow.api.reply = in_turn(error(400), text("yes"))
    flow.run("return await parallel([1, 2, 3].map(() => () => agent('vote')))", "--concurrency", "1")
    again, sent = resume(flow)
    assert (again.result, sent) == (["yes"] * 3, ["vote"])


def test_a_failure_replays_as_failed_until_the_run_has_ended(flow):
    flow.api.reply = in_turn(error(400), quota(), text("ok"))
    assert flow.run("return [await agent('a'), await agent('b')]").code == 4
    ended, sent = resume(flow)
    assert (ended.code, ended.result, sent) == (3, [None, "ok"], ["b"])
    mended, sent = resume(flow)
    assert (mended.code, mended.result, sent) == (0, ["ok", "ok"], ["a"])


def test_clock_random_values_and_finishing_order_repeat(flow):
    flow.api.reply = lambda request: text("ok", delay=0.3 if "slow" in request.prompt else 0)
    first = flow.run("""
        const order = []
        await parallel(['slow', 'quick'].map((name) => async () => {
          await agent(`${name} ${Date.now()} ${Math.random()}`)
          order.push([name, Date.now(), Math.random(), budget.spent()])
        }))
        const winner = await Promise.race([agent('slow again'),
          new Promise((go) => setTimeout(go, 20, 'timer'))])
        return [order, winner, new Date().toISOString()]""")
    again, sent = resume(flow)
    assert (again.result, sent) == (first.result, [])
    assert (first.result[0][0][0], first.result[1]) == ("quick", "timer")


def test_an_edited_script_pays_only_for_what_changed(flow):
    flow.api.reply = echo
    flow.run(
        "await agent('a'); await agent('b', { label: 'old' }); await agent('c'); oops()", "--args", "[7]"
    )
    flow.script("""
        phase('New')
        return [args, await agent('new'), await agent('b', { label: 'renamed', timeoutMs: 9000 }),
                await agent('a'), await agent('c', { effort: 'max' })]""")
    out, sent = resume(flow)
    assert (out.result, sent) == ([[7], "<new>", "<b>", "<a>", "<c>"], ["new", "c"])


def test_a_broken_edit_loses_nothing(flow):
    source = "return [await agent('a'), await agent('b')]"
    flow.run(source)
    for broken, code in (("return [", 2), ("const a = 1; const a = 2", 2), ("await agent('a'); oops()", 1)):
        flow.script(broken)
        assert resume(flow)[0].code == code
    flow.script(source)
    out, sent = resume(flow)
    assert (out.result, sent) == (["ok", "ok"], [])


def test_a_changed_agent_file_or_model_flag_makes_a_new_call_but_a_changed_alias_does_not(flow):
    folder = flow.home / ".claude/agents"
    folder.mkdir(parents=True)
    (folder / "a.md").write_text("---\nname: a\n---\nBe brief.")
    flow.run("await agent('typed', { agentType: 'a' }); await agent('big', { model: 'opus' })")
    flow.config('[aliases]\nopus = "fable"')
    assert resume(flow)[1] == []
    (folder / "a.md").write_text("---\nname: a\n---\nBe thorough.")
    assert resume(flow)[1] == ["typed"]
    assert resume(flow, "--model", "opus=haiku")[1] == ["big"]
    assert resume(flow)[1] == []


def test_redo_repeats_the_calls_that_it_names(flow):
    flow.run(
        "for (const n of [1, 2]) for (const kind of ['find', 'judge'])\n"
        "await agent(kind + n, { label: `${kind}:${n}` })"
    )
    assert resume(flow, "--redo", "judge:*")[1] == ["judge1", "judge2"]
    wrong, sent = resume(flow, "--redo", "jugde:1")
    assert (wrong.code, sent) == (2, [])


def test_a_redone_call_is_not_beaten_by_its_old_timeout(flow):
    flow.run("""
        const got = await Promise.race([agent('work'), new Promise((go) => setTimeout(go, 2500, 'too late'))])
        await new Promise((go) => setTimeout(go, 2600))
        return got""")
    assert resume(flow, "--redo", "work")[0].result == "ok"


def test_an_interrupted_agent_goes_on_from_its_last_turn_with_its_old_system_prompt(flow):
    flow.write("CLAUDE.md", "Old rules.")
    flow.write("a.txt", "alpha")
    flow.api.reply = in_turn(
        tool("Read", file_path="a.txt"), tool("Glob", pattern="*"), quota(), text("done")
    )
    assert flow.run("return await agent('work')").code == 4
    flow.write("CLAUDE.md", "New rules.")
    out, sent = resume(flow, "--stale", "keep")
    assert (out.result, len(sent), flow.api.violations) == ("done", 1, [])
    assert flow.api.requests[-1].body == flow.api.requests[-2].body
    assert flow.show()["calls"][0]["turns"] == 3


def test_child_workflows_replay_too(flow):
    flow.write(
        ".claude/workflows/child.js",
        "export const meta = { name: 'child' }\nreturn await agent(`for ${args}`)",
    )
    flow.api.reply = echo
    first = flow.run("return await parallel(['x', 'y'].map((item) => () => workflow('child', item)))")
    again, sent = resume(flow)
    assert (first.result, again.result, sent) == (["<for x>", "<for y>"], first.result, [])
    flow.write(".claude/workflows/child.js", "return (await agent(`for ${args}`)).length")
    edited, sent = resume(flow)
    assert (edited.result, sent) == ([7, 7], [])


def test_simulated_results_never_serve_a_real_run(flow):
    flow.run("return await agent('x')", "--dry-run")
    again, sent = resume(flow)
    assert (sent, flow.show()["simulated"]) == ([], True)
    assert "simulated" in again.stderr.lower()
    flow.run("return await agent('x')")
    assert resume(flow, "--dry-run")[0].code == 2


@pytest.mark.parametrize("in_git", [True, False])
def test_a_workspace_that_somebody_changed_stops_the_resume(flow, in_git):
    flow.repo({"app.py": "old"}) if in_git else flow.write("app.py", "old")
    flow.run("return await agent('is it green?')")
    flow.write("app.py", "old")
    assert resume(flow)[0].code == 0

    flow.write("app.py", "new")
    stopped, sent = resume(flow, "--max-cost", "9")
    assert (stopped.code, stopped.stdout, sent) == (4, "", [])
    assert "app.py" in stopped.stderr
    assert "--max-cost 9.0 --stale rerun" in stopped.stderr
    assert flow.show()["result"] == "ok"

    assert resume(flow, "--stale", "keep")[1] == []
    flow.write("more.py", "")
    assert resume(flow, "--stale", "rerun")[1] == ["is it green?"]
    assert resume(flow)[0].code == 0


def test_editing_the_script_and_its_imports_is_not_stale(flow):
    flow.write("lib.js", "export const word = 'a'")
    flow.cli(flow.write("main.js", "import { word } from './lib.js'\nreturn [word, await agent('x')]"))
    flow.write("lib.js", "export const word = 'b'")
    out, sent = resume(flow)
    assert (out.result, sent) == (["b", "ok"], [])


WRITE_THEN_CHECK = "return [await agent('fix'), await agent('check', { readOnly: true })]"


def fixer(request):
    if request.prompt == "fix" and not request.turn:
        return tool("Bash", command="echo fixed >> log.txt")
    return text("ok")


def test_a_finished_writer_never_runs_again_and_its_changes_are_not_stale(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = fixer
    flow.run(WRITE_THEN_CHECK, "--allow", "write")
    out, sent = resume(flow)
    assert (out.code, sent) == (0, [])
    flow.write("other.txt", "by the user")
    assert resume(flow, "--stale", "rerun")[1] == ["check"]
    assert (flow.workspace / "log.txt").read_text() == "fixed\n"


def test_the_runs_own_commit_and_ignore_rules_are_not_stale(flow):
    flow.repo({"log.txt": ""})
    flow.write("junk.tmp", "")
    commands = ["echo '*.tmp' > .gitignore", "echo x > log.txt && git commit -qam Mend"]
    flow.use_tools([("Bash", {"command": command}) for command in commands], "--allow", "commit")
    out, sent = resume(flow)
    assert (out.code, sent, flow.git("log", "--format=%s").split()) == (0, [], ["Mend", "Start"])


def test_a_check_is_not_served_from_before_a_live_write_even_after_another_stop(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = in_turn(error(400), text("red"))
    assert flow.run(WRITE_THEN_CHECK, "--allow", "write").result == [None, "red"]
    flow.api.reply = fixer
    assert resume(flow, "--max-agents", "3")[0].code == 4
    out, sent = resume(flow, "--max-agents", "9")
    assert (out.result, sent) == (["ok", "ok"], ["check"])


def test_a_call_that_was_refused_runs_again_once_the_grant_is_given(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = fixer
    assert flow.run(WRITE_THEN_CHECK, "--read-only").code == 0
    assert resume(flow)[1] == []
    assert resume(flow, "--allow", "write")[1] == ["fix", "fix", "check"]
    assert (flow.workspace / "log.txt").read_text() == "fixed\n"


def test_a_resumed_agent_is_told_that_its_throwaway_layer_is_gone(flow):
    flow.api.reply = in_turn(tool("Bash", command="echo x > scratch"), quota(), text("done"))
    flow.run("return await agent('work', { readOnly: true })")
    assert resume(flow)[0].result == "done"
    assert "throwaway" in flow.api.requests[-1].last_text


def test_output_redirected_into_the_workspace_is_not_stale(flow):
    with (flow.workspace / "out.json").open("w") as out:
        flow.spawn(flow.script("return await flow.glob('*')"), stdout=out).communicate()
    assert json.loads((flow.workspace / "out.json").read_text()) == ["out.json"]
    assert resume(flow)[0].code == 0
