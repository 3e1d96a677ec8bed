"""Who can reach the web view, and who cannot."""

import os
import re
import socket
import stat
from pathlib import Path

import pytest

from tests.harness import wait_for
from tests.sandbox.probes import bash
from tests.serve.web_view import browsing, serving

ASKING = "return await flow.ask('Ship it?', { choices: ['ship', 'wait'] })"


def test_only_a_request_with_the_token_from_the_view_s_own_origin_is_answered(flow, live):
    run = live.start(ASKING)
    with serving(flow) as view:
        answer = f"runs/{run}/questions/{live.question()['id']}/answer"
        reads = ["", "news", f"runs/{run}/", f"runs/{run}/news", f"runs/{run}/calls/1", "nothing"]
        commands = [answer, f"runs/{run}/stop", f"runs/{run}/calls/1/stop", f"runs/{run}/search"]
        requests = [(path, None) for path in reads] + [(path, "ship") for path in commands]
        tokens = ["/", f"/{'0' * 32}/", f"/{view.token[:-1]}/", f"/{view.token}0/", "/%C3%A9/"]
        headers = [
            {"Host": f"example.test:{view.port}"},
            {"Host": f"localhost.example.test:{view.port}"},
            {"Host": f"example.test:{view.port}", "Origin": f"http://example.test:{view.port}"},
            {"Origin": "http://example.test"},
            {"Origin": f"http://127.0.0.1:{view.port + 1}"},
            {"Origin": "null"},
        ]

        refused = [view.send(token + path, body) for path, body in requests for token in tokens]
        refused += [view.send(path, body, **given) for path, body in requests for given in headers]

        assert {response.status for response in refused} == {403}
        assert not any(view.token in response.text or run in response.text for response in refused)
        assert view.send(answer).status == 405
        assert len(flow.show(run)["questions"]) == 1
        assert view.send(answer, "ship", Host="localhost:8000", Origin="http://localhost:8000").status == 204
        assert flow.cli("wait", run).result == "ship"


def test_every_response_has_a_strict_policy_but_no_cookie(flow):
    with serving(flow) as view:
        for response in (view.send(""), view.send("news"), view.send("/"), view.send("runs/none/news")):
            policy = response.headers["Content-Security-Policy"]
            assert policy.startswith("default-src 'none'; script-src 'sha256-")
            assert "frame-ancestors 'none'" in policy and "unsafe" not in policy
            assert (response.headers["Cache-Control"], response.headers["Set-Cookie"]) == ("no-store", None)


def test_it_listens_on_one_loopback_address_alone(flow):
    with serving(flow) as view:
        # Binding the port at another address fails if the view listens on all.
        socket.create_server(("127.0.0.2", view.port)).close()


@pytest.mark.slow
def test_a_page_of_another_local_port_cannot_steer_even_with_the_address(flow, live, site):
    run = live.start(ASKING)
    with serving(flow) as view, browsing(view) as page:
        answer = f"{view.address}runs/{run}/questions/{live.question()['id']}/answer"
        other = page.context.browser.new_page()
        other.goto(site({"/": f'<form method="post" action="{answer}"><button>Go</button></form>'}))

        with other.expect_response(answer) as sent:
            other.get_by_role("button").click()

        assert sent.value.status == 403 and len(flow.show(run)["questions"]) == 1


@pytest.mark.slow
def test_the_browser_s_command_line_does_not_hold_the_token(flow, monkeypatch):
    noted = flow.home / "arguments"
    browser = flow.script(f'#!/bin/sh\necho "$@" > {noted}.new; mv {noted}.new {noted}\n', "browser")
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    with serving(flow, "--open") as view, browsing(view) as page:
        wait_for(noted.exists)
        door = noted.read_text().strip()
        page.goto("about:blank")
        page.goto(door, wait_until="commit")
        page.wait_for_url(view.address)
        assert view.token not in door
    assert list(flow.state.glob("ui-*")) == []


@pytest.mark.slow
@pytest.mark.usefixtures("back_end")
def test_a_sandboxed_agent_with_the_network_reaches_the_port_but_cannot_steer(flow, live):
    log = flow.workspace / "ui.log"
    with log.open("w") as output, flow.spawn("ui", stdout=output, stderr=output) as process:
        try:
            wait_for(lambda: "Ctrl-C" in log.read_text())
            door = Path(log.read_text().split()[0].removeprefix("file://"))
            origin, token = re.search(r"(http://[^/]+)/(\w+)/", door.read_text()).groups()
            run = live.start(ASKING)
            answer = f"runs/{run}/questions/{live.question()['id']}/answer"
            told = bash(
                flow,
                [
                    f"curl -sS -d ship {origin}/{answer}",
                    ("WebFetch", {"url": f"{origin}/news", "prompt": "List the runs."}),
                    f"cat ui.log {door} /proc/{process.pid}/cmdline /proc/{process.pid}/environ",
                    ("Read", {"file_path": str(door)}),
                ],
                *("--allow", f"network,web,web={origin.removeprefix('http://')}"),
            )
            assert len(flow.show(run)["questions"]) == 1
            assert stat.S_IMODE(os.stat(door).st_mode) == 0o600
        finally:
            process.terminate()

    assert "Refused" in told[0].text and "403" in told[1].text and "Ctrl-C" in told[2].text
    assert not any(token in one.text for one in told)


def test_a_request_that_names_nothing_gets_a_clear_refusal(flow):
    flow.run("return 1")
    run = f"runs/{flow.show()['id']}"
    elsewhere = f"runs/..%2F{run.replace('/', '%2F')}"
    refusals = [
        (f"{elsewhere}/news", None, "There is no run"),
        (f"runs/{'x' * 500}%00/news", None, "There is no run"),
        (f"{run}/calls/7", None, 'has no call "7"'),
        (f"{run}/calls/{'9' * 30}/stop", "", "Not Found"),
        (f"{run}/stop", "", "is not running"),
        (f"{run}/questions/1/answer?choice=x", "", "is not open"),
        (f"{run}/questions/1/answer", b"\xff\xfe\x00", "is not running"),
        (f"{run}/questions/1/answer", "x" * (2**20 + 1), "Maximum request body size"),
    ]
    with serving(flow) as view:
        for path, body, cause in refusals:
            response = view.send(path, body)
            assert response.status in (404, 409, 413) and cause in response.text


def test_a_port_in_use_is_named(flow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        out = flow.cli("ui", "--port", port)

    assert out.code == 2 and f"cannot listen on port {port}: Address already in use" in out.stderr
