import pytest

from tests.doubles.messages_api import error, in_turn, quota, text, tool
from tests.run.agents import shell_by_prompt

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


@pytest.mark.slow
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


def test_a_writer_that_is_replayed_after_a_newer_change_draws_a_warning(flow):
    flow.repo({})
    commands = {"build": "echo x > new.txt", "check": "date > junit.xml"}
    flow.api.reply = shell_by_prompt(commands, broken=["build"])
    flow.run("await agent('build'); await agent('check')", "--allow", "write")
    flow.api.reply = shell_by_prompt(commands)
    out, sent = flow.resume()
    assert ("check" in sent, '"check" ran before files changed' in out.stderr) == (False, True)


@pytest.mark.slow(but=["[flags0]"])
@pytest.mark.parametrize("flags", [("--stale", "rerun"), ("--stale", "keep", "--model", "haiku")])
def test_a_writer_that_would_come_back_as_a_new_call_waits_for_redo(flow, flags):
    flow.repo({"log.txt": ""})
    wordings = iter(["add an entry", "add one entry"])

    def reply(request):
        if request.prompt == "plan":
            return text(next(wordings))
        return text("done") if request.turn else tool("Bash", command="echo entry >> log.txt")

    flow.api.reply = reply
    flow.run("await agent(await agent('plan', { readOnly: true }))", "--allow", "write")
    flow.write("notes.md", "by the user")
    for out, _ in (flow.resume(*flags), flow.resume()):
        assert (out.code, "--redo '#2'" in out.stderr) == (4, True)
    assert (flow.workspace / "log.txt").read_text() == "entry\n"
    assert flow.resume("--redo", "#2")[0].code == 0
    assert (flow.workspace / "log.txt").read_text() == "entry\n" * 2


@pytest.mark.slow
def test_a_new_writer_goes_on_once_its_sibling_has_claimed_the_finished_one(flow):
    flow.repo({})
    obey = shell_by_prompt({f"build {item}": f"echo x >> {item}.txt" for item in "AB"})
    flow.api.reply = lambda request: error(400) if request.prompt == "find B" else obey(request)
    flow.run(
        """await pipeline(['A', 'B'],
          (item) => agent(`find ${item}`, { readOnly: true }),
          (found, item) => found && agent(`build ${item}`))""",
        *("--allow", "write"),
    )
    flow.write("notes.md", "by the user")
    flow.api.reply = lambda request: text("ok", delay=0.3) if request.prompt == "find A" else obey(request)
    out, sent = flow.resume("--stale", "rerun")
    assert (out.code, set(sent)) == (0, {"find A", "find B", "build B"})
