import json
import subprocess
import sys
from pathlib import Path

import pytest

from flowrun.core.folders import config_home
from tests.doubles.messages_api import text, tool
from tests.harness import wait_for

pytestmark = pytest.mark.slow(but=["one_server_is_used", "starts_nothing_until"])

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@pytest.fixture
def notes(flow):
    """The server's entry. It keeps its files in the home folder."""
    return {"command": SERVER[0], "args": [SERVER[1], "${HOME}"]}


@pytest.fixture
def marker(flow):
    """The entry of a program that only shows that it was started."""
    return {"command": "touch", "args": [str(flow.home / "started")]}


def in_workspace(flow, **servers):
    flow.write(".mcp.json", json.dumps({"mcpServers": servers}).encode("utf-16"))


def for_user(**servers):
    config_home().mkdir(parents=True, exist_ok=True)
    (config_home() / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


def starts(flow):
    return (flow.home / "starts.txt").read_text().split()


def is_running(pid):
    state = subprocess.run(
        ["sh", "-c", f"cat /proc/{pid}/stat || ps -o state= -p {pid}"], capture_output=True, text=True
    )
    return bool(state.stdout) and "Z" not in state.stdout.split()[:3]


def adds_a_note(request):
    if request.turn:
        return text(request.tool_results[0].text)
    return tool("mcp__notes__add_note", text=request.prompt.split()[-1])


def test_one_server_is_used_by_one_agent_and_refused_to_those_that_gave_it_up(flow, notes):
    in_workspace(flow, notes=notes)
    flow.api.reply = adds_a_note
    out = flow.run(
        """return await Promise.all([
            agent('writer', { tools: ['mcp__notes'] }),
            agent('reader', { readOnly: true }),
            agent('ruled', { disallowedTools: ['mcp__notes__add_note'] }),
            agent('bare', { grants: [] }),
        ])""",
        *("--allow", "mcp=notes"),
    )
    writer, reader, ruled, bare = out.result
    assert writer == "added"
    assert "read-only" in reader
    assert "disallows" in ruled
    assert "does not let it use mcp" in bare
    assert (flow.home / "notes.txt").read_text() == "writer\n"
    offered = next(request.tools for request in flow.api.requests if request.prompt.endswith("reader"))
    assert ("mcp__notes__picture" in offered, "mcp__notes__add_note" in offered) == (True, False)
    [pid] = starts(flow)
    assert not is_running(pid)
    assert "Traceback" not in out.stderr


def test_a_workspaces_server_starts_nothing_until_the_user_allows_it(flow, marker):
    in_workspace(flow, notes=marker)
    plain = "return await agent('x')"
    for flags in (["--deny", "mcp"], ["--allow", "mcp", "--no-project"], ["--dry-run"]):
        assert flow.run(plain, *flags).code == 0
    assert (
        flow.run("await agent('x', { tools: ['Read', 'mcp__other'] }); await agent('y', { grants: [] })").code
        == 0
    )
    flow.api.requests.clear()

    out = flow.run(plain, "--allow", "mcp=other")
    assert out.code == 4
    assert "--allow mcp=notes" in out.stderr
    assert "touch" in out.stderr
    assert flow.api.requests == []
    assert not (flow.home / "started").exists()

    flow.cli("resume", "last", "--allow", "mcp=notes")
    assert (flow.home / "started").exists()


def test_the_users_server_needs_the_grant_when_called_and_a_workspace_cannot_replace_it(flow, notes, marker):
    for_user(notes=notes)
    in_workspace(flow, Notes=marker)
    flow.api.reply = adds_a_note
    assert flow.run("return await agent('note')").code == 4
    assert not (flow.home / "notes.txt").exists()
    assert flow.cli("resume", "last", "--allow", "mcp").result == "added"
    assert (flow.home / "notes.txt").read_text() == "note\n"
    assert not (flow.home / "started").exists()


def test_a_server_that_fails_hangs_or_dies_is_a_tool_error(flow, notes, monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    for_user(notes={**notes, "timeout": 3000, "env": {"GIVEN": "${TOKEN}-${UNSET:-default}"}})
    names = ["picture", "flood", "fail", "hang", "die", "surroundings"]
    picture, flood, fail, hang, die, after = flow.use_tools(
        [(f"mcp__notes__{name}", {}) for name in names], "--allow", "mcp"
    )
    assert picture.images[0]["source"]["media_type"] == "image/png"
    assert len(flood.text) < 51_000
    assert "Truncated" in flood.text
    assert all(one.is_error for one in (fail, hang, die))
    assert "did not answer" in hang.text
    assert "out of luck" in die.text
    environment = json.loads(after.text)
    assert environment["GIVEN"] == "abc-default"
    assert "TOKEN" not in environment
    assert "dummy-key-for-tests" not in after.text


def test_a_server_that_cannot_start_is_a_warning_that_names_the_cause(flow, marker, monkeypatch):
    monkeypatch.setenv("MCP_TIMEOUT", "2000")
    servers = {
        "not found": {"command": "no-such-program"},
        "did not answer": {"command": "sleep", "args": ["600"]},
        "holds a model's key": {**marker, "env": {"KEY": "${ANTHROPIC_API_KEY}"}},
        "UNSET, which is not set": {**marker, "env": {"KEY": "${UNSET}"}},
        "has no url": {"type": "http"},
        "args: Input should be a valid list": {"command": "x", "args": "y"},
    }
    in_workspace(flow, **{f"s{number}": entry for number, entry in enumerate(servers.values())})
    for_user()
    (config_home() / "mcp.json").write_text("{,")
    out = flow.run("return await agent('x')", "--allow", "mcp")
    assert out.result == "ok"
    said = " ".join(out.stderr.split())
    assert [cause for cause in (*servers, "not valid JSON") if cause not in said] == []
    assert not (flow.home / "started").exists()


def test_a_server_that_was_allowed_by_name_and_does_not_start_fails_the_run_before_it_pays(flow):
    in_workspace(flow, notes={"command": "no-such-program"})

    out = flow.run("return await agent('x').catch(() => 'caught')", "--allow", "mcp=notes", "--quiet")

    assert (out.code, flow.api.requests) == (1, [])
    said = " ".join(out.stderr.split())
    assert "not found" in said and "--deny mcp=notes" in said
    assert flow.cli("resume", "last", "--deny", "mcp=notes").result == "ok"


def test_a_server_that_was_allowed_by_name_needs_the_extra(flow, marker, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    in_workspace(flow, notes=marker)

    assert flow.run("return await agent('x')", "--allow", "mcp=notes").code == 1
    assert flow.run("return await agent('x')").result == "ok"


def test_a_server_that_was_allowed_by_name_and_does_not_start_again_fails_the_run(flow):
    once = 'test ! -e "$HOME/starts.txt" && exec "$@"'
    for_user(notes={"command": "sh", "args": ["-c", once, "sh", *SERVER, "${HOME}"]})
    turns = [tool("mcp__notes__die"), tool("mcp__notes__picture"), text("nothing is wrong")]
    flow.api.reply = lambda request: turns[request.turn]

    out = flow.run("return await agent('x')", "--allow", "mcp=notes")

    assert out.code == 1
    assert "did not start again" in " ".join(out.stderr.split())


def test_a_server_over_http_gets_its_headers_and_may_go_away(flow, monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    with subprocess.Popen([*SERVER, flow.home, "http"], stdout=subprocess.PIPE, env={}) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            in_workspace(
                flow, notes={"type": "http", "url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}}
            )
            uses = [(f"mcp__notes__{name}", {}) for name in ("surroundings", "die", "picture")]
            first, *later = flow.use_tools(uses, "--allow", "mcp")
        finally:
            server.kill()
    assert json.loads(first.text)["authorization"] == "Bearer abc"
    assert all(one.is_error and "notes" in one.text for one in later)


def test_a_server_that_ignores_the_end_of_its_input_ends_with_a_run_that_is_killed(flow):
    for_user(stubborn={"command": "sh", "args": ["-c", 'echo $$ > "$HOME/starts.txt"; exec sleep 600']})
    with flow.fork("run", flow.script("return await agent('x')")):
        wait_for(lambda: (flow.home / "starts.txt").exists() and starts(flow))
        assert is_running(starts(flow)[0])
    wait_for(lambda: not is_running(starts(flow)[0]), 30)
