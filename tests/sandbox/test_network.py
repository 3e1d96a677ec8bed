import asyncio
import socket
import urllib.request
from unittest.mock import Mock

import pytest

from flowrun.core.errors import ToolError
from flowrun.environment.base import ShellRequest
from flowrun.environment.shell.keeper import Machine
from flowrun.environment.shell.shell import Shell
from flowrun.policy.grants import Ceiling
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.workspace.writing import Writer
from tests.sandbox.probes import PYTHON, bash

pytestmark = pytest.mark.usefixtures("back_end")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_with_service_a_read_only_agent_reaches_that_port_and_no_other(flow, listen):
    service, other = listen(), listen()
    neighbour = listen(("127.0.0.2", service.port))

    reached, *refused = bash(
        flow,
        [f"curl -sS {url}" for url in (service.url, other.url, f"http://127.0.0.2:{service.port}/")],
        *("--read-only", "--allow", f"service=localhost:{service.port}"),
    )

    assert reached.text == "served" and all(one.is_error for one in refused)
    assert (len(service.received), other.received, neighbour.received) == (1, [], [])


def test_network_does_not_open_the_host_s_unix_sockets(flow, listen, under_tmp):
    web, named, abstract = listen(), listen(str(under_tmp / "sock")), listen(f"\0{under_tmp}")

    reached, *refused = bash(
        flow,
        [
            f"curl -sS {web.url}",
            f"curl -sS --unix-socket {under_tmp}/sock http://localhost/",
            f"curl -sS --abstract-unix-socket {under_tmp} http://localhost/",
        ],
        *("--allow", "network"),
    )

    assert reached.text == "served" and all(one.is_error for one in refused)
    assert (named.received, abstract.received) == ([], [])


def test_a_server_lives_on_between_commands_and_serves_later_edits(flow):
    url = f"http://127.0.0.1:{(port := free_port())}"
    wait = f"for n in $(seq 300); do curl -sf {url}/a.txt && break; sleep 0.1; done"

    down, _, first, _, _, later = bash(
        flow,
        [
            f"curl -sS {url}",
            f"mkdir site; cd site; echo one > a.txt; {PYTHON} -m http.server -b 127.0.0.1 {port} 2> ../log &",
            wait,
            ("Edit", {"file_path": "site/a.txt", "old_string": "one", "new_string": "two"}),
            ("Write", {"file_path": "site/b.txt", "content": "new\n"}),
            f"curl -s {url}/a.txt {url}/b.txt",
        ],
        *("--allow", "write"),
    )

    assert down.is_error and (first.text, later.text) == ("one", "two\nnew")
    assert "GET /b.txt" in (flow.workspace / "log").read_text()


def test_a_tunnel_leads_to_the_agent_s_own_server_and_to_no_other(flow, listen):
    flow.write("a.txt", "inside")
    port, other = free_port(), listen()
    folders = (flow.state / name for name in ("trees", "tmp", "artifacts", "private"))
    places = Places(flow.workspace, flow.workspace, flow.home, flow.state, *folders)
    serve = (
        f"{PYTHON} -m http.server -b 127.0.0.1 {port} & until curl -s 127.0.0.1:{port}; do sleep 0.2; done"
    )

    async def fetch():
        machine = Machine(no_sandbox=False, secrets=(), writer=Writer(flow.state, flow.workspace))
        shell = Shell(machine, Policy(Ceiling([], [], read_only=True), Narrowing(), places), Mock())
        try:
            await shell.run(ShellRequest(command=serve))
            with pytest.raises(ToolError, match="no process of this agent"):
                await shell.tunnel(other.port).__aenter__()
            async with shell.tunnel(port) as outside:
                url = f"http://127.0.0.1:{outside}/a.txt"
                return await asyncio.to_thread(lambda: urllib.request.urlopen(url).read())
        finally:
            await shell.close()
            await machine.shared.helpers.close()

    assert asyncio.run(fetch()) == b"inside" and other.received == []
