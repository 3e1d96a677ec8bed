"""One suite for every provider, each through its real SDK. All have a dummy key and a loopback URL."""

import json
import sys

import pytest

from tests.doubles.messages_api import (
    MessagesApi,
    RawInput,
    blocks,
    cut_short,
    drop,
    error,
    error_event,
    hang_up,
    in_turn,
    linger,
    overflow,
    quota,
    result,
    stall,
    text,
    tools,
)

MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "bedrock": "bedrock/us.anthropic.claude-sonnet-5-6-v1:0",
    "vertex": "vertex/claude-sonnet-5-6",
    "foundry": "foundry/claude-sonnet-5-6",
    "openai": "openai/gpt-5.6-sol",
    "local": "local/org/model:8b",
    "gemini": "gemini/gemini-3-pro",
    "deepseek": "deepseek/deepseek-v4-pro",
    "xai": "xai/grok-4.20",
    "openrouter": "openrouter/anthropic/claude-sonnet-5.6",
    "ollama": "ollama/qwen3:8b",
}
CONFIG = """
stall_seconds = 1
outage_seconds = 30

[providers.bedrock]
base_url = "{url}"
region = "us-east-1"
api_key_env = "KEY_BEDROCK"

[providers.vertex]
base_url = "{url}/v1"
region = "global"
project = "a-project"
api_key_env = "KEY_VERTEX"

[providers.foundry]
base_url = "{url}/anthropic"
api_key_env = "KEY_FOUNDRY"

[providers.openai]
base_url = "{url}/v1"

[providers.ollama]
api_key_env = "KEY_OLLAMA"
"""
ADDED = """
[providers.{name}]
base_url = "{url}/v1"
api_key_env = "KEY_{upper}"
"""
PRICE = '\n[prices."{model}"]\ninput = 2\noutput = 10\n'
ONE = "return await agent('one')"
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


@pytest.fixture(autouse=True)
def providers(flow, monkeypatch):
    names = ("local", "gemini", "deepseek", "xai", "openrouter")
    added = [ADDED.format(name=name, upper=name.upper(), url=flow.api.url) for name in names]
    prices = [PRICE.format(model=MODELS[name]) for name in (*names, "bedrock", "openai", "ollama")]
    flow.config("".join([CONFIG.format(url=flow.api.url), *added, *prices]))
    monkeypatch.setenv("OLLAMA_HOST", flow.api.url)
    for name in MODELS:
        variable = f"{name}_api_key" if name in ("anthropic", "openai") else f"key_{name}"
        monkeypatch.setenv(variable.upper(), f"dummy-{name}")


@pytest.fixture(params=MODELS)
def run(request, flow):
    return lambda source, *flags: flow.run(source, "--model", f"all={MODELS[request.param]}", *flags)


def test_an_agent_uses_tools_and_returns_checked_evidence(flow, run):
    flow.write("a.txt", "the answer is forty-two\n")
    flow.write("dot.png", PNG)
    reads = [("Read", {"file_path": name}) for name in ("a.txt", "dot.png", "missing.txt")]
    citation = {"path": "a.txt", "line": 1, "quote": "the answer is forty-two"}
    flow.api.reply = in_turn(tools(*reads), result({"n": "?"}), result({"n": 42, "evidence": [citation]}))

    out = run("""
        const schema = { type: 'object', properties: { n: { type: 'integer' }, evidence: { type: 'array' } } }
        return await agent('find it', { schema, evidence: true, model: 'opus', effort: 'high' })
    """)

    assert out.result == {"n": 42, "evidence": [{**citation, "checked": True}]}
    after_reading = next(request for request in flow.api.requests if request.turn == 1)
    found, _, missing = after_reading.tool_results
    assert ("forty-two" in found.text, missing.is_error) == (True, True)
    assert "iVBORw0KGgo" in str(after_reading.body)


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_broken_requests_and_streams_are_retried(flow, run):
    faults = [error(429, retry_after=0.05), hang_up(), drop(), cut_short(), error_event(), stall()]
    unspent = {str(n): fault for n, fault in enumerate(faults)}
    flow.api.reply = lambda request: unspent.pop(request.prompt, text("whole"))

    out = run("return await parallel([0, 1, 2, 3, 4, 5].map(n => () => agent(`${n}`)))")

    assert (out.result, unspent) == (["whole"] * 6, {})


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_a_whole_reply_is_taken_although_its_connection_stays_open(flow, run):
    flow.api.reply = in_turn(linger(text("whole")), text("paid for twice"))

    assert (run(ONE).result, flow.api.count) == ("whole", 1)


@pytest.mark.parametrize("model", ["sonnet", "openai/gpt-5", "local/local-model"])
def test_an_answer_that_is_no_stream_suspends_and_is_not_asked_for_again(flow, model):
    flow.api.reply = lambda request: error(200, "sign in to the network")

    out = flow.run(ONE, "--model", model)

    assert (out.code, flow.api.count) == (4, 1)
    assert "sign in to the network" in out.stderr and "base URL" in out.stderr


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_an_agent_of_several_tool_turns_goes_on_after_a_spent_quota_with_no_request_refused(flow, run):
    flow.write("a.txt", "alpha\n")
    read = ("Read", {"file_path": "a.txt"})
    says_and_reads = blocks({"type": "text", "text": "Again."}, *tools(read).content, stop_reason="tool_use")
    flow.api.reply = in_turn(tools(read, read), says_and_reads, quota(), tools(read), text("done"))

    assert run(ONE).code == 4
    assert flow.cli("resume", "last").result == "done"
    assert [request.turn for request in flow.api.requests] == [0, 1, 2, 2, 3]
    assert flow.api.requests[2].body == flow.api.requests[3].body


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_a_refusal_is_no_answer(flow, run):
    flow.api.reply = lambda request: text("I cannot help.", stop_reason="refusal")

    assert run(ONE).result is None
    assert "the model refused" in flow.show()["calls"][0]["error"]


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_the_cost_cap_holds(flow, run):
    flow.api.reply = lambda request: text("ok", input_tokens=50_000, output_tokens=30_000)

    out = run("for (let n = 0; n < 9; n++) await agent(`${n}`)", "--max-cost", "1")

    assert (out.code, len(flow.api.requests)) == (4, 3)
    assert flow.show()["calls"][0]["cost"] == pytest.approx(0.4)


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_a_cut_reply_is_continued_and_a_full_context_is_recognised(flow, run):
    flow.api.reply = in_turn(text("first ", stop_reason="max_tokens"), text("second"), overflow())

    assert run("return [await agent('long'), await agent('huge')]").result == ["first second", None]
    assert "context is full" in flow.show()["calls"][1]["error"]


@pytest.mark.slow(but=["[anthropic]", "[openai]"])
def test_a_model_that_the_server_lacks_rejects_by_name(flow, run):
    flow.api.models.clear()

    out = run("return await agent('one').catch(error => error.message)")

    assert f'unknown model "{flow.show()["calls"][0]["model"]}"' in out.result
    # openai/ tries each of its two APIs.
    assert len(flow.api.requests) == len({request.provider for request in flow.api.requests})


def test_one_run_mixes_providers_and_each_gets_only_its_own_key(flow):
    flow.api.reply = lambda request: text(f"{request.provider} {request.model}")

    out = flow.run(
        "return await parallel(Object.entries(args).map(([name, model]) => () => agent(name, { model })))",
        *("--args", json.dumps(MODELS)),
    )

    assert out.result == [
        "anthropic claude-sonnet-5-6",
        "bedrock us.anthropic.claude-sonnet-5-6-v1:0",
        "vertex claude-sonnet-5-6",
        "foundry claude-sonnet-5-6",
        "responses gpt-5.6-sol",
        "chat org/model:8b",
        "chat gemini-3-pro",
        "chat deepseek-v4-pro",
        "chat grok-4.20",
        "chat anthropic/claude-sonnet-5.6",
        "chat qwen3:8b",
    ]
    for request in flow.api.requests:
        assert [name for name in MODELS if f"dummy-{name}" in str(request.headers)] == [request.prompt]


@pytest.mark.parametrize(
    ("kind", "path", "model"),
    [
        ("openai", "/v1", "local-model"),
        ("anthropic", "", "claude-opus-5-6"),
        ("foundry", "/anthropic", "claude-opus-5-6"),
    ],
)
def test_an_endpoint_with_no_key_gets_nothing_of_the_built_in_providers(flow, monkeypatch, kind, path, model):
    flow.config(f'[providers.mine]\ntype = "{kind}"\nbase_url = "{flow.api.url}{path}"')
    for variable in (
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
    ):
        monkeypatch.setenv(variable, "dummy-other")
    for variable in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Gateway: dummy-gateway\nAuthorization: Bearer dummy-gateway")

    assert flow.run(ONE, "--model", f"mine/{model}").result == "ok"
    assert "dummy" not in str(flow.api.requests[0].headers)


def test_a_redirect_does_not_take_the_key_elsewhere(flow):
    with MessagesApi() as elsewhere:
        flow.api.reply = lambda request: error(307, headers={"location": f"{elsewhere.url}/v1/messages"})

        assert (flow.run(ONE).code, elsewhere.count) == (4, 0)


def test_a_model_that_will_not_call_the_result_tool_is_given_the_servers_schema_output(flow):
    flow.api.reply = lambda request: text('{"value": [4]}' if "response_format" in request.body else "Four.")

    out = flow.run("return await agent('sum', { schema: { type: 'array' } })", "--model", "local/local-model")

    assert out.result == [4]
    asked = flow.api.requests[1].body["response_format"]["json_schema"]["schema"]
    assert asked["properties"] == {"value": {"type": "array"}}


def test_arguments_that_are_not_json_go_back_to_the_model_as_an_error(flow):
    flow.api.reply = in_turn(tools(("Read", RawInput("{file_path: a.txt}"))), text("done"))

    assert flow.run(ONE, "--model", "local/local-model").result == "done"
    assert flow.api.requests[1].tool_results[0].is_error


@pytest.mark.parametrize("name", ["openai", "local"])
def test_cached_tokens_are_priced_apart_and_a_server_that_reports_none_is_not_free(flow, name):
    cached = {f"{word}_tokens_details": {"cached_tokens": 600} for word in ("prompt", "input")}
    flow.api.reply = in_turn(
        text("ok", input_tokens=1000, usage=cached), text("ok", input_tokens=0, output_tokens=0)
    )

    flow.run("await agent('a'); await agent('b')", "--model", MODELS[name])

    reported, silent = flow.show()["calls"]
    assert (reported["usage"]["input_tokens"], reported["usage"]["cache_read_tokens"]) == (400, 600)
    assert silent["cost"] > 0


@pytest.mark.parametrize(
    ("table", "code", "said"),
    [
        ('api_key = "sk-secret"', 2, "api_key_env"),
        ('api_key_env = "sk-secret"', 2, "not the key itself"),
        ('base_url = "localhost:11434"', 2, "base_url"),
        ('type = "openai"', 4, "needs a base_url"),
        ('base_url = "URL"\napi_key_env = "UNSET_KEY"', 4, "Set UNSET_KEY"),
    ],
)
def test_a_provider_that_is_set_up_wrongly_gets_a_clear_message(flow, table, code, said):
    flow.config(f"[providers.mine]\n{table.replace('URL', flow.api.url)}")

    out = flow.run(ONE, "--model", "mine/local-model")

    assert (out.code, flow.api.count) == (code, 0)
    assert said in out.stderr
    assert "sk-secret" not in out.stderr


def test_a_missing_extra_gives_the_command_that_installs_it(flow, monkeypatch):
    # To Python, this is a package that is not installed.
    monkeypatch.setitem(sys.modules, "boto3", None)

    out = flow.run(ONE, "--model", MODELS["bedrock"])

    assert out.code == 4
    assert "pip install" in out.stderr
    assert "[bedrock]" in out.stderr
