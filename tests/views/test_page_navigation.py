"""Finding one's way through a review by 842 agents, in the report and in the web view, in real browsers."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.doubles.messages_api import error, text, tools
from tests.harness import ROOT, require, wait_for
from tests.serve.web_view import serving, tab
from tests.views.test_graph_drawing import traced
from tests.views.test_page import chromium_browser, opened_in, report
from tests.views.test_time_and_headline import DAY, delay, first

pytestmark = pytest.mark.slow

CAUSE = "the prompt was too rude"
LONG_LABEL = "a label that is a good deal longer than a phone is wide, down to its very end"
# As in `review`, the labels number the findings before the result puts them in another order.
REVIEW = f"""
    phase('Find')
    await agent('THINK of finding 7:skeptic 1', {{ label: 'finder', readOnly: true }})
    phase('Verify')
    const judge = async n => {{
      const outcome = n % 2 ? 'rejected' : n === 2 ? 'unverified' : 'confirmed'
      const cast = async seat => {{
        const [voter, rude] = [`skeptic ${{seat}}`, seat === 2 && n % 100 === 0 ? 'RUDE' : '']
        const asked = agent(`judge ${{n}}/${{seat}} ${{rude}}`, {{ label: `finding ${{n}}:${{voter}}` }})
        return {{ voter, outcome, reason: (await asked) ?? 'No vote.', call: asked.call }}
      }}
      const votes = await Promise.all([1, 2].map(cast))
      return {{ title: `Fault ${{n}}.`, outcome, severity: n === 6 ? 'P0' : 'P2', votes }}
    }}
    const findings = await Promise.all([...Array(420).keys()].map(n => judge(n + 1)))
    phase('Report')
    await agent('sum up', {{ label: '{LONG_LABEL}' }})
    await flow.glob('*')
    flow.verdict('rejected', 'Faults were found.')
    return {{ summary: '', findings: findings.reverse() }}
"""


def run_review(flow):
    flow.write("notes.txt", "a needle in a file\n")
    busy = [error(529, "busy just now", headers={"retry-after-ms": "1"})]

    def reply(request):
        if "RUDE" in request.prompt:
            return error(400, CAUSE)
        if "THINK" not in request.prompt:
            return text(f"My word on {re.search('judge [0-9/]+|sum up', request.prompt)[0]}.")
        if request.turn:
            return busy.pop() if busy else text("all read", usage={"cache_read_input_tokens": 90_000})
        return tools(("Read", {"file_path": "notes.txt"}), thinking="Where might it be?")

    flow.api.reply = reply
    flow.run(REVIEW, "--max-agents", "1")
    assert len(flow.resume("--max-agents", "842", "--concurrency", "64")[0].result["findings"]) == 420
    delay(flow, DAY, after=first("attempt_ended"))


@pytest.fixture(scope="module")
def shared():
    with ExitStack() as stack:
        yield SimpleNamespace(stack=stack, path=None)


@pytest.fixture
def review(shared, request):
    """The run is made once, and so are the web view and the browser."""
    if not shared.path:
        run_review(flow := request.getfixturevalue("flow"))
        shared.view = shared.stack.enter_context(serving(flow))
        shared.browser = shared.stack.enter_context(chromium_browser())
        shared.run, shared.path = flow.show()["id"], report(flow)
    return shared


@pytest.fixture(params=["report", "web view"])
def page(review, request):
    if request.param == "report":
        opening = opened_in(review.browser, review.path)
    else:
        opening = tab(review.browser, review.view, f"runs/{review.run}/")
    with opening as page:
        page.wait_for_selector("#calls")
        yield page


# For tests that stand in for the page's host, or that do not depend on it.
in_the_report = pytest.mark.parametrize("page", ["report"], indirect=True)


def visit(page, address):
    """As if the address were pasted into a new tab."""
    url = page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(f"{url}#{address}")


def test_bad_news_comes_first_under_the_numbers_that_the_labels_use(page):
    expect(page.locator(".outcome h3")).to_have_text(["Confirmed 209", "Unverified 1", "Rejected 210"])
    expect(page.locator("#confirmed .what").first).to_have_text("Finding 6P0Fault 6.")
    expect(page.locator("#confirmed .what").nth(1)).to_have_text("Finding 420P2Fault 420.")


def test_the_headline_the_time_and_the_graph_are_true_of_a_run_that_was_resumed_a_day_later(page):
    expect(page.locator("h1 .pill")).to_have_text("failed")
    expect(page.locator(".stats div").last).to_have_text(re.compile(r"^Time[\d.ms]+in 2 attempts$"))
    expect(page.locator("#timeline .resumed")).to_have_count(1)
    expect(page.locator("#timeline .tick").last).to_have_text(re.compile(r"^[\d.]+[sm]$"))
    rows = ["^Find1", "^Verify840", "^Report2", "^claude.*842", r"^\(glob\)1[\d.]+s"]
    expect(page.locator("#cost tbody tr")).to_have_text([re.compile(row) for row in rows])

    votes = "Verify: 840 side by side"
    lines = traced(page)
    assert (lines["finder"], lines[votes], len(lines["glob *"]), len(lines)) == (set(), {"finder"}, 1, 4)


def test_the_address_of_a_finding_unfolds_it_however_far_down_it_is(page):
    visit(page, "finding=7")
    expect(page.get_by_text("My word on judge 7/2.")).to_be_in_viewport()
    page.get_by_text("Fault 9.").click()
    expect(page).to_have_url(re.compile("#finding=9$"))
    page.reload()
    expect(page.get_by_text("My word on judge 9/1.")).to_be_in_viewport()


def test_a_vote_leads_to_its_transcript_and_back(page):
    page.get_by_text("Fault 6.").click()
    votes, title = page.locator("#finding-6 .vote a"), page.locator("#call-title")
    votes.first.click()
    expect(page.locator("#transcript").get_by_text("My word on judge 6/1.")).to_be_in_viewport()
    page.go_back()
    expect(votes.first).to_be_focused()
    page.go_forward()
    page.reload()
    expect(title).to_contain_text("finding 6:skeptic 1")
    for _ in range(2):
        page.keyboard.press("ArrowRight")
        expect(title).to_contain_text("finding 6:skeptic 2")
    page.get_by_role("link", name="← Finding 6: Fault 6.").click()
    expect(votes.last).to_be_focused()
    expect(votes.last).to_be_in_viewport()


def test_a_search_a_filter_and_a_call_outlive_a_reload_and_are_undone_by_back(page):
    matched, search = page.locator("#calls [role=status]"), page.get_by_label("Search calls")
    search.press_sequentially("00:skep")
    expect(matched).to_have_text("8 of 843 calls")
    page.get_by_label("Status").select_option("failed")
    page.locator(".calls a").nth(1).click()
    page.reload()
    expect(page.locator("#call-title")).to_contain_text("finding 200:skeptic 2")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(matched).to_have_text("4 of 843 calls")
    expect(matched).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")
    expect(search).to_have_value("00:skep")
    page.go_back()
    expect(search).to_have_value("")
    expect(matched).to_have_text("843 calls")


@in_the_report
def test_the_keyboard_goes_on_from_the_section_that_a_link_led_to(page):
    page.get_by_role("navigation").get_by_text("Calls").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Search calls")).to_be_focused()


def test_an_exact_label_ranks_first(page):
    page.get_by_label("Search calls").fill(" Finding 7:Skeptic  1")
    expect(page.locator(".calls bdi")).to_have_text(["finding 7:skeptic 1", "finder"])
    page.get_by_label("Order").select_option("costliest")
    expect(page.locator(".calls bdi")).to_have_text(["finding 7:skeptic 1", "finder"])


def test_failed_rows_show_their_cause_and_next_stays_among_them_with_the_focus(page):
    page.get_by_label("Status").select_option("failed")
    expect(page.locator(".calls tbody tr")).to_contain_text([CAUSE] * 4)
    page.locator(".calls a").first.click()
    forward = page.get_by_role("button", name="Next call")
    forward.focus()
    for number in (200, 300, 400, 400):
        page.keyboard.press("Enter")
        expect(page.locator("#call-title")).to_contain_text(f"finding {number}:skeptic 2")
        expect(forward).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".calls a").last).to_be_focused()


def test_a_transcript_shows_thinking_retries_and_cached_tokens(page):
    visit(page, "call=1")
    speakers = ["Thinking", "Calls Read", "Read gave", "Retry", "Agent"]
    expect(page.locator(".transcript h4")).to_have_text(speakers)
    expect(page.locator(".transcript .thinking")).to_contain_text("Where might it be?")
    expect(page.locator(".transcript .retry")).to_contain_text("busy just now")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"\(9\d% cached\)"))


def test_an_address_that_names_nothing_says_so(page):
    visit(page, "finding=999&call=x&status=%E0&order=constructor")
    expect(page.locator("#notices")).to_contain_text("names finding 999 and call #x, which this run does not")
    expect(page.locator("#call-list")).to_have_text("No call matches.")


def test_labels_and_costs_can_be_read_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    wait_for(lambda: page.locator(".drawing").evaluate("box => box.scrollWidth <= box.clientWidth"))
    visit(page, "q=sum+up")
    label, cost = page.locator(".calls bdi"), page.locator(".calls td").last
    expect(label).to_have_text(LONG_LABEL)
    expect(cost).to_contain_text("$0.0")
    for cell in (label, cost):
        expect(cell).to_be_in_viewport(ratio=1)
        assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_printing_includes_every_vote(page):
    shown = "[...document.querySelectorAll('.vote')].filter(vote => vote.checkVisibility()).length"
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {shown}))")
    page.pdf(page_ranges="1")
    assert (page.evaluate("window.printed"), page.evaluate(shown)) == (840, 0)


@in_the_report
def test_newer_data_leaves_the_reader_where_they_were(page):
    page.get_by_text("Fault 6.").click()
    page.locator("#confirmed .more").click()
    search = page.get_by_label("Search calls")
    search.press_sequentially("finding 1")
    search.press("ArrowLeft")
    before = page.evaluate("[scrollY, location.hash, document.querySelectorAll('.finding').length]")
    page.evaluate("""() => {
        const newer = structuredClone(run)
        newer.calls[1].label = 'finding 1, renamed'
        newer.verdicts.findings.find(one => one.id === '6').votes[0].reason = 'A newer word.'
        showRun(newer, host)
    }""")
    expect(page.locator(".calls bdi").first).to_have_text("finding 1, renamed")
    expect(page.get_by_text("A newer word.")).to_be_visible()
    assert page.evaluate("[scrollY, location.hash, document.querySelectorAll('.finding').length]") == before
    page.keyboard.type("2")
    expect(search).to_have_value("finding 21")


@in_the_report
def test_a_late_transcript_is_not_shown_under_another_call(page):
    page.evaluate("""() => {
        const { details } = host
        window.waiting = []
        const late = id => new Promise(give => waiting.push(() => give(details(id))))
        showRun(run, { ...host, details: late })
    }""")
    page.locator(".calls a").nth(1).click()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog")).to_contain_text("Loading")
    page.evaluate("waiting.reverse().forEach(give => give())")
    expect(page.locator("#transcript")).to_contain_text("My word on judge 1/2.")


def test_the_report_works_in_firefox(review, tmp_path):
    require(shutil.which("firefox-esr"), "firefox-esr is not installed")
    # Firefox calls home, so it gets a network that has only loopback.
    offline = ["unshare", "--map-root-user", "--net"]
    require(subprocess.run([*offline, "true"]).returncode == 0, "needs network namespaces")
    steps = [
        ["open", f"{review.path.as_uri()}#finding=7"],
        ["read", "#finding-7 .vote p"],
        ["click", "#finding-7 .vote a"],
        ["reload"],
        ["read", "#transcript pre"],
        ["back"],
        ["read", "#finding-7 .vote a:focus"],
        ["type", "input", "needle"],
        ["read", "#calls [role=status]"],
    ]
    driver = [*offline, sys.executable, "-m", "tests.views.firefox", tmp_path, json.dumps(steps)]
    done = subprocess.run(driver, cwd=ROOT, capture_output=True, text=True)
    read = ["My word on judge 7/1.", "My word on judge 7/1.", "Transcript #14", "1 of 843 calls"]
    assert done.stdout.splitlines() == read, done.stderr
