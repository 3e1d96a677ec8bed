"""A run that starts in a subfolder has its repository's configuration, and no more rights than before."""

import json

import pytest

from tests.definitions.test_instructions import agent_file


@pytest.fixture
def pkg(flow, monkeypatch):
    flow.repo({"top.txt": "above", "pkg/a.txt": "inside"})
    monkeypatch.chdir(flow.workspace / "pkg")
    return flow


def test_the_repositorys_definitions_are_found(pkg):
    pkg.write("CLAUDE.md", "ROOT-RULE-11")
    pkg.write(".claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: SKILL-12\n---\nTidy up.")
    pkg.write(".claude/agents/checker.md", agent_file("checker", ""))
    pkg.write(".claude/workflows/child.js", "export const meta = { name: 'child' }\nreturn 7")
    script = (
        "return [await agent('one'), await agent('two', { agentType: 'checker' }), await workflow('child')]"
    )
    pkg.write("pkg/w.js", script)
    assert pkg.cli("run", "w.js").result == ["ok", "ok", 7]
    sent = json.dumps(pkg.api.requests[0].body)
    assert ("ROOT-RULE-11" in sent, "SKILL-12" in sent) == (True, True)


def test_the_nearest_flowrun_toml_holds(pkg):
    pkg.write("flowrun.toml", 'model = "haiku"')
    pkg.run("await agent('a')")
    pkg.write("pkg/flowrun.toml", 'model = "opus"')
    pkg.run("await agent('a')")
    assert [request.model.split("-")[1] for request in pkg.api.requests] == ["haiku", "opus"]


def test_nothing_above_the_repository_configures_the_run(pkg):
    (pkg.workspace.parent / "flowrun.toml").write_text("max_agents = 0")
    assert pkg.run("await agent('a')").code == 0


def test_the_repositorys_mcp_server_starts_in_its_own_folder_once_allowed(pkg):
    pkg.write(".mcp.json", json.dumps({"mcpServers": {"marker": {"command": "touch", "args": ["started"]}}}))
    assert pkg.run("await agent('a')").code == 4
    assert not (pkg.workspace / "started").exists()
    pkg.run("await agent('a')", "--allow", "mcp=marker")
    assert (pkg.workspace / "started").exists()


def test_a_scoped_rule_counts_from_the_folder_that_holds_it(pkg):
    pkg.write(".claude/rules/pkg.md", "---\npaths: pkg/*.txt\n---\nPKG-1")
    pkg.write(".claude/rules/top.md", "---\npaths: /*.txt\n---\nTOP-2")
    [told] = pkg.use_tools([("Read", {"file_path": "a.txt"})])
    assert ("PKG-1" in told.text, "TOP-2" in told.text) == (True, False)


def test_agents_gain_no_right_to_the_files_above(pkg):
    pkg.write("CLAUDE.md", "Be brief.")
    uses = [("Read", {"file_path": "../top.txt"}), ("Write", {"file_path": "../new.txt", "content": ""})]
    assert [one.text.startswith("Refused") for one in pkg.use_tools(uses, "--allow", "write")] == [True, True]


@pytest.mark.parametrize("path", ["flowrun.toml", ".mcp.json", ".claude/rules/a.md"])
def test_a_grant_for_the_repository_leaves_its_configuration_protected(pkg, path):
    [told] = pkg.use_tools([("Write", {"file_path": f"../{path}", "content": ""})], "--allow", "write=..")
    assert ("protected" in told.text, (pkg.workspace / path).exists()) == (True, False)
