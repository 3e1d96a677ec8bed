import json
from itertools import pairwise

import pytest

from tests.doubles.messages_api import RawInput, blocks, in_turn, overflow, result, text, tool, tools

ONE = "return await agent('one')"
READ = {"type": "tool_use", "name": "Read", "input": {"file_path": "a.txt"}}


def test_assistant_content_goes_back_exactly_as_it_came(flow):
    flow.write("a.txt", "alpha\n")
    sent = [
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "not_invented_yet", "payload": {"deep": [1, None]}},
        {
            "type": "text",
            "text": "Cited 😀 " * 9,
            "citations": [{"type": "char_location", "cited_text": "x"}],
        },
        {**READ, "id": "toolu_1", "caller": {"type": "direct"}},
    ]
    flow.api.reply = in_turn(blocks(*sent, stop_reason="tool_use", thinking="Let me see. " * 9), text("done"))

    assert flow.run(ONE).result == "done"
    thinking, *rest = flow.api.requests[1].messages[1]["content"]
    assert thinking["thinking"] == "Let me see. " * 9
    assert rest == sent


def test_half_an_emoji_in_a_reply_breaks_nothing_and_a_split_one_is_joined(flow):
    call = {**READ, "input": {"file_path": "\ud83d"}}
    flow.api.reply = in_turn(
        blocks({"type": "text", "text": "half \ud83d"}, call, stop_reason="tool_use"),
        text("a\ud83d\ude00b\ud83d", piece=2),
    )

    assert flow.run(ONE).result == "a😀b\ufffd"


@pytest.mark.parametrize("schema", ["{ type: 'object' }", "{ type: 'string' }"])
def test_input_that_is_not_usable_json_goes_back_to_the_model_and_never_to_the_script(flow, schema):
    unusable = ['{"a":' * 5000 + "1" + "}" * 5000, '{"a":' * 150 + "1" + "}" * 150, '{"a": NaN}', '{"a": ']
    flow.api.reply = in_turn(*(result(RawInput(raw), piece=4000) for raw in unusable), result("fine"))

    out = flow.run(f"return await agent('one', {{ schema: {schema} }})")

    assert out.result in ("fine", {"value": "fine"})
    assert [request.tool_results[0].is_error for request in flow.api.requests[1:]] == [True] * 4


def test_a_tool_call_cut_at_the_output_limit_does_not_run(flow):
    cut = RawInput('{"file_path": "a.txt", "content": "the first ha')
    flow.api.reply = in_turn(tools(("Write", cut), stop_reason="max_tokens"), text("gave up"))

    assert flow.run(ONE, "--allow", "write").result == "gave up"
    assert not (flow.workspace / "a.txt").exists()
    assert flow.api.requests[1].tool_results[0].is_error


def test_each_model_gets_the_nearest_effort_that_it_has(flow):
    out = flow.run("""
        for (const [model, effort] of [
            ['opus', 'xhigh'], ['sonnet', undefined],
            ['claude-sonnet-4-6', 'xhigh'], ['claude-haiku-4-5', 'low'],
        ]) await agent('one', { model, effort })
    """)

    assert out.code == 0
    efforts = [request.body.get("output_config", {}).get("effort") for request in flow.api.requests]
    assert efforts == ["xhigh", None, "high", None]


@pytest.mark.parametrize(("extra", "enforced"), [({"additionalProperties": False}, True), ({}, False)])
def test_the_server_is_asked_to_enforce_only_a_schema_that_it_accepts(flow, extra, enforced):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], **extra}
    flow.api.reply = in_turn(text("It is four."), text('{"n": 4}'))

    assert flow.run(f"return await agent('one', {{ schema: {json.dumps(schema)} }})").result == {"n": 4}
    assert ["output_config" in request.body for request in flow.api.requests] == [False, enforced]


def test_a_conversation_is_cached_turn_by_turn(flow):
    flow.write("a.txt", "a line of some length\n" * 300)
    many = tools(*[("Read", {"file_path": "a.txt", "limit": 2})] * 25)
    flow.api.reply = in_turn(
        tool("Read", file_path="a.txt"), many, tool("Read", file_path="a.txt"), text("done")
    )

    assert flow.run(ONE).result == "done"
    usages = [request.usage for request in flow.api.requests]
    for before, after in pairwise(usages[1:]):
        cached = before["cache_read_input_tokens"] + before["cache_creation_input_tokens"]
        assert (after["cache_read_input_tokens"], after["input_tokens"]) == (cached, 0)


@pytest.mark.slow
def test_fifty_siblings_write_their_shared_head_once(flow):
    flow.write("a.txt", "alpha\n")
    flow.api.reply = lambda request: (
        text("ok") if request.turn else tools(("Read", READ["input"]), delay=0.05)
    )

    out = flow.run("""
        const head = 'shared context '.repeat(3800)
        return await parallel([...Array(50).keys()].map(n => () => agent(`${head} item ${n}`)))
    """)

    assert out.result == ["ok"] * 50
    written = [request.usage["cache_creation_input_tokens"] for request in flow.api.requests]
    assert sum(tokens > 14_000 for tokens in written) == 1


def test_a_shared_head_may_be_all_or_nearly_all_of_a_prompt(flow):
    out = flow.run("""
        const head = 'shared context '.repeat(1000) + '.'
        return await parallel(['', '', ' ', '\\n'].map(tail => () => agent(head + tail)))
    """)

    assert (out.result, flow.api.violations) == (["ok"] * 4, [])


def test_a_prompt_that_cannot_fit_fails_its_call_and_says_why(flow):
    flow.api.reply = lambda request: overflow()

    out = flow.run(ONE)

    assert (out.code, len(flow.api.requests)) == (3, 1)
    assert "context is full" in flow.show()["calls"][0]["error"]


def test_with_no_key_the_run_suspends_and_says_what_to_do(flow, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert flow.run("return 'no agent, no key'").code == 0
    out = flow.run(ONE)

    assert (out.code, flow.api.requests) == (4, [])
    assert "ANTHROPIC_API_KEY" in out.stderr
    assert "--dry-run" in out.stderr


@pytest.mark.parametrize(
    "key", ["sk-secret-123", " sk-secret-123\r\n", "sk-secret-123\nmore", "sk-secret-123…"]
)
def test_a_bad_key_is_neither_shown_nor_recorded(flow, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    flow.api.key = "another"

    out = flow.run(ONE)

    assert out.code == 4
    assert "ANTHROPIC_API_KEY" in out.stderr
    assert "sk-secret" not in out.stderr
    assert not any(b"sk-secret" in path.read_bytes() for path in flow.state.rglob("*") if path.is_file())
