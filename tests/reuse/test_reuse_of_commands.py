"""--reuse, for agents that ran commands, which rest on the whole tree."""

import shutil
import sqlite3
import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("any_back_end")

ONE = "return await agent('test', { readOnly: true })"
NOISE = "; echo took $RANDOM$RANDOM"
OTHER_OUTPUT = "one of its commands now prints something else"


@pytest.fixture(autouse=True)
def files(flow):
    flow.repo({"a.py": "one\n", "b.py": "two\n", ".gitignore": "*.log\n", "x.log": "old\n"})


def commands(runs, *texts):
    runs.uses["test"] = [("Bash", {"command": one}) for one in texts]


def test_in_an_untouched_tree_even_output_that_never_repeats_stands(flow, runs):
    commands(runs, "echo made > made.txt" + NOISE)
    runs.uses["test"].append(("Read", {"file_path": "made.txt"}))
    first = runs.first(ONE)
    assert first.result.endswith("1\tmade")
    for _ in range(2):
        # As a prompt or an editor does, which touches git's folder.
        (lock := flow.workspace / ".git/index.lock").touch()
        lock.unlink()
        out = runs.again()
        assert (out.result, out.paid) == (first.result, [])


def test_the_runs_own_output_in_the_workspace_is_no_change(flow, runs):
    commands(runs, "true" + NOISE)
    script = flow.script(ONE)
    for name, flags in (("1.json", []), ("2.json", ["--reuse", "last"]), ("3.json", ["--reuse", "last"])):
        with open(name, "w") as output:
            assert flow.spawn("run", script, *flags, stdout=output, stderr=subprocess.DEVNULL).wait() == 0
        assert len(flow.api.requests) == 2


def test_any_change_to_the_projects_files_counts(flow, runs):
    commands(runs, "cat a.py")
    runs.first(ONE)
    flow.write("b.py", "TWO\n")
    assert (runs.again().paid, runs.whys()) == (
        ["test"],
        ["it ran commands, and the workspace has changed (b.py)"],
    )


def test_after_a_change_to_ignored_files_the_commands_tell(flow, runs):
    commands(runs, "cat x.log")
    runs.first(ONE)
    flow.write("y.log", "")
    assert runs.again().paid == []
    flow.write("x.log", "new\n")
    assert (runs.again().result, runs.whys()) == ("new", [f"{OTHER_OUTPUT} (Bash cat x.log)"])
    (flow.workspace / "x.log").unlink()
    assert "No such file" in runs.again().result


def test_a_fresh_clone_reuses_commands_that_print_the_same(flow, runs, tmp_path):
    commands(runs, "cat a.py; git log --format=%H; pwd")
    first = runs.first(ONE)
    flow.git("clone", "-q", ".", str(clone := tmp_path.resolve() / "clone"))
    out = runs.again("-C", clone)
    assert (out.paid, out.result) == ([], first.result.replace(str(flow.workspace), str(clone)))


@pytest.mark.parametrize("name", ["a.py", "passing.txt"])
def test_a_change_that_came_and_went_under_the_earlier_agent_counts(flow, runs, name):
    def reply(request):
        if not request.turn:
            flow.write(name, "for a moment\n")
        elif name == "a.py":
            flow.write(name, "one\n")
        else:
            (flow.workspace / name).unlink()
        return runs.reply(request)

    commands(runs, f"cat {name}")
    flow.api.reply = reply
    assert runs.first(ONE).result == "for a moment"
    flow.api.reply = runs.reply
    assert "for a moment" not in runs.again().result


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags"), [("NODE_ENV", []), ("TICKET", ["--allow", "env=TICKET"])])
def test_a_variable_counts(flow, runs, monkeypatch, name, flags):
    commands(runs, f"echo ${name}")
    monkeypatch.setenv(name, "old")
    runs.first(ONE, *flags)
    assert runs.again(*flags).paid == []
    monkeypatch.setenv(name, "new")
    assert runs.again(*flags).result == "new"


def test_a_granted_folder_counts(flow, runs, tmp_path):
    (outside := tmp_path.resolve() / "data").mkdir()
    (outside / "x").write_text("old")
    commands(runs, f"cat {outside}/x")
    runs.first(ONE, "--allow", f"read={outside}")
    (outside / "x").write_text("new")
    assert runs.again("--allow", f"read={outside}").result == "new"


def test_a_new_deny_rule_counts(flow, runs):
    commands(runs, "cat a.py")
    runs.first(ONE)
    (flow.home / ".claude").mkdir()
    (flow.home / ".claude/settings.json").write_text('{"permissions": {"deny": ["Bash(cat *)"]}}')
    assert runs.again().result.startswith("Refused")


@pytest.mark.slow
def test_what_a_step_left_in_the_temp_folder_counts(flow, runs):
    commands(runs, "cat $TMPDIR/note")
    source = (
        "if (args.word) await flow.exec(`echo ${args.word} > $TMPDIR/note`, { grants: ['write'] });" + ONE
    )
    assert runs.first(source, "-a", "word=old", "--allow", "write").result == "old"
    assert "No such file" in runs.again("-a", "other=1", "--allow", "write").result
    assert runs.again("-a", "word=new", "--allow", "write").result == "new"


def test_a_check_never_changes_a_file(flow, runs):
    commands(runs, "if [ -e go.log ]; then echo line >> a.py; fi")
    runs.first("return await agent('test')", "--allow", "write")
    flow.write("go.log", "")
    assert runs.again("--allow", "write").paid == ["test"]
    assert runs.whys()[0].startswith("it would now make changes")
    assert (flow.workspace / "a.py").read_text() == "one\nline\n"


@pytest.mark.parametrize("flags", [["--allow", "network"], ["--no-sandbox"]])
def test_a_shell_with_outside_reach_is_never_reused(flow, runs, flags):
    commands(runs, "true")
    runs.first("return await agent('test')", *flags)
    assert runs.again(*flags).paid == ["test"]


def test_a_record_without_the_shells_setup_needs_the_commands_to_print_the_same(flow, runs):
    """As that of a killed run, or of release 0.1.0."""
    runs.uses = {
        "steady": [("Bash", {"command": "cat a.py"})],
        "noisy": [("Bash", {"command": "true" + NOISE})],
    }
    runs.first("await agent('steady'); await agent('noisy')")
    db = sqlite3.connect(next(flow.state.glob("runs/*.sqlite")), isolation_level=None)
    assert db.execute("DELETE FROM events WHERE type = 'shells_ended'").rowcount == 1
    db.close()
    assert runs.again().paid == ["noisy"]


def test_a_workspace_outside_git_is_watched_too(flow, runs):
    shutil.rmtree(flow.workspace / ".git")
    commands(runs, "cat x.log" + NOISE)
    runs.first(ONE)
    assert runs.again().paid == []
    flow.write("x.log", "new\n")
    assert runs.again().result.startswith("new")


@pytest.mark.slow
def test_an_agent_whose_only_commands_were_experiments_is_judged_like_any(flow, runs):
    runs.uses["test"] = [("Experiment", {"command": "cat x.log" + NOISE})]
    runs.first("return await agent('test', { tools: ['Bash', 'Experiment'] })")
    assert runs.again().paid == []
    flow.write("x.log", "new\n")
    assert "new" in runs.again().result


@pytest.mark.slow
@pytest.mark.parametrize("replaced", [False, True])
def test_a_granted_folder_counts_if_the_one_above_it_is_moved(flow, runs, tmp_path, replaced):
    for name in ("current", "next"):
        (tmp_path / name / "data").mkdir(parents=True)
        (tmp_path / name / "data/x").write_text(name)
    allow = ("--allow", f"read={(outside := tmp_path.resolve() / 'current/data')}")
    commands(runs, f"cat {outside}/x")
    assert runs.first(ONE, *allow).result == "current"
    (tmp_path / "current").rename(tmp_path / "past")
    if replaced:
        (tmp_path / "next").rename(tmp_path / "current")
    assert ("next" if replaced else "No such file") in runs.again(*allow).result


@pytest.mark.slow
def test_commands_that_now_outlast_the_calls_time_limit_give_no_answer(flow, runs):
    commands(runs, "if [ -e slow.log ]; then sleep 60; fi")
    source = "return [await agent('test', { readOnly: true, timeoutMs: args.ms })]"
    runs.first(source, "-a", "ms=600000")
    flow.write("slow.log", "")
    assert runs.again("-a", "ms=500").result == [None]
