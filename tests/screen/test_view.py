"""What the live view shows, and what its keys do."""

import json
import os
import pty
import re
from contextlib import suppress

import pytest

from tests.doubles.messages_api import text, tool
from tests.views.samples import HOSTILE, REVIEW, hold_replies, returning, reviewing

pytestmark = pytest.mark.slow(but=["a_short_run_gets_plain_lines"])

COLOUR = re.compile(r"\x1b\[[\d;]*[39][0-7]m")
THREE = "return parallel(['a', 'b', 'c'].map(name => () => agent(`HOLD ${name}`, { label: `job ${name}` })))"
WIDE = f"""
    export const meta = {{ name: 'wide', phases: [{{ title: 'First' }}, {{ title: 'Second' }}] }}
    phase('First')
    await agent('REFUSE-ME', {{ label: 'refused' }})
    log({json.dumps(HOSTILE)})
    phase('Second')
    await parallel([...Array(841).keys()].map(n => () =>
        agent(`HOLD ${{n}}`, {{ label: `n${{n}} \\x1b[2J${{'宽'.repeat(60)}}` }})))
"""


def test_842_agents_fit_a_terminal_of_any_size(flow, tmux):
    hold_replies(flow.api)
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script(WIDE)):
        screen = pane.shows("0 done  16 running  825 queued  0 throttled  1 failed")
        assert len(screen.split("\n")) == 30
        assert re.search(r"First +━+ 1/1  1 failed\n. Second +─+ 0/841", screen)
        assert COLOUR.search(pane.capture("-e"))
        pane.press("End")
        pane.shows(r"^> . 842 n840 \\x1b\[2J宽+… +queued\n.* to 842 of 842$")
        for size, shown in (((30, 5), "^> . 842 n840"), ((4, 2), "^> .\nd de"), ((1, 1), r"\A.\Z")):
            pane.resize(*size)
            pane.shows(shown)
        pane.resize(160, 60)
        pane.shows(r"\Awide .*(\n.*){58}\nd detach")
        pane.type("/N77\r")
        pane.shows('1 to 11 of 11 with "N77"')
        pane.press("l")
        pane.shows(r"^Log\n(.*\n)+.*\\x1b\]0;title")
        assert pane.fact("pane_title") != "title"


def test_a_transcript_is_followed_as_it_grows(flow, tmux):
    flow.write("long.txt", "".join(f"row {n}\n" for n in range(100)))
    release = hold_replies(flow.api)
    held = flow.api.reply

    async def reply(request):
        if "second" in request.prompt and request.turn == 0:
            return tool("Read", file_path="long.txt")
        await held(request)
        return text(f"{HOSTILE} {'宽' * 70}END")

    flow.api.reply = reply
    pane = tmux.pane()
    source = "await parallel(['HOLD first', 'HOLD second'].map(p => () => agent(p))); await flow.ask('More?')"
    with pane.fork(flow, "run", flow.script(source)):
        pane.shows("Read long.txt")
        pane.press("Down", "Enter")
        pane.shows("row 99")
        pane.press("Home")
        pane.shows("^Prompt\n  HOLD second")
        pane.press("End")
        release.set()
        assert "\\x1b[2J" in pane.shows(r"宽END\n(.*\n)*More\?")
        assert pane.fact("pane_title") != "title"


def test_the_chosen_agent_is_stopped_only_once_that_is_confirmed(flow, tmux):
    release = hold_replies(flow.api)
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script(THREE), streams=(0, 2)) as process:
        pane.shows("3 running")
        pane.press("x")
        pane.shows(r"Stop #1 job a\? \[y/n\]")
        pane.press("Escape")
        pane.shows("d detach")
        pane.press("x", "n", "Down", "x", "y")
        pane.shows("job b .* stopped by the user")
        release.set()
        code, result, _ = process.finish()
    assert (code, json.loads(result)) == (3, ["ok", None, "ok"])


def test_a_question_is_answered_below_the_view(flow, tmux, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    source = reviewing(flow, "log(await flow.ask('Which way?', { choices: ['left', 'right'] }))")
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script(source)) as process:
        assert "1 running" in pane.shows(r"Which way\?\n\[left/right\] >")
        assert not COLOUR.search(pane.capture("-e"))
        pane.enter("dx")
        pane.shows('"dx" is not one of: left, right')
        pane.enter("R")
        process.finish()
    pane.shows("completed")
    expected = ["│ right", "Confirmed (1)", "[P1] Real fault", "src/a b.py:3", "first: confirmed"]
    expected += ["  checked src/a.py:3  a seen quote", "not checked $ make test", 'funnel: {"raised": 3}']
    assert all(part in pane.scrollback for part in expected), pane.scrollback
    assert "queued" not in pane.scrollback


def test_keys_typed_before_a_question_are_no_answer_to_it(flow, tmux, live):
    live.start("return [await flow.ask('First?'), await flow.ask('Second?')]")
    first = live.question()
    pane = tmux.pane()
    pane.enter("ahead")
    pane.shows("ahead")
    with pane.fork(flow, "attach", streams=(0, 2)) as process:
        pane.shows(r"^First\?\n>$")
        pane.type("meant for the fi")
        pane.shows("> meant for the fi")
        assert flow.cli("answer", live.id, "--question", first["id"], "elsewhere").code == 0
        pane.shows(r"^Second\?\n>\nThat question no longer waits")
        pane.enter("rst")
        pane.enter("two")
        assert json.loads(process.finish()[1]) == ["elsewhere", "two"]


def test_all_of_a_long_question_can_be_read(flow, tmux):
    pane = tmux.pane()
    source = "await flow.ask('Start' + '\\nmore'.repeat(20), { choices: ['a'.repeat(60), 'the last'] })"
    with pane.fork(flow, "run", flow.script(source)):
        pane.shows("PgDn shows the rest.*\nStart")
        pane.press("NPage")
        pane.shows("^- the last\n>")


def test_an_answer_that_is_pasted_is_seen_before_it_is_sent(flow, tmux):
    pane = tmux.pane()
    with pane.fork(flow, "run", flow.script("return flow.ask('Well?')"), streams=(0, 2)) as process:
        pane.shows(r"^Well\?\n>")
        pane.type("\x1b[200~one\rtwo\r\x1b[201~")
        pane.shows(r"^Well\?\n> one\ntwo\n\nEnter answer")
        pane.press("Enter")
        assert json.loads(process.finish()[1]) == "one\ntwo"


def test_joined_emoji_do_not_garble_the_view(flow, tmux):
    hold_replies(flow.api)
    pane = tmux.pane()
    label = "👩\u200d👩\u200d👧 👍🏽 ❤\ufe0f"
    with pane.fork(flow, "run", flow.script(THREE.replace("job ${name}", f"${{name}} {label}"))):
        pane.shows("3 running")
        pane.press("x", "y")
        pane.shows(r"^. . 2 b 👩👩👧 👍 ❤ +[\d.]+s  \S+\n.*\n. . 1 a 👩👩👧 👍 ❤ +\S*  stopped by the user$")


def test_a_quiet_runs_prompt_gives_way_to_an_answer_from_elsewhere(flow, tmux):
    pane = tmux.pane()
    script = flow.script("return [await flow.ask('First?'), await flow.ask('Second?')]")
    with pane.fork(flow, "run", script, "--quiet", streams=(0, 2)) as process:
        pane.shows(r"^First\?\n>")
        pane.type("half")
        pane.shows("> half")
        flow.cli("answer", "last", "elsewhere")
        pane.shows(r"^Second\?\n>")
        pane.enter("here")
        assert json.loads(process.finish()[1]) == ["elsewhere", "here"]


def test_every_attached_terminal_ends_with_the_result_and_the_exit_code(flow, tmux, live):
    release = hold_replies(flow.api)
    live.start("log('begun'); await agent('HOLD'); flow.verdict('rejected', 'no'); return 'the result'")
    one, two = tmux.pane(), tmux.pane()
    with one.fork(flow, "attach") as first, two.fork(flow, "attach") as second, flow.fork("attach") as piped:
        one.shows("1 running")
        two.shows("1 running")
        release.set()
        assert [first.finish()[0], second.finish()[0]] == [5, 5]
        assert piped.finish()[:2] == (5, '"the result"\n')
    for pane in (one, two):
        pane.shows(rf"│ begun\n\nthe result\n\n. Run {live.id} ")
        assert pane.is_ordinary
    assert flow.cli("attach").result == "the result"


def test_with_no_screen_attach_says_how_to_answer(flow, tmux, live, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    live.start("return flow.ask('Why?')")
    pane = tmux.pane()
    with pane.fork(flow, "attach") as process:
        pane.shows(rf"Why\?\n.*flowrun answer {live.id} --question \d+ TEXT")
        assert pane.is_ordinary
        flow.cli("answer", live.id, "because")
        assert process.finish()[0] == 0


@pytest.mark.parametrize("term", ["dumb", "xterm-256color"])
def test_a_short_run_gets_plain_lines_and_json_is_still_json(flow, monkeypatch, term):
    monkeypatch.setenv("TERM", term)
    monkeypatch.setenv("NO_COLOR", "1")
    keyboard, device = pty.openpty()
    shown = b""
    with flow.fork("run", flow.script(returning(REVIEW)), "--json", terminal=device, streams=(0, 1, 2)):
        os.close(device)
        with suppress(OSError):
            while chunk := os.read(keyboard, 1 << 16):
                shown += chunk
    os.close(keyboard)
    assert json.dumps(REVIEW, indent=2) in shown.decode().replace("\r\n", "\n")
    # On a busy machine even this run may be slow, and the view is then due.
    assert b"\x1b" not in shown or (term != "dumb" and flow.show()["seconds"] > 0.5)
