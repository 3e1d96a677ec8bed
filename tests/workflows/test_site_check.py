"""site-check.js with a real browser."""

import functools
import http.server
import re
import threading

import pytest

from flowrun.tools.browser import screenshot
from tests.doubles.messages_api import result, tool
from tests.harness import ROOT, require

pytestmark = pytest.mark.slow

SITE = ROOT / "docs/examples/site"


@pytest.fixture(autouse=True)
def inspector(flow):
    """Finds fault only with the account page, and cites a screenshot of the missing one without taking it."""
    require(screenshot.available(), "needs Chromium and the screenshot extra")

    def reply(request):
        page = re.findall(r"```\n(.*)\n```", request.prompt)[-1]
        if request.turn == 0 and "gone" not in page:
            return tool("Screenshot", target=page)
        outcome = "rejected" if "account" in page else "confirmed"
        return result({"outcome": outcome, "reason": "I looked.", "evidence": [{"screenshot": page}]})

    flow.api.reply = reply


@pytest.fixture
def host():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def votes(out):
    return [[vote["outcome"] for vote in finding["votes"]] for finding in out.result["findings"]]


def test_a_page_passes_only_if_both_the_browser_and_the_inspector_pass_it(flow, host):
    pages = [f"http://{host}/", "sales.html", "account.html", f"http://{host}/gone"]
    out = flow.cli("site-check.js", "-C", SITE, *pages, "--allow", f"web={host}")
    assert votes(out) == [
        ["confirmed", "confirmed"],
        ["rejected", "confirmed"],
        ["confirmed", "rejected"],
        ["rejected", "unverified"],
    ], out.stdout + out.stderr
    assert [one["outcome"] for one in out.result["findings"]] == ["confirmed", *["rejected"] * 3]
    assert out.code == 5
    assert "Nothing is drawn on canvas" in out.result["summary"]
    assert "The status is 404." in out.result["summary"]


def test_a_page_that_is_blank_for_want_of_a_grant_is_unverified(flow, host):
    flow.write("index.html", f'<script src="http://{host}/app.js"></script>')
    out = flow.cli("site-check.js", "--allow", "web")
    assert (out.code, votes(out)) == (6, [["unverified"]])
