"""Which instructions an agent starts with. tests/installed holds them against Claude Code's."""

import json
import os
import re

import pytest

from tests.doubles.messages_api import in_turn, text, tool


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def marks(text):
    return re.findall(r"\b[A-Z]{2,}-\d+\b", text)


def given(flow, *flags, options=None):
    """The marks in one agent's system prompt, in order."""
    flow.last = flow.run(f"return await agent('work', {json.dumps(options or {})})", *flags)
    assert flow.last.code == 0, flow.last.stderr
    return marks(flow.api.requests[-1].system)


def agent_file(name, keys):
    return f"---\nname: {name}\ndescription: A helper\n{keys}\n---\nHelp."


def test_instructions_go_from_the_users_to_the_nearest(flow):
    save(flow.home, {".claude/CLAUDE.md": "USER-1", ".claude/rules/a.md": "USER-2"})
    save(flow.workspace.parent, {"CLAUDE.md": "ABOVE-3"})
    flow.repo({"CLAUDE.md": "ROOT-4", ".claude/CLAUDE.md": "ROOT-5", ".claude/rules/x/a.md": "ROOT-6"})
    save(flow.workspace, {"CLAUDE.local.md": "LOCAL-7", "pkg/CLAUDE.md": "PKG-8", "other/CLAUDE.md": "NO-9"})
    order = ["USER-1", "USER-2", "ABOVE-3", "ROOT-4", "ROOT-5", "ROOT-6", "LOCAL-7", "PKG-8"]
    assert given(flow, "-C", "pkg") == order


def test_no_project_keeps_only_the_users_instructions(flow):
    save(flow.home, {".claude/CLAUDE.md": "USER-1"})
    save(flow.workspace.parent, {"CLAUDE.md": "ABOVE-2"})
    flow.write("CLAUDE.local.md", "LOCAL-3")
    flow.write(".claude/settings.json", json.dumps({"claudeMdExcludes": ["**"]}))
    assert given(flow, "--no-project") == ["USER-1"]


def test_the_users_instructions_move_with_their_folder(flow, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(flow.home / "other"))
    save(flow.home, {".claude/CLAUDE.md": "OLD-1", "other/CLAUDE.md": "NEW-2 @.credentials.json"})
    save(flow.home, {"other/.credentials.json": "KEY-3"})
    assert given(flow) == ["NEW-2"]


def test_the_users_claude_md_does_not_displace_agents_md_of_a_project_in_their_home(flow):
    save(flow.home, {".claude/CLAUDE.md": "USER-1", "code/AGENTS.md": "AGENTS-2"})
    assert given(flow, "-C", flow.home / "code") == ["USER-1", "AGENTS-2"]
    assert "left out" not in flow.last.stderr


def test_a_file_in_a_folder_that_all_users_share_is_not_given(flow):
    save(flow.workspace, {"shared/CLAUDE.md": "PLANTED-1", "shared/mine/CLAUDE.md": "MINE-2"})
    (flow.workspace / "shared").chmod(0o1777)
    assert given(flow, "-C", "shared/mine") == ["MINE-2"]


def test_any_text_file_can_be_imported_from_prose_but_not_from_code(flow):
    flow.write(
        "CLAUDE.md", "See @tasks.json, **@README** and @a\\ b.py.\n`@no.md` x@no.md\n\n```\n@no.md\n```"
    )
    save(flow.workspace, {"tasks.json": "JSON-1", "README": "PLAIN-2", "a b.py": "CODE-3", "no.md": "NO-4"})
    assert given(flow) == ["JSON-1", "PLAIN-2", "CODE-3"]


def test_imports_go_four_deep_giving_each_file_once(flow):
    flow.write("CLAUDE.md", "HOP-0 @1.md @1.md")
    save(flow.workspace, {f"{n}.md": f"HOP-{n} @{n + 1}.md @CLAUDE.md" for n in range(1, 7)})
    assert given(flow) == [f"HOP-{n}" for n in range(5)]


def test_comments_for_maintainers_are_dropped_from_markdown_only(flow):
    flow.write("CLAUDE.md", "<!-- NO-1\n@no.md -->\n@page.html\n```\n<!-- CODE-2 -->\n```")
    save(flow.workspace, {"no.md": "NO-3", "page.html": "<!-- HTML-4 -->"})
    assert given(flow) == ["CODE-2", "HTML-4"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_instructions_saved_on_windows_mean_the_same(flow, encoding):
    flow.write("claude.MD", "Café ROOT-1 @docs\\more.txt\r\n```\r\n@no.md\r\n```\r\n".encode(encoding))
    flow.write(".claude/rules/go.md", "---\r\npaths: '*.go'\r\n---\r\nNO-2".encode(encoding))
    save(flow.workspace, {"docs/more.txt": "MORE-3", "no.md": "NO-4"})
    assert given(flow) == ["ROOT-1", "MORE-3"]


@pytest.mark.parametrize("way", ["import", "link"])
@pytest.mark.parametrize(
    "target",
    ["$HOME/.ssh/id", "$HOME/diary.md", "../beside.md", ".env", "secrets/a.md", "private/a.md", "a.pem"],
)
def test_a_project_cannot_bring_in_what_the_agent_may_not_read(flow, way, target):
    target = target.replace("$HOME", str(flow.home))
    flow.repo(
        {".gitignore": ".env\n", ".claude/settings.json": '{"permissions":{"deny":["Read(./secrets/**)"]}}'}
    )
    save(flow.workspace, {target: "SECRET-1"})
    if way == "import":
        flow.write("CLAUDE.md", f"@{target}")
    else:
        (flow.workspace / "CLAUDE.md").symlink_to(target)
    assert given(flow, "--deny", "read=private", options={"disallowedTools": ["Read(*.pem)"]}) == []
    assert "instructions left out" in flow.last.stderr


def test_the_same_holds_above_the_workspace(flow):
    flow.repo({"CLAUDE.md": "@.env @a.pem @secrets/a @docs/a.md", "docs/a.md": "DOCS-1", "pkg/a": ""})
    flow.write(".claude/settings.json", '{"permissions":{"deny":["Read(./secrets/**)"]}}')
    save(flow.workspace, {".env": "SECRET-2", "a.pem": "SECRET-3", "secrets/a": "SECRET-4"})
    assert given(flow, "-C", "pkg", options={"disallowedTools": ["Read(*.pem)"]}) == ["DOCS-1"]


def test_a_tracked_env_example_can_be_imported(flow):
    flow.repo({"CLAUDE.md": "@.env.example", ".env.example": "EXAMPLE-1"})
    assert given(flow) == ["EXAMPLE-1"]


def test_a_grant_opens_an_import_from_outside(flow):
    save(flow.home, {"notes/a.md": "NOTES-1"})
    flow.write("CLAUDE.local.md", "@~/notes/a.md")
    assert given(flow) == []
    assert f"--allow read={flow.home}/notes/a.md" in flow.last.stderr
    assert given(flow, "--allow", f"read={flow.home}/notes/a.md") == ["NOTES-1"]


def test_the_user_can_import_from_anywhere_but_their_credentials(flow):
    imports = "@more.md @~/notes/a.txt @~/.ssh/id @.credentials.json @~/.env"
    save(flow.home, {".claude/CLAUDE.md": imports, ".claude/more.md": "MORE-1", "notes/a.txt": "NOTES-2"})
    save(flow.home, {".ssh/id": "KEY-3", ".claude/.credentials.json": "KEY-4", ".env": "KEY-5"})
    assert given(flow) == ["MORE-1", "NOTES-2"]


def test_an_agent_that_may_read_only_some_paths_gets_claude_md_without_other_imports(flow):
    save(flow.workspace, {"CLAUDE.md": "ROOT-1 @src/a @b", "src/a": "SRC-2", "b": "NO-3"})
    assert given(flow, options={"tools": ["Read(src/**)"]}) == ["ROOT-1", "SRC-2"]


def test_an_import_that_is_no_text_file_is_passed_over(flow):
    flow.write("CLAUDE.md", f"ROOT-1 @pipe @image.png @folder @loop @missing @{'x' * 5000} @~nobody-here")
    flow.write("image.png", b"\x89PNG\0\0\0NO-2")
    flow.write("folder/a.md", "NO-3")
    os.mkfifo(flow.workspace / "pipe")
    (flow.workspace / "loop").symlink_to("loop")
    assert given(flow) == ["ROOT-1"]
    assert "image.png: it is not text" in flow.last.stderr


def test_instructions_beyond_the_limit_are_left_out_with_a_warning(flow):
    flow.write("CLAUDE.md", " ".join(f"@{n}.txt" for n in range(9)))
    save(flow.workspace, {f"{n}.txt": f"BIG-{n} " + "x" * 150_000 for n in range(9)})
    flow.write("CLAUDE.local.md", "LOCAL-9")
    assert given(flow) == ["BIG-0", "BIG-1", "LOCAL-9"]
    assert "2.txt and 6 more" in flow.last.stderr
    assert "400 KB" in flow.last.stderr


def test_claude_md_excludes_of_every_settings_file_hold(flow):
    save(flow.home, {".claude/settings.json": json.dumps({"claudeMdExcludes": ["**/rules/old/**", 5]})})
    flow.write(
        ".claude/settings.local.json", json.dumps({"claudeMdExcludes": [f"{flow.workspace}/CLAUDE.md"]})
    )
    save(
        flow.workspace, {"CLAUDE.md": "NO-1", ".claude/rules/old/a.md": "NO-2", ".claude/rules/a.md": "YES-3"}
    )
    assert given(flow) == ["YES-3"]


@pytest.mark.parametrize(
    ("scope", "mark"), [("user", "USER-1"), ("project", "PROJECT-2"), ("local", "LOCAL-3"), ("none", None)]
)
def test_an_agent_starts_with_the_memory_that_its_file_names(flow, scope, mark):
    flow.write(".claude/agents/keeper.md", agent_file("keeper", f"memory: {scope}"))
    save(flow.home, {".claude/agent-memory/keeper/MEMORY.md": "USER-1"})
    flow.write(".claude/agent-memory/keeper/MEMORY.md", "PROJECT-2")
    flow.write(".claude/agent-memory-local/keeper/MEMORY.md", "LOCAL-3")
    assert given(flow, options={"agentType": "keeper"}) == [mark] * bool(mark)
    assert given(flow) == []


def test_only_the_start_of_a_long_memory_is_given(flow):
    flow.write(".claude/agents/keeper.md", agent_file("keeper", "memory: project"))
    flow.write(".claude/agent-memory/keeper/MEMORY.md", "".join(f"LINE-{n}\n" for n in range(1, 999)))
    assert given(flow, options={"agentType": "keeper"})[-1] == "LINE-200"


def test_an_agent_can_read_the_rest_of_its_own_memory_only(flow):
    flow.write(".claude/agents/keeper.md", agent_file("keeper", "memory: user"))
    save(flow.home / ".claude/agent-memory", {"keeper/topic.md": "OWN-1", "other/topic.md": "OTHER-2"})
    reads = [
        ("Read", {"file_path": f"~/.claude/agent-memory/{name}/topic.md"}) for name in ("keeper", "other")
    ]
    own, other = flow.use_tools(reads, options={"agentType": "keeper"})
    assert (marks(own.text), other.is_error) == (["OWN-1"], True)


def test_a_linked_memory_folder_opens_nothing(flow):
    flow.repo({".claude/agents/keeper.md": agent_file("keeper", "memory: project"), "pkg/a": ""})
    save(flow.home, {"private/MEMORY.md": "SECRET-1"})
    (flow.workspace / ".claude/agent-memory").mkdir()
    (flow.workspace / ".claude/agent-memory/keeper").symlink_to(flow.home / "private")
    read = ("Read", {"file_path": "~/private/MEMORY.md"})
    [told] = flow.use_tools([read], "-C", "pkg", options={"agentType": "keeper"})
    assert (told.is_error, marks(flow.api.requests[-1].system)) == (True, [])


def test_a_later_agent_gets_what_an_earlier_one_saved_in_its_memory(flow):
    flow.write(".claude/agents/keeper.md", agent_file("keeper", "memory: project"))
    write = tool("Write", file_path=".claude/agent-memory/keeper/MEMORY.md", content="LEARNED-1")
    flow.api.reply = in_turn(write, text("ok"))
    script = "for (const n of 'ab') await agent(n, { agentType: 'keeper' })"
    assert flow.run(script, "--allow", "write=.claude/agent-memory").code == 0
    first, *_, last = flow.api.requests
    assert ("Save there" in first.system, marks(first.system), marks(last.system)) == (
        True,
        [],
        ["LEARNED-1"],
    )


def test_an_agent_is_not_asked_to_save_notes_that_it_cannot_write(flow):
    flow.write(".claude/agents/keeper.md", agent_file("keeper", "memory: project"))
    given(flow, "--allow", "write", options={"agentType": "keeper"})
    assert "You cannot change them" in flow.api.requests[-1].system


@pytest.mark.parametrize("paths", ["a," * 100_000, "{a,b}" * 30, "*a" * 20], ids=["many", "braces", "stars"])
def test_a_rule_whose_paths_pass_a_limit_is_left_out_with_a_warning(flow, paths):
    save(flow.workspace, {"CLAUDE.md": "ROOT-1", ".claude/rules/a.md": f"---\npaths: '{paths}'\n---\nNO-2"})
    assert given(flow) == ["ROOT-1"]
    assert "left out: .claude/rules/a.md" in flow.last.stderr


def test_excludes_that_pass_a_limit_draw_a_warning(flow):
    flow.write("CLAUDE.md", "ROOT-1")
    flow.write(".claude/settings.json", json.dumps({"claudeMdExcludes": ["{a,b}" * 30]}))
    assert given(flow) == ["ROOT-1"]
    assert "claudeMdExcludes" in flow.last.stderr


def test_a_rule_folder_linked_from_outside_draws_a_warning(flow):
    save(flow.home, {"shared/a.md": "SHARED-1"})
    (flow.workspace / ".claude/rules").mkdir(parents=True)
    (flow.workspace / ".claude/rules/shared").symlink_to(flow.home / "shared")
    assert (given(flow), "--allow read=" in flow.last.stderr) == ([], True)
    assert given(flow, "--allow", f"read={flow.home}/shared") == ["SHARED-1"]
