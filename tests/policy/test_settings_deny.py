"""`permissions.deny` of Claude Code's settings binds every agent."""

import json
import sys
from pathlib import Path

import pytest

from tests.doubles.messages_api import result, text, tool
from tests.policy.claude_settings import deny, read, sent, write

FILES = [
    *("private/a.txt", "private/deep/b.txt", "src/private/c.txt", "src/app/d.txt", "lib/src/app/e.txt"),
    *("key.pem", "src/key.pem", "sample.pem", "app/[id]/f.txt", "Costs (2024)/g.txt", "open.txt"),
]
PRIVATE = ["private/a.txt", "private/deep/b.txt"]


def refused(flow, uses, *flags, **options):
    return [one.is_error for one in flow.use_tools(uses, *flags, options=options)]


@pytest.fixture
def three_lists(flow):
    for name in ("project", "local", "user", "open"):
        flow.write(f"{name}/notes.txt", f"{name}-text")
    deny(flow.workspace, "Read(./project/**)")
    deny(flow.workspace, "Read(./local/**)", name="settings.local.json")
    deny(flow.home, "Read(./user/**)")
    return [read(f"{name}/notes.txt") for name in ("project", "local", "user", "open")]


def test_the_projects_the_local_and_the_users_rules_all_hold(flow, three_lists):
    told = flow.use_tools(three_lists)

    assert [one.is_error for one in told] == [True, True, True, False]
    assert "the rule Read(./user/**) of ~/.claude/settings.json hides it" in told[2].text
    assert [name for name in ("project", "local", "user", "open") if f"{name}-text" in sent(flow)] == ["open"]


def test_with_no_project_only_the_users_rules_hold(flow, three_lists):
    assert refused(flow, three_lists, "--no-project") == [False, False, True, False]


def test_the_users_settings_follow_claude_config_dir(flow, monkeypatch):
    flow.write("a.txt", "a")
    deny(flow.home / "other", "Read(a.txt)")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(flow.home / "other/.claude"))
    assert refused(flow, [read("a.txt")]) == [True]


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        (["Read(private/**)"], [*PRIVATE, "src/private/c.txt"]),
        (["Read(/private/**)"], PRIVATE),
        (["Read(/private)"], PRIVATE),
        (["Read(/private/)"], PRIVATE),
        (["Read(/{workspace}/private/**)"], PRIVATE),
        (["Read(~/../workspace/private/**)"], PRIVATE),
        (["Read(../workspace/private/*)"], PRIVATE),
        (["Read(.\\private\\deep\\**)"], ["private/deep/b.txt"]),
        (["Read(src/app/**)"], ["src/app/d.txt"]),
        (["Read(**/app/*.txt)"], ["src/app/d.txt", "lib/src/app/e.txt"]),
        ([" read( KEY.pem ) "], ["key.pem", "src/key.pem"]),
        (["Read(//**/key.pem)"], ["key.pem", "src/key.pem"]),
        (["Read(*.pem)", "Read(!sample.pem)"], ["key.pem", "src/key.pem"]),
        (["Read(!sample.pem)", "Read(*.pem)"], ["key.pem", "src/key.pem", "sample.pem"]),
        (["Read(private/deep/**)", "Read(!b.txt)"], ["private/deep/b.txt"]),
        (["Read(app/[id]/**)", "Read(./Costs (2024)/**)"], ["app/[id]/f.txt", "Costs (2024)/g.txt"]),
        (["Edit(*.txt)", "Read(/app/d.txt)"], []),
    ],
)
def test_a_path_rule_hides_just_what_it_names(flow, rules, hidden):
    for name in FILES:
        flow.write(name, "text")
    deny(flow.workspace, *(rule.replace("{workspace}", str(flow.workspace)) for rule in rules))

    [told] = flow.use_tools([("Grep", {"pattern": "^text"})])

    assert sorted(told.text.splitlines()) == sorted(set(FILES) - set(hidden))
    assert "warning" not in flow.last.stderr.lower()


def test_one_slash_in_the_users_settings_is_not_the_projects_top(flow):
    flow.write("private/a.txt", "a")
    deny(flow.home, "Read(/private/**)")
    assert refused(flow, [read("private/a.txt")]) == [False]


def test_a_project_cannot_take_back_a_users_rule(flow):
    flow.write("key.pem", "a")
    deny(flow.home, "Read(*.pem)")
    flow.write(".claude/settings.json", '{"permissions": {"deny": ["Read(!key.pem)"], "allow": ["Read"]}}')
    assert refused(flow, [read("key.pem")]) == [True]


def test_allow_and_ask_give_no_grant(flow):
    settings = {"allow": ["Edit", "Write"], "ask": ["Write"], "defaultMode": "bypassPermissions"}
    flow.write(".claude/settings.json", json.dumps({"permissions": settings}))
    flow.api.reply = lambda request: tool("Write", file_path="new.txt", content="new")

    assert flow.run("return await agent('write')").code == 4
    assert not (flow.workspace / "new.txt").exists()


def test_the_repositorys_rules_hold_in_a_subfolder(flow, monkeypatch):
    flow.repo({"pkg/a.txt": "a", "pkg/b.txt": "b", "pkg/c.txt": "c", "pkg/d.txt": "d"})
    deny(flow.workspace, "Read(./pkg/a.txt)")
    deny(flow.workspace, "Read(/pkg/b.txt)", name="settings.local.json")
    deny(flow.home, "Read(pkg/c.txt)")
    monkeypatch.chdir(flow.workspace / "pkg")
    assert refused(flow, [read(f"{name}.txt") for name in "abcd"]) == [True, True, True, False]


def test_the_local_rules_hold_in_a_worktree_of_the_users_own(flow, monkeypatch):
    flow.repo({"private/a.txt": "a"})
    flow.git("worktree", "add", "-q", "../second")
    deny(flow.workspace, "Read(/private/**)", name="settings.local.json")
    monkeypatch.chdir(flow.workspace.parent / "second")
    assert refused(flow, [read("private/a.txt")]) == [True]


def test_an_edit_rule_keeps_files_as_they_are(flow):
    deny(flow.workspace, "Edit(/docs/**)", "Write(*.lock)", "Read(./private/**)")
    names = ["docs/a.md", "src/b.lock", "private/c.txt", "src/docs/d.md"]

    assert refused(flow, [*map(write, names)], "--allow", "write") == [True, True, True, False]
    assert [name for name in names if (flow.workspace / name).exists()] == ["src/docs/d.md"]


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        ("Bash(git push:*)", "echo a && git push origin"),
        ("Bash(rm *)", "A=1 rm -r src"),
        ("Bash(rm -r*)", "sh -c 'r\"m\" -rf src'"),
        ("Bash(* --force)", "git tag v1 --force"),
        ("Bash(cat * | sh)", "cd . && cat setup.txt|sh -s"),
        ("Bash(echo \\(a\\))", "echo '(a)'"),
    ],
)
def test_a_command_rule_refuses_just_what_it_names(flow, any_back_end, rule, command):
    deny(flow.workspace, rule)
    uses = [
        ("Bash", {"command": one})
        for one in (command, "i=1; say=echo; cat /dev/null | sort && $say $((i+1))")
    ]

    denied, fine = flow.use_tools(uses)

    assert f"the rule {rule} of .claude/settings.json forbids it" in denied.text
    assert fine.text == "2"


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.*", "*.0.0.1", "*"])
def test_a_host_rule_outranks_a_grant(flow, site, host):
    url = site({"/": "page-text"})
    deny(flow.workspace, f"WebFetch(domain:{host})")

    [told] = flow.use_tools([("WebFetch", {"url": url})], "--allow", "web=127.0.0.1")

    assert "forbids it" in told.text and "page-text" not in sent(flow)


def test_a_wildcard_in_a_host_does_not_cross_a_dot(flow, site):
    deny(flow.workspace, "WebFetch(domain:127.*)")
    assert refused(flow, [("WebFetch", {"url": site({"/": "a"})})], "--allow", "web=127.0.0.1") == [False]


def test_a_bare_name_takes_the_tool_away(flow):
    deny(flow.workspace, "Bash(*)", "Web*", "Write")

    assert refused(flow, [("Bash", {"command": "true"})]) == [True]
    assert set(flow.api.requests[0].tools) - {"Screenshot"} == {"Read", "Glob", "Grep", "Edit"}


def test_denying_all_of_read_denies_write_too(flow):
    deny(flow.workspace, "Read")
    assert refused(flow, [write("a.txt")], "--allow", "write") == [True]


@pytest.mark.slow(but=["mcp__notes__add_note-T"])
@pytest.mark.parametrize(
    ("rule", "others"), [("mcp__notes__add_note", True), ("mcp__notes", False), ("mcp__*", False)]
)
def test_a_rule_takes_mcp_tools_away(flow, rule, others):
    server = {
        "command": sys.executable,
        "args": [str(Path(__file__).parents[1] / "tools/mcp_server.py"), "."],
    }
    flow.write(".mcp.json", json.dumps({"mcpServers": {"notes": server}}))
    deny(flow.workspace, rule)

    assert refused(flow, [("mcp__notes__add_note", {"text": "a"})], "--allow", "mcp") == [True]
    assert ("mcp__notes__picture" in flow.api.requests[0].tools) == others


def test_a_server_that_the_settings_disable_is_not_started(flow):
    flow.write(".mcp.json", json.dumps({"mcpServers": {"notes": {"command": "touch", "args": ["started"]}}}))
    deny(flow.workspace, disabledMcpjsonServers=["notes"])

    assert flow.run("return await agent('a')", "--allow", "mcp").code == 0
    assert not (flow.workspace / "started").exists()


def test_a_rule_can_name_an_argument(flow):
    flow.write("a.txt", "a")
    deny(flow.workspace, "Grep(output_mode : cont*)")
    uses = [("Grep", {"pattern": "a", "output_mode": mode}) for mode in ("content", "count")]
    assert refused(flow, uses) == [True, False]


def test_a_skill_rule_keeps_the_skill_from_loading(flow):
    for name in ("deploy", "pdf"):
        flow.write(f".claude/skills/{name}/SKILL.md", f"---\ndescription: A skill.\n---\n{name}-steps")
    deny(flow.workspace, "Skill(deploy *)")

    assert refused(flow, [("Skill", {"skill": name}) for name in ("deploy", "pdf")]) == [True, False]
    assert "deploy-steps" not in sent(flow)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("Agent(Explore)", "{ agentType: 'explore' }"),
        ("Task(Explore)", "{ agentType: 'Explore' }"),
        ("Agent(model:opus)", "{ model: 'opus' }"),
    ],
)
def test_an_agent_rule_rejects_the_call_before_any_request(flow, rule, options):
    deny(flow.workspace, rule)
    source = f"await agent('allowed'); await agent('denied', {options})"

    out = flow.run(source)

    assert out.code == 1 and f"denied by the rule {rule} of .claude/settings.json" in out.stderr
    assert [request.prompt for request in flow.api.requests] == ["allowed"]


@pytest.mark.parametrize(
    ("rule", "step"),
    [
        ("Read(a.txt)", "flow.read('a.txt')"),
        ("Bash(echo:*)", "flow.exec(['echo', 'a'])"),
        ("Bash", "flow.exec('true')"),
        ("Bash", "flow.experiment({ command: 'true', control: { ref: 'HEAD' } })"),
        ("WebFetch", "flow.fetch('http://example.invalid/')"),
    ],
)
def test_the_rules_bind_a_scripts_steps(flow, rule, step):
    flow.write("a.txt", "a")
    deny(flow.workspace, rule)
    out = flow.run(f"return await {step}")
    assert out.code == 1 and f"the rule {rule} of" in out.stderr


def test_a_citation_cannot_attach_or_test_a_denied_file(flow):
    flow.write("a.txt", "first-line\nsecond-line\n")
    deny(flow.workspace, "Read(a.txt)")
    cited = {
        "outcome": "confirmed",
        "reason": "Seen.",
        "evidence": [{"path": "a.txt", "quote": "first-line"}],
    }
    flow.api.reply = lambda request: result(cited)

    out = flow.run(
        "import { verdictSchema as schema } from 'flowrun'\n"
        "return await agent('a', { schema, evidence: true }).catch(error => error.message)"
    )

    assert flow.api.requests and '"checked": true' not in out.stdout
    assert "second-line" not in sent(flow) + out.stdout


def test_a_run_with_no_sandbox_is_warned_that_commands_are_not_bound(flow):
    deny(flow.workspace, "Read(a.txt)")
    assert "do not bind shell commands" in flow.run("return 1", "--no-sandbox").stderr


def test_a_resume_takes_up_new_rules_and_repeats_no_call(flow):
    flow.write("a.txt", "a-text")
    flow.api.reply = lambda request: (
        tool("Read", file_path="a.txt") if request.prompt == "second" and not request.turn else text("done")
    )
    assert flow.run("await agent('first'); await agent('second')", "--max-agents", "1").code == 4
    deny(flow.home, "Read(a.txt)")

    out, prompts = flow.resume("--max-agents", "2")

    assert (out.code, prompts) == (0, ["second", "second"])
    assert "a-text" not in sent(flow)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("Raed(b.txt)", 'Did you mean "Read"'),
        ("Read(b.txt", "closing parenthesis"),
        ("Read(C:\\data\\**)", "no drive"),
        ("Read(*a*a*a*a*a*a*a*b)", "limit of 7 wildcards"),
        ("Read($HOME/x)", "no variable"),
        ("Bash(command:rm *)", 'leave out "command:"'),
        ("WebFetch(https://example.com/a)", "name a host"),
        ("WebSearch(cats)", "only its bare name"),
        ("Workflow", "the workflows that you tell it to"),
        ({"tool": "Read"}, "is a string"),
    ],
)
def test_a_rule_that_cannot_be_honoured_draws_a_warning_and_the_rest_hold(flow, rule, cause):
    flow.write("a.txt", "a")
    deny(flow.workspace, rule, "PowerShell(Remove-Item *)", "Read(a.txt)")

    assert refused(flow, [read("a.txt")]) == [True]
    said = " ".join(flow.last.stderr.split())
    assert said.count("has no effect") == 1 and cause in said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_are_read_as_people_save_them(flow, encoding):
    flow.write("café.txt", "a")
    flow.write(
        ".claude/settings.json", '{"permissions":\r\n{"deny": ["Read(café.txt)"]}}\r\n'.encode(encoding)
    )
    assert refused(flow, [read("café.txt")]) == [True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"permissions": {"deny": ["Read(a)",]}}', "line 1 column"),
        ("[]", "a JSON object"),
        ('{"permissions": {"deny": "Read(a)"}}', "must be a list"),
        (json.dumps({"permissions": {"deny": ["Bash"] * 2001}}), "limit of 2,000"),
    ],
    ids=["comma", "list", "string", "many"],
)
def test_settings_that_cannot_be_read_stop_the_run(flow, content, cause):
    path = flow.write(".claude/settings.local.json", content)

    out = flow.run("return await agent('a')")

    assert (out.code, flow.api.requests) == (2, [])
    assert all(part in out.stderr for part in (str(path), cause, "--no-project"))
    assert flow.run("return await agent('a')", "--no-project").code == 0
