from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.core.errors import CallRejected, Refused, UsageError
from flowrun.policy.grants import Ceiling, Grant
from flowrun.policy.rules import split_rules

TOOLS = ["Read", "Grep", "Bash", "Write", "Edit", "WebFetch", "WebSearch", "mcp__db__query", "mcp__dbx__drop"]
GRANTS = [
    "write",
    "write=/w/src",
    "write=/x",
    "commit",
    "network",
    "web",
    "web=a.test",
    "mcp",
    "mcp=db",
    "env=A",
]


def decisions(policy, *grants):
    return [policy.decide(Grant.parse(grant)) for grant in grants]


def offered(policy):
    return [name for name in TOOLS if policy.offers(name, read_only=name.endswith("query"))]


def writing(policy, path, tool="Write"):
    try:
        return str(policy.check_write(Path(path), tool))
    except Refused as error:
        return str(error)


@pytest.mark.parametrize(
    "text", ["wirte", "read", "write=", "commit=x", "service=db", "service=db:99999", "env=A B"]
)
def test_a_malformed_grant_is_a_usage_error_that_quotes_it(text):
    with pytest.raises(UsageError, match=text):
        Grant.parse(text)


def test_commit_implies_write_and_deny_outranks_allow(make_policy):
    assert decisions(make_policy(allow=["commit"]), "write", "write=src", "network") == [
        "allow",
        "allow",
        "ask",
    ]
    assert decisions(make_policy(allow=["commit"], deny=["write"]), "write", "commit") == ["deny", "deny"]
    assert decisions(make_policy(allow=["commit"], deny=["commit"]), "commit") == ["deny"]
    assert decisions(make_policy(allow=["web"], deny=["web=a.test"]), "web=a.test", "web=b.test") == [
        "deny",
        "allow",
    ]


def test_only_the_user_gives_folders_variables_and_services(make_policy):
    wanted = ["read=/x", "env=A", "service=db:5432", "write=/y"]
    assert decisions(make_policy(allow=["commit"], grants=wanted), *wanted) == ["deny"] * 4
    for narrowing in ({"grants": []}, {"read_only": True}, {"run_read_only": True}):
        assert decisions(make_policy(allow=wanted, **narrowing), *wanted) == [
            "allow",
            "allow",
            "allow",
            "deny",
        ]


def test_a_host_is_matched_whole_and_a_script_cannot_name_one(make_policy):
    policy = make_policy(allow=["web=https://A.test/", "web=*.b.test", "web=localhost:3000"])
    assert set(decisions(policy, "web=a.test", "web=a.test:81", "web=x.b.test", "web=localhost:3000")) == {
        "allow"
    }
    assert set(decisions(policy, "web", "web=xa.test", "web=x.a.test", "web=xb.test", "web=localhost:1")) == {
        "ask"
    }
    assert make_policy(allow=["web"], grants=["web=intranet.test"]).held("web") == []


def test_a_no_is_remembered_and_takes_back_nothing():
    ceiling = Ceiling(["web=a.test"], [], read_only=False)
    ceiling.answer(Grant("web"), False)
    ceiling.answer(Grant("write"), False)
    assert decisions(ceiling, "web=a.test", "web=b.test", "commit", "network") == [
        "allow",
        "deny",
        "deny",
        "ask",
    ]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(*[st.lists(st.sampled_from(GRANTS), max_size=3)] * 3, st.booleans())
def test_narrowing_and_denying_only_ever_take_away(make_policy, allow, deny, kept, read_only):
    wide = decisions(make_policy(allow=allow), *GRANTS)
    narrow = decisions(make_policy(allow=allow, deny=deny, grants=kept, read_only=read_only), *GRANTS)
    for grant, before, after in zip(GRANTS, wide, narrow, strict=True):
        assert after in (("deny",) if grant in deny else (before, "deny"))


def test_the_tool_list_is_all_that_is_not_denied(make_policy):
    assert offered(make_policy()) == offered(make_policy(tools=["*"])) == TOOLS
    assert offered(make_policy(read_only=True)) == [
        "Read",
        "Grep",
        "Bash",
        "WebFetch",
        "WebSearch",
        "mcp__db__query",
    ]
    assert offered(make_policy(grants=[])) == ["Read", "Grep", "Bash"]
    assert offered(make_policy(grants=["web=a.test"])) == ["Read", "Grep", "Bash", "WebFetch"]
    assert offered(make_policy(tools=["read, TodoWrite", "Task(x)", "BASH(ls:*)", "mcp__db"])) == [
        *("Read", "Bash", "mcp__db__query")
    ]
    assert offered(make_policy(tools=["Read", "mcp__*"], disallowed=["read", "mcp__db__*"])) == [
        "mcp__dbx__drop"
    ]
    assert offered(make_policy(tools=[])) == []
    assert make_policy(tools=[], disallowed=["*"]).offers("StructuredOutput")


def test_rules_are_split_outside_parentheses():
    assert split_rules("Read, Bash(cut -d, -f1:*) Edit(*.{a,b}),,\nBash (ls $(pwd))") == [
        *("Read", "Bash(cut -d, -f1:*)", "Edit(*.{a,b})", "Bash(ls $(pwd))")
    ]


@pytest.mark.parametrize(
    "rule", ["Bash(ls", "Bash()", "Read(../x)", "Read(!x)", "WebFetch(https://a.test/x)"]
)
def test_a_malformed_rule_rejects_the_call(make_policy, rule):
    with pytest.raises(CallRejected, match="malformed tool rule"):
        make_policy(disallowed=[rule])


def test_domain_rules_look_at_the_host_alone(make_policy):
    policy = make_policy(
        tools=["WebFetch(domain:a.test)", "WebFetch(domain:*.b.test)"],
        disallowed=["WebFetch(domain:no.b.test)"],
    )
    for url in ("https://A.test./x", "http://x.b.test:81"):
        policy.check_url(url)
    for url in (
        "https://a.test.c.test",
        "https://a.test@c.test",
        "https://c.test/a.test",
        "http://NO.b.test.",
    ):
        with pytest.raises(Refused, match=r"WebFetch\(domain:"):
            policy.check_url(url)


def test_path_rules_are_gitignore_patterns(make_policy):
    rules = ["Read(*_key*)", "Read(./secret/**)", "Read(/top.txt)", "Read(~/notes/*.md)", "Read(//data/raw)"]
    policy = make_policy(allow=["read=/data", "read=/h"], disallowed=rules)
    hidden = [
        "/w/a/_key.txt",
        "/w/A_KEY",
        "/w/a_key/b",
        "/w/secret/a/b",
        "/w/top.txt",
        "/h/notes/a.md",
        "/data/raw/a",
    ]
    hidden += ["/data/x_key", "/s/work/r/worktrees/one/secret/a", "/w/new\nline/_key"]
    shown = [
        "/w/key",
        "/w/a/secret/b",
        "/w/a/top.txt",
        "/h/notes/a.txt",
        "/data/secret/a",
        "/usr/lib/_keyword.py",
    ]
    assert [path for path in hidden + shown if policy.hides(Path(path))] == hidden


def test_a_rule_that_denies_holds_for_an_absolute_path_and_in_worktrees_of_a_subfolder(make_policy):
    rules = ["Read(/repo/app/key)", "Read(/data/raw/**)", "Read(/repo/**)", "Read(secret/a)"]
    policy = make_policy(allow=["read=/data"], disallowed=rules, places={"workspace": "/repo/app"})
    hidden = ["/repo/app/key", "/data/raw/a", "/repo/app/repo/a", "/s/work/r/worktrees/one/app/secret/a"]
    assert [path for path in [*hidden, "/repo/app/a"] if policy.hides(Path(path))] == hidden


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "*", "**", "a*", "?", "*.py"]), min_size=1, max_size=3).map("/".join),
    st.lists(st.sampled_from(["a", "b", "ab", "x.py"]), min_size=1, max_size=4).map("/".join),
)
def test_a_rule_denies_just_what_it_would_allow_for_reading_and_writing(make_policy, pattern, name):
    path = Path("/w", name)
    matches = make_policy(disallowed=[f"Read(/{pattern})"]).hides(path)
    assert make_policy(tools=[f"Read(/{pattern})"]).hides(path) != matches
    assert (writing(make_policy(tools=[f"Write(/{pattern})"]), path) == "write") == matches
    assert (writing(make_policy(disallowed=[f"Edit(/{pattern})"]), path) == "write") != matches


def test_credentials_and_records_are_hidden_even_inside_the_workspace(make_policy):
    places = {"workspace": "/h", "state": "/h/state", "readable": ["/h/.claude/workflows"]}
    policy = make_policy(allow=["read=/h/.config/gh", "read=/h/state"], places=places)
    hidden = [
        "/h/.ssh/id",
        "/h/.AWS/x",
        "/h/.claude/.credentials.json",
        "/h/state/runs/a",
        "/h/state/work/other/a",
    ]
    shown = [
        "/h/.sshx",
        "/h/.claude/workflows/a.js",
        "/h/.config/gh/hosts.yml",
        "/h/state/work/r/shared_temp/a",
    ]
    assert [path for path in hidden + shown if policy.hides(Path(path))] == hidden


def test_what_configures_a_run_is_never_writable(make_policy):
    policy = make_policy(
        allow=["commit", "write=/"], places={"scripts": ["/w/flow.js"], "plugin_root": "/w/kit"}
    )
    for name in (
        *(
            ".git/index",
            "sub/.GIT/config",
            ".git",
            ".claude/agents/a.md",
            "a/b/.Claude/x",
            ".flowrun/x",
            "Flow.js",
        ),
        *("a/FLOWRUN.toml", ".mcp.json", "kit/agents/a.md", "/h/.gitconfig", "/other/.git/hooks/x"),
    ):
        assert "protected" in writing(policy, Path("/w", name)), name
    assert [writing(policy, f"/w/{name}") for name in (".gitignore", ".github/a.yml", "kit/a.py")] == [
        "write"
    ] * 3
    assert writing(policy, "/w/.git/refs/heads/config", None) == "commit"
    assert "configures git" in writing(policy, "/w/.git/modules/a/hooks/post-commit", None)


def test_a_write_needs_the_grant_of_its_folder(make_policy):
    policy = make_policy(allow=["write=/out", "write=/w/docs"], deny=["write=/w/vendor"])
    assert [writing(policy, path) for path in ("/w/a", "/w/docs/a", "/out/a")] == [
        "write",
        "write=/w/docs",
        "write=/out",
    ]
    assert "--allow write=/outside" in writing(policy, "/outside/a")
    assert "denied write=/w/vendor" in writing(policy, "/w/vendor/a")
    narrowed = make_policy(allow=["write"], grants=["write=src"])
    assert decisions(narrowed, writing(narrowed, "/w/src/a"), writing(narrowed, "/w/a")) == ["allow", "deny"]


@pytest.mark.parametrize("state", ["/s", "/w/state"])
def test_an_agent_in_a_worktree_writes_nowhere_else(make_policy, state):
    trees = f"{state}/work/r/worktrees"
    policy = make_policy(allow=["write", "write=/"], places={"state": state, "root": f"{trees}/one"})
    assert writing(policy, f"{trees}/one/a") == "write"
    for path in ("/w/a", f"{trees}/two/a"):
        assert "outside this agent's working folder" in writing(policy, path)
    assert "outside" in writing(make_policy(allow=["write"], places={"state": state}), f"{trees}/one/a")
