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


def test_resume_repeats_only_the_failed_call_and_what_follows_from_it(flow):
    def reply(request, order, broken=None):
        if request.prompt == broken:
            return error(400)
        return text(f"<{request.prompt}>", delay=order(int(request.prompt.split()[1])) * 0.02)

    flow.api.reply = lambda request: reply(request, lambda n: n, broken="find 3")
    first = flow.run(TWO_STAGES)
    assert (first.code, first.result[3], len(flow.api.requests)) == (3, None, 19)

    flow.api.reply = lambda request: reply(request, lambda n: 9 - n)
    second, sent = flow.resume()
    assert (second.code, sent) == (0, ["find 3", "judge 3 <find 3>"])
    assert second.result == [f"<judge {n} <find {n}>>" for n in range(10)]
    assert "18" in second.stderr
    assert "failed before" in second.stderr
    assert sum(call["replayed"] for call in flow.show()["calls"]) == 18

    third, sent = flow.resume()
    assert (third.result, sent) == (second.result, [])


def test_identical_prompts_replay_as_they_were_answered(flow):
    flow.api.reply = in_turn(text("yes"), text("no"), text("yes"))
    first = flow.run("return await parallel([1, 2, 3].map(() => () => agent('vote')))", "--concurrency", "1")
    again, sent = flow.resume()
    assert (first.result, again.result, sent) == (["yes", "no", "yes"], ["yes", "no", "yes"], [])


def test_a_scripts_own_retry_is_not_paid_for_again(flow):
    flow.api.reply = in_turn(error(400), text("second time"))
    flow.run(
        "let tries = 0, got = null; while (!got) { tries++; got = await agent('try') } return [tries, got]"
    )
    again, sent = flow.resume()
    assert (again.result, sent) == ([2, "second time"], [])


def test_a_lost_vote_is_cast_again_although_identical_ones_succeeded(flow):
    flow.api.reply = in_turn(error(400), text("yes"))
    flow.run("return await parallel([1, 2, 3].map(() => () => agent('vote')))", "--concurrency", "1")
    again, sent = flow.resume()
    assert (again.result, sent) == (["yes"] * 3, ["vote"])


def test_a_failure_replays_as_failed_until_the_run_has_ended(flow):
    flow.api.reply = in_turn(error(400), quota(), text("ok"))
    assert flow.run("return [await agent('a'), await agent('b')]").code == 4
    ended, sent = flow.resume()
    assert (ended.code, ended.result, sent) == (3, [None, "ok"], ["b"])
    mended, sent = flow.resume()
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
    again, sent = flow.resume()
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
    out, sent = flow.resume()
    assert (out.result, sent) == ([[7], "<new>", "<b>", "<a>", "<c>"], ["new", "c"])


def test_a_broken_edit_loses_nothing(flow):
    source = "return [await agent('a'), await agent('b')]"
    flow.run(source)
    for broken, code in (("return [", 2), ("const a = 1; const a = 2", 2), ("await agent('a'); oops()", 1)):
        flow.script(broken)
        assert flow.resume()[0].code == code
    flow.script(source)
    out, sent = flow.resume()
    assert (out.result, sent) == (["ok", "ok"], [])


def test_a_changed_agent_file_or_model_flag_makes_a_new_call_but_a_changed_alias_does_not(flow):
    folder = flow.home / ".claude/agents"
    folder.mkdir(parents=True)
    (folder / "a.md").write_text("---\nname: a\n---\nBe brief.")
    flow.run("await agent('typed', { agentType: 'a' }); await agent('big', { model: 'opus' })")
    flow.config('[aliases]\nopus = "fable"')
    assert flow.resume()[1] == []
    (folder / "a.md").write_text("---\nname: a\n---\nBe thorough.")
    assert flow.resume()[1] == ["typed"]
    assert flow.resume("--model", "opus=haiku")[1] == ["big"]
    assert flow.resume()[1] == []


def test_redo_repeats_the_calls_that_it_names(flow):
    flow.run(
        "for (const n of [1, 2]) for (const kind of ['find', 'judge'])\n"
        "await agent(kind + n, { label: `${kind}:${n}` })"
    )
    assert flow.resume("--redo", "judge:*")[1] == ["judge1", "judge2"]
    wrong, sent = flow.resume("--redo", "jugde:1")
    assert (wrong.code, sent) == (2, [])


def test_redo_is_remembered_over_a_suspension(flow):
    flow.run("for (const n of [1, 2, 3]) await agent(`v${n}`)")
    assert flow.resume("--redo", "v*", "--max-agents", "4")[1] == ["v1"]
    assert flow.resume("--max-agents", "9")[1] == ["v2", "v3"]
    assert flow.resume()[1] == []


def test_a_retried_call_gets_its_whole_timeout(flow):
    flow.api.reply = in_turn(text("warm"), error(400), text("late", delay=1.2), text("ok", delay=0.1))
    flow.run(
        """
        await agent('warm')
        const limit = (work) => Promise.race([work, new Promise((go) => setTimeout(go, 1000, 'timeout'))])
        const got = await limit(agent('work'))
        await agent('slow')
        return got"""
    )
    assert flow.resume()[0].result == "ok"


def test_requests_in_flight_when_the_script_throws_are_not_paid_for_again(flow):
    flow.api.reply = lambda request: text("ok", delay=0.5 if request.prompt == "slow" else 0.1)
    assert flow.run("await Promise.all([agent('slow'), agent('quick').then(() => oops())])").code == 1
    flow.script("await Promise.all([agent('slow'), agent('quick')])")
    assert flow.resume()[1] == []


def test_an_edited_scripts_new_defaults_are_filled_in(flow):
    flow.run("export const meta = { args: { type: 'object', properties: {} } }")
    flow.script(
        "export const meta = { args: { type: 'object', properties: { n: { default: 3 } } } }\nreturn args"
    )
    assert flow.resume("-C", ".")[0].result == {"n": 3}
    assert flow.resume("-C", "..")[0].code == 2


def test_an_answer_stays_with_the_item_that_it_was_given_for(flow):
    flow.api.reply = in_turn(error(400), text("a plan"))
    flow.run("""
        const answers = {}
        for (const item of ['A', 'B'])
          if (await agent(`plan ${item}`)) answers[item] = await flow.ask('Go on?')
        return answers""")
    assert flow.resume("--answer", "yes")[0].result == {"B": "yes"}
    assert flow.resume()[0].code == 4
    assert flow.resume("--answer", "no")[0].result == {"A": "no", "B": "yes"}


def test_an_interrupted_agent_goes_on_from_its_last_turn_with_its_old_system_prompt(flow):
    flow.write("CLAUDE.md", "Old rules.")
    flow.write("a.txt", "alpha")
    flow.api.reply = in_turn(
        tool("Read", file_path="a.txt"), tool("Glob", pattern="*"), quota(), text("done")
    )
    assert flow.run("return await agent('work')").code == 4
    flow.write("CLAUDE.md", "New rules.")
    out, sent = flow.resume("--stale", "keep")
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
    again, sent = flow.resume()
    assert (first.result, again.result, sent) == (["<for x>", "<for y>"], first.result, [])
    flow.write(".claude/workflows/child.js", "return (await agent(`for ${args}`)).length")
    edited, sent = flow.resume()
    assert (edited.result, sent) == ([7, 7], [])


def test_simulated_results_never_serve_a_real_run(flow):
    flow.run("return await agent('x')", "--dry-run")
    again, sent = flow.resume()
    assert (sent, flow.show()["simulated"]) == ([], True)
    assert "simulated" in again.stderr.lower()
    flow.run("return await agent('x')")
    assert flow.resume("--dry-run")[0].code == 2


@pytest.mark.parametrize("in_git", [True, False])
def test_a_workspace_that_somebody_changed_stops_the_resume(flow, in_git):
    flow.repo({"app.py": "old"}) if in_git else flow.write("app.py", "old")
    flow.run("return await agent('is it green?')")
    flow.write("app.py", "old")
    assert flow.resume()[0].code == 0

    flow.write("app.py", "new")
    stopped, sent = flow.resume("--max-cost", "9")
    assert (stopped.code, stopped.stdout, sent) == (4, "", [])
    assert "app.py" in stopped.stderr
    assert "--max-cost 9.0 --stale rerun" in stopped.stderr
    assert flow.show()["result"] == "ok"

    assert flow.resume("--stale", "keep")[1] == []
    flow.write("more.py", "")
    assert flow.resume("--stale", "rerun")[1] == ["is it green?"]
    assert flow.resume()[0].code == 0


def test_editing_the_script_and_its_imports_is_not_stale(flow):
    flow.write("lib.js", "export const word = 'a'")
    flow.cli(flow.write("main.js", "import { word } from './lib.js'\nreturn [word, await agent('x')]"))
    flow.write("lib.js", "export const word = 'b'")
    out, sent = flow.resume()
    assert (out.result, sent) == (["b", "ok"], [])


def test_output_redirected_into_the_workspace_is_not_stale(flow):
    with (flow.workspace / "out.json").open("w") as out:
        flow.spawn(flow.script("return await flow.glob('*')"), stdout=out).communicate()
    assert json.loads((flow.workspace / "out.json").read_text()) == ["out.json"]
    assert flow.resume()[0].code == 0
