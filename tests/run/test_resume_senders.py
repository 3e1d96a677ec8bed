"""A call that could reach a server is repeated only by --redo."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.doubles.messages_api import error, in_turn, text, tool
from tests.sandbox.conftest import back_end, listen, working_back_end  # noqa: F401
from tests.sandbox.probes import PYTHON


@pytest.fixture
def server(listen):  # noqa: F811
    server = listen()
    send = f"s = socket.create_connection(('127.0.0.1', {server.port})); s.send(b'POST /'); s.recv(99)"
    server.post = f'{PYTHON} -c "import socket; {send}"'
    server.service = f"service=127.0.0.1:{server.port}"
    return server


def step(server, options="grants: ['network']"):
    return f"await flow.exec({json.dumps(server.post)}, {{ label: 'post', {options} }})"


def posts_once(server):
    return lambda request: text("ok") if request.turn else tool("Bash", command=server.post)


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize("grant", ["network", "service"])
def test_stale_rerun_repeats_the_readers_but_not_a_post(flow, server, grant):
    flow.run(f"{step(server)}; await agent('read')", "--allow", getattr(server, grant, grant))
    flow.write("notes.md", "by the user")
    out, sent = flow.resume("--stale", "rerun")
    assert (out.code, sent, len(server.received)) == (0, ["read"], 1)
    for warned in (out, flow.resume()[0]):
        assert '"post" ran before files changed' in warned.stderr


def test_redo_repeats_a_post_but_not_the_readers_after_it(flow, server):
    flow.run(f"{step(server)}; await agent('read')", "--allow", "network")
    out, sent = flow.resume("--redo", "post")
    assert (out.code, sent, len(server.received)) == (0, [], 2)


def test_a_post_is_not_repeated_after_the_run_changed_files(flow, server):
    edit = "await flow.exec('echo x >> log', { label: 'edit', grants: ['write'] })"
    flow.run(f"{edit}; {step(server)}", "--allow", "write,network")
    out, _ = flow.resume("--redo", "edit")
    assert (len(server.received), "only --redo" in out.stderr) == (1, True)


def test_a_post_is_not_repeated_for_a_new_grant(flow, server):
    server.post += "; echo x > log"
    flow.run(step(server, "grants: ['network', 'write']"), "--allow", "network", "--deny", "write")
    flow.resume("--allow", "write")
    assert len(server.received) == 1


def test_an_agent_that_failed_after_a_post_waits_for_redo(flow, server):
    flow.api.reply = in_turn(tool("Bash", command=server.post), error(400))
    flow.run("await agent('publish')", "--allow", "network")
    flow.api.reply = posts_once(server)
    out, sent = flow.resume()
    assert (out.code, sent, "only --redo" in out.stderr) == (3, [], True)
    assert (flow.resume("--redo", "publish")[0].code, len(server.received)) == (0, 2)


def test_a_post_does_not_come_back_as_a_new_call(flow, server):
    flow.api.reply = posts_once(server)
    flow.run("await agent('publish', { readOnly: true })", "--allow", server.service)
    out, _ = flow.resume("--model", "haiku")
    assert (out.code, "--redo '#1'" in out.stderr, len(server.received)) == (4, True, 1)


@pytest.mark.slow
def test_a_post_from_a_worktree_is_not_repeated_in_a_new_one(flow, server):
    flow.repo({})
    edit = "await flow.exec('echo x >> log', { label: 'edit', grants: ['write'] })"
    post = step(server, "grants: ['network'], worktree: await flow.worktree()")
    flow.run(f"{edit}; {post}", "--allow", "write,network")
    assert (flow.resume("--redo", "edit")[0].code, len(server.received)) == (0, 1)


def test_with_no_sandbox_the_grant_tells_whether_an_agent_may_have_sent(flow, server):
    flow.api.reply = posts_once(server)
    flow.run("await agent('publish')", "--no-sandbox", "--allow", "network")
    flow.write("notes.md", "by the user")
    assert (flow.resume("--stale", "rerun", "--no-sandbox")[1], len(server.received)) == ([], 1)


def test_with_no_sandbox_an_agent_without_that_grant_looks_again(flow):
    flow.write("a.txt", "pass")
    flow.api.reply = lambda request: (
        text(request.tool_results[0].text) if request.turn else tool("Bash", command="cat a.txt")
    )
    flow.run("return await agent('check')", "--no-sandbox")
    flow.write("a.txt", "fail")
    assert flow.resume("--stale", "rerun", "--no-sandbox")[0].result == "fail"


def test_an_agent_that_had_the_network_but_ran_no_command_only_read(flow):
    flow.use_tools([("Write", {"file_path": "/tmp/note", "content": "x"})], "--allow", "write,network")
    flow.write("notes.md", "by the user")
    assert flow.resume("--stale", "rerun")[1] != []


@pytest.mark.parametrize("grant", ["network", "service"])
def test_a_post_that_the_first_release_recorded_is_not_repeated(flow, server, grant):
    flow.run(f"{step(server)}; await agent('read')", "--allow", getattr(server, grant, grant))
    [record] = flow.state.glob("runs/*.sqlite")
    as_released = "json_set(json_remove(data, '$.sends'), '$.paths', json('[]'))"
    with closing(sqlite3.connect(record)) as db, db:
        db.execute(f"UPDATE events SET data = {as_released} WHERE type = 'effect_started'")
    flow.write("notes.md", "by the user")
    assert (flow.resume("--stale", "rerun")[1], len(server.received)) == (["read"], 1)
