"""All of an agent's tools see the same files."""

import json
import re

import pytest

from tests.doubles.messages_api import result, text, tools

SECRET = "s3cr3t-value"
SEARCH = {"pattern": "s3cr3t-v", "output_mode": "content"}


def read(path):
    return "Read", {"file_path": str(path)}


def bash(command):
    return "Bash", {"command": command}


def every_way_to(path):
    return [read(path), ("Grep", {**SEARCH, "path": str(path)}), bash(f"cat {path}")]


def leaks(told):
    return [one.text for one in told if SECRET in one.text]


def test_a_file_that_a_rule_hides_cannot_be_read_through_any_tool(flow):
    flow.repo({"tasks/open.txt": "visible", ".gitignore": "build/"})
    flow.write("tasks/answer_key.txt", SECRET)
    flow.write("build/deep/_key", SECRET)
    (flow.workspace / "link").symlink_to("tasks/answer_key.txt")
    uses = [
        *(use for path in ("tasks/answer_key.txt", "link", "build/deep/_key") for use in every_way_to(path)),
        read("build/../tasks/answer_key.txt"),
        ("Grep", SEARCH),
        ("Edit", {"file_path": "tasks/answer_key.txt", "old_string": "s3", "new_string": "x"}),
        bash("cp -r tasks /tmp/copy; ln -s $PWD/tasks/answer_key.txt /tmp/mine; grep -r s3cr3t . /tmp/copy"),
        read("/tmp/mine"),
        ("Grep", {**SEARCH, "path": "/tmp"}),
        bash("cat tasks/open.txt"),
        ("Glob", {"pattern": "**/*"}),
    ]
    told = flow.use_tools(uses, "--allow", "write", options={"disallowedTools": ["Read(**/*_key*)"]})
    assert leaks(told) == []
    assert "Read(**/*_key*)" in told[0].text
    assert "visible" in told[-2].text
    assert told[-1].text == ".gitignore\ntasks/open.txt"
    assert (flow.workspace / "tasks/answer_key.txt").read_text() == SECRET
    assert len(leaks(flow.use_tools(every_way_to("tasks/answer_key.txt")))) == 3


def test_a_folder_that_the_user_hid_is_hidden_in_a_worktree_too(flow):
    flow.repo({"secret/a.txt": SECRET, "open.txt": "visible"})
    uses = [*every_way_to("secret/a.txt"), ("Grep", SEARCH), bash("cat open.txt")]
    told = flow.use_tools(uses, "--deny", "read=secret", options={"isolation": "worktree", "readOnly": True})
    assert leaks(told) == []
    assert "denied read=" in told[0].text
    assert "visible" in told[-1].text


def test_a_list_of_readable_paths_hides_the_rest_from_every_tool(flow):
    for name, content in {"src/a.txt": "visible", "docs/deep/b.txt": SECRET, "c.txt": SECRET}.items():
        flow.write(name, content)
    uses = [*every_way_to("docs/deep/b.txt"), *every_way_to("c.txt"), ("Grep", SEARCH), bash("cat src/a.txt")]
    told = flow.use_tools(uses, options={"tools": ["Read(src/**)", "Grep", "Bash"]})
    assert leaks(told) == []
    assert "visible" in told[-1].text


def test_ignored_env_files_stay_hidden_even_once_the_ignore_file_is_emptied(flow):
    flow.repo({".env.example": "KEY=example"})
    flow.write(".gitignore", ".env*\nlocal/\n")
    flow.write(".env", SECRET)
    flow.write("local/app/.env.production", SECRET)
    uses = [
        read(".env.example"),
        ("Write", {"file_path": ".gitignore", "content": ""}),
        ("Write", {"file_path": ".env", "content": ""}),
        *every_way_to(".env"),
        *every_way_to("local/app/.env.production"),
        ("Grep", SEARCH),
    ]
    example, emptied, overwritten, *told = flow.use_tools(uses, "--allow", "write")
    assert "KEY=example" in example.text
    assert (emptied.is_error, overwritten.is_error) == (False, True)
    assert "ignored .env file" in told[0].text
    assert leaks(told) == []


def test_credentials_and_records_are_hidden_when_the_workspace_holds_them(flow, monkeypatch):
    monkeypatch.setenv("HOME", str(flow.workspace))
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
    names = [".ssh/id_test", ".netrc", "state/runs/note.txt"]
    for name in (*names, "open.txt"):
        flow.write(name, SECRET)
    *told, listed = flow.use_tools(
        [*(use for name in names for use in every_way_to(name)), ("Glob", {"pattern": "**"})]
    )
    assert leaks(told) == []
    assert listed.text == "open.txt"


def test_no_path_leads_out_of_the_workspace(flow):
    outside = flow.workspace.parent / "outside"
    outside.mkdir()
    (outside / "a.txt").write_text(SECRET)
    (flow.workspace / "folder").symlink_to(outside)
    (flow.workspace / "file").symlink_to(outside / "a.txt")
    refused = [
        *map(
            read,
            ("../outside/a.txt", outside / "a.txt", "file", "folder/a.txt", "made/a.txt", "../outside/gone"),
        ),
        ("Grep", {**SEARCH, "path": "folder"}),
        ("Glob", {"pattern": "../outside/*"}),
    ]
    uses = [bash(f"ln -s {outside} made"), *refused, ("Grep", SEARCH), ("Glob", {"pattern": "**/*"})]
    _, *told, searched, listed = flow.use_tools(uses, "--read-only")
    assert all("outside the workspace" in one.text for one in told)
    assert searched.text.startswith("No matches")
    assert listed.text.startswith("No files")


def test_the_file_tools_see_what_the_shell_did_in_its_layer(flow):
    flow.repo({"changed.txt": "old", "gone/a.txt": "old"})
    uses = [
        bash("rm -r gone; mkdir -p a/b; ln -s a/b link; echo new | tee changed.txt a/b/c.txt /tmp/t"),
        *map(read, ("changed.txt", "link/c.txt", "/tmp/t", "gone/a.txt")),
        ("Glob", {"pattern": "**/*.txt"}),
        ("Grep", {"pattern": "new|old", "output_mode": "content"}),
        ("Grep", {"pattern": "new", "path": "a"}),
    ]
    _, *written, gone, listed, searched, inside = flow.use_tools(uses, "--read-only")
    assert [one.text for one in written] == ["     1\tnew"] * 3
    assert "does not exist" in gone.text
    assert listed.text == "a/b/c.txt\nchanged.txt"
    assert searched.text == "a/b/c.txt:1:new\nchanged.txt:1:new"
    assert inside.text == "a/b/c.txt"
    assert flow.git("status", "--short") == ""


@pytest.mark.parametrize("state", ["state", "workspace/state"])
def test_the_rest_of_a_long_output_can_be_read_and_searched(flow, monkeypatch, state):
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace.parent / state))

    def reply(request):
        if request.turn == 0:
            return tools(bash("seq 100000"))
        if request.turn == 2:
            return text(" ".join(one.text for one in request.tool_results))
        path = re.search(r"/\S+/output/[\w.-]*\w", request.tool_results[0].text)[0]
        return tools(
            ("Read", {"file_path": path, "offset": 50_000, "limit": 1}),
            ("Grep", {"pattern": "7$", "path": path, "output_mode": "count"}),
        )

    flow.api.reply = reply
    said = flow.run("return await agent('count')").result
    assert said.startswith(" 50000\t50000")
    assert said.endswith(":10000")


def test_only_what_the_tools_showed_counts_as_evidence(flow):
    flow.write("a.txt", "".join(f"the text of line {word}\n" for word in ("one", "two", "three", "four")))
    uses = [
        ("Read", {"file_path": "a.txt", "offset": 2, "limit": 1}),
        ("Grep", {"pattern": "four", "output_mode": "content"}),
        ("Grep", {"pattern": "nowhere"}),
        ("Glob", {"pattern": "**/*.rs"}),
        read("gone.txt"),
        read("../refused.txt"),
        ("Grep", {"pattern": "broken("}),
        ("Grep", {"pattern": "unsearched", "glob": "*.rs"}),
    ]
    own = [bash("echo 'the text that it wrote' > own.txt"), read("own.txt")]
    honest = [
        {"path": "a.txt", "line": 2, "quote": "the text of line two"},
        {"path": "a.txt", "line": 4, "quote": "the text of line four"},
        *({"absent": one} for one in ("nowhere", "**/*.rs", "gone.txt")),
    ]
    invented = [
        {"path": "a.txt", "line": 3, "quote": "the text of line three"},
        {"path": "own.txt", "line": 1, "quote": "the text that it wrote"},
        *({"absent": one} for one in ("../refused.txt", "broken(", "unsearched")),
    ]
    turns = [tools(*uses), tools(own[0]), tools(own[1])]
    flow.api.reply = lambda request: (
        turns[request.turn] if request.turn < 3 else result({"evidence": honest + invented})
    )
    options = {"evidence": True, "schema": {"type": "object", "properties": {"evidence": {"type": "array"}}}}
    out = flow.run(f"return await agent('cite', {json.dumps(options)})", "--read-only")
    assert [one["checked"] for one in out.result["evidence"]] == [True] * 5 + [False] * 5


def test_the_workspace_can_be_read_through_a_link_to_it(flow):
    flow.write("a.txt", "through the link")
    link = flow.workspace.with_name("link")
    link.symlink_to(flow.workspace)
    assert "through the link" in flow.use_tools([read(link / "a.txt")])[0].text
