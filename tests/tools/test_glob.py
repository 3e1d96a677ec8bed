import os
import random
import sys

import pytest

FILES = ["a.js", "b.ts", ".hidden.js", "src/c.js", "src/deep/d.tsx", "app/[id]/page.js", "build/out.js"]


def globbed(flow, *patterns):
    return flow.run(f"return await Promise.all({list(patterns)}.map(one => flow.glob(one)))").result


def test_patterns(flow):
    for name in FILES:
        flow.write(name, "")
    flow.write(".gitignore", "build/\n")
    expected = {
        "*.js": [".hidden.js", "a.js"],
        "**/*.{ts,tsx}": ["b.ts", "src/deep/d.tsx"],
        "{src,app/*}/*.js": ["app/[id]/page.js", "src/c.js"],
        "./src/**": ["src/c.js", "src/deep/d.tsx"],
        "src/*": ["src/c.js"],
        "[ab].?s": ["a.js", "b.ts"],
        "app/[id]/*.js": ["app/[id]/page.js"],
        f"{flow.workspace}/src/*.js": ["src/c.js"],
        "src/../a.js": ["a.js"],
        "**/out.js": [],
        "build/*.js": ["build/out.js"],
        "gone/**": [],
    }
    assert dict(zip(expected, globbed(flow, *expected), strict=True)) == expected


def test_the_tool_caps_its_list_and_says_so_but_the_step_does_not(flow):
    for number in range(400):
        flow.write(f"many/{number:03}.txt", "")
    calls = [
        {"pattern": "*.txt", "path": "many"},
        {"pattern": "*.txt"},
        {"pattern": "*", "path": "gone"},
        {"pattern": "many"},
    ]
    capped, nothing, missing, folder = flow.use_tools([("Glob", one) for one in calls])
    assert capped.text.startswith("many/000.txt\nmany/001.txt\n")
    assert "300 of 400 files" in capped.text
    assert "**/*.txt" in nothing.text
    assert missing.is_error
    assert "is a folder" in folder.text
    assert len(globbed(flow, "**/*.txt")[0]) == 400


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems refuse such names")
def test_a_name_that_is_not_utf8_breaks_nothing(flow):
    flow.write(os.fsdecode(b"caf\xe9.txt"), "text")
    told = flow.use_tools(
        [("Glob", {"pattern": "*"}), ("Grep", {"pattern": "text", "output_mode": "content"})]
    )
    assert [one.text for one in told] == ["caf\ufffd.txt", "caf\ufffd.txt:1:text"]
    assert globbed(flow, "*") == [["caf\ufffd.txt"]]


def test_it_lists_what_git_lists_under_random_nested_ignore_files(flow):
    chance = random.Random(1)
    patterns = [
        "*",
        "*/",
        "a",
        "a/",
        "/a",
        "b/*",
        "a/**",
        "**/b",
        "a/b",
        "*.log",
        "a/**/x.log",
        "x.???",
        "[ab]/y.txt",
    ]
    names = [f"{folder}{name}" for folder in ("", "a/", "a/b/", "b/", "b/a/") for name in ("x.log", "y.txt")]
    flow.repo({"0/a/b/x.log": "tracked all the same"})
    for case in range(60):
        for name in names:
            flow.write(f"{case}/{name}", "")
        for folder in ("", "a/"):
            lines = [chance.choice(["", "", "!"]) + one for one in chance.sample(patterns, 3)]
            flow.write(f"{case}/{folder}.gitignore", "\ufeff" + "\r\n".join(lines))
    flow.write("0/.gitignore", "a/")
    flow.write(".git/info/exclude", "/7\n")
    (flow.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignored")
    (flow.home / "ignored").write_text("8/\n")
    by_git = sorted(flow.git("ls-files", "--cached", "--others", "--exclude-standard").split())
    assert 100 < len(by_git) < 500
    assert globbed(flow, "**/*") == [by_git]


def test_a_worktree_is_listed_under_its_own_ignore_files(flow, monkeypatch):
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
    flow.repo({".gitignore": "state/\n*.log\n", "a.txt": ""})
    flow.write("b.log", "")
    [told] = flow.use_tools([("Glob", {"pattern": "**/*"})], options={"isolation": "worktree"})
    assert told.text == ".gitignore\na.txt"
