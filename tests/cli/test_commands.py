import pytest


@pytest.mark.parametrize("words", [["go.js"], ["GO.MJS"], ["./go"], ["run", "named"], ["--dry-run", "go.js"]])
def test_run_may_be_left_out_before_a_path(flow, words):
    for name in ("go.js", "GO.MJS", "go", ".claude/workflows/named.js"):
        flow.write(name, "return args")
    assert flow.cli(*words, "some", "text").result == "some text"


def test_a_commands_name_may_be_a_value_or_text_when_options_come_first(flow):
    flow.write("go.js", "return args")

    assert flow.cli("--deny", "mcp", "go.js", "the", "cost").result == "the cost"


def test_a_command_after_options_is_not_taken_for_a_workflow(flow):
    flow.write(".claude/workflows/test.js", "return 'it ran'")

    out = flow.cli("-C", "./", "test")

    assert (out.code, out.stdout) == (2, "")


def test_an_unknown_command_or_workflow_suggests_near_names(flow):
    command, workflow = flow.cli("resmue"), flow.cli("verfy.js")
    assert (command.code, workflow.code) == (2, 2)
    assert 'Did you mean "resume"' in command.stderr
    assert "verify" in workflow.stderr


def test_dash_c_sets_the_workspace_and_a_run_says_which_file_it_took(flow):
    flow.write("sub/a.txt", "")
    script = flow.write("sub/.flowrun/workflows/look.js", "return await flow.glob('*.txt')")
    out = flow.cli("run", "look", "-C", "sub")
    assert out.result == ["a.txt"]
    assert script.name in out.stderr


def test_help_after_a_workflow_shows_its_arguments(flow):
    out = flow.cli("verify.js", "--help")
    assert (out.code, "claims" in out.stdout, "base" in out.stdout) == (0, True, True)
    assert "--max-cost" in flow.cli("run", "--help").stdout


def test_no_key_suspends_with_one_message_and_the_run_goes_on_once_there_is_one(flow, monkeypatch):
    with monkeypatch.context() as keyless:
        keyless.delenv("ANTHROPIC_API_KEY")
        assert flow.run("return 'no model needed'").code == 0
        out = flow.run("return await parallel([1, 2, 3].map((n) => () => agent(`a${n}`)))")
    assert (out.code, out.stderr.count("ANTHROPIC_API_KEY"), flow.api.requests) == (4, 1, [])
    assert flow.cli("resume", "last").result == ["ok"] * 3


def test_a_promise_that_never_settles_is_an_error_at_once(flow):
    out = flow.run("await agent('x'); await new Promise(() => {})")
    assert (out.code, "settle" in out.stderr) == (1, True)
    assert flow.show()["calls"][0]["result"] == "ok"


def test_a_script_that_does_not_compile_leaves_no_run(flow):
    assert flow.run("const a = 1\nconst a = 2").code == 2
    assert flow.cli("runs", "--json").result == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("res", "resume"), ("run veri", "verify"), ("resume l", "last"), ("show l", "last")],
)
def test_the_shell_completes_commands_workflows_and_runs(flow, monkeypatch, typed, offered):
    monkeypatch.setenv("_FLOWRUN_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"flowrun {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert f"plain,{offered}" in flow.cli().stdout.split()
