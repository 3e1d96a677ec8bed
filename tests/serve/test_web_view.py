"""The web view on live runs, in a real browser."""

import asyncio
import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect

from flowrun.record.runs import RunFiles
from tests.doubles.messages_api import error, text, tool
from tests.doubles.replies import quota
from tests.harness import wait_for
from tests.serve.web_view import browsing, serving
from tests.views.samples import HOSTILE, HOSTILE_SCRIPT, hold_replies

pytestmark = pytest.mark.slow


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def named(name, body=""):
    return f"export const meta = {{ name: {json.dumps(name)}, description: 'A test.' }}\n{body}"


def test_a_run_that_waits_comes_first_until_its_questions_are_answered(flow, live):
    hold_replies(flow.api)
    asking = """
        const name = flow.ask('What name?')
        const colour = await flow.ask('Which colour?', { choices: ['red', 'green'] })
        return [colour, await flow.ask('Which size?', { choices: ['small', 'large'] }), await name]
    """
    run = live.start(named("asks", asking))
    works = flow.fork("run", flow.script(named("works", "await agent('HOLD')"), "works.js"))
    wait_for(lambda: flow.api.requests)
    flow.run(named("done", "flow.verdict('rejected')"))
    with works, serving(flow) as view, browsing(view) as page:
        expect(page.locator(".runs h2")).to_have_text(["asksneeds an answer", "worksrunning", "donefailed"])
        expect(page).to_have_title("(1) Runs · flowrun")
        page.locator("#theme").click()
        page.get_by_role("link", name="asks").click()
        expect(page.locator("html")).to_have_css("color-scheme", "dark")

        page.set_viewport_size({"width": 360, "height": 500})
        page.get_by_role("navigation").get_by_text("About").click()
        page.get_by_role("banner").get_by_role("link", name="2 questions").click()
        expect(page.locator(".question").first).to_be_in_viewport(ratio=1)
        page.get_by_label("Your answer").fill("Zoë <b>")
        expect(page.locator("main")).not_to_contain_text("report was made")
        button(page, "green").click()
        expect(page.locator(".question p")).to_have_text(["What name?", "Which size?"])
        # As the second half of a double click, which is no answer.
        button(page, "small").dispatch_event("click", {"detail": 2})
        button(page, "large").press("Enter")
        expect(page.locator(".question")).to_have_count(1)
        page.get_by_label("Your answer").press("Enter")

        expect(page.locator(".question, .stop")).to_have_count(0)
        assert flow.cli("wait", run).result == ["green", "large", "Zoë <b>"]
        page.get_by_role("link", name="All runs").click()
        expect(page.locator(".runs bdi:first-child").first).to_have_text("works")


@pytest.mark.usefixtures("any_back_end")
def test_a_grant_is_given_to_one_agent_refused_or_given_to_the_run(flow, live):
    def reply(request):
        write = tool("Write", file_path=f"{request.prompt.split()[-1]}.txt", content="x")
        return text("done") if request.turn else write

    flow.api.reply = reply
    script = "for (const name of ['a', 'b', 'c']) await agent(`write ${name}`, { label: name })"
    with serving(flow) as view, browsing(view) as page:
        expect(page.locator("main")).to_contain_text("There are no runs yet")
        for choice, written in (("Refuse", ["a"]), ("Allow for the run", ["a", "b", "c"])):
            run = live.start(script)
            page.goto(f"{view.address}runs/{run}/#call=1")
            button(page.get_by_role("dialog"), "Allow for this agent").click()
            page.get_by_role("dialog").get_by_role("link", name="The run waits on 1 question").click()
            expect(page.locator(".question")).to_contain_text('"b" wants to')
            expect(page.locator(".question p")).to_have_text(re.compile(r"for this run\?$"))
            assert "this agent alone" in " ".join(flow.cli("show", run).stdout.split())
            button(page, choice).click()
            flow.cli("wait", run)
            assert sorted(path.stem for path in flow.workspace.glob("*.txt")) == written
            (flow.workspace / "a.txt").unlink()


def test_a_stopped_agent_stays_stopped_when_the_stopped_run_is_resumed(flow, live):
    release = hold_replies(flow.api)
    script = "return await parallel(['one', 'two'].map(label => () => agent(`HOLD ${label}`, { label })))"
    run = live.start(script)
    with serving(flow) as view, browsing(view, f"runs/{run}/") as page:
        page.once("dialog", lambda dialog: dialog.dismiss())
        button(page, "Stop the run").click()
        page.on("dialog", lambda dialog: dialog.accept())
        page.locator("#calls").get_by_role("link", name="one").click()
        button(page, "Stop this agent").click()
        expect(page.locator("dialog header .pill")).to_have_text("failed")
        page.keyboard.press("Escape")
        button(page, "Stop the run").click()
        expect(page).to_have_title("flow: interrupted · flowrun")

        live.wait()
        live.resume()
        expect(button(page, "Stop the run")).to_be_enabled()
        release.set()

        assert flow.cli("wait", run).result == [None, "ok"]
        expect(page).to_have_title("flow: partial · flowrun")


def test_an_answer_that_comes_too_late_is_refused_on_the_page(flow, live):
    script = "return [await flow.ask('First?', { choices: ['a', 'b'] }), await flow.ask('Second?')]"
    run = live.start(script)
    with serving(flow) as view, browsing(view, f"runs/{run}/") as page:
        expect(button(page, "b")).to_be_visible()
        page.route("**/news*", lambda route: route.fulfill(status=204))
        flow.cli("answer", run, "a")
        button(page, "b").click()

        expect(page.get_by_role("alert")).to_contain_text("is not open")
        assert [one["text"] for one in flow.show(run)["questions"]] == ["Second?"]


def test_an_open_call_and_a_search_follow_thinking_retries_and_cached_tokens(flow, live):
    flow.write("notes.txt", "a needle in a file\n")
    release, failures = threading.Event(), [error(529, "too busy", headers={"retry-after-ms": "1"})]

    async def reply(request):
        while not release.is_set():
            await asyncio.sleep(0.02)
        if request.turn:
            return text("an answer", input_tokens=100, usage={"cache_read_input_tokens": 90_000})
        use = tool("Read", file_path="notes.txt")
        use.thinking = "a private thought"
        return failures.pop() if failures else use

    flow.api.reply = reply
    script = "await agent('look', { label: 'finder', readOnly: true }); await flow.ask('More?')"
    run = live.start(script)
    with serving(flow) as view, browsing(view, f"runs/{run}/") as page:
        page.get_by_label("Search calls").fill("NEEDLE")
        expect(page.locator("#calls")).to_contain_text("No call matches")
        page.goto(f"{page.url}&call=1")
        expect(page.locator("#prompt")).to_contain_text("look")
        release.set()

        for part in ("too busy", "a private thought", "a needle in a file", "an answer"):
            expect(page.locator("#transcript")).to_contain_text(part)
        expect(page.get_by_role("dialog")).to_contain_text("% cached")
        expect(page.get_by_role("dialog")).not_to_contain_text("(0% cached")
        page.keyboard.press("Escape")
        expect(page.locator(".calls bdi")).to_have_text(["finder"])


def test_addresses_reload_and_back_work_among_842_live_agents(flow, live):
    release = hold_replies(flow.api)
    script = """
        const labels = Array.from({ length: 842 }, (_, n) => `item ${n}`)
        const ask = (label, n) => agent(n < 30 ? `${label} ${n % 10 ? '' : 'REFUSE-ME'}` : 'HOLD', { label })
        await parallel(labels.map((label, n) => () => ask(label, n)))
    """
    run = live.start(script)
    with serving(flow) as view, browsing(view, f"runs/{run}/") as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("link", name="3 failed").click()
        expect(page.locator(".calls bdi")).to_have_text(["item 0", "item 10", "item 20"])
        page.locator(".calls a").first.click()
        button(page, "Next call").click()
        page.reload()
        expect(page.locator("#call-title")).to_have_text("#11 item 10")
        page.go_back()
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.get_by_label("Status")).to_have_value("failed")

        page.get_by_label("Status").select_option("")
        page.get_by_label("Search calls").fill("item 84")
        expect(page.locator(".calls bdi")).to_have_text(["item 84", "item 840", "item 841"])
        page.locator(".calls a").last.click()
        button(page, "Stop this agent").click()
        expect(page.locator("dialog header .pill")).to_have_text("failed")
        assert flow.show(run, 842)["status"] == "failed" and not release.is_set()


def test_a_model_s_text_stays_text(flow, live):
    flow.api.reply = lambda request: text(HOSTILE)
    script = HOSTILE_SCRIPT.replace(
        "flow.verdict(", "await flow.ask(hostile, { choices: [hostile, 'no'] })\nflow.verdict("
    )
    run = live.start(script)
    with serving(flow) as view, browsing(view) as page:
        expect(page.locator(".asks")).to_contain_text("<img src=x")
        page.locator(".runs a").click()
        expect(page.locator(".question p")).to_contain_text("\\u202e")
        page.locator(".question button").first.click()
        expect(page.locator("#verdicts")).to_contain_text("<img src=x")
        page.goto(f"{page.url}#call=1")
        expect(page.locator("#transcript")).to_contain_text("<img src=x")

        assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
        assert flow.show(run, 3)["result"] == HOSTILE


def test_a_spent_quota_shows_in_the_list_and_on_the_page(flow, live):
    flow.api.reply = lambda request: quota()
    live.start("await agent('x')", "--wait-for-quota")
    with serving(flow) as view, browsing(view) as page:
        expect(page.locator(".runs .pill")).to_have_text("waiting for quota")
        page.locator(".runs a").click()
        expect(page.locator("#run-controls")).to_contain_text("You have reached your spend limit")


def test_the_page_says_when_its_server_is_gone_or_replaced(flow, live):
    run = live.start("await flow.ask('Well?')")
    with serving(flow) as view, browsing(view, f"runs/{run}/") as page:
        expect(button(page, "Answer")).to_be_enabled()
        view.end()

        expect(page.get_by_role("alert")).to_contain_text("flowrun ui is not answering")
        expect(button(page, "Answer")).to_be_disabled()
        with serving(flow, "--port", view.port):
            expect(page.get_by_role("alert")).to_contain_text("Open the new address")
        assert flow.show(run)["status"] == "running"


def test_damaged_and_removed_records_among_hundreds_leave_the_rest_in_order(flow):
    flow.run(named("whole", "await agent('x')"))
    [whole] = (flow.state / "runs").glob("*.sqlite")
    for number in range(300):
        shutil.copy(whole, whole.with_stem(f"copy{number:04}"))
    whole.with_stem("garbage").write_text("not a record")
    with closing(sqlite3.connect(whole.with_stem("copy0000"))) as db, db:
        db.execute("DELETE FROM events WHERE type IN ('call_issued', 'attempt_ended')")

    with serving(flow) as view, browsing(view) as page:
        expect(page.locator(".lede")).to_have_text("302 runs")
        page.get_by_label("Search runs").fill("unreadable")
        page.reload()
        expect(page.locator(".runs .detail")).to_contain_text(["cannot read the record"] * 2)
        page.get_by_role("link", name="copy0000").click()
        expect(page.get_by_role("alert")).to_contain_text("annot read the record")

        page.get_by_role("link", name="All runs").click()
        page.get_by_role("button", name="Show more (202 left)").click()
        page.locator(".runs a").nth(200).click()
        expect(page.locator("h1")).to_contain_text("whole")
        RunFiles(flow.state, page.url.split("/")[-2]).remove_record()
        expect(page.get_by_role("alert")).to_contain_text("It may have been removed")
        page.go_back()
        expect(page.locator(".runs li")).to_have_count(301)
        assert page.evaluate("scrollY") > 1000


def test_a_killed_run_shows_as_interrupted_and_is_then_not_sent_again(flow):
    hold_replies(flow.api)
    with serving(flow) as view:
        with flow.fork("run", flow.script("await agent('HOLD')")):
            wait_for(lambda: flow.api.requests)
            [row] = view.news()["runs"]
            page = f"runs/{row['id']}/"
            assert row["status"] == view.news(page)["run"]["status"] == "running"

        wait_for(lambda: view.news()["runs"][0]["status"] == "interrupted")
        assert view.news(page)["run"]["calls"][0]["status"] == "interrupted"
        for path in ("", page):
            assert view.send(f"{path}news?seen={view.news(path)['version']}").status == 204
