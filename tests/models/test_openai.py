"""What is particular to servers of OpenAI's kind: which API they are asked through, and on what terms."""

import pytest

from tests.doubles.messages_api import RawInput, blocks, error, error_event, in_turn, quota, text, tool, tools
from tests.models.test_providers import ONE, PNG

READ = ("Read", {"file_path": "a.txt"})
TWO = "return [await agent('a', args), await agent('b', args)]"


@pytest.fixture(autouse=True)
def servers(flow, monkeypatch):
    flow.write("a.txt", "alpha\n")
    flow.config(f'[providers.mine]\nbase_url = "{flow.api.url}/v1"\nmax_tokens = 900')
    monkeypatch.setenv("OPENAI_BASE_URL", f"{flow.api.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-openai")
    flow.api.reply = lambda request: text("done") if request.turn > 1 else tools(READ)


def run(flow, model, source=ONE, effort=None):
    return flow.run(source, "--model", model, "--args", f'{{"effort": "{effort}"}}' if effort else "{}")


def served(flow):
    return [request for request in flow.api.requests if request.status == 200]


def refused(flow):
    return [request.provider for request in flow.api.requests if request.status != 200]


def effort_of(request):
    return request.body.get("reasoning_effort") or request.body.get("reasoning", {}).get("effort")


def test_reasoning_goes_back_in_its_place_and_nothing_is_stored(flow):
    remark = blocks({"type": "text", "text": "Reading."}, *tools(READ).content, stop_reason="tool_use")
    flow.api.reply = in_turn(remark, text("done"))

    assert run(flow, "openai/gpt-5.6-sol").result == "done"

    body = flow.api.requests[1].body
    _, reasoning, said, call, output = body["input"]
    assert (body["store"], reasoning["encrypted_content"]) == (False, flow.api.requests[1].seal(0))
    assert (said["phase"], output["call_id"]) == ("commentary", call["call_id"])
    assert not any(offered["strict"] for offered in body["tools"])


def test_an_image_stays_in_the_result_of_its_tool(flow):
    flow.write("dot.png", PNG)
    flow.api.reply = in_turn(tool("Read", file_path="dot.png"), text("done"))

    run(flow, "openai/gpt-5.6-sol")

    (image,) = flow.api.requests[1].tool_results[0].images
    assert image["url"].startswith("data:image/png;base64,iVBORw0KGgo")


def test_a_model_that_will_not_call_the_result_tool_is_given_a_text_format(flow):
    flow.api.reply = lambda request: text('{"value": [4]}' if "text" in request.body else "Four.")

    assert run(flow, "openai/gpt-5", "return await agent('sum', { schema: { type: 'array' } })").result == [4]
    assert served(flow)[1].body["text"]["format"]["schema"]["properties"] == {"value": {"type": "array"}}


def test_a_server_with_no_schema_output_is_asked_without(flow):
    flow.api.reply = in_turn(text("Four."), tool("StructuredOutput", value=[4]))

    out = run(flow, "mine/deepseek-v4-pro", "return await agent('sum', { schema: { type: 'array' } })")

    assert out.result == [4]


def test_a_tool_call_that_is_cut_off_is_not_run(flow):
    cut = tools(("Write", RawInput('{"file_path": "b.txt", "content": "hal')), stop_reason="max_tokens")
    flow.api.reply = in_turn(cut, text("done"))

    assert run(flow, "openai/gpt-5").result == "done"
    assert (flow.api.requests[1].tool_results[0].is_error, refused(flow)) == (True, [])


def test_a_reply_that_is_cut_while_reasoning_is_continued(flow):
    flow.api.reply = in_turn(blocks(stop_reason="max_tokens"), text("done"))

    assert (run(flow, "openai/gpt-5").result, refused(flow)) == ("done", [])


def test_a_failed_response_fails_its_call_once_and_is_billed(flow):
    flow.api.reply = lambda request: text("half", stop_reason="failed", input_tokens=700, output_tokens=90)

    assert (run(flow, "openai/gpt-5").result, flow.api.count) == (None, 1)
    (call,) = flow.show()["calls"]
    assert "flagged" in call["error"]
    assert (call["usage"]["input_tokens"], call["usage"]["output_tokens"]) == (700, 90)


@pytest.mark.parametrize("model", ["gemini-3-pro", "grok-4.20"])
def test_thinking_that_only_the_total_counts_is_output(flow, model):
    flow.api.reply = lambda request: text("done", output_tokens=90)

    run(flow, f"mine/{model}")

    assert flow.show()["calls"][0]["usage"]["output_tokens"] == 90


def test_an_error_in_a_chat_stream_has_the_meaning_of_its_code_and_is_billed(flow):
    flow.api.reply = lambda request: text("half", stop_reason="failed", input_tokens=700, output_tokens=90)

    assert (run(flow, "mine/local-model").result, flow.api.count) == (None, 1)
    assert flow.show()["calls"][0]["usage"]["output_tokens"] == 90


def test_a_rate_limit_inside_a_stream_is_retried(flow):
    flow.api.reply = in_turn(error_event(status=429), text("done"))

    assert run(flow, "openai/gpt-5").result == "done"


@pytest.mark.parametrize("status", [400, 403, 404, 405, 501])
def test_a_server_with_only_chat_completions_is_asked_for_responses_once(flow, status):
    flow.api.absent["responses"] = error(status, "<img src='image.png'> Cannot POST /v1/responses")

    assert run(flow, "openai/gpt-4.1", TWO).result == ["done", "done"]
    assert refused(flow) == ["responses"]


def test_a_model_of_another_maker_stays_on_chat_completions_where_the_server_has_them(flow):
    assert run(flow, "openai/local-model").result == "done"
    assert {request.provider for request in flow.api.requests} == {"chat"}

    flow.api.absent["chat"] = error(404)
    assert run(flow, "openai/local-model").result == "done"


def test_an_agent_that_began_on_chat_completions_is_resumed_on_responses(flow):
    flow.api.absent["responses"] = error(404)
    flow.api.reply = in_turn(tools(READ), quota(), tools(READ), text("done"))
    assert run(flow, "openai/gpt-5").code == 4
    flow.api.absent.clear()
    flow.api.requests.clear()

    assert flow.cli("resume", "last").result == "done"
    assert [(one.provider, one.turn) for one in flow.api.requests] == [("responses", 1), ("responses", 2)]


def test_an_added_provider_moves_to_responses_when_told_to(flow):
    assert run(flow, "mine/gpt-5.6-sol", TWO, "max").result == ["done", "done"]
    assert refused(flow) == ["chat"]
    assert {(effort_of(one), one.body["max_output_tokens"]) for one in served(flow)} == {("max", 900)}


@pytest.mark.parametrize(
    ("model", "effort", "said"),
    [("mine/gpt-5.4", None, "at its own default"), ("openai/gpt-5.6-sol", "none", "without reasoning")],
)
def test_a_current_model_behind_a_gateway_with_only_chat_runs_with_a_warning(flow, model, effort, said):
    flow.api.absent["responses"] = error(404)

    out = run(flow, model, TWO, "high")

    assert (out.result, {effort_of(request) for request in served(flow)}) == (["done", "done"], {effort})
    assert out.stderr.count(said) == 1


@pytest.mark.parametrize("chat", [error(404), error(400, "Use /v1/responses")])
def test_a_request_that_responses_refuses_fails_with_that_reason_and_changes_no_other(flow, chat):
    flow.api.absent["chat"] = chat
    flow.api.reply = lambda request: error(400, "a bad prompt") if request.prompt == "a" else text("done")

    assert run(flow, "openai/gpt-5.6-sol", TWO, "high").result == [None, "done"]
    assert "a bad prompt" in flow.show()["calls"][0]["error"]
    assert [(one.provider, effort_of(one)) for one in served(flow)] == [("responses", "high")]


@pytest.mark.parametrize(
    ("model", "wanted", "given"),
    [
        ("openai/gpt-5.6-sol", "xhigh", "xhigh"),
        ("openai/gpt-5.6-sol", "max", "max"),
        ("mine/deepseek-v4-pro", "max", "max"),
        ("openai/gpt-5.4", "max", "xhigh"),
        ("openai/gpt-5", "max", "high"),
        ("mine/gpt-5", "xhigh", "high"),
        ("openai/gpt-4.1", "max", None),
        ("mine/grok-4.20", "low", None),
    ],
)
def test_effort_is_passed_on_or_lowered_with_one_warning(flow, model, wanted, given):
    out = run(flow, model, TWO, wanted)

    assert (out.result, {effort_of(request) for request in served(flow)}) == (["done", "done"], {given})
    assert all(request.status == 200 for request in flow.api.requests if request.prompt == "b")
    warning, times = f'{model} does not take effort "{wanted}"', int(given != wanted)
    assert (out.stderr.count(warning), str(flow.show()["log"]).count(warning)) == (times, times)


@pytest.mark.parametrize(
    ("model", "field"), [("local-model", "max_tokens"), ("gpt-5", "max_completion_tokens")]
)
def test_the_longest_reply_goes_by_the_name_that_the_server_asks_for(flow, model, field):
    run(flow, f"mine/{model}", TWO)

    assert {request.body.get(field) for request in served(flow)} == {900}
    assert len(refused(flow)) == (field != "max_tokens")


def test_a_field_that_a_server_sends_but_refuses_back_is_left_out(flow):
    assert (run(flow, "mine/strict-model", TWO).result, refused(flow)) == (["done", "done"], ["chat"])


def test_a_turn_with_no_reasoning_is_given_an_empty_one_when_the_server_asks(flow):
    flow.api.reply = in_turn(tools(READ), tools(READ, thinking=None), text("done"))

    assert run(flow, "mine/deepseek-v4-pro").result == "done"
    replies = [one for one in flow.api.requests[-1].body["messages"] if one["role"] == "assistant"]
    assert [one["reasoning_content"] for one in replies] == [flow.api.requests[0].seal(0), ""]


def test_a_model_that_cannot_see_is_told_that_an_image_is_left_out(flow):
    flow.write("dot.png", PNG)
    flow.api.reply = in_turn(tool("Read", file_path="dot.png"), text("done"))

    out = run(flow, "mine/deepseek-v4-pro")

    assert "An image is left out" in served(flow)[1].tool_results[0].text
    assert (out.result, "refused an image" in out.stderr) == ("done", True)


def test_an_agent_that_is_resumed_with_another_account_goes_on_without_its_old_reasoning(flow, monkeypatch):
    flow.api.reply = in_turn(tools(READ), quota(), text("done"))
    assert run(flow, "openai/gpt-5.6-sol").code == 4
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-other")

    out = flow.cli("resume", "last")

    assert (out.result, served(flow)[-1].provider) == ("done", "responses")
    assert "earlier reasoning" in out.stderr


@pytest.mark.parametrize("model", ["gemini-3-pro", "deepseek-v4-pro", "gpt-5.6-sol"])
def test_what_one_api_sent_does_not_reach_another(flow, model):
    flow.api.reply = in_turn(tools(READ), quota(), text("done"))
    assert run(flow, f"mine/{model}").code == 4
    flow.config(f'[providers.mine]\ntype = "anthropic"\nbase_url = "{flow.api.url}"')

    assert flow.cli("resume", "last").result == "done"
    (call,) = flow.api.requests[-1].messages[1]["content"]
    assert call.keys() == {"type", "id", "name", "input"}


def test_a_transcript_shows_reasoning_but_no_signature(flow):
    flow.api.reply = in_turn(tools(READ, thinking="Let me look."), text("done", thinking=None))
    run(flow, "openai/gpt-5")

    shown = flow.show("last", "1")

    assert [one["text"] for one in shown["transcript"] if one["type"] == "thinking"] == ["Let me look."]
    assert flow.api.requests[0].seal(0) not in str(shown)


@pytest.mark.parametrize(("tools", "formatted"), [([], True), (["Read"], False)])
def test_format_first_holds_an_agent_with_no_tools_to_its_schema_at_once(flow, tools, formatted):
    flow.config(f'[providers.small]\nbase_url = "{flow.api.url}/v1"\nformat_first = true')
    flow.api.reply = lambda _: text('{"value": true}')
    source = f"return await agent('Is it?', {{ tools: {tools}, schema: {{ type: 'boolean' }} }})"

    assert flow.run(source, "--model", "small/local-model").result is True
    [request] = flow.api.requests
    assert ("response_format" in request.body, not request.tools) == (formatted, formatted)
    assert ('"boolean"' in request.system) == formatted
