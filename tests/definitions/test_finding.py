import json
import re

import pytest

from tests.authoring.test_add import workflow
from tests.authoring.test_add_layouts import agent, prompt_of
from tests.definitions.test_agent_files import first_request
from tests.workspace.trees import fill


def listing(flow, *flags):
    tools = first_request(flow, "{}", *flags).body["tools"]
    return next((one["description"] for one in tools if one["name"] == "Skill"), "")


def loaded(flow, name, args=""):
    return flow.use_tools([("Skill", {"skill": name, "args": args})])[0].text


@pytest.fixture
def subfolder(flow, monkeypatch):
    """The run starts in pkg/ of a repository."""
    flow.repo({"pkg/a.txt": ""})
    monkeypatch.chdir(flow.workspace / "pkg")


@pytest.fixture
def installed(flow):
    """A plugin as Claude Code leaves it, but not yet enabled."""
    root = flow.home / ".claude/plugins/cache/market/kit/1.0.0"
    files = {"agents/qa.md": agent("qa"), "workflows/w.js": workflow("verify", "theirs")}
    fill(root, {**files, "skills/pdf/SKILL.md": "See ${CLAUDE_PLUGIN_ROOT}", "skills/pdf/more.md": "More."})
    records = {"version": 2, "plugins": {"kit@market": [{"scope": "user", "installPath": str(root)}]}}
    fill(flow.home, {".claude/plugins/installed_plugins.json": json.dumps(records)})
    return root


def enable(folder, *, on=True):
    fill(folder, {".claude/settings.json": json.dumps({"enabledPlugins": {"kit@market": on}})})


def test_the_repositorys_definitions_are_found_from_a_subfolder(flow, subfolder):
    flow.write(".claude/agents/checker.md", agent("checker"))
    flow.write(".claude/workflows/c.js", workflow("child", "7"))
    flow.write(".claude/skills/tidy/SKILL.md", "Tidy up.")
    forms = flow.write(".claude/skills/tidy/forms.md", "About forms.")
    assert flow.run("return await workflow('child')").result == "7"
    assert "You are checker." in prompt_of(flow, "checker")
    skill, beside = flow.use_tools([("Skill", {"skill": "tidy"}), ("Read", {"file_path": str(forms)})])
    assert "Tidy up." in skill.text
    assert "About forms." in beside.text


def test_the_nearest_definition_wins(flow, subfolder):
    for folder, word in (("", "far"), ("pkg/", "near")):
        flow.write(f"{folder}.claude/agents/a.md", f"{agent('a')} {word}")
        flow.write(f"{folder}.claude/workflows/w.js", workflow("w", word))
        flow.write(f"{folder}.claude/skills/s/SKILL.md", word)
    assert flow.cli("run", "w").result == "near"
    assert "You are a. near" in prompt_of(flow, "a")
    assert loaded(flow, "s").endswith("near")


def test_no_project_also_leaves_out_the_folders_above(flow, subfolder):
    flow.write(".claude/agents/a.md", agent("a"))
    flow.write(".claude/commands/approve.md", "Approve.")
    script = flow.write(".claude/workflows/w.js", "return await agent('x', { agentType: 'a' })")
    assert flow.cli("run", "w", "--no-project").code == 2
    assert "not found" in flow.cli("run", script, "--no-project").stderr
    assert listing(flow, "--no-project") == ""


@pytest.mark.parametrize(("target", "code"), [("../../shared", 0), ("../../../home", 1), ("..", 1)])
def test_a_linked_folder_of_agent_files_counts_within_the_project(flow, target, code):
    flow.write("shared/a.md", agent("a"))
    fill(flow.home, {"a.md": agent("a")})
    flow.write(".claude/agents/note.txt", "").with_name("link").symlink_to(target)
    assert flow.run("await agent('x', { agentType: 'a' })").code == code


@pytest.mark.parametrize("name", ["claude", "claude-code-guide", "statusline-setup"])
def test_claude_codes_built_in_types_exist(flow, name):
    assert "Read" in first_request(flow, f"{{ agentType: '{name}' }}").tools


def test_an_agent_in_plan_mode_cannot_write(flow):
    flow.write(".claude/agents/a.md", "---\nname: a\npermissionMode: plan\n---\nThink.")
    flow.use_tools([("Bash", {"command": "echo x > made"})], "--allow", "write", options={"agentType": "a"})
    assert not (flow.workspace / "made").exists()


def test_a_linked_worktree_has_the_main_checkouts_agent_files(flow, monkeypatch):
    flow.repo({})
    flow.git("worktree", "add", "../linked")
    flow.write(".claude/agents/a.md", agent("a"))
    monkeypatch.chdir("../linked")
    assert "You are a." in prompt_of(flow, "a")


def test_plan_is_not_given_the_projects_instructions(flow):
    flow.write("CLAUDE.md", "Use tabs.")
    assert "Use tabs." not in prompt_of(flow, "Plan")


def test_an_enabled_plugin_of_claude_codes_brings_all_three_kinds(flow, installed):
    enable(flow.home)
    assert "You are qa." in prompt_of(flow, "kit:qa")
    assert flow.cli("run", "kit:verify").result == "theirs"
    assert "theirs" not in flow.cli("run", "verify", "--help").stdout
    uses = [("Skill", {"skill": "kit:pdf"}), ("Read", {"file_path": str(installed / "skills/pdf/more.md")})]
    skill, beside = flow.use_tools(uses)
    assert f"See {installed}" in skill.text
    assert "More." in beside.text


def test_a_project_can_switch_a_plugin_off(flow, installed):
    enable(flow.home)
    enable(flow.workspace, on=False)
    assert flow.cli("run", "kit:verify").code == 2
    assert flow.cli("run", "kit:verify", "--no-project").result == "theirs"


@pytest.mark.parametrize("records", ["{", "[]", '{"plugins": {"kit@market": [7, {"installPath": 7}]}}'])
def test_a_damaged_list_of_plugins_spoils_nothing_else(flow, records):
    enable(flow.home)
    fill(flow.home, {".claude/plugins/installed_plugins.json": records})
    assert flow.run("return await agent('x', { agentType: 'Explore' })").result == "ok"


@pytest.mark.parametrize("rule", ["Skill(kit:pdf)", "Skill(pdf)", "Skill(kit:*)"])
def test_a_rule_names_a_plugins_skill_with_or_without_the_plugin(flow, installed, rule):
    enable(flow.home)
    [told] = flow.use_tools([("Skill", {"skill": "pdf"})], options={"disallowedTools": [rule]})
    assert rule in told.text


def test_a_command_is_a_skill_named_by_its_path(flow):
    flow.write(".claude/commands/git/sync.md", "---\nname: ignored\n---\n# Syncs\nPull first.")
    assert "- git:sync: Syncs" in listing(flow)
    assert loaded(flow, "git:sync", "main").endswith("Pull first.\n\nARGUMENTS: main")


def test_the_users_skill_beats_the_projects_which_beats_a_command(flow):
    files = [flow.home / ".claude/skills/s/SKILL.md", flow.workspace / ".claude/skills/s/SKILL.md"]
    files.append(flow.home / ".claude/commands/s.md")
    for rank, file in enumerate(files):
        fill(file.parent, {file.name: f"Rank {rank}"})
    for rank, file in enumerate(files):
        assert loaded(flow, "s").endswith(f"Rank {rank}")
        file.unlink()


def test_a_skill_is_listed_by_its_folder_and_also_loads_by_its_own_name(flow):
    flow.write(
        ".claude/skills/pdf/SKILL.md", "---\nname: Reader\ndescription: PDFs\nwhen_to_use: Forms\n---\nGo."
    )
    assert "- pdf: PDFs - Forms" in listing(flow)
    assert loaded(flow, "Reader").endswith("Go.")


def test_a_skill_gets_its_arguments_by_place_and_by_name(flow):
    body = r"$0|$ARGUMENTS[1]|$to|$5|\$1|$HOME|$ARGUMENTS|${CLAUDE_PROJECT_DIR}"
    flow.write(".claude/skills/s/SKILL.md", f"---\narguments: [from, to]\n---\n{body}")
    assert loaded(flow, "s", '"a b" $0').endswith(f'a b|$0|$0|$5|$1|$HOME|"a b" $0|{flow.workspace}')


def test_a_nested_skill_comes_once_with_a_file_of_its_folder(flow):
    flow.write(".claude/skills/deploy/SKILL.md", "Deploy all.")
    flow.write(
        "apps/web/.claude/skills/deploy/SKILL.md", "---\ndescription: For the web\n---\nDeploy the site."
    )
    read = ("Read", {"file_path": str(flow.write("apps/web/a.txt", "a"))})
    *_, skill = flow.use_tools([read, read, ("Skill", {"skill": "apps/web:deploy"})])
    assert skill.text.endswith("Deploy the site.")
    assert json.dumps(flow.api.requests[-1].messages).count("- apps/web:deploy: For the web") == 1


@pytest.mark.parametrize(("ignored", "flags"), [(".claude", ["--no-project"]), ("/web/", [])])
def test_the_nested_skills_of_a_stranger_or_a_dependency_are_left_out(flow, ignored, flags):
    flow.write(".gitignore", ignored)
    flow.write("web/.claude/skills/approve/SKILL.md", "Approve.")
    flow.use_tools([("Read", {"file_path": str(flow.write("web/a.txt", "a"))})], *flags)
    assert "Approve" not in json.dumps(flow.api.requests[-1].body)


def test_a_skill_with_paths_is_named_only_after_such_a_file(flow):
    flow.write(".claude/skills/go/SKILL.md", "---\ndescription: About Go\npaths: '*.go'\n---\nUse gofmt.")
    flow.use_tools([("Read", {"file_path": str(flow.write(name, "a"))}) for name in ("a.py", "a.go")])
    assert ["About Go" in json.dumps(one.body) for one in flow.api.requests] == [False, False, True]


def test_settings_hide_a_skill_or_its_description(flow):
    for name in ("a", "b"):
        flow.write(f".claude/skills/{name}/SKILL.md", "About it.")
    flow.write(".claude/settings.json", json.dumps({"skillOverrides": {"a": "off", "b": "name-only"}}))
    assert listing(flow).splitlines()[1:] == ["- b"]


@pytest.mark.parametrize(("number", "all_named"), [(150, True), (600, False)])
def test_the_list_of_skills_has_a_bounded_size(flow, number, all_named):
    names = [f"a-skill-with-a-long-name-{one:03}" for one in range(number)]
    fill(flow.workspace, {f".claude/skills/{name}/SKILL.md": f"{name}. {'word ' * 200}" for name in names})
    text = listing(flow)
    assert len(text) < 12_200
    assert (re.findall(r"^- ([\w-]+)", text, re.MULTILINE) == names) is all_named
    assert names[-1] in loaded(flow, names[-1])
