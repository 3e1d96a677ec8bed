import json

import pytest

from tests.doubles.messages_api import blocks, error, in_turn, overflow, text, tool, tools

ONE = "return await agent('work')"


def test_an_agent_reads_a_real_file_and_all_of_it_is_recorded(flow):
    flow.write("notes.txt", "the answer is 42\n")
    flow.api.reply = in_turn(
        tools(("Read", {"file_path": "notes.txt"}), input_tokens=1000, output_tokens=100),
        text("42", input_tokens=2000, output_tokens=10),
    )
    out = flow.run("phase('Look'); return await agent('what is it?', { label: 'reader', effort: 'low' })")
    assert (out.code, out.result) == (0, "42")
    assert "the answer is 42" in flow.api.requests[1].tool_results[0].text
    assert flow.api.requests[0].body["output_config"] == {"effort": "low"}
    call = flow.show("last", "reader")
    assert (call["phase"], call["model"], call["prompt"]) == ("Look", "claude-sonnet-5-6", "what is it?")
    assert (call["usage"]["input_tokens"], call["usage"]["output_tokens"]) == (3000, 110)
    assert call["cost"] == pytest.approx(3000 * 2e-6 + 110 * 10e-6)
    assert "the answer is 42" in json.dumps(call["transcript"])


def test_the_system_prompt_names_the_folder_and_the_fixed_bytes_stay_under_6_kb(flow):
    flow.run(ONE)
    [request] = flow.api.requests
    assert str(flow.workspace) in request.system
    assert {"Read", "Glob", "Grep", "Bash", "Write", "Edit", "WebFetch", "WebSearch"} <= set(request.tools)
    assert request.size < 6000


def test_an_api_failure_is_null_and_the_run_is_partial(flow):
    out = flow.run("return [await agent('REFUSE-ME', { label: 'doomed' }), await agent('fine')]")
    assert (out.code, out.result) == (3, [None, "ok"])
    assert "doomed" in out.stderr
    assert "the prompt was refused" in out.stderr


@pytest.mark.parametrize(
    ("stop_reason", "cause"),
    [("refusal", "refused"), ("something_new", "something_new"), ("schema_enforcement_failed", "enforce")],
)
def test_a_reply_that_did_not_end_well_is_no_answer(flow, stop_reason, cause):
    flow.api.reply = lambda request: text("half", stop_reason=stop_reason)
    out = flow.run(ONE)
    assert (out.code, out.result) == (3, None)
    assert cause in flow.show()["calls"][0]["error"]


def test_a_paused_turn_goes_on(flow):
    flow.api.reply = in_turn(
        text("wait", stop_reason="pause_turn"), text("done", stop_reason="stop_sequence")
    )
    assert flow.run(ONE).result == "done"


def test_a_reply_cut_at_the_output_limit_is_continued(flow):
    flow.api.reply = in_turn(
        blocks(stop_reason="max_tokens", thinking=None),
        text("one, tw", stop_reason="max_tokens"),
        text("o, three"),
    )
    assert flow.run(ONE).result == "one, two, three"


def test_a_reply_that_is_always_cut_fails_as_truncated(flow):
    flow.api.reply = lambda request: text("more", stop_reason="max_tokens")
    out = flow.run(ONE)
    assert (out.code, out.result, len(flow.api.requests)) == (3, None, 4)
    assert "truncated" in out.stderr


def test_a_tool_call_in_a_cut_reply_is_not_run(flow):
    write = ("Write", {"file_path": "a.txt", "content": "half"})
    flow.api.reply = in_turn(tools(write, stop_reason="max_tokens"), text("gave up"))
    flow.run(ONE, "--allow", "write")
    assert not (flow.workspace / "a.txt").exists()
    assert flow.api.requests[1].tool_results[0].is_error


@pytest.mark.slow(but=["maxTurns"])
@pytest.mark.parametrize(("options", "turns"), [("{}", 100), ("{ maxTurns: 3 }", 3)])
def test_the_turn_limit_ends_an_agent_that_never_stops(flow, options, turns):
    flow.api.reply = lambda request: tool("Read", file_path="missing")
    out = flow.run(f"return await agent('work', {options})")
    assert (out.code, out.result, len(flow.api.requests)) == (3, None, turns)
    assert "last turn" in flow.api.requests[-1].last_text


def test_a_full_context_goes_on_from_a_summary(flow):
    flow.write("big.txt", "needle\n")
    read = tools(("Read", {"file_path": "big.txt"}), input_tokens=5000)
    flow.api.reply = in_turn(read, overflow(), text("NOTES: found the needle"), text("finished"))
    assert flow.run(ONE).result == "finished"
    summary, fresh = flow.api.requests[2:]
    assert (summary.tools, summary.turn) == ([], 0)
    assert "needle" in summary.prompt
    assert (fresh.turn, fresh.prompt.startswith("work")) == (0, True)
    assert "NOTES: found the needle" in fresh.prompt


def test_recovery_from_a_full_context_is_bounded(flow):
    def reply(request):
        if not request.tools:
            return text("notes")
        return overflow() if request.turn else tool("Read", file_path="missing")

    flow.api.reply = reply
    out = flow.run(ONE)
    assert (out.code, out.result) == (3, None)
    assert sum(not request.tools for request in flow.api.requests) == 3
    assert "context is full" in out.stderr


def test_a_prompt_that_is_too_long_fails_at_once(flow):
    flow.api.reply = lambda request: overflow()
    assert (flow.run(ONE).code, len(flow.api.requests)) == (3, 1)


def test_timeout_ms_ends_an_agent(flow):
    flow.api.reply = lambda request: text("late", delay=60)
    out = flow.run("return await agent('work', { timeoutMs: 200 })")
    assert (out.code, out.result) == (3, None)
    assert "timeoutMs" in out.stderr


def test_wrong_tool_calls_go_back_to_the_agent(flow):
    flow.write("a.txt", "one\ntwo\n")
    unknown, missing, loose = flow.use_tools(
        [("Raed", {}), ("Read", {}), ("Read", {"file_path": "a.txt", "offset": "2", "limit": None})]
    )
    assert unknown.is_error
    assert 'Did you mean "Read"' in unknown.text
    assert missing.is_error
    assert "file_path" in missing.text
    assert "two" in loose.text
    assert "one" not in loose.text


def test_half_an_emoji_breaks_nothing(flow):
    flow.api.reply = in_turn(text("got \ud83d"), error(400, "bad \ud83d"))
    out = flow.run(
        "const half = '😀'.slice(0, 1); log(half); phase(half)\n"
        "return [half, await agent('a' + half, { label: half }), await agent('b')]"
    )
    assert out.result == ["\ufffd", "got \ufffd", None]
    assert flow.show()["calls"][0]["label"] == "\ufffd"


@pytest.mark.parametrize("option", ["readonly", "read_only", "allowedTools", "disallowTools", "grant"])
def test_a_near_miss_of_a_policy_option_rejects(flow, option):
    out = flow.run(f"return await agent('x', {{ {option}: true }})")
    assert (out.code, flow.api.requests) == (1, [])
    assert "Did you mean" in out.stderr


def test_an_unknown_option_warns_once(flow):
    out = flow.run("for (const n of [1, 2]) await agent('x', { madeUp: n })")
    assert (out.code, out.stderr.count("madeUp")) == (0, 1)


@pytest.mark.parametrize(
    ("prompt", "warns"),
    [
        ("`Review ${item.missing} now`", True),
        ("`${item.missing}`", True),
        ("`Review ${item}`", True),
        ("'Look for undefined values'", False),
        ("`Check ${['x === und', 'efined'].join('')} here`", False),
    ],
)
def test_a_missing_value_in_a_prompt_draws_a_warning(flow, prompt, warns):
    out = flow.run(f"const item = {{}}; await agent({prompt})", "--dry-run")
    assert ("flow.js:1" in out.stderr and "the prompt contains" in out.stderr) is warns


def test_agents_that_never_got_a_prompt_do_not_look_like_success(flow):
    out = flow.run("return await parallel([{}, {}].map((item) => () => agent(item.prompt)))")
    assert (out.code, out.result, flow.api.requests) == (3, [None, None], [])


def test_an_empty_reply_is_no_answer(flow):
    flow.api.reply = in_turn(blocks(), text("now"), blocks())
    assert flow.run("return [await agent('a'), await agent('b')]").result == ["now", None]
