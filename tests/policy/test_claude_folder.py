"""A grant can open a data folder under .claude, and never its configuration."""

import pytest

from tests.policy.claude_settings import deny, write


def test_a_grant_that_names_a_data_folder_opens_it(flow):
    flow.write(".claude/reports/old.md", "An earlier report.")
    flow.use_tools([write(".claude/reports/new.md")], "--allow", "write=.claude/reports")
    assert (flow.workspace / ".claude/reports/new.md").read_text() == "new\n"


def test_the_shell_can_make_the_data_folder(flow, any_back_end):
    command = "mkdir -p .claude/reports/a && echo new > .claude/reports/a/new.md"

    [told] = flow.use_tools([("Bash", {"command": command})], "--allow", "write=.claude/reports")

    assert not told.is_error, told.text
    assert (flow.workspace / ".claude/reports/a/new.md").read_text() == "new\n"


@pytest.mark.parametrize("grant", ["write", "write=."])
def test_a_wider_grant_does_not_open_it_and_the_agent_is_told_which_would(flow, grant):
    [told] = flow.use_tools([write(".claude/reports/new.md")], "--allow", grant)

    assert "--allow write=.claude/reports" in told.text
    assert not (flow.workspace / ".claude").exists()


def test_a_script_that_names_the_folder_makes_the_run_ask(flow):
    out = flow.run("return await flow.need('write=.claude/reports')", "--allow", "write")
    assert out.code == 4
    assert flow.resume("--allow", "write=.claude/reports")[0].result is True


def test_configuration_stays_protected_under_a_grant_for_all_of_the_folder(flow):
    (flow.workspace / ".claude/scripts").mkdir(parents=True)
    (flow.workspace / ".claude/hooks").symlink_to("scripts")
    names = ["Settings.JSON", "settings.local.json", "agents/a.md", "skills/a/SKILL.md", "commands/a.md"]
    names += ["CLAUDE.md", "scripts/a.sh", "reports/.claude/settings.json", "reports/.mcp.json", "plan.md"]

    told = flow.use_tools([write(f".claude/{name}") for name in names], "--allow", "write=.claude")

    assert [name for name, one in zip(names, told, strict=True) if not one.is_error] == ["plan.md"]


@pytest.mark.parametrize(
    ("grant", "cause"),
    [
        ("write=.claude/agents", "it is protected"),
        ("write=.claude/settings.json", "it is protected"),
        ("write=pkg/.flowrun/out", "it is protected"),
        ("write=.git/info", "git's state"),
        ("write=~/.claude/reports", "it is protected"),
        ("write=vendor/lib", "Edit(/vendor/**)"),
        ("read=~/private", "Read(~/private/**)"),
    ],
)
def test_a_grant_that_can_never_hold_is_refused_before_the_run(flow, grant, cause):
    deny(flow.workspace, "Edit(/vendor/**)", "Read(~/private/**)")

    out = flow.run("return await agent('a')", "--allow", grant)

    assert (out.code, flow.api.requests) == (2, [])
    assert "can never hold" in out.stderr and cause in out.stderr
    assert flow.cli("runs", "--json").result == []


def test_a_grant_that_a_later_rule_voids_does_not_keep_a_run_from_resuming(flow):
    assert flow.run("return await agent('a')", "--allow", "write=out", "--max-agents", "0").code == 4
    deny(flow.home, "Edit(out/**)")
    assert flow.resume("--max-agents", "1")[0].code == 0
