"""Claude Code and flowrun give an agent the same instructions. The manual lists the exceptions."""

import json
import re
from itertools import pairwise
from pathlib import Path

import pytest

from tests.doubles.messages_api import tool
from tests.installed.differential import compare


def read(path):
    return tool("Read", file_path=f"$WORK/{path}")


def bash(command):
    return tool("Bash", command=command)


def rule(paths, mark):
    return f"---\npaths: {paths}\n---\n{mark}"


def agent_file(name, keys):
    return f"---\nname: {name}\ndescription: A helper\n{keys}\n---\nHelp."


def settings(**values):
    return json.dumps(values)


def news(tmp_path, files, *steps, options="{}", **case):
    """For Claude Code and for flowrun, the marks that each request of one agent added, as one text a turn."""
    outcomes = compare(tmp_path, files, f"return await agent('[[a]]', {options})", steps={"a": steps}, **case)
    found = []
    for outcome in outcomes:
        assert outcome.result == "ok", outcome.said
        marks = [set(), *map(outcome.agents["a"].marks_at, range(len(steps) + 1))]
        found.append([" ".join(sorted(now - before)) for before, now in pairwise(marks)])
    return found


def same(tmp_path, files, *steps, **case):
    claude, flowrun = news(tmp_path, files, *steps, **case)
    assert flowrun == claude
    return flowrun


def test_every_level_is_given_in_the_same_order(tmp_path):
    names = [
        *(
            "home/.claude/CLAUDE.md",
            "home/u.txt",
            "home/.claude/rules/a.md",
            "CLAUDE.md",
            ".claude/rules/a.md",
        ),
        *("work/CLAUDE.md", "work/.claude/CLAUDE.md", "work/.claude/rules/a/b.md", "work/CLAUDE.local.md"),
        *("work/pkg/CLAUDE.md", "work/pkg/CLAUDE.local.md"),
    ]
    files = {name: f"LEVEL-{number}." for number, name in enumerate(names)}
    files["home/.claude/CLAUDE.md"] += " @~/u.txt"
    files |= {"home/.claude/CLAUDE.local.md": "NO-1", "work/other/CLAUDE.md": "NO-2"}
    for outcome in compare(tmp_path, files, "return await agent('[[a]]')", start="work/pkg"):
        agent = outcome.agents["a"]
        given = sorted(agent.marks, key=lambda mark: agent.text.find(f"{mark}."))
        assert given == [f"LEVEL-{number}" for number in range(len(names))]


def test_the_users_folder_can_be_moved(tmp_path):
    files = {"home/.claude/CLAUDE.md": "OLD-1", "moved/CLAUDE.md": "NEW-1", "moved/rules/a.md": "NEW-2"}
    assert same(tmp_path, files, env={"CLAUDE_CONFIG_DIR": "$WORK/../moved"}) == ["NEW-1 NEW-2"]


def test_a_folders_instructions_come_with_the_same_tool_calls(tmp_path):
    steps = {
        "read": read("read/a.py"),
        "write": tool("Write", file_path="$WORK/write/new.py", content="x"),
        "edit": tool("Edit", file_path="$WORK/edit/a.py", old_string="1", new_string="2"),
        "missing": read("missing/none.py"),
        "ignored": read("ignored/a.py"),
        "cat": bash("echo && cat cat/a.py"),
        "sed": bash("sed -n 1,2p $WORK/sed/a.py"),
        "head": bash("head -n 1 head/a.py"),
        "grep": tool("Grep", pattern="x", path="$WORK/grep/a.py", output_mode="content"),
        "glob": tool("Glob", pattern="glob/*.py"),
        "count": bash("wc -l count/a.py"),
        "search": bash("grep -r x search"),
    }
    files = {"work/.gitignore": "ignored/"}
    for name in steps:
        files |= {f"work/{name}/CLAUDE.md": f"{name.upper()}-1", f"work/{name}/a.py": "x = 1\n"}
    expected = ["", *(f"{name.upper()}-1" for name in list(steps)[:-4]), "", "", "", ""]
    assert same(tmp_path, files, *steps.values()) == expected


def test_a_nested_folder_has_every_kind_of_file(tmp_path):
    files = {
        "work/a/CLAUDE.md": "MAIN-1 @more.txt @../top.txt",
        "work/a/more.txt": "MORE-1",
        "work/top.txt": "TOP-1",
        "work/a/CLAUDE.local.md": "LOCAL-1",
        "work/a/.claude/CLAUDE.md": "DOT-1",
        "work/a/.claude/rules/all.md": "ALL-1",
        "work/a/.claude/rules/go.md": rule("b/*.go", "GO-1"),
        "work/a/b/CLAUDE.md": "DEEP-1",
        "work/a/b/x.py": "x",
        "work/a/b/x.go": "x",
        "work/link.py": Path("a/b/x.py"),
    }
    told = same(tmp_path, files, read("link.py"), read("a/b/x.py"), read("a/b/x.go"))
    assert told == ["", "", "ALL-1 DEEP-1 DOT-1 LOCAL-1 MAIN-1 MORE-1 TOP-1", "GO-1"]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, ["ABOVE-1 AGENTS-1 DOT-1 USER-1", "NESTED-1", "OWN-1"]),
        ({"work/CLAUDE.md": ""}, ["ABOVE-1 AGENTS-1 DOT-1 USER-1", "NESTED-1", "OWN-1"]),
        ({"work/CLAUDE.md": "CLAUDE-1"}, ["CLAUDE-1 USER-1", "", "OWN-1"]),
        ({"work/CLAUDE.local.md": "CLAUDE-1"}, ["CLAUDE-1 USER-1", "", "OWN-1"]),
        ({"CLAUDE.md": "CLAUDE-1"}, ["CLAUDE-1 USER-1", "", "OWN-1"]),
    ],
)
def test_agents_md_stands_in_where_there_is_no_claude_md(tmp_path, more, expected):
    files = {
        "home/.claude/CLAUDE.md": "USER-1",
        "home/.claude/AGENTS.md": "NO-1",
        "AGENTS.md": "ABOVE-1",
        "work/AGENTS.md": "AGENTS-1",
        "work/.claude/AGENTS.md": "DOT-1",
        "work/AGENTS.local.md": "NO-2",
        "work/a/x": "x",
        "work/b/x": "x",
        "work/a/AGENTS.md": "NESTED-1",
        "work/b/AGENTS.md": "NO-3",
        "work/b/CLAUDE.md": "OWN-1",
    }
    assert same(tmp_path, files | more, read("a/x"), read("b/x")) == expected


def test_the_same_mentions_are_imports(tmp_path):
    imports = [
        *("@F", "See @F.", "@F, and", "**@F**", "@F#part", "> @F", "- @F", "# @F", "[@F](x)", "@$WORK/F"),
        *("| a |\n|---|\n| @F |", "<!-- note --> @F", "@./F", "1. a\n\n   @F"),
    ]
    others = [
        *("`@F`", "``a ` @F``", "me@F", "(@F)", '"@F"', "```\n@F\n```", "~~~\n@F\n~~~", "Code:\n\n    @F"),
        *("<!--\n@F\n-->", "a <!-- @F -->", "<div>\n@F\n</div>", "- a\n  ```\n  @F\n  ```"),
        "````\n```\n@F\n```\n````",
    ]
    forms = list(enumerate([*imports, *others]))
    files = {f"work/{number}.md": f"FORM-{number}" for number, _ in forms}
    files["work/CLAUDE.md"] = "\n\n---\n\n".join(form.replace("F", f"{number}.md") for number, form in forms)
    assert set(same(tmp_path, files)[0].split()) == {f"FORM-{number}" for number in range(len(imports))}


def test_imports_reach_the_same_files(tmp_path):
    names = ["README", "a.json", "a.py", "a b.md", "Makefile"]
    files = {f"work/{name}": f"TYPE-{number}" for number, name in enumerate(names)}
    files |= {f"work/d/{number}.md": f"HOP-{number} @{number + 1}.md @../CLAUDE.md" for number in range(1, 7)}
    files |= {
        "home/out.md": "NO-1",
        "out.md": "NO-2",
        "work/front.md": "---\na: NO-3\n---\n<!-- NO-4 -->\nBODY-1",
    }
    mentions = [
        name.replace(" ", "\\ ") for name in (*names, "d/1.md", "d", "~/out.md", "../out.md", "front.md")
    ]
    files["work/CLAUDE.md"] = " ".join(f"@{name}" for name in mentions)
    assert same(tmp_path, files) == ["BODY-1 HOP-1 HOP-2 HOP-3 HOP-4 TYPE-0 TYPE-1 TYPE-2 TYPE-3 TYPE-4"]


def test_a_rules_paths_match_the_same_files(tmp_path):
    always = ["'**'", "[]", ""]
    matching = [
        *("'*.py'", "src", "src/", "src/**", "deep", "deep/**", "'src/**/*.{py,go}'", "'*.go, src/**/*.py'"),
        *("'**/*'", "/src/**", "SRC/**", "**/*.py", "['a [b', 'src/**']", "\n  - x\n  - src/*/a.py"),
    ]
    others = ["./src/**", "src/*.py", "['src/**/*.py', '!src/deep/*.py']", "'*.{go,rs}'", "/deep/**"]
    patterns = [*always, *matching, *others]
    files = {f"work/.claude/rules/{n}.md": rule(one, f"RULE-{n}") for n, one in enumerate(patterns)}
    files |= {"work/src/deep/a.py": "x", "work/.claude/rules/a.txt": "NO-1"}
    start, later = same(tmp_path, files, read("src/deep/a.py"))
    assert (len(start.split()), len(later.split())) == (len(always), len(matching))


def test_from_a_subfolder_each_rule_counts_from_the_same_place(tmp_path):
    files = {"work/pkg/src/a.py": "x", "work/other/CLAUDE.md": "NO-1", "work/other/a.py": "x"}
    for name, folder in {"USER": "home", "ROOT": "work", "PKG": "work/pkg"}.items():
        files[f"{folder}/.claude/rules/1.md"] = rule("src/*.py", f"{name}-1")
        files[f"{folder}/.claude/rules/2.md"] = rule("pkg/src/*.py", f"{name}-2")
    case = {"start": "work/pkg", "flowrun_flags": ("--allow", "read=..")}
    assert same(tmp_path, files, read("pkg/src/a.py"), read("other/a.py"), **case) == [
        "",
        "PKG-1 ROOT-2 USER-1",
        "",
    ]


def test_a_linked_folder_of_rules_is_followed_within_the_project(tmp_path):
    files = {"work/.claude/rules/in": Path("../../shared"), "work/shared/a.md": "IN-1"}
    files |= {"work/.claude/rules/out.md": Path("$HOME/a.md"), "home/a.md": "OUT-1"}
    files |= {"home/.claude/rules/own": Path("$HOME/dotfiles"), "home/dotfiles/a.md": "USER-1"}
    assert same(tmp_path, files) == ["IN-1 USER-1"]


def test_the_same_files_are_excluded(tmp_path):
    globs = [
        "**/i.md",
        "CLAUDE.local.md",
        "$WORK/.claude/rules/a.md",
        "**/p/CLAUDE.md",
        "**/rules/c",
        "**/d/**",
    ]
    files = {
        "work/.claude/settings.json": settings(claudeMdExcludes=globs),
        "home/.claude/settings.json": settings(claudeMdExcludes=["**/{b,u}.md"]),
        "work/CLAUDE.md": "ROOT-1 @i.md",
        "work/i.md": "NO-1",
        "work/CLAUDE.local.md": "LOCAL-1",
        **{f"work/.claude/rules/{name}.md": "NO-2" for name in ("a", "b", "d/x")},
        "work/.claude/rules/c/x.md": "RULE-1",
        "work/p/CLAUDE.md": "NO-3",
        "home/.claude/rules/u.md": "NO-4",
    }
    assert same(tmp_path, files, read("p/a")) == ["LOCAL-1 ROOT-1 RULE-1", ""]


def test_denied_files_are_withheld(tmp_path):
    files = {"work/p/CLAUDE.md": "NESTED-1 @key.txt", "work/p/key.txt": "NO-1", "work/q/CLAUDE.md": "NO-2"}
    files["work/.claude/settings.json"] = settings(
        permissions={"deny": ["Read(key.txt)", "Read(q/CLAUDE.md)"]}
    )
    assert same(tmp_path, files, read("p/a"), read("q/a")) == ["", "NESTED-1", ""]


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("{ agentType: 'Explore' }", ""),
        ("{ agentType: 'Plan' }", ""),
        ("{ isolation: 'worktree' }", "ROOT-1"),
    ],
)
def test_each_kind_of_agent_gets_the_same(tmp_path, options, start):
    files = {"work/CLAUDE.md": "ROOT-1", "work/p/CLAUDE.md": "NESTED-1", "work/p/a": "x"}
    assert same(tmp_path, files, tool("Read", file_path="p/a"), options=options) == [start, "NESTED-1"]


@pytest.mark.parametrize(
    ("scope", "enabled", "expected"),
    [
        ("user", True, "USER-1"),
        ("project", True, "PROJECT-1"),
        ("local", True, "LOCAL-1"),
        ("user", False, ""),
    ],
)
def test_an_agent_has_the_same_memory(tmp_path, scope, enabled, expected):
    files = {
        "work/.claude/agents/k.md": agent_file("k", f"memory: {scope}\nomitClaudeMd: true"),
        "work/.claude/settings.json": settings(autoMemoryEnabled=enabled),
        "home/.claude/agent-memory/k/MEMORY.md": "USER-1",
        "work/.claude/agent-memory/k/MEMORY.md": "PROJECT-1 @topic.md" + "\nx" * 300 + "\nNO-1",
        "work/.claude/agent-memory/k/topic.md": "NO-2",
        "work/.claude/agent-memory-local/k/MEMORY.md": "LOCAL-1",
        "work/CLAUDE.md": "NO-3",
    }
    assert same(tmp_path, files, options="{ agentType: 'k' }") == [expected]


def test_flowrun_keeps_back_private_files_that_claude_code_gives(tmp_path):
    files = {"work/CLAUDE.md": Path("$HOME/a.md"), "home/a.md": "LINKED-1", "work/CLAUDE.local.md": "@.env"}
    files |= {"work/.env": "KEY-1", "work/.gitignore": ".env"}
    assert news(tmp_path, files) == [["KEY-1 LINKED-1"], [""]]


def test_flowrun_gives_a_scoped_rules_imports_only_with_the_rule(tmp_path):
    files = {"work/.claude/rules/a.md": rule("src/**", "RULE-1 @../../i.md"), "work/i.md": "IMPORT-1"}
    assert news(tmp_path, files, read("src/a")) == [["IMPORT-1", "RULE-1"], ["", "IMPORT-1 RULE-1"]]


def test_flowrun_gives_nothing_later_to_an_agent_that_omits_claude_md(tmp_path):
    files = {
        "work/.claude/agents/k.md": agent_file("k", "omitClaudeMd: true"),
        "work/p/CLAUDE.md": "NESTED-1",
    }
    assert news(tmp_path, files, read("p/a"), options="{ agentType: 'k' }") == [["", "NESTED-1"], ["", ""]]


def test_from_a_subfolder_flowrun_also_gives_the_repositorys_imports_with_its_memory(tmp_path):
    files = {"work/CLAUDE.md": "ROOT-1 @docs/a.md", "work/docs/a.md": "DOCS-1"}
    files |= {"work/.claude/agents/k.md": agent_file("k", "memory: project")}
    files |= {"work/.claude/agent-memory/k/MEMORY.md": "MEMORY-1"}
    told = news(tmp_path, files, options="{ agentType: 'k' }", start="work/pkg")
    assert told == [["ROOT-1"], ["DOCS-1 MEMORY-1 ROOT-1"]]


def test_only_claude_code_gives_the_notes_of_its_own_sessions_unless_they_are_imported(tmp_path):
    def notes(program):
        folder = re.sub(r"[^A-Za-z0-9]", "-", str(tmp_path.resolve() / program / "work"))
        return f"projects/{folder}/memory/MEMORY.md"

    files = {
        f"home/.claude/{notes('claude')}": "NOTES-1",
        f"home/.claude/{notes('flowrun')}": "NOTES-1",
        "home/.claude/projects/other/memory/MEMORY.md": "IMPORTED-2",
        "home/.claude/CLAUDE.md": "@projects/other/memory/MEMORY.md",
    }
    claude, flowrun = compare(tmp_path, files, "await agent('[[a]]')")
    assert claude.agents["a"].marks == {"NOTES-1", "IMPORTED-2"}
    assert flowrun.agents["a"].marks == {"IMPORTED-2"}
