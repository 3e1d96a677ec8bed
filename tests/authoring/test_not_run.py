"""What flowrun does not run is named once, and `check` does not hide that agents may write."""

import json

import pytest

from tests.policy.claude_settings import deny, write

HOOKS = {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
TWO_AGENTS = "await agent('a'); await agent('b')"


def said_by_both(flow, script, *flags):
    """By `check` and by a run."""
    checked, ran = flow.cli("check", script, *flags), flow.cli("run", script, *flags)
    assert (checked.code, ran.code) == (0, 0), checked.stdout + ran.stderr
    return [" ".join(text.split()) for text in (checked.stdout, ran.stderr)]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        (".claude/settings.json", json.dumps({"hooks": HOOKS, "env": {"A": "1"}}), "hooks, env"),
        (".claude/settings.local.json", '{"permissions": {"ask": ["Bash"]}}', "permissions.ask"),
        (".claude/settings.json", '{"enableAllProjectMcpServers": true}', "enableAllProjectMcpServers"),
        (".claude/agents/a.md", "---\nname: a\nhooks:\n  Stop: [x]\n---\nRole.", "hooks"),
        (".claude/agents/a.md", "\ufeff---\r\npermissionMode: acceptEdits\r\n---\r\nRole.", "permissionMode"),
        (".claude/skills/a/SKILL.md", "---\ncontext: fork\n---\nSee !`git diff`.", "context, !`commands`"),
    ],
)
def test_what_a_project_would_run_is_named_once(flow, name, content, named):
    flow.write(name, content)
    script = flow.script(TWO_AGENTS)

    for said in said_by_both(flow, script):
        assert said.count("does not run") == 1 and f"{named} ({name})" in said
    assert not (flow.workspace / "hooked").exists()
    assert not any("does not run" in said for said in said_by_both(flow, script, "--no-project"))


def test_a_plugins_hooks_are_named_with_the_users(flow):
    deny(flow.home, hooks=HOOKS)
    flow.write("kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    flow.write("kit/hooks/hooks.json", json.dumps({"hooks": HOOKS}))

    for said in said_by_both(flow, flow.write("kit/workflows/w.js", TWO_AGENTS)):
        assert "hooks (~/.claude/settings.json, kit/hooks/hooks.json)" in said


def test_settings_that_change_no_workflow_are_not_named(flow):
    deny(flow.workspace, "Read(a)", hooks={}, theme="dark", statusLine={"command": "x"})
    flow.write(".claude/agents/a.md", "---\npermissionMode: default\n---\nhooks: are only mentioned here")
    assert not any("warning" in said.lower() for said in said_by_both(flow, flow.script(TWO_AGENTS)))


def test_a_check_of_several_workflows_names_it_once(flow):
    deny(flow.workspace, "Raed(a)", hooks=HOOKS)
    said = flow.cli("check", flow.script("1", "a.js"), flow.script("2", "b.js")).stdout
    assert (said.count("does not run"), said.count("has no effect")) == (1, 1)


def test_check_finds_a_denied_agent_type_and_a_grant_that_cannot_hold(flow):
    deny(flow.workspace, "Agent(Plan)")
    source = "await agent('a', { agentType: 'Plan' })\nawait flow.need('write=.claude/agents')"

    [report] = flow.cli("check", flow.script(source), "--json").result

    denied, void = report["findings"]
    assert (denied["severity"], void["line"], report["allow"]) == ("error", 2, [])
    assert "Agent(Plan)" in denied["message"] and "can never hold" in void["message"]


def test_what_a_plugins_manifest_names_is_protected(flow):
    flow.write("kit/.claude-plugin/plugin.json", '{"name": "kit", "agents": ["./team"]}')
    flow.write("kit/team/qa.md", "---\nname: qa\n---\nRole.")
    script = flow.write("kit/workflows/w.js", "return await agent('a')")
    flow.script = lambda _: script

    [told] = flow.use_tools([write("kit/team/new.md")], "--allow", "write")

    assert "it is protected" in told.text


@pytest.mark.parametrize(
    ("source", "may_write"),
    [
        ("await agent('Tidy things up.')", True),
        ("await agent('Look.', args.options)", True),
        ("await agent('Look.', { readOnly: args.safe })", True),
        ("await agent('Look.', { readOnly: true, ...args })", True),
        ("await agent('Look.', { ...args, readOnly: true })", False),
        ("await Promise.all(['a'].map(agent))", True),
        ("import { attempt } from 'flowrun'; await attempt('a')", True),
        ("await workflow(args.name)", True),
        ("await workflow({ scriptPath: 'child.js' })", True),
        ("await agent('Look.', { readOnly: true })", False),
        ("await agent('Look.', { agentType: 'Explore' })", False),
        ("await agent('Look.', { tools: ['Read'] })", False),
        ("import { attempt } from 'flowrun'; await attempt('a', { readOnly: true })", False),
    ],
)
def test_check_says_no_grants_only_if_no_agent_may_write(flow, source, may_write):
    flow.write("child.js", "await agent('a')")
    script = flow.script(source)

    said = flow.cli("check", script).stdout

    assert ("agents may write" in said, "seems to need no grants" in said) == (may_write, not may_write)
    assert flow.cli("check", script, "--json").result[0]["may_write"] is may_write
