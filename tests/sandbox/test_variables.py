"""A suite sees the variables that it would see outside, and a model reads its output without colours."""

import pytest

from tests.doubles.messages_api import in_turn, tool
from tests.sandbox.probes import bash, execute

RED = r"printf '\033[1;31mFAILED\033(B\033[m\033[K \033]8;;file:///a\033\\a.py\033]8;;\033\\\n'"


def variables(flow):
    return dict(line.split("=", 1) for line in execute(flow, ["env", "-0"])["stdout"].split("\0")[:-1])


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize("given", [{}, {"TERM": "xterm", "NO_COLOR": "yes", "LANG": "C", "SHELL": "/bin/sh"}])
def test_a_command_gets_the_users_values_or_none(flow, monkeypatch, given):
    flow.repo({})
    names = ("TERM", "NO_COLOR", "LANG", "SHELL", "PAGER", "GIT_PAGER", "GIT_EDITOR", "GIT_CONFIG_COUNT")
    for name in names:
        monkeypatch.setenv(name, given[name]) if name in given else monkeypatch.delenv(name, raising=False)
    assert {name: value for name, value in variables(flow).items() if name in names} == given


@pytest.mark.usefixtures("back_end")
def test_a_repository_that_a_suite_makes_keeps_its_own_settings(flow):
    flow.repo({})
    own = "cd $(mktemp -d); git init -q; git config gc.auto 7; git config gc.auto"
    assert execute(flow, own)["stdout"] == "7\n"


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize("editor", [None, "false"])
def test_git_waits_for_no_editor(flow, editor):
    flow.repo({"a": ""})
    if editor:
        flow.git("config", "core.editor", editor)
    assert execute(flow, "git commit --amend && git log")["code"] == 0


@pytest.mark.usefixtures("back_end")
def test_alternates_do_not_show_a_folder_that_holds_no_objects(flow):
    flow.repo({})
    (flow.home / "notes").mkdir()
    (flow.home / "notes/private").write_text("mine")
    flow.write(".git/objects/info/alternates", f"{flow.home}/notes\n")
    assert execute(flow, f"cat {flow.home}/notes/private")["stdout"] == ""


def test_an_agent_reads_output_without_colours(flow):
    assert bash(flow, [f"{RED}; {RED} >&2"])[0].text == "FAILED a.py\nFAILED a.py"


def test_a_quote_is_checked_against_the_text_that_the_agent_read(flow):
    cited = {"evidence": [{"command": RED, "quote": "FAILED a.py"}]}
    flow.api.reply = in_turn(tool("Bash", command=RED), tool("StructuredOutput", **cited))
    schema = "{ type: 'object', properties: { evidence: { type: 'array', items: { type: 'object' } } } }"
    out = flow.run(f"return await agent('look', {{ evidence: true, schema: {schema} }})")
    assert out.result["evidence"][0]["checked"] is True


def test_only_flow_exec_gives_the_colours(flow):
    flow.write("red.sh", RED.partition(r" \033]8")[0] + "'")
    out = flow.run("""
        import { check } from 'flowrun'
        const command = 'sh red.sh'
        const ran = await flow.exec(command), tried = await flow.experiment({ command })
        const vote = await check(command)
        return [ran.stdout, tried.asIs.stdout, vote.evidence[0].quote]""")
    assert out.result == ["\x1b[1;31mFAILED\x1b(B\x1b[m\x1b[K", "FAILED", "FAILED"]
