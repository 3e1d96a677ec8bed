import os

from tests.doubles.messages_api import text, tool


def write(flow, paths, content="new\n"):
    return flow.use_tools(
        [("Write", {"file_path": str(path), "content": content}) for path in paths], "--allow", "commit"
    )


def test_it_creates_folders_and_keeps_an_old_files_mode_encoding_and_line_endings(flow):
    flow.write("run.sh", "old\n").chmod(0o750)
    flow.write("windows.txt", "old\r\n".encode("utf-16"))
    flow.write("marked.txt", "old\n".encode("utf-8-sig"))
    flow.write("target.txt", "old\n")
    (flow.workspace / "link").symlink_to("target.txt")
    told = write(flow, ["a/b/c.txt", "run.sh", "windows.txt", "marked.txt", "link"], "é\n")
    assert not any(one.is_error for one in told)
    files = [path for path in flow.workspace.rglob("*") if path.is_file() and not path.is_symlink()]
    assert {path.name: path.read_bytes() for path in files} == {
        **dict.fromkeys(("c.txt", "run.sh", "target.txt"), "é\n".encode()),
        "windows.txt": "é\r\n".encode("utf-16"),
        "marked.txt": "é\n".encode("utf-8-sig"),
    }
    assert (flow.workspace / "run.sh").stat().st_mode & 0o777 == 0o750


def test_no_path_leads_out_of_the_workspace_or_into_what_is_protected(flow):
    outside = flow.workspace.parent / "outside"
    outside.mkdir()
    (flow.workspace / "out").symlink_to(outside)
    (flow.workspace / "dangling").symlink_to(outside / "new.txt")
    (flow.workspace / "hooks").symlink_to(".git/hooks")
    (flow.workspace / ".claude").symlink_to("settings")
    flow.repo({"settings/a.txt": ""})
    leaving = ["../outside/a", outside / "a", "out/a", "dangling", "a/../../b", "~/a"]
    protected = [
        ".git/config",
        "hooks/pre-commit",
        "sub/.Flowrun/a",
        "settings/agents/a.md",
        ".mcp.json",
        "flowrun.toml",
    ]
    told = write(flow, leaving + protected)
    assert all("outside the workspace" in one.text for one in told[: len(leaving)])
    assert all("protected" in one.text for one in told[len(leaving) :])
    assert list(outside.iterdir()) == []
    assert flow.git("status", "--short") == ""


def test_the_shell_cannot_change_agent_files_that_a_symlink_brings_in(flow):
    (flow.workspace / ".claude").mkdir()
    (flow.workspace / ".claude/agents").symlink_to("../agents")
    flow.repo({"agents/notes.txt": ""})
    [told] = flow.use_tools([("Bash", {"command": "echo x > agents/a.md"})], "--allow", "write")
    assert "protected" in told.text
    assert flow.git("status", "--short") == ""


def test_the_running_script_cannot_be_changed(flow):
    script = flow.write("flow.js", "return await agent('x')")
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Write", file_path="flow.js", content="")
    )
    assert "running workflow" in flow.cli("run", script, "--allow", "write").result
    assert script.read_text() == "return await agent('x')"


def test_what_is_not_a_file_is_left_alone(flow):
    flow.write("folder/a.txt", "old")
    os.mkfifo(flow.workspace / "pipe")
    assert all(one.is_error for one in write(flow, ["folder", "new/", "pipe", "folder/a.txt/b", ""]))
    assert sorted(path.name for path in flow.workspace.rglob("*")) == ["a.txt", "folder", "pipe"]


def test_a_file_in_tmp_reaches_later_agents_and_not_the_machines_tmp(flow):
    path = f"/tmp/notes-{os.getpid()}/a.txt"
    calls = {
        "write": tool("Write", file_path=path, content="handed on"),
        "read": tool("Read", file_path=path),
        "grep": tool("Grep", pattern="handed", path="/tmp"),
        "cat": tool("Bash", command=f"cat {path}"),
    }
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else calls[request.prompt.split()[-1]]
    )
    source = """
        await agent('write')
        return await pipeline(['read', 'grep', 'cat'], how => agent(how, { readOnly: true }))
    """
    read, grep, cat = flow.run(source, "--allow", "write").result
    assert (read, grep) == ("     1\thanded on", path)
    assert "handed on" in cat
    assert not os.path.exists(path)
