"""What Claude Code refuses under a project's settings, flowrun refuses.

Where the two differ on purpose, docs/reference/writing/claude-code.md has a row, and a test here holds it.
"""

import json
from pathlib import Path

import pytest

from tests.doubles.messages_api import tool
from tests.installed.differential import compare

BOTH, NEITHER, ONLY_CLAUDE, ONLY_FLOWRUN = (True, True), (False, False), (True, False), (False, True)


def settings(*rules):
    return json.dumps({"permissions": {"deny": rules}})


def read(name):
    return tool("Read", file_path=f"$WORK/{name}")


def write(name):
    return tool("Write", file_path=f"$WORK/{name}", content="new")


def bash(command, **others):
    return tool("Bash", command=command, **others)


def assert_refusals(folder, files, cases, **options):
    """`cases` are one agent's tool calls, each with which of the two must fail it."""
    steps = {"a": [step for step, _ in cases]}
    outcomes = compare(folder, files, "return await agent('[[a]]')", steps=steps, **options)
    agents = [outcome.agents["a"] for outcome in outcomes]
    failed = zip(*([one.is_error for one in agent.results] for agent in agents), strict=True)
    names = [str(step.content[0]["input"]) for step, _ in cases]
    assert list(zip(names, failed, strict=True)) == [
        (name, case[1]) for name, case in zip(names, cases, strict=True)
    ]
    return agents


def test_path_rules_match_the_same_files(tmp_path):
    by_rule = {
        "Read(./private/**)": {"private/a": BOTH, "src/private/a": BOTH},
        "Read(/top/**)": {"top/a": BOTH, "src/top/a": NEITHER},
        "Read(src/app/**)": {"src/app/a": BOTH, "lib/src/app/a": NEITHER},
        "Read(./x.cfg)": {"x.cfg": BOTH, "src/x.cfg": BOTH, "x.cfg2": NEITHER},
        "Read(**/build/**)": {"src/build": BOTH},
        "Read(out/)": {"src/out/a": BOTH, "out": NEITHER},
        "Read(*.pem)": {"src/key.pem": BOTH, "KEY.PEM": BOTH},
        "Read(!sample.pem)": {"sample.pem": NEITHER},
        "Read(/$WORK/whole/*)": {"whole/a": BOTH},
        "Read($WORK/one-slash/*)": {"one-slash/a": NEITHER},
        "Read(Costs (2024)/**)": {"Costs (2024)/a": BOTH},
        "Read(app/[id]/**)": {"app/[id]/a": ONLY_FLOWRUN},
        "Read(*.{md,ts})": {"a.ts": ONLY_FLOWRUN},
        "Glob(listed)": {"listed": ONLY_FLOWRUN},
    }
    wanted = {name: who for names in by_rule.values() for name, who in names.items()}
    files = {f"work/{name}": "text" for name in wanted} | {"work/link": Path("private/a")}
    files["work/.claude/settings.json"] = settings(*by_rule)
    assert_refusals(tmp_path, files, [(read(name), who) for name, who in {**wanted, "link": BOTH}.items()])


def test_all_three_settings_files_count(tmp_path):
    files = {f"work/{name}": "text" for name in "abcd"} | {
        "home/notes/e": "text",
        "work/.claude/settings.json": settings("Read(a)"),
        "work/.claude/settings.local.json": settings("Read(/b)"),
        "home/.claude/settings.json": settings("Read(./c)", "Read(/d)", "Read(~/notes/e)"),
    }
    cases = [(read("a"), BOTH), (read("b"), BOTH), (read("c"), BOTH), (read("d"), NEITHER)]
    assert_refusals(
        tmp_path,
        files,
        [*cases, (tool("Read", file_path="$HOME/notes/e"), BOTH)],
        flowrun_flags=("--allow", "read=$HOME/notes"),
    )


def test_only_flowrun_keeps_the_repositorys_rules_in_a_subfolder(tmp_path):
    files = {f"work/pkg/{name}": "text" for name in "abc"} | {
        "work/.claude/settings.json": settings("Read(a)"),
        "work/.claude/settings.local.json": settings("Read(/b)", "Read(/pkg/c)"),
    }
    cases = [(read("pkg/a"), ONLY_FLOWRUN), (read("pkg/b"), BOTH), (read("pkg/c"), ONLY_FLOWRUN)]
    assert_refusals(tmp_path, files, cases, start="work/pkg")


def test_only_flowrun_hides_a_file_from_every_command(tmp_path):
    files = {"work/private/a": "SECRET-1", "work/.claude/settings.json": settings("Read(./private/**)")}
    cases = [
        (bash("cat private/a"), BOTH),
        (tool("Grep", pattern="SECRET", path="private"), BOTH),
        (tool("Grep", pattern="SECRET", output_mode="content"), NEITHER),
        (bash("grep -r 'SECRE[T]' ."), ONLY_FLOWRUN),
        (bash("git show HEAD:private/a"), ONLY_FLOWRUN),
        (bash("git log -p"), NEITHER),
    ]
    claude, flowrun = assert_refusals(tmp_path, files, cases)
    assert ["SECRET-1" in one.text for one in claude.results] == [False] * 3 + [True] * 3
    assert "SECRET-1" not in flowrun.text


def test_command_rules_refuse_the_same_commands(tmp_path):
    rules = ("Bash(touch *)", "Bash(echo * | sh)", "Bash(git tag:*)", "Bash(*zzz*)", "Bash(timeout:5000)")
    cases = [
        (bash("true && A=1 timeout 5 touch a"), BOTH),
        (bash("echo ls | sh"), BOTH),
        (bash("git tag"), BOTH),
        (bash("echo a; echo zzz"), BOTH),
        (bash("true", timeout=5000), BOTH),
        (bash("echo touch; git status"), NEITHER),
        (bash("i=1; say=echo; $say $((i+1))"), NEITHER),
        (bash("for f in *.js; do wc $f; done"), NEITHER),
        (bash("trap 'touch b' EXIT"), NEITHER),
        (bash("git -C . tag"), ONLY_FLOWRUN),
        (bash("sh -c 'touch c'"), ONLY_FLOWRUN),
        (bash("run=touch; $run d"), BOTH),
    ]
    assert_refusals(tmp_path, {"work/.claude/settings.json": settings(*rules)}, cases)


def test_the_same_writes_are_refused(tmp_path):
    rules = ("Edit(./out/**)", "Read(./private/**)", "Write(b)")
    cases = [
        (write("a"), NEITHER),
        (write("out/a"), BOTH),
        (bash("echo a > out/b"), BOTH),
        (write("private/a"), BOTH),
        (write(".claude/agents/a.md"), BOTH),
        (write(".claude/reports/a.md"), BOTH),
        (write(".mcp.json"), BOTH),
        (write("b"), ONLY_FLOWRUN),
        (bash("cd out && echo a | dd of=c"), ONLY_FLOWRUN),
        (write(".vscode/tasks.json"), ONLY_CLAUDE),
        (write(".husky/pre-commit"), ONLY_CLAUDE),
    ]
    assert_refusals(tmp_path, {"work/out/old": "", "work/.claude/settings.json": settings(*rules)}, cases)


@pytest.mark.parametrize("rule", ["Edit", "Write", "Bash(*)", "G*"])
def test_a_bare_name_takes_the_same_tools_away(tmp_path, rule):
    files = {"work/.claude/settings.json": settings(rule)}
    claude, flowrun = (
        {"Read", "Glob", "Grep", "Bash", "Write", "Edit"} - set(outcome.agents["a"].tools)
        for outcome in compare(tmp_path, files, "return await agent('[[a]]')")
    )
    assert claude == flowrun != set()


def test_the_same_skills_are_refused(tmp_path):
    files = {f"work/.claude/skills/{name}/SKILL.md": "---\ndescription: One.\n---\nSteps." for name in "abc"}
    files["work/.claude/settings.json"] = settings("Skill(a)", "Skill(b *)", "Read(.claude/skills/c/**)")
    cases = [(tool("Skill", skill=name), who) for name, who in zip("abc", (BOTH, BOTH, NEITHER), strict=True)]
    assert_refusals(tmp_path, files, cases)


def test_the_same_agent_types_are_refused(tmp_path):
    rules = ("Agent", "Agent(Explore)", "Task(general-purpose)", "Agent(model:opus)")
    script = """
        const types = ['Explore', 'general-purpose', 'Plan'].map(agentType => ({ agentType }))
        const threw = []
        for (const options of [...types, {}, { model: 'opus' }]) {
          try { await agent('[[a]]' + threw.length, options); threw.push(false) } catch { threw.push(true) }
        }
        return threw"""
    claude, flowrun = compare(tmp_path, {"work/.claude/settings.json": settings(*rules)}, script)
    assert list(zip(claude.result, flowrun.result, strict=True)) == [
        BOTH,
        BOTH,
        NEITHER,
        NEITHER,
        ONLY_FLOWRUN,
    ]


def test_only_flowrun_stops_for_settings_that_cannot_be_read(tmp_path):
    files = {"work/a": "SECRET-1", "work/.claude/settings.json": settings("Read(a)").replace("]", ",]")}
    claude, flowrun = compare(tmp_path, files, "return await agent('[[a]]')", steps={"a": [read("a")]})
    assert "SECRET-1" in claude.agents["a"].marks
    assert not flowrun.agents and "settings.json" in flowrun.said


def test_only_claude_code_runs_hooks_and_asks_and_flowrun_says_so(tmp_path):
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "exit 2"}]}]}
    own = json.dumps({"hooks": hooks, "permissions": {"ask": ["Read(a)"]}})
    steps = {"a": [bash("true"), read("a")]}

    claude, flowrun = compare(
        tmp_path, {"work/a": "a", "work/.claude/settings.json": own}, "await agent('[[a]]')", steps=steps
    )

    assert [[one.is_error for one in each.agents["a"].results] for each in (claude, flowrun)] == [
        [True, True],
        [False, False],
    ]
    assert "hooks" in flowrun.said and "permissions.ask" in flowrun.said
