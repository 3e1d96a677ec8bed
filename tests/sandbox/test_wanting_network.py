"""`network` is asked for when a connection was seen to be tried. No test here ever grants it."""

import socket

import pytest

from tests.sandbox.probes import PYTHON, bash
from tests.sandbox.test_asking import agent_runs
from tests.sandbox.test_network import free_port

pytestmark = pytest.mark.usefixtures("back_end")


def python(code):
    return f'{PYTHON} -c "import socket\n{code}"'


@pytest.mark.parametrize(
    "command",
    [
        python("socket.getaddrinfo('flowrun.invalid', 80)") + " 2> /dev/null",
        python("socket.create_connection(('192.0.2.1', 80), 5)") + " 2> /dev/null",
        "curl -s {url}",
        "curl -s {url} | head",
        "curl -s {url}; echo $?",
    ],
    ids=["a name", "an address", "a server of the host", "in a pipe", "before another command"],
)
def test_a_silent_command_that_failed_to_connect_asks(flow, listen, command):
    server = listen()

    out = flow.run(agent_runs(flow, command.format(url=server.url)))

    assert out.code == 4 and "--allow network" in out.stderr and server.received == []


def test_a_refusal_over_ipv6_asks_too(flow):
    try:
        server = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("no IPv6 here")
    with server:
        assert flow.run(agent_runs(flow, f"curl -s 'http://[::1]:{server.getsockname()[1]}'")).code == 4


def test_words_about_the_network_ask_for_nothing(flow):
    said = ["Network is unreachable", "curl: (6) Could not resolve host: x", "ModuleNotFoundError: x"]

    told = bash(flow, [f"echo '{words}' >&2; exit 1" for words in said])

    assert [one.text for one in told] == [f"{words}\n[Exit code 1]" for words in said]


def test_a_suite_that_copes_with_no_network_asks_for_nothing(flow, listen):
    suite = python(f"print(socket.socket().connect_ex(('127.0.0.1', {listen().port})) and 'passed')")

    alone, piped, later = bash(flow, [suite, f"{suite} | tail -1; yes | head -0", "false"])

    assert alone.text == piped.text == "passed\n[A connection was tried, but this shell has no network.]"
    assert later.text == "(no output)\n[Exit code 1]"


def test_an_agent_s_own_server_that_is_down_asks_for_nothing(flow):
    (down,) = bash(flow, [f"curl -s localhost:{free_port()}"])

    assert down.text == "(no output)\n[Exit code 7]"


def test_looking_up_this_machine_asks_for_nothing(flow):
    (told,) = bash(flow, [python("socket.gethostbyname(socket.gethostname()); raise SystemExit(3)")])

    assert told.text == "(no output)\n[Exit code 3]"


def test_a_command_does_not_notice_that_its_parts_are_watched(flow):
    traced, strict = bash(
        flow,
        ["set -x; false; echo $? ${BASH_ENV-none}", "set -euC; false | true; ls -A ~ | grep -c flowrun || :"],
    )

    assert (traced.text, strict.text) == ("1 none\n+ false\n+ echo 1 none", "0")
