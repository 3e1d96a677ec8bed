import gzip
import json
import re

import pytest

from tests.doubles.messages_api import result, tool
from tests.tools.web_site import Site, page, redirect

ARTICLE = """<!doctype html><html><head><title>The title</title><style>p { color: red }</style>
<body><script>hidden()</script><h2>Rates</h2><p>The max_rate is <b>8%</b> &amp; rising.
<a href="../more">More</a><img alt="chart" src="data:image/png;base64,AAAA"><ul><li>one<li>two</ul>"""


@pytest.fixture
def site():
    with Site() as site:
        yield site


def fetch(flow, urls, *flags, **options):
    return flow.use_tools([("WebFetch", {"url": url}) for url in urls], *flags, **options)


def test_a_page_comes_as_markdown_by_get_whatever_its_encoding(flow, site):
    site.pages = {
        "/old": redirect("/docs/a/page"),
        "/docs/a/page": page(ARTICLE),
        "/large": page(ARTICLE + "<p>filler</p>" * 2000),
        "/deep": page("<div>" * 3000 + "at the bottom"),
        "/latin": page("“café”".encode("cp1252"), "text/plain; charset=ISO-8859-1"),
        "/meta": page('<meta charset="shift_jis"><p>日本語'.encode("shift_jis")),
        "/wide": page("“café”".encode("utf-16"), "text/plain; charset=utf-8"),
        "/data": page(gzip.compress(b'{"a_b": "<i>"}'), "application/json", Content_Encoding="gzip"),
        "/paper": page(b"%PDF-1.7", "application/pdf"),
    }
    paths = ["old", "large", "deep", "latin", "meta", "wide", "data", "paper", "absent"]
    script = "return await parallel(args.map(url => () => flow.fetch(url)))"
    urls = json.dumps([f"{site.url}/{path}" for path in paths])
    pages = dict(zip(paths, flow.run(script, "--args", urls, "--allow", "web=127.0.0.1").result, strict=True))
    text = pages["old"].pop("text")
    assert pages["old"] == {
        "url": f"{site.url}/docs/a/page",
        "status": 200,
        "contentType": "text/html",
        "truncated": False,
    }
    for part in (
        "# The title",
        "## Rates",
        "The max_rate is **8%** & rising.",
        f"[More]({site.url}/docs/more)",
    ):
        assert part in text
    assert not re.search("hidden|color|AAAA", text)
    assert "## Rates" in pages["large"]["text"] and pages["large"]["text"].count("filler") == 2000
    expected = ["at the bottom", "“café”", "日本語", "“café”", '{"a_b": "<i>"}', "", "No such page"]
    assert [pages[path]["text"] for path in paths[2:]] == expected
    assert (pages["paper"]["status"], pages["absent"]["status"]) == (200, 404)
    assert {method for method, _, _ in site.requests} == {"GET"}


def test_a_long_page_comes_in_parts_and_a_bomb_is_cut_off(flow, site):
    bomb = gzip.compress(b"a" * (64 << 20), 1)
    site.pages = {
        "/long": page("a" * 30_000 + "the end", "text/plain"),
        "/bomb": page(bomb, "text/plain", Content_Encoding="gzip"),
    }
    parts = [("long", 0), ("long", 30_000), ("long", 40_000), ("bomb", (5 << 20) - 5)]
    uses = [("WebFetch", {"url": f"{site.url}/{path}", "offset": offset}) for path, offset in parts]
    first, second, past, cut = flow.use_tools(uses, "--allow", f"web={site.host}")
    assert "offset=30000" in first.text and "the end" not in first.text
    assert second.text.endswith("\n\nthe end")
    assert past.is_error and "past the end" in past.text
    assert "\n\naaaaa\n\n" in cut.text and "first 5 MiB" in cut.text


def test_a_private_address_takes_its_name_in_a_grant(flow, site):
    urls = [
        f"http://{host}:{site.server_port}/" for host in ("127.0.0.1", "localhost", "0x7f.1", "2130706433")
    ]
    for told in fetch(flow, urls, "--allow", "web", options={"grants": ["web", "web=127.0.0.1"]}):
        assert told.is_error and "private address" in told.text
    assert site.connections == 0


def test_every_redirect_is_checked_again(flow, site):
    with Site() as other:
        site.pages = {
            "/other-port": redirect(other.url),
            "/by-name": redirect(f"http://localhost:{other.server_port}/"),
            "/file": redirect("file:///etc/hostname"),
            "/loop": redirect("/loop"),
        }
        urls = [site.url + path for path in site.pages]
        told = fetch(flow, urls, "--allow", f"web,web={site.host}")
        causes = ["private address", "private address", "give a whole http", "redirects more than"]
        assert all(one.is_error and cause in one.text for one, cause in zip(told, causes, strict=True))

        both = ("--allow", "web=127.0.0.1,web=localhost")
        (ruled,) = fetch(flow, urls[1:2], *both, options={"disallowedTools": ["WebFetch(domain:localhost)"]})
        assert "WebFetch(domain:localhost) forbids it" in ruled.text
        (denied,) = fetch(flow, urls[:1], *both, "--deny", f"web={other.host}")
        assert f"denied web={other.host}" in denied.text
        assert other.connections == 0


def test_a_host_that_nobody_allowed_suspends_the_run_before_anything_is_sent(flow, site):
    site.pages = {"/": page("hello", "text/plain")}
    out = flow.run(f"return (await flow.fetch('{site.url}/')).text")
    assert (out.code, site.connections) == (4, 0) and "--allow web=127.0.0.1" in out.stderr
    assert flow.cli("resume", "last", "--allow", "web=127.0.0.1").result == "hello"
    assert flow.cli("resume", "last").result == "hello" and len(site.requests) == 1


def test_a_server_that_fails_is_a_tool_error(flow, site):
    site.pages = {
        "/short": page("abc", Content_Length="99"),
        "/garbled": page("abc", Content_Encoding="gzip"),
    }
    with Site() as closed:
        pass
    urls = [f"{site.url}/short", f"{site.url}/garbled", f"https://{site.host}/", closed.url]
    told = fetch(flow, urls, "--allow", "web=127.0.0.1")
    assert all(one.is_error and "cannot open" in one.text for one in told)
    assert "nothing is listening" in told[-1].text


def test_only_the_part_of_a_page_that_was_shown_can_be_cited(flow, site):
    site.pages = {
        "/old": redirect("/new"),
        "/new": page(f"the rate is eight {'x ' * 20_000}never shown to it"),
    }
    quotes = [("old", "the rate is eight"), ("new", "the rate is eight"), ("new", "never shown to it")]
    evidence = [{"url": f"{site.url}/{path}", "quote": quote} for path, quote in quotes]
    flow.api.reply = lambda request: (
        result({"evidence": evidence}) if request.turn else tool("WebFetch", url=f"{site.url}/old")
    )
    script = "return await agent('cite', { evidence: true, schema: { type: 'object' } })"
    cited = flow.run(script, "--allow", "web=127.0.0.1").result["evidence"]
    assert [citation["checked"] for citation in cited] == [True, True, False]
