import pytest

from tests.doubles.messages_api import error, in_turn, quota, text, tool

WRITE_THEN_CHECK = "return [await agent('fix'), await agent('check', { readOnly: true })]"


def fixer(request):
    if request.prompt == "fix" and not request.turn:
        return tool("Bash", command="echo fixed >> log.txt")
    return text("ok")


def test_a_finished_writer_never_runs_again_and_its_changes_are_not_stale(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = fixer
    flow.run(WRITE_THEN_CHECK, "--allow", "write")
    out, sent = flow.resume()
    assert (out.code, sent) == (0, [])
    flow.write("other.txt", "by the user")
    assert flow.resume("--stale", "rerun")[1] == ["check"]
    assert (flow.workspace / "log.txt").read_text() == "fixed\n"


def test_the_runs_own_commit_and_ignore_rules_are_not_stale(flow):
    flow.repo({"log.txt": ""})
    flow.write("junk.tmp", "")
    commands = ["echo '*.tmp' > .gitignore", "echo x > log.txt && git commit -qam Mend"]
    flow.use_tools([("Bash", {"command": command}) for command in commands], "--allow", "commit")
    out, sent = flow.resume()
    assert (out.code, sent, flow.git("log", "--format=%s").split()) == (0, [], ["Mend", "Start"])


def test_a_check_is_not_served_from_before_a_live_write_even_after_another_stop(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = in_turn(error(400), text("red"))
    assert flow.run(WRITE_THEN_CHECK, "--allow", "write").result == [None, "red"]
    flow.api.reply = fixer
    assert flow.resume("--max-agents", "3")[0].code == 4
    out, sent = flow.resume("--max-agents", "9")
    assert (out.result, sent) == (["ok", "ok"], ["check"])


def test_a_call_that_was_refused_runs_again_once_the_grant_is_given(flow):
    flow.repo({"log.txt": ""})
    flow.api.reply = fixer
    assert flow.run(WRITE_THEN_CHECK, "--read-only").code == 0
    assert flow.resume()[1] == []
    assert flow.resume("--allow", "write")[1] == ["fix", "fix", "check"]
    assert (flow.workspace / "log.txt").read_text() == "fixed\n"


def test_a_resumed_agent_is_told_that_its_throwaway_layer_is_gone(flow):
    flow.api.reply = in_turn(tool("Bash", command="echo x > scratch"), quota(), text("done"))
    flow.run("return await agent('work', { readOnly: true })")
    assert flow.resume()[0].result == "done"
    assert "throwaway" in flow.api.requests[-1].last_text


def shell_by_prompt(commands, broken=()):
    """An agent runs the command of its prompt, if there is one, and answers with the output."""

    def reply(request):
        if request.prompt in broken:
            return error(400)
        if request.turn:
            return text(request.tool_results[0].text)
        return tool("Bash", command=commands[request.prompt]) if request.prompt in commands else text("ok")

    return reply


@pytest.mark.parametrize("scratch", ["/tmp/copy", "build/copy"])
def test_temp_and_ignored_files_do_not_make_a_checker_a_writer(flow, scratch):
    flow.repo({"state": "green", ".gitignore": "build/"})
    flow.api.reply = shell_by_prompt({"check": f"mkdir -p build; cp state {scratch}; cat {scratch}"})
    assert flow.run("return await agent('check')", "--allow", "write").result == "green"
    flow.write("state", "red")
    assert flow.resume("--stale", "rerun")[0].result == "red"


def test_a_new_temp_file_repeats_only_the_calls_that_name_it(flow):
    commands = {"plan": "echo steps > /tmp/plan.md", "follow": "cat /tmp/plan.md"}
    flow.api.reply = shell_by_prompt(commands, broken=["plan"])
    flow.run("await agent('plan'); await agent('unrelated'); return await agent('follow')")
    flow.api.reply = shell_by_prompt(commands)
    out, sent = flow.resume()
    assert (out.result, set(sent)) == ("steps", {"plan", "follow"})


def test_a_writer_that_failed_half_way_is_told_so(flow):
    flow.api.reply = in_turn(tool("Bash", command="echo x >> log"), error(400), text("done already"))
    flow.run("await agent('add')", "--allow", "write")
    assert "failed after it had changed files" in flow.resume()[1][0]


def test_lifting_a_denial_says_that_finished_agents_are_replayed(flow):
    flow.run("await agent('fix')", "--read-only")
    assert "--redo" in flow.resume("--allow", "write")[0].stderr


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
