"""site-check.js with a real browser."""

import functools
import http.server
import re
import threading

import pytest

from flowrun.tools import screenshot
from tests.doubles.messages_api import result, tool
from tests.harness import ROOT, require

SITE = ROOT / "docs/examples/site"


@pytest.fixture(autouse=True)
def inspector(flow):
    """Takes a screenshot, and finds fault only with the account page."""
    require(screenshot.available(), "needs Chromium and the screenshot extra")

    def reply(request):
        page = re.findall(r"```\n(.*)\n```", request.prompt)[-1]
        if request.turn == 0:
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


def test_either_the_pixels_or_the_inspector_can_reject_a_page(flow):
    out = flow.cli("site-check.js", "-C", SITE, "sales.html", "account.html", "--allow", "web")
    assert votes(out) == [["rejected", "confirmed"], ["confirmed", "rejected"]], out.stdout
    assert [finding["outcome"] for finding in out.result["findings"]] == ["rejected", "rejected"]
    assert "Nothing is drawn on canvas" in out.result["summary"]


def test_a_live_page_passes_and_a_missing_one_does_not(flow, host):
    out = flow.cli("site-check.js", f"http://{host}/", f"http://{host}/gone", "--allow", f"web={host}")
    assert [finding["outcome"] for finding in out.result["findings"]] == ["confirmed", "rejected"], out.stdout
    assert (out.code, out.result["findings"][1]["votes"][0]["reason"]) == (5, "The status is 404.")


def test_a_page_that_is_blank_for_want_of_a_grant_is_unverified(flow, host):
    flow.write("index.html", f'<script src="http://{host}/app.js"></script>')
    out = flow.cli("site-check.js", "--allow", "web")
    assert (out.code, votes(out)) == (6, [["unverified"]])
