"""The HTML report, in a real browser."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from flowrun.tools.browser.screenshot import find_browser
from tests.doubles.messages_api import error, text, tool
from tests.harness import require, wait_for
from tests.views.samples import (
    CALC,
    FRAGILE,
    HOSTILE,
    HOSTILE_SCRIPT,
    ODD,
    experimenting,
    finding,
    hold_replies,
    page_data,
    reproduced,
    returning,
    reviewing,
    vote,
)

pytestmark = pytest.mark.slow(but=["a_finding_is_numbered"])

expect.set_options(timeout=30_000)


def report(flow):
    return Path(flow.cli("report", "last").stdout.strip())


@contextmanager
def chromium_browser():
    chromium = find_browser()
    require(chromium, "chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@contextmanager
def opened_in(browser, path):
    """Fails if the page loads anything, logs anything or throws."""
    requested, complaints = set(), []
    with browser.new_page(offline=True) as page:
        page.on("request", lambda request: requested.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda problem: complaints.append(str(problem)))
        page.goto(path.as_uri())
        yield page
    assert (requested, complaints) == ({path.as_uri()}, [])


@contextmanager
def opened(path):
    with chromium_browser() as browser, opened_in(browser, path) as page:
        yield page


def test_a_report_shows_verdicts_first_and_works_by_keyboard_in_both_themes(flow):
    flow.write("notes.txt", "a needle in a file\n")

    def reply(request):
        if "REFUSE" in request.prompt:
            return error(400, "no thanks")
        reads = "read" in request.prompt and not request.turn
        return tool("Read", file_path="notes.txt") if reads else text("an answer", output_tokens=100_000)

    flow.api.reply = reply
    steps = """
        phase('Find')
        await agent('read the notes', { label: 'finder', readOnly: true })
        phase('Judge')
        const judge = word => agent(word, { label: `judge ${word}`, model: 'opus' })
        await pipeline(['one', 'REFUSE'], judge)
    """
    flow.run(reviewing(flow, steps))
    with opened(report(flow)) as page:
        headings = ["Verdicts", "Problems", "Graph", "Timeline", "Time and cost", "Calls", "About"]
        expect(page.locator("section h2")).to_have_text(headings)
        expect(page.locator(".outcome bdi")).to_have_text(["Real fault", "Not known", "False alarm"])
        expect(page.locator("#confirmed .vote")).to_contain_text(["✓ checkeda seen quote", "? not checked"])
        expect(page.locator("#unverified")).to_contain_text("Not known")
        expect(page.locator("#problems")).to_contain_text("no thanks")
        expect(page.locator("#graph .node")).to_have_count(4)
        expect(page.locator("#timeline .speck")).to_have_count(4)
        expect(page.locator("#cost td:last-child")).to_have_text(
            ["$1.00", "$2.00", "$1.00", "$2.00", "$0.00"]
        )

        page.keyboard.press("/")
        page.keyboard.type("NEEDLE")
        expect(page.locator(".calls bdi")).to_have_text(["finder"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        for part in ("read the notes", "a needle in a file", "an answer", "Policy", "Read, Glob"):
            expect(page.get_by_role("dialog")).to_contain_text(part)
        page.keyboard.press("Escape")
        expect(page.locator(".calls a")).to_be_focused()
        page.locator("#graph .node").first.press("Enter")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#call-title")).to_have_text("#2 judge one")
        page.keyboard.press("Escape")

        body = page.locator("body")
        expect(body).to_have_css("background-color", "rgb(246, 247, 249)")
        page.emulate_media(color_scheme="dark")
        expect(body).to_have_css("background-color", "rgb(14, 17, 22)")
        page.get_by_role("button", name="Switch theme").press("Enter")
        expect(body).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_folded_finding_shows_its_basis_with_any_dissent(flow):
    votes = [vote("for", "confirmed"), vote("against", "rejected")]
    findings = [finding(f"Fault {n}", "confirmed", basis="reading", votes=votes) for n in range(9)]
    flow.run(returning({"summary": "", "findings": findings}))
    with opened(report(flow)) as page:
        expect(page.locator(".finding[open]")).to_have_count(0)
        pills = page.locator(".finding").first.locator(".pill:visible")
        expect(pills).to_have_text(["Basis: reading", "Dissent: against rejected"])


def test_rejected_claims_come_first(flow):
    claims = [finding(outcome, outcome) for outcome in ("confirmed", "unverified", "rejected")]
    flow.run(returning({"summary": "", "findings": claims}))
    with opened(report(flow)) as page:
        expect(page.locator(".outcome bdi")).to_have_text(["rejected", "unverified", "confirmed"])


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ([["claim 2:skeptic 1"], ["claim 1:skeptic 1"]], [("2", ["claim 2"]), ("1", ["claim 1"])]),
        ([["skeptic 1 on bug-9", "skeptic 2 on bug-9"]], [("9", ["bug-9"])]),
        ([["pass 1, item #4"], ["pass 1, item #3"]], [("4", ["item #4"]), ("3", ["item #3"])]),
        (
            [["skeptic 1"], [], ["adversary 1.2"], ["claim 1"]],
            [("2", []), ("3", []), ("1.2", ["adversary 1.2"]), ("1", ["claim 1"])],
        ),
        ([["bug 1"], ["claim 1"]], [("2", ["bug 1"]), ("3", ["claim 1"])]),
    ],
)
def test_a_finding_is_numbered_as_in_the_labels_of_its_own_calls(flow, labels, numbers):
    flow.run(f"""
        const cast = async (label, seat) => {{
          const asked = agent(label, {{ label }})
          return {{ voter: `skeptic ${{seat + 1}}`, reason: await asked, call: asked.call }}
        }}
        const votes = labels => Promise.all(labels.map(cast))
        const judge = async labels => ({{ title: "A", outcome: "confirmed", votes: await votes(labels) }})
        return {{ findings: await Promise.all({json.dumps(labels)}.map(judge)) }}
    """)
    assert [(one["id"], one["names"]) for one in page_data(flow)["verdicts"]["findings"]] == numbers


def test_the_page_shows_an_experiment_whose_script_works_when_copied(flow, any_back_end):
    flow.repo({"calc.py": CALC})
    flow.run(experimenting(FRAGILE))
    with opened(report(flow)) as page:
        page.set_viewport_size({"width": 400, "height": 800})
        shown = page.locator("#confirmed .experiment")
        for part in (ODD["command"], "import calc", "+    return n / 2"):
            expect(shown).to_contain_text(part)
        expect(shown.locator(".arms .pill")).to_have_text(["exit code 1", "exit code 0"])
        expect(shown.locator(".arms pre")).to_contain_text(["AssertionError: 1", "all is well"])
        shown.get_by_text("Reproduce it").click()
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        shown.get_by_role("button", name="Copy").click()
        expect(shown.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == shown.locator(".reproduce pre").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        shown.get_by_role("link", name="#1").click()
        expect(page.locator("dialog .arms .pill")).to_have_text(["exit code 1", "exit code 0"])
    assert reproduced(flow, copied) == ["as-is: exit code 1", "control: exit code 0"]


def test_hostile_text_stays_text_in_the_page(flow):
    flow.api.reply = lambda request: error(400, HOSTILE) if "REFUSE" in request.prompt else text(HOSTILE)
    flow.run(HOSTILE_SCRIPT, HOSTILE)
    with opened(report(flow)) as page:
        page.set_viewport_size({"width": 400, "height": 800})
        page.locator(".calls a").first.click()
        for place in ("h1", ".what", ".vote", ".citation", ".prose", "#problems", "#about", "dialog"):
            expect(page.locator(place)).to_contain_text("<img src=x onerror=window.hacked=1>")
        assert page.evaluate("window.hacked") is None
        assert page.locator("img, a:not([href^='#'])[href], main script").count() == 0
        assert "\u202e" not in page.locator("body").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        policy = page.locator("meta[http-equiv]").get_attribute("content")
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_a_report_of_five_thousand_agents_can_be_searched(flow):
    source = """
        const long = n => (n ? '' : 'head ' + 'x'.repeat(100000) + ' tail')
        return (await parallel([...Array(5000).keys()].map(n => () => agent(`item-${n}. ${long(n)}`)))).length
    """
    assert flow.run(source, "--dry-run", "--max-agents", "5000", "--concurrency", "256").code == 0
    with opened(report(flow)) as page:
        expect(page.locator("h1")).to_contain_text("simulated")
        expect(page.locator("#result pre")).to_have_text("5000")
        expect(page.locator("#cost")).to_contain_text("Rough cost")
        assert page.evaluate("document.querySelectorAll('#graph .speck').length") == 5000
        page.locator(".calls a").first.click()
        expect(page.locator("dialog")).to_contain_text("characters left out. See: flowrun show")
        expect(page.locator("dialog")).to_contain_text("x tail")
        page.keyboard.press("Escape")
        page.locator("input").fill("item-4321.")
        expect(page.locator("#calls [role=status]")).to_have_text("1 of 5,000 calls")


def test_a_report_can_be_made_while_a_resumed_run_goes_on(flow):
    release = hold_replies(flow.api)
    flow.run("await agent('one'); await agent('HOLD on', { label: 'slow' })", "--max-agents", "1")
    with flow.fork("resume", "last", "--max-agents", "2") as process:
        wait_for(lambda: len(flow.api.requests) == 2)
        path = report(flow)
        [listed] = flow.cli("runs", "--json").result
        release.set()
        code, *_ = process.finish()
    assert (code, listed["status"], listed["agents"]) == (0, "running", 2)
    with opened(path) as page:
        expect(page.locator("h1")).to_contain_text("running")
        expect(page.locator("#result")).to_contain_text("no result yet")
        expect(page.locator(".calls tbody tr")).to_contain_text(["replayed", "running"])
        expect(page.locator("#timeline .resumed")).to_have_count(1)
