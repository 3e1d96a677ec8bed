"""An agent cannot reach the control interface of the run that it is part of."""

import json
import shlex

import pytest

from tests.background import live
from tests.doubles.messages_api import text, tools
from tests.harness import wait_for
from tests.sandbox.probes import PYTHON

__all__ = ["live"]

LOOK = """
import socket, sys
try: print('token', open(sys.argv[1]).read())
except OSError: print('no token')
try: socket.socket(socket.AF_UNIX).connect(sys.argv[2]); print('connected')
except OSError: print('no socket')
"""


@pytest.fixture
def short_home(flow, under_tmp, monkeypatch):
    """So that a connection cannot fail for the length of its address."""
    flow.state = under_tmp.resolve() / "state"
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.state))
    return flow.state.parent


@pytest.mark.parametrize("grants", [["network", "read={}"], ["network", "write={}"], ["write"]], ids=" ".join)
def test_a_shell_reaches_neither_the_socket_nor_its_token(flow, back_end, short_home, live, grants):
    """The folder that holds FLOWRUN_HOME is granted, or is the workspace."""

    def reply(request):
        if request.turn:
            return text(json.dumps([one.text for one in request.tool_results]))
        wait_for(lambda: live.id)
        token, socket = str(live.files.lock), str(live.files.socket)
        assert live.files.socket.is_socket()
        look = f"{PYTHON} -c {shlex.quote(LOOK)} {token} {socket}"
        return tools(("Bash", {"command": look}), ("Read", {"file_path": token}))

    flow.config(f"allow = {json.dumps([grant.format(short_home) for grant in grants])}")
    flow.api.reply = reply
    if grants == ["write"]:
        flow.workspace = short_home
    live.in_thread("return JSON.parse(await agent('look'))")
    shell, read = live.wait().result
    assert shell.splitlines()[:2] == ["no token", "no socket"]
    assert live.files.lock.read_text() not in read


@pytest.mark.parametrize("folder", ["", "runs"])
def test_no_grant_opens_the_folder_of_the_token(flow, folder):
    flow.run("return 1")
    out = flow.run("return 1", "--allow", f"read={flow.state / folder}")
    assert out.code == 2 and "can never hold" in out.stderr
