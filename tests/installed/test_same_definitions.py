"""Agent types, skills and workflows are found where the real Claude Code finds them, by the same names."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.doubles.messages_api import tool
from tests.installed.differential import compare


def agent(name, mark, front=""):
    return f"---\nname: {name}\ndescription: A helper\n{front}\n---\n{mark}"


def skill(number, front="", body=""):
    return f"---\ndescription: ABOUT-{number}\n{front}\n---\nBODY-{number} {body}"


def workflow(name, value):
    return f"export const meta = {{ name: '{name}', description: 'A case' }}\nreturn '{value}'"


CACHE = "home/.claude/plugins/cache/market"
ENTRIES = [
    *({"name": name, "source": f"./{name}"} for name in ("kit", "entry", "off")),
    {"name": "loose", "source": "./loose", "strict": False, "agents": ["./team/x.md"]},
]
RECORDS = {
    f"{one['name']}@market": [
        {
            "scope": "user",
            "version": "1",
            "installPath": f"$HOME/.claude/plugins/cache/market/{one['name']}/1",
        }
    ]
    for one in ENTRIES
}
MARKET = {
    "source": {"source": "github", "repo": "example/market"},
    "installLocation": "$HOME/.claude/plugins/marketplaces/market",
    "lastUpdated": "2026-01-01T00:00:00.000Z",
}
PLUGINS = {
    "home/.claude/settings.json": {"enabledPlugins": dict.fromkeys(RECORDS, True)},
    "home/.claude/plugins/installed_plugins.json": {"version": 2, "plugins": RECORDS},
    "home/.claude/plugins/known_marketplaces.json": {"market": MARKET},
    "home/.claude/plugins/marketplaces/market/.claude-plugin/marketplace.json": {
        "name": "market",
        "owner": {"name": "Test"},
        "plugins": ENTRIES,
    },
    f"{CACHE}/kit/1/.claude-plugin/plugin.json": {"name": "kit", "skills": "./more"},
    f"{CACHE}/kit/1/agents/critics/a.md": agent("strict", "ROLE-20"),
    f"{CACHE}/kit/1/agents/bare.md": "ROLE-21",
    f"{CACHE}/kit/1/agents/reader.md": agent("reader", "ROLE-22", "skills: pdf"),
    f"{CACHE}/kit/1/skills/pdf/SKILL.md": skill(20),
    f"{CACHE}/kit/1/skills/same/SKILL.md": skill(21),
    f"{CACHE}/kit/1/more/folder/SKILL.md": skill(22, "name: fancy"),
    f"{CACHE}/kit/1/commands/git/push.md": skill(23),
    f"{CACHE}/kit/1/workflows/w.js": workflow("scan", "kit"),
    f"{CACHE}/entry/1/.claude-plugin/plugin.json": {
        "name": "own",
        "agents": ["./team/qa.md"],
        "workflows": "./flows/",
        "commands": ["./extra/go.md"],
    },
    f"{CACHE}/entry/1/team/qa.md": agent("qa", "ROLE-23"),
    f"{CACHE}/entry/1/flows/w.js": workflow("scan", "own"),
    f"{CACHE}/entry/1/extra/go.md": skill(24),
    f"{CACHE}/entry/1/commands/replaced.md": skill(25),
    f"{CACHE}/entry/1/SKILL.md": skill(26, "name: top"),
    f"{CACHE}/loose/1/team/x.md": agent("x", "ROLE-24"),
    f"{CACHE}/off/1/agents/x.md": agent("x", "ROLE-25"),
    "home/.claude/skills/beside/.claude-plugin/plugin.json": {"name": "beside"},
    "home/.claude/skills/beside/agents/x.md": agent("x", "ROLE-26"),
}
FILES = {
    **PLUGINS,
    ".claude/agents/above.md": agent("above", "ROLE-1"),
    "work/pkg/CLAUDE.md": "RULE-1",
    "work/pkg/.claude/settings.json": {
        "enabledPlugins": {"off@market": False},
        "skillOverrides": {"off": "off", "terse": "name-only"},
    },
    "work/.claude/agents/near.md": agent("near", "ROLE-2"),
    "work/pkg/.claude/agents/near.md": agent("near", "ROLE-3"),
    "work/pkg/deep/.claude/agents/below.md": agent("below", "ROLE-4"),
    "work/.claude/agents/team/any.md": agent("both", "ROLE-5"),
    "home/.claude/agents/both.md": agent("both", "ROLE-6"),
    "home/.claude/agents/mine.md": agent("mine", "ROLE-7"),
    "work/shared/linked.md": agent("linked", "ROLE-8"),
    "work/.claude/agents/link": Path("../../shared"),
    "work/.claude/agents/note.md": "ROLE-9",
    "work/.claude/agents/a.md": agent("narrow", "ROLE-10", "tools: Read Grep\nmodel: haiku"),
    "work/.claude/agents/b.md": agent("reviewer", "ROLE-11", "disallowedTools: [Write, Edit]"),
    "work/.claude/agents/c.md": agent("learned", "ROLE-12", "skills: [near, kit:pdf]"),
    "work/.claude/agents/d.md": agent("unbriefed", "ROLE-13", "omitClaudeMd: true"),
    "home/.claude/skills/same/SKILL.md": skill(1),
    "work/.claude/skills/same/SKILL.md": skill(2),
    "work/.claude/commands/same.md": skill(3),
    "work/.claude/skills/near/SKILL.md": skill(4),
    "work/pkg/.claude/skills/near/SKILL.md": skill(5),
    "home/.claude/commands/near.md": skill(6),
    "work/.claude/skills/folder/SKILL.md": skill(7, "name: Display\nwhen_to_use: WHEN-7"),
    "work/.claude/skills/hidden/SKILL.md": skill(8, "disable-model-invocation: yes"),
    "work/.claude/skills/group/inner/SKILL.md": skill(9),
    "work/.claude/skills/off/SKILL.md": skill(10),
    "work/.claude/skills/terse/SKILL.md": skill(11),
    "work/.claude/commands/git/sync.md": skill(12, "name: ignored"),
    "home/.claude/commands/ship.md": skill(13),
    "work/.claude/commands/ship.md": skill(14),
    "work/.claude/skills/fill/SKILL.md": skill(
        15, "arguments: [x, y]", r"<$ARGUMENTS|$0|$ARGUMENTS[1]|$5|$y|\$1|${CLAUDE_PROJECT_DIR}>"
    ),
    "work/.claude/skills/scoped/SKILL.md": skill(16, "paths: deep/*.go"),
    "work/pkg/deep/.claude/skills/nested/SKILL.md": skill(17),
    "work/pkg/deep/.claude/skills/near/SKILL.md": skill(18),
    "work/.gitignore": "vendor",
    "work/pkg/vendor/.claude/skills/theirs/SKILL.md": skill(19),
    "work/pkg/vendor/a.txt": "a",
    "work/.claude/agents/e.md": agent("planner", "ROLE-14", "permissionMode: plan"),
    "work/pkg/deep/main.go": "package main",
    "work/.claude/workflows/a.js": workflow("near", "far"),
    "work/pkg/.claude/workflows/a.js": workflow("near", "near"),
    "work/.claude/workflows/b.js": workflow("both", "project"),
    "home/.claude/workflows/b.js": workflow("both", "user"),
    "home/.claude/workflows/c.js": workflow("mine", "user"),
    "work/pkg/deep/.claude/workflows/d.js": workflow("below", "below"),
}
FOUND_TYPES = [
    *("general-purpose", "claude", "Explore", "Plan", "statusline-setup"),
    *("near", "both", "mine", "linked", "narrow", "reviewer", "learned", "unbriefed"),
    *("kit:critics:strict", "kit:bare", "kit:reader", "own:qa", "loose:x", "beside:x"),
]
MISSING_TYPES = ["above", "below", "note", "strict", "entry:qa", "off:x"]
WORKFLOWS = {"near": "near", "both": "project", "mine": "user", "below": None}
WORKFLOWS |= {"kit:scan": "kit", "own:scan": "own"}
SKILLS = {"same": 1, "near": 5, "folder": 7, "Display": 7, "terse": 11, "git:sync": 12, "ship": 13}
SKILLS |= {"kit:pdf": 20, "kit:same": 21, "kit:folder": 22, "kit:fancy": 22, "kit:git:push": 23}
SKILLS |= {"own:go": 24, "own:top": 26, "hidden": None, "inner": None, "off": None, "own:replaced": None}
SKILLS |= {"nested": None}
ARGUMENTS = ["", "one", '"a b" c']
COMMON_TOOLS = {"Read", "Grep", "Bash", "Write", "Edit", "Skill"}


def label(kind, name):
    return f"{kind}-{re.sub(r'[^A-Za-z]', '_', name)}"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    steps = {label("skill", name): [tool("Skill", skill=name)] for name in SKILLS}
    steps |= {f"fill-{n}": [tool("Skill", skill="fill", args=one)] for n, one in enumerate(ARGUMENTS)}
    late = (tool("Skill", skill=name) for name in ("scoped", "nested", "deep:near"))
    steps["late"] = [tool("Read", file_path="$WORK/pkg/deep/main.go"), *late]
    steps["vendored"] = [tool("Read", file_path="$WORK/pkg/vendor/a.txt")]
    steps["planner"] = [tool("Write", file_path="$WORK/pkg/made", content="x")]
    types = {name: label("type", name) for name in FOUND_TYPES + MISSING_TYPES}
    script = f"""
        const types = {json.dumps(types)}, children = {json.dumps(list(WORKFLOWS))}, result = {{}}
        const options = {{ planner: {{ agentType: 'planner' }} }}
        const ofType = agentType => () => agent(`[[${{types[agentType]}}]]`, {{ agentType }})
        await parallel(Object.keys(types).map(ofType))
        await parallel({json.dumps(list(steps))}.map(name => () => agent(`[[${{name}}]]`, options[name])))
        for (const name of children) result[name] = await workflow(name).catch(() => null)
        return result
    """
    files = {name: json.dumps(one) if isinstance(one, dict) else one for name, one in FILES.items()}
    outcomes = compare(tmp_path_factory.mktemp("case"), files, script, steps=steps, start="work/pkg")
    assert all(one.completed for one in outcomes), [one.said for one in outcomes]
    return outcomes


def marks(agent, *kinds):
    return {mark for mark in agent.marks if mark.startswith(kinds)}


@pytest.mark.parametrize("name", FOUND_TYPES)
def test_an_agent_type_gives_the_same_prompt_and_tools(both, name):
    claude, flowrun = (one.agents[label("type", name)] for one in both)
    assert marks(flowrun, "ROLE", "RULE", "BODY") == marks(claude, "ROLE", "RULE", "BODY")
    assert COMMON_TOOLS & set(flowrun.tools) == COMMON_TOOLS & set(claude.tools)


@pytest.mark.parametrize("name", ["narrow", "statusline-setup"])
def test_an_agent_type_chooses_the_same_model(both, name):
    claude, flowrun = (one.agents[label("type", name)].requests[0].model for one in both)
    assert flowrun == claude


@pytest.mark.parametrize("name", MISSING_TYPES)
def test_an_agent_type_is_missing_from_both(both, name):
    assert [label("type", name) in one.agents for one in both] == [False, False]


def test_a_workflows_name_leads_to_the_same_file(both):
    assert [one.result for one in both] == [WORKFLOWS, WORKFLOWS]


def test_the_same_skills_are_listed_by_the_same_names(both):
    claude, flowrun = (one.agents[label("type", "general-purpose")] for one in both)
    listed = re.compile(r"^- (\S+?)(?: \(\S+\))?: (ABOUT-.*)$", re.MULTILINE)
    assert dict(listed.findall(flowrun.text)) == dict(listed.findall(claude.text)) != {}


@pytest.mark.parametrize(("name", "number"), SKILLS.items())
def test_a_skills_name_loads_the_same_file(both, name, number):
    expected = {f"BODY-{number}"} if number else set()
    assert [marks(one.agents[label("skill", name)], "BODY") for one in both] == [expected, expected]


def test_reading_a_file_brings_the_same_further_skills(both):
    for late in (one.agents["late"] for one in both):
        assert late.marks_at(1) - late.marks_at(0) == {"ABOUT-16", "ABOUT-17", "ABOUT-18"}
        assert marks(late, "BODY") == {"BODY-16", "BODY-17", "BODY-18"}


def test_an_ignored_folder_brings_no_skills(both):
    assert ["ABOUT-19" in one.agents["vendored"].marks for one in both] == [False, False]


def test_an_agent_in_plan_mode_is_refused_a_write(both):
    assert [one.agents["planner"].results[0].is_error for one in both] == [True, True]


@pytest.mark.parametrize("has_own", [False, True])
def test_a_linked_worktree_takes_the_same_from_its_main_checkout(tmp_path, has_own):
    for program in ("claude", "flowrun"):
        (main := tmp_path / program / "main").mkdir(parents=True)
        for step in ("init -q", "commit -q --allow-empty -m Start", "worktree add -q ../work"):
            git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *step.split()]
            subprocess.run(git, cwd=main, check=True)
    files = {"main/.claude/agents/a.md": agent("a", "ROLE-1"), "main/.claude/skills/s/SKILL.md": skill(1)}
    files |= {"main/.claude/commands/c.md": skill(2), "main/.claude/workflows/x.js": workflow("x", "x")}
    files |= {"work/.claude/agents/b.md": agent("b", "ROLE-2")} if has_own else {}
    files |= {"work/.claude/skills/t/SKILL.md": skill(3)} if has_own else {}
    script = """
        const calls = [agent('[[any]]'), agent('[[a]]', { agentType: 'a' }), workflow('x')]
        return (await Promise.allSettled(calls)).map(one => one.status)
    """
    claude, flowrun = compare(tmp_path, files, script, repository=None)
    assert flowrun.result == claude.result
    assert flowrun.agents["any"].marks == claude.agents["any"].marks != set()


@pytest.mark.parametrize("number", range(len(ARGUMENTS)))
def test_a_skill_is_filled_in_the_same_way(both, number):
    texts = (one.agents[f"fill-{number}"].text.replace(str(one.work), "WORK") for one in both)
    claude, flowrun = (re.search(r"BODY-15 <.*>", text)[0] for text in texts)
    assert flowrun == claude
