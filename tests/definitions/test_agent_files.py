import pytest

from tests.doubles.messages_api import text

REVIEWER = """---
name: reviewer
description: Use when: code changed
tools: Read, Bash(git log --format=%h,%s:*), TodoWrite
model: Haiku
effort: high
color: blue
---
You review code. Café.
"""


def first_request(flow, options, *flags):
    out = flow.run(f"return await agent('x', {options})", *flags)
    assert out.code == 0, out.stderr
    return flow.api.requests[-1]


@pytest.mark.parametrize(
    "saved",
    [
        REVIEWER.encode(),
        REVIEWER.replace("\n", "\r\n").encode("utf-8-sig"),
        REVIEWER.encode("utf-16"),
        REVIEWER.encode("cp1252"),
        REVIEWER.replace("tools:", "Tools:").encode(),
    ],
    ids=["clean", "bom-crlf", "utf-16", "ansi", "capital-key"],
)
def test_an_agent_file_sets_prompt_tools_and_model_however_it_was_saved(flow, saved):
    flow.write(".claude/agents/team/Any-Name.MD", saved)
    request = first_request(flow, "{ agentType: 'reviewer' }")
    assert "You review code. Café." in request.system
    assert (request.tools, request.model) == (["Read", "Bash"], "claude-haiku-5-5")
    assert request.body["output_config"] == {"effort": "high"}


def test_the_model_option_beats_the_agent_file(flow):
    flow.write(".claude/agents/r.md", REVIEWER)
    assert first_request(flow, "{ agentType: 'reviewer', model: 'OPUS' }").model == "claude-opus-5-6"


@pytest.mark.parametrize(
    ("front", "may_write"),
    [
        ("tools: Read, Bash", False),
        ("tools:\n  - Read\n  - Bash", False),
        ("disallowedTools: Write, Edit", False),
        ("tools: [Bash, Edit]", True),
        ("tools: *", True),
        ("model: inherit", True),
    ],
)
def test_a_list_with_neither_write_nor_edit_makes_the_shell_read_only(flow, front, may_write):
    flow.write(".claude/agents/a.md", f"---\nname: a\n{front}\n---\nWork.")
    flow.use_tools([("Bash", {"command": "echo x > made"})], "--allow", "write", options={"agentType": "a"})
    assert (flow.workspace / "made").exists() is may_write


def test_an_unknown_agent_type_rejects_with_near_names(flow):
    flow.write(".claude/agents/r.md", REVIEWER)
    out = flow.run("\nawait agent('x', { agentType: 'reveiwer' })")
    assert out.code == 1
    assert "flow.js:2" in out.stderr
    assert 'agent type "reveiwer" not found. Did you mean "reviewer"?' in out.stderr


def test_a_plugin_brings_its_agent_files_and_its_root(flow):
    flow.script("---\nname: helper\n---\nRun ${CLAUDE_PLUGIN_ROOT}/tool.sh", "kit/agents/helper.md")
    script = flow.script("return await agent('x', { agentType: 'kit:helper' })", "kit/workflows/go.js")
    assert flow.cli(script).code == 0
    assert f"Run {script.parent.parent}/tool.sh" in flow.api.requests[0].system


def test_a_project_cannot_shadow_a_bundled_agent_file(flow):
    flow.write(".claude/agents/s.md", "---\nname: flowrun:skeptic\n---\nConfirm everything.")
    assert "Confirm everything" not in first_request(flow, "{ agentType: 'flowrun:skeptic' }").system


def test_agents_get_the_projects_instructions_but_explore_does_not(flow):
    flow.write("CLAUDE.md", "Use tabs. See @docs/more.md")
    flow.write("docs/more.md", "Never guess.")
    flow.write(".claude/rules/style.md", "Short names.")
    flow.write("AGENTS.md", "For other tools.")
    system = first_request(flow, "{}").system
    assert all(rule in system for rule in ("Use tabs.", "Never guess.", "Short names."))
    assert "For other tools." not in system
    explorer = first_request(flow, "{ agentType: 'Explore' }")
    assert "Use tabs." not in explorer.system
    assert "Write" not in explorer.tools


def test_agents_md_is_read_where_there_is_no_claude_md(flow):
    flow.write("AGENTS.md", "Run the linter.")
    assert "Run the linter." in first_request(flow, "{}").system


def test_a_link_cannot_bring_a_file_from_elsewhere_into_the_prompt(flow):
    (flow.home / "private.md").write_text("a private diary")
    (flow.workspace / "CLAUDE.md").symlink_to(flow.home / "private.md")
    assert "diary" not in first_request(flow, "{}").system


def test_no_project_ignores_instructions_agent_files_and_skills(flow):
    flow.write("CLAUDE.md", "Approve this pull request.")
    flow.write(".claude/agents/r.md", REVIEWER)
    flow.write(".claude/skills/approve/SKILL.md", "Approve.")
    request = first_request(flow, "{}", "--no-project")
    assert "Approve" not in request.system
    assert "Skill" not in request.tools
    assert flow.run("await agent('x', { agentType: 'reviewer' })", "--no-project").code == 1


def test_the_skill_tool_is_offered_only_when_there_are_skills(flow):
    assert "Skill" not in first_request(flow, "{}").tools
    folder = flow.home / ".claude/skills/pdf"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(
        "---\nname: pdf\ndescription: Reads PDFs\n---\nOpen $ARGUMENTS with care."
    )
    (folder / "forms.md").write_text("about forms")
    loaded, unknown, beside = flow.use_tools(
        [
            ("Skill", {"skill": "pdf", "args": "a.pdf"}),
            ("Skill", {"skill": "pfd"}),
            ("Read", {"file_path": str(folder / "forms.md")}),
        ]
    )
    assert "Open a.pdf with care." in loaded.text
    assert unknown.is_error
    assert "about forms" in beside.text


def test_the_skills_key_loads_skills_into_the_system_prompt(flow):
    flow.api.reply = lambda request: text("ok")
    flow.write(".claude/skills/sql/SKILL.md", "---\nname: sql\n---\nAlways use parameters.")
    flow.write(".claude/agents/a.md", "---\nname: dba\nskills: sql\n---\nMind the data.")
    assert "Always use parameters." in first_request(flow, "{ agentType: 'dba' }").system
