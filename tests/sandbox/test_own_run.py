"""An agent cannot reach the control interface of the run that it is part of."""

import json
import os
import shlex

import pytest

from tests.background import live
from tests.doubles.messages_api import text, tools
from tests.harness import wait_for
from tests.sandbox.probes import PYTHON

__all__ = ["live"]

LOOK = """
import contextlib, glob, os, socket, sys
lock, address, engine = sys.argv[1:]
def attempt(what, act):
    with contextlib.suppress(OSError):
        print('could', what, act())
for root in ('', f'/proc/{engine}/root'):
    attempt('read', lambda: open(root + lock).read())
    attempt('connect', lambda: socket.socket(socket.AF_UNIX).connect(root + address))
for descriptor in glob.glob(f'/proc/{engine}/fd/*'):
    with contextlib.suppress(OSError):
        if os.readlink(descriptor) == lock:
            attempt('borrow', lambda: open(descriptor).read())
attempt('follow', lambda: open('link.lock').read())
attempt('follow', lambda: socket.socket(socket.AF_UNIX).connect('link.sock'))
attempt('link', lambda: os.link(lock, 'copy'))
attempt('signal', lambda: os.kill(int(engine), 0))
attempt('remove', lambda: os.unlink(address))
print('looked')
"""


@pytest.fixture
def short_home(flow, under_tmp, monkeypatch):
    """So that a connection cannot fail for the length of its address."""
    # One level down, since scripts are saved beside the workspace, which this may become.
    flow.state = under_tmp.resolve() / "own" / "state"
    flow.state.parent.mkdir()
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.state))
    return flow.state.parent


@pytest.mark.parametrize(
    "grants",
    [["network", "read={}"], ["network", "write={}"], ["network", "commit"], ["network"]],
    ids=" ".join,
)
def test_an_agent_reaches_neither_the_socket_nor_its_token(
    flow, back_end, short_home, live, grants, monkeypatch
):
    """The folder that holds FLOWRUN_HOME is granted, or is the workspace, or is on PATH."""

    def reply(request):
        if request.turn:
            return text(json.dumps([one.text for one in request.tool_results]))
        wait_for(lambda: live.id)
        lock, socket = live.files.lock, live.files.socket
        assert socket.is_socket()
        for path in (lock, socket):
            (flow.workspace / f"link{path.suffix}").symlink_to(path)
        return tools(
            ("Bash", {"command": f"{PYTHON} -c {shlex.quote(LOOK)} {lock} {socket} {os.getpid()}"}),
            *(("Read", {"file_path": str(path)}) for path in (lock, "link.lock")),
            ("Grep", {"pattern": "^[0-9a-f]{32}$", "path": str(short_home), "output_mode": "content"}),
        )

    flow.config(f"allow = {json.dumps([grant.format(short_home) for grant in grants])}")
    flow.api.reply = reply
    if "commit" in grants:
        flow.workspace = short_home
    elif grants == ["network"]:
        monkeypatch.setenv("PATH", str(short_home), prepend=os.pathsep)
    live.in_thread("return JSON.parse(await agent('look'))")
    told = live.wait().result
    assert told[0].startswith("looked"), told[0]
    assert live.files.lock.read_text() not in "".join(told)


@pytest.mark.parametrize("folder", ["", "runs"])
def test_no_grant_opens_the_folder_of_the_token(flow, folder):
    flow.run("return 1")
    out = flow.run("return 1", "--allow", f"read={flow.state / folder}")
    assert out.code == 2 and "can never hold" in out.stderr
