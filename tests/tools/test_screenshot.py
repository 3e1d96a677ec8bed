import json
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from flowrun.tools.browser.screenshot import find_browser
from tests.doubles.messages_api import result, text, tool
from tests.harness import require
from tests.tools.web_site import Site, page, redirect

pytestmark = pytest.mark.slow

CANVASES = """<!doctype html><meta http-equiv="Content-Security-Policy" content="style-src-elem 'nonce-x'">
<style nonce="x">body { background: linear-gradient(red, blue) }
canvas { border: 4px dashed; border-radius: 30px }</style>
<h1>Charts</h1><p style="position: absolute; top: 120px; left: 40px">Score: 0</p>
<canvas id="empty"></canvas><canvas id="drawn"></canvas><canvas id="gl-drawn"></canvas>
<canvas id="gl-cleared"></canvas><canvas id="hidden" hidden></canvas>
<canvas id="squashed" height="0"></canvas>
<iframe srcdoc="<p>text</p><canvas id=framed width=90 height=40></canvas>"></iframe>
<div style="height: 3000px"></div><canvas id="far-drawn"></canvas><canvas id="far-empty"></canvas>
<script type="module" src="/app.js"></script>"""
DRAWING = """
const canvas = (id) => document.getElementById(id)
for (const id of ['drawn', 'far-drawn']) canvas(id).getContext('2d').fillRect(50, 50, 2, 2)
for (const id of ['gl-drawn', 'gl-cleared']) {
  const gl = canvas(id).getContext('webgl')
  if (id === 'gl-drawn') gl.enable(gl.SCISSOR_TEST), gl.scissor(20, 20, 50, 50)
  gl.clearColor(0, 1, 0, 1)
  gl.clear(gl.COLOR_BUFFER_BIT)
}"""
BUSY = """<h1>Busy</h1><img src="/moved-away"><img src="/fine"><iframe src="OTHER/frame"></iframe>
<link rel="preconnect" href="OTHER"><link rel="prefetch" href="OTHER/prefetch">
<iframe name="sink"></iframe><form method="post" action="/form" target="sink"></form>
<script>
  const quietly = (promise) => promise.catch(() => {})
  for (const method of ['POST', 'PUT', 'DELETE']) quietly(fetch('/' + method, { method }))
  quietly(fetch('/override', { headers: { 'X-HTTP-Method-Override': 'DELETE' } }))
  quietly(fetch('OTHER/fetch'))
  navigator.sendBeacon('/beacon', 'x')
  addEventListener('pagehide', () => navigator.sendBeacon('/leaving', 'x'))
  document.forms[0].submit()
  new WebSocket(`ws://${location.host}/socket`)
  new Worker('/worker.js'), new SharedWorker('/worker.js'), navigator.serviceWorker.register('/worker.js')
  open('OTHER/popup')
  const turn = { urls: 'turn:OTHER_HOST?transport=tcp', username: 'u', credential: 'c' }
  const peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:UDP' }, turn] })
  peer.createDataChannel('x'), peer.setLocalDescription()
  console.error('its own fault')
  missing()
</script>"""
WORKER = """
fetch('/from-worker', { method: 'POST' }).catch(() => {}), fetch('OTHER/from-worker').catch(() => {})
new WebSocket('ws://OTHER_HOST/from-worker'), fetch('/worker-ran')"""


def shoot(flow, target, *flags):
    return flow.run(f"return await flow.screenshot({json.dumps(target)})", *flags)


def test_a_blank_canvas_with_no_console_error_is_caught_by_its_pixels(flow, chromium):
    flow.write("site/index.html", CANVASES)
    flow.write("site/app.js", DRAWING)
    shot = shoot(flow, "site", "--allow", "web").result
    assert (shot["status"], shot["blank"], shot["consoleErrors"], shot["blocked"]) == (200, False, [], [])
    names = [name.split()[0].removeprefix("canvas#") for name in shot["blankCanvases"]]
    assert names == ["empty", "gl-cleared", "squashed", "far-empty", "framed"]
    assert Path(shot["path"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("browser", ["chromium", "chromium-headless-shell"])
def test_a_page_and_all_that_it_starts_can_only_get_what_the_policy_allows(flow, monkeypatch, browser):
    require(shutil.which(browser), f"needs {browser}")
    monkeypatch.setenv("FLOWRUN_CHROMIUM", browser)
    with Site() as site, Site() as other, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))

        def filled(source):
            source = source.replace("OTHER_HOST", other.host).replace("OTHER", other.url)
            return source.replace("UDP", str(datagrams.getsockname()[1]))

        site.pages = {
            "/": redirect("/busy"),
            "/busy": page(filled(BUSY), Set_Cookie="visit=1"),
            "/worker.js": page(filled(WORKER), "text/javascript"),
            "/moved-away": redirect(f"{other.url}/image"),
            **dict.fromkeys(["/fine", "/override", "/worker-ran"], page("")),
        }
        shot = shoot(flow, site.url, "--allow", f"web,web={site.host}").result
        assert other.connections == 0
        with pytest.raises(BlockingIOError):
            datagrams.recv(1, socket.MSG_DONTWAIT)
    assert {method for method, _, _ in site.requests} == {"GET"}
    asked = {
        path: {name.lower(): value for name, value in headers.items()} for _, path, headers in site.requests
    }
    assert asked.keys() - {"/favicon.ico"} == site.pages.keys()
    assert asked["/fine"]["cookie"] == "visit=1" and "x-http-method-override" not in asked["/override"]
    assert (shot["url"], shot["status"]) == (f"{site.url}/busy", 200)
    own, thrown = shot["consoleErrors"]
    assert "its own fault" in own and "missing is not defined" in thrown
    for part in (
        f"POST {site.url}/beacon",
        f"POST {site.url}/from-worker",
        "WebSocket",
        f"{other.url}/image",
    ):
        assert any(part in line for line in shot["blocked"]), part


def test_the_page_itself_is_asked_for_and_guarded_at_each_redirect(flow, chromium):
    with Site() as site, Site({"/": page("", status=500)}) as other:
        site.pages = {"/": redirect(f"http://localhost:{other.server_port}/")}
        assert "private address" in shoot(flow, site.url, "--allow", "web").stderr and site.connections == 0
        out = shoot(flow, site.url, "--allow", "web=127.0.0.1")
        assert (out.code, other.connections) == (4, 0) and "--allow web=localhost" in out.stderr
        shot = flow.cli("resume", "last", "--allow", "web=localhost").result
        assert (shot["status"], shot["blank"]) == (500, True)


def test_an_agent_sees_its_own_layer_and_server_but_no_hidden_file_and_the_browser_no_secret(
    flow, chromium, tmp_path, monkeypatch
):
    real = shlex.quote(find_browser())
    wrapper = tmp_path / "browser"
    wrapper.write_text(f'#!/bin/sh\n(env; echo "$@") > {tmp_path}/launch\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("FLOWRUN_CHROMIUM", str(wrapper))
    report = "for (const path of ['/.env', '/my_key', '/open.txt', '/..%2f..%2foutside.txt'])"
    report += " fetch(path).then(r => r.text()).then(console.error, () => {})"
    flow.repo(
        {".gitignore": ".env\nout\n", "open.txt": "OPEN", "page.txt": f"<p>Hi<script>{report}</script>"}
    )
    flow.write(".env", "SECRET")
    flow.write("my_key", "SECRET")
    (tmp_path / "outside.txt").write_text("SECRET")
    with Site() as unused:
        port = unused.server_port
    serve = f"python3 -m http.server {port} --bind 127.0.0.1 -d out >/dev/null 2>&1 &"
    wait = f"until (echo > /dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.1; done"
    uses = [
        (
            "Bash",
            {"command": f"mkdir out; cp page.txt out/page.html; echo Own > out/index.html; {serve} {wait}"},
        ),
        ("Screenshot", {"target": "out/page.html"}),
        ("Screenshot", {"target": f"http://localhost:{port}/"}),
    ]
    options = {"readOnly": True, "disallowedTools": ["Read(**/*_key)"]}
    _, from_files, from_server = flow.use_tools(uses, "--allow", "web", options=options)
    assert "OPEN" in from_files.text and "SECRET" not in from_files.text and "/.env: " in from_files.text
    assert (
        from_server.text.startswith(f"HTTP 200 http://localhost:{port}/") and "not blank" in from_server.text
    )
    assert from_server.images[0]["source"]["media_type"] == "image/png"
    launch = (tmp_path / "launch").read_text()
    assert "dummy-key" not in launch and "--site-per-process" in launch


def test_only_a_screenshot_that_was_taken_can_be_cited(flow, chromium):
    flow.write("a.html", "<p>A")
    cited = {"evidence": [{"screenshot": "a.html"}, {"screenshot": "b.html"}]}
    flow.api.reply = lambda request: result(cited) if request.turn else tool("Screenshot", target="a.html")
    script = "return await agent('look', { evidence: true, schema: { type: 'object' } })"
    evidence = flow.run(script, "--allow", "web").result["evidence"]
    assert [citation["checked"] for citation in evidence] == [True, False]


def test_a_bad_target_or_a_missing_grant_or_browser_is_said_plainly(flow, chromium, monkeypatch):
    flow.write("site/other.html", "")
    for target, cause in {
        "absent": "does not exist",
        "site": "no index.html",
        "ftp://a.test": "http://",
    }.items():
        out = shoot(flow, target, "--allow", "web")
        assert out.code == 1 and cause in out.stderr
    assert shoot(flow, "site/other.html").code == 4
    assert "denied web" in shoot(flow, "site/other.html", "--deny", "web").stderr
    monkeypatch.setenv("FLOWRUN_CHROMIUM", "/no/such/browser")
    assert "FLOWRUN_CHROMIUM is /no/such/browser" in shoot(flow, "site", "--allow", "web").stderr
    flow.run("await agent('hello')")
    assert "Screenshot" not in flow.api.requests[-1].tools


def test_a_browser_that_does_not_start_rejects_a_step_and_fails_an_agents_run(flow, monkeypatch):
    monkeypatch.setenv("FLOWRUN_CHROMIUM", "false")
    flow.write("index.html", "<p>Hi")
    flow.api.reply = lambda request: text("it looks fine") if request.turn else tool("Screenshot", target=".")
    script = """log(await flow.screenshot('.').catch((error) => `caught ${error.message}`))
        return await agent('Look at the page.')"""

    out = flow.run(script, "--allow", "web")

    assert out.code == 1
    assert "caught flow.screenshot: the browser" in out.stderr
    assert "did not start" in flow.show()["error"]
