"""The rules of Claude's servers, on each provider that has them. All are on loopback, with a fixed token."""

import json
from dataclasses import replace

import pytest

from flowrun.record import events
from flowrun.record.runs import find_run
from flowrun.record.store import Record
from tests.doubles.claude_accounts import ACCOUNT_ERRORS, WORKSPACE, gateway, spanning_workspaces
from tests.doubles.claude_wire import Refusal
from tests.doubles.messages_api import blocks, error, error_event, in_turn, quota, text, tool
from tests.doubles.request import of_type

CONFIG = """
[providers.anthropic]
{anthropic}

[providers.bedrock]
base_url = "{url}"
api_key_env = "CLOUD_TOKEN"

[providers.vertex]
base_url = "{url}/v1"
region = "global"
project = "a-project"
api_key_env = "CLOUD_TOKEN"

[providers.foundry]
base_url = "{url}/anthropic"
api_key_env = "CLOUD_TOKEN"

[providers.mine]
type = "anthropic"
base_url = "{url}"
api_key_env = "CLOUD_TOKEN"
{mine}
"""
ONE = "return await agent('one')"
KEY = "dummy-key-for-tests"
STRICT = {
    "type": "object",
    "properties": {"n": {"type": "integer"}},
    "required": ["n"],
    "additionalProperties": False,
}
CUT_THINKING = blocks(stop_reason="max_tokens", thinking="Let me see.")


def configure(flow, anthropic="", mine=""):
    flow.config(CONFIG.format(url=flow.api.url, anthropic=anthropic, mine=mine))


@pytest.fixture(autouse=True)
def providers(flow, monkeypatch):
    configure(flow)
    flow.write("a.txt", "alpha\n")
    monkeypatch.setenv("CLOUD_TOKEN", "dummy-cloud")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(params=["anthropic", "bedrock", "vertex", "foundry"])
def on(request, flow):
    """Gives the flags that choose a model at each provider in turn."""

    def flags(model="claude-sonnet-5-6"):
        there = f"us.anthropic.{model}" if request.param == "bedrock" else model
        flow.api.models.add(there)
        return "--model", f"all={request.param}/{there}"

    return flags


def working(last=lambda request: text("done")):
    """Three tool turns, with a spent quota before the third."""
    spent = [quota()]

    def reply(request):
        if request.turn == 2 and spent:
            return spent.pop()
        return tool("Read", file_path="a.txt") if request.turn < 3 else last(request)

    return reply


def across_a_resume(flow, source, *flags):
    first = flow.run(source, *flags)
    assert (first.code, "quota" in first.stderr) == (4, True), first.stderr
    return flow.cli("resume", "last")


def served(flow):
    return [request for request in flow.api.requests if request.status == 200]


def limits(requests):
    return [request.body["max_tokens"] for request in requests]


@pytest.mark.slow(but=["[anthropic-"])
@pytest.mark.parametrize(
    ("model", "asked", "thinks"),
    [
        ("claude-sonnet-4-6", True, True),
        ("claude-opus-4-8", True, True),
        ("claude-opus-5-6", False, True),
        ("claude-haiku-4-5", False, False),
    ],
)
def test_models_since_4_6_think_in_every_turn(flow, on, model, asked, thinks):
    flow.api.reply = working()

    assert across_a_resume(flow, ONE, *on(model)).result == "done"
    assert flow.api.violations == []
    assert ["thinking" in request.body for request in served(flow)] == [asked] * 4
    turns = served(flow)[-1].messages[1::2]
    assert [bool(of_type(turn["content"], "thinking")) for turn in turns] == [thinks] * 3


def test_an_agent_that_began_without_thinking_goes_on_with_it(flow):
    turns = working()
    refused = error(400, "thinking: Extra inputs are not permitted")
    flow.api.reply = lambda request: refused if "thinking" in request.body else turns(request)

    first = flow.run(ONE, "--model", "claude-sonnet-4-6")
    flow.api.reply = turns

    assert first.stderr.count("claude-sonnet-4-6 runs without thinking") == 1
    assert flow.cli("resume", "last").result == "done"
    assert ["thinking" in request.body for request in served(flow)] == [False, False, True, True]


@pytest.mark.slow(but=["[anthropic]"])
def test_a_current_model_has_room_to_think_at_the_first_try(flow, on):
    flow.api.reply = working(lambda request: text("done") if limits([request]) == [128_000] else CUT_THINKING)

    assert across_a_resume(flow, ONE, *on()).result == "done"
    assert len(served(flow)) == 4


@pytest.mark.slow(but=["[anthropic]"])
def test_an_unknown_model_that_is_cut_while_thinking_gets_more_room_even_after_a_resume(flow, on):
    flow.api.reply = in_turn(CUT_THINKING, quota(), tool("Read", file_path="a.txt"), text("done"))

    assert across_a_resume(flow, ONE, *on("our-deployment")).result == "done"
    assert limits(served(flow)) == [32_000, 128_000, 128_000]


def test_a_model_that_never_ends_its_thinking_is_paid_for_twice_at_most(flow):
    flow.api.reply = lambda request: CUT_THINKING

    assert (flow.run(ONE).result, flow.api.count) == (None, 2)
    assert "shorter steps" in flow.api.requests[1].last_text
    assert "still thinking" in flow.show()["calls"][0]["error"]


def test_the_users_output_limit_is_never_passed(flow):
    configure(flow, anthropic="max_tokens = 777")
    flow.api.reply = in_turn(CUT_THINKING, text("done"))

    assert flow.run("return await agent('one', { effort: 'max' })").result == "done"
    assert limits(flow.api.requests) == [777, 777]


@pytest.mark.slow(but=["[anthropic]"])
def test_a_model_is_asked_once_an_attempt_for_what_it_refuses(flow, on):
    flow.api.reply = working()

    out = across_a_resume(flow, "return await agent('one', { effort: 'max' })", *on("small-deployment"))

    assert out.result == "done"
    assert limits(served(flow)) == [8_192] * 4
    assert [request.status for request in flow.api.requests[-5:]] == [400, 400, 400, 200, 200]
    assert len(flow.api.violations) == 6
    assert 'does not take effort "max", so it runs at its own default' in out.stderr


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8_192),
        ("max_tokens is too large: 128000. This model supports at most 16,384 completion tokens", 16_384),
        ("max_tokens is too large", 32_000),
    ],
)
def test_a_gateways_own_words_for_its_output_limit_are_understood(flow, words, limit):
    flow.api.reply = lambda request: error(400, words) if request.body["max_tokens"] > limit else text("ok")

    assert flow.run(ONE).result == "ok"
    assert limits(flow.api.requests) == [128_000, limit]


def test_a_refusal_of_every_output_limit_fails_the_call(flow):
    flow.api.reply = lambda request: error(400, "max_tokens must be at most 4096")

    assert (flow.run(ONE).result, limits(flow.api.requests)) == (None, [128_000, 4_096])


def test_room_for_a_long_reply_does_not_crowd_out_a_long_prompt(flow):
    # docker/docker-agent#569
    full = error(400, "input length and `max_tokens` exceed context limit: 90000 + 128000 > 200000")
    flow.api.reply = in_turn(full, text("ok"))

    assert flow.run("return [await agent('long'), await agent('short')]").result == ["ok", "ok"]
    assert limits(flow.api.requests) == [128_000, 32_000, 128_000]


@pytest.mark.parametrize(
    ("model", "effort", "warning"),
    [
        ("claude-sonnet-4-6", "xhigh", 'so it runs at "high"'),
        ("claude-opus-4-5", "max", 'so it runs at "high"'),
        ("claude-haiku-4-5", "low", "so it runs at its own default"),
        ("claude-sonnet-4-6", "max", None),
    ],
)
def test_effort_that_is_lowered_or_dropped_is_warned_of_once(flow, model, effort, warning):
    flow.api.models.add(model)

    out = flow.run(f"for (const n of 'ab') await agent(n, {{ effort: '{effort}' }})", "--model", model)

    assert (out.code, flow.api.violations) == (0, [])
    assert out.stderr.count(warning or "does not take effort") == bool(warning)


@pytest.mark.slow(but=["[anthropic]"])
def test_a_refusal_keeps_its_details(flow, on):
    refusal = Refusal([], category="cyber", explanation="This could enable harm.")
    flow.api.reply = working(lambda request: refusal)

    assert across_a_resume(flow, ONE, *on()).result is None
    assert flow.show()["calls"][0]["error"] == "the model refused (cyber): This could enable harm."
    with Record(find_run(flow.state, "last").record) as record:
        replies = [event for event in record.call_events(1) if isinstance(event, events.Replied)]
    assert replies[-1].stop_details == {
        "type": "refusal",
        "category": "cyber",
        "explanation": refusal.explanation,
    }


@pytest.mark.parametrize(("status", "code"), [(400, 3), (402, 4), (413, 3)])
def test_usage_before_a_fatal_error_in_a_stream_is_recorded(flow, status, code):
    flow.api.reply = lambda request: error_event(text("never", input_tokens=50_000), status=status)

    assert flow.run(ONE).code == code
    call = flow.show()["calls"][0]
    assert (call["usage"]["input_tokens"], call["cost"]) == (50_000, pytest.approx(0.10001))


@pytest.mark.slow(but=["[anthropic]"])
def test_usage_before_a_fatal_error_adds_to_that_of_earlier_turns(flow, on):
    turns = working(lambda request: error_event(status=400))
    flow.api.reply = lambda request: (
        replace(reply, input_tokens=1_000) if hasattr(reply := turns(request), "content") else reply
    )

    assert across_a_resume(flow, ONE, *on()).result is None
    assert flow.show()["calls"][0]["usage"]["input_tokens"] == 4_000


@pytest.mark.slow(but=["[anthropic]"])
def test_an_error_about_the_account_suspends_until_it_is_put_right(flow, on):
    flow.api.reply = in_turn(tool("Read", file_path="a.txt"), *ACCOUNT_ERRORS, text("done"))

    outs = [flow.run(ONE, *on()), *(flow.cli("resume", "last") for _ in ACCOUNT_ERRORS)]

    assert [out.code for out in outs] == [4] * len(ACCOUNT_ERRORS) + [0]
    for out, refusal in zip(outs, ACCOUNT_ERRORS, strict=False):
        assert refusal.message in " ".join(out.stderr.split())
    assert [request.turn for request in served(flow)] == [0, 1]


@pytest.mark.parametrize(
    "words",
    ["messages.0.content.0: cannot read 'close your account'", "Web search is off for your organization"],
)
def test_an_error_about_one_request_fails_only_its_call(flow, words):
    flow.api.reply = in_turn(error(400, words), text("ok"))

    assert flow.run("return [await agent('a'), await agent('b')]").result == [None, "ok"]


@pytest.mark.parametrize("words", ["API key not valid.", "API key expired.", "Incorrect API key provided: x"])
def test_a_bad_key_suspends_although_it_is_answered_with_a_400(flow, words):
    flow.api.reply = lambda request: error(400, words)

    out = flow.run(ONE)

    assert (out.code, "Check ANTHROPIC_API_KEY" in out.stderr) == (4, True)


@pytest.mark.parametrize("given", [None, " ", "Default", "wrkspc_other", "wrkspc_…"])
def test_a_key_without_its_workspace_suspends_until_that_is_set(flow, monkeypatch, given):
    flow.api.reply = spanning_workspaces(working())
    if given:
        monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", given)

    out = flow.run(ONE)
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", f"{WORKSPACE}\r\n")

    assert (out.code, "ANTHROPIC_WORKSPACE_ID" in out.stderr) == (4, True)
    assert flow.cli("resume", "last").code == 4
    assert flow.cli("resume", "last").result == "done"


@pytest.mark.parametrize("provider", ["anthropic", "mine"])
def test_a_providers_table_gives_its_workspace(flow, monkeypatch, provider):
    configure(flow, **{provider: f'workspace_id = "{WORKSPACE}"'})
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_other")
    flow.api.reply = spanning_workspaces(working())

    assert across_a_resume(flow, ONE, "--model", f"{provider}/claude-opus-5-6").result == "done"


def test_an_added_provider_does_not_get_the_built_in_ones_workspace(flow, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", WORKSPACE)
    flow.api.reply = spanning_workspaces(working())

    out = flow.run(ONE, "--model", "mine/claude-opus-5-6")

    assert (out.code, "workspace_id in [providers.mine]" in out.stderr) == (4, True)
    assert WORKSPACE not in str(flow.api.requests[0].headers)


@pytest.mark.parametrize(
    ("provider", "variables", "headers"),
    [
        ("anthropic", {}, {"x_api_key": KEY, "authorization": f"Bearer {KEY}"}),
        ("anthropic", {"AUTH_TOKEN": "token"}, {"x_api_key": KEY, "authorization": "Bearer token"}),
        (
            "anthropic",
            {"AUTH_TOKEN": "token", "API_KEY": ""},
            {"x_api_key": None, "authorization": "Bearer token"},
        ),
        ("anthropic", {"CUSTOM_HEADERS": "X-Api-Key: theirs"}, {"x_api_key": "theirs"}),
        (
            "mine",
            {"AUTH_TOKEN": "token", "CUSTOM_HEADERS": "X-Api-Key: theirs"},
            {"x_api_key": "dummy-cloud", "authorization": "Bearer dummy-cloud"},
        ),
    ],
)
def test_a_gateway_gets_the_headers_that_claude_code_sends(flow, monkeypatch, provider, variables, headers):
    for name, value in variables.items():
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
    flow.api.reply = gateway(working(), **headers)

    assert across_a_resume(flow, ONE, "--model", f"{provider}/claude-opus-5-6").result == "done"


def test_a_model_that_only_a_gateway_knows_is_asked_for_nothing_special(flow):
    flow.api.models.add("GLM-5")
    flow.api.reply = gateway(working(), x_api_key=KEY)

    assert across_a_resume(flow, ONE, "--model", "anthropic/GLM-5").result == "done"
    assert limits(served(flow)) == [32_000] * 4
    assert served(flow)[-1].body.keys() == {"model", "max_tokens", "stream", "system", "tools", "messages"}


@pytest.mark.slow(but=["[anthropic]"])
def test_a_refused_output_format_is_left_out(flow, on):
    def last(request):
        if "output_config" in request.body:
            return error(400, "structured_outputs is not allowed by your organization's policy")
        return text('{"n": 4}' if request.turn > 3 else "It is four.")

    flow.api.reply = working(last)

    out = across_a_resume(
        flow, f"return await agent('one', {{ schema: {json.dumps(STRICT)} }})", *on("claude-opus-4-7")
    )

    assert out.result == {"n": 4}
    assert [request.status for request in flow.api.requests[-2:]] == [400, 200]


def test_bedrock_serves_a_model_that_is_known_only_by_its_arn(flow):
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
    flow.api.models.add(arn)
    flow.api.reply = working()

    assert across_a_resume(flow, ONE, "--model", f"bedrock/{arn}").result == "done"


def test_a_bedrock_id_without_its_profile_rejects_by_name(flow):
    flow.api.models.add("anthropic.claude-opus-5-6")

    out = flow.run(f"{ONE}.catch(error => error.message)", "--model", "bedrock/anthropic.claude-opus-5-6")

    assert "unknown model" in out.result


@pytest.mark.parametrize(
    ("region", "model", "cost"),
    [
        ("us-west-2", "us.anthropic.claude-sonnet-5-6", 0.22),
        ("eu-central-1", "eu.anthropic.claude-sonnet-5-6", 0.22),
        ("ap-northeast-1", "global.anthropic.claude-sonnet-5-6", 0.2),
    ],
)
def test_a_bedrock_alias_is_its_regions_profile_at_that_profiles_price(
    flow, monkeypatch, region, model, cost
):
    monkeypatch.setenv("AWS_REGION", region)
    flow.api.models = {model}
    flow.api.reply = lambda request: text("ok", input_tokens=100_000, output_tokens=0)

    assert flow.run(ONE, "--model", "bedrock/Sonnet").result == "ok"
    call = flow.show()["calls"][0]
    assert (call["model"], call["cost"]) == (f"bedrock/{model}", pytest.approx(cost))


def test_a_bedrock_alias_takes_the_region_of_its_providers_table(flow):
    flow.config(f"""
        [providers.gov]
        type = "bedrock"
        region = "us-gov-west-1"
        base_url = "{flow.api.url}"
        api_key_env = "CLOUD_TOKEN"
    """)
    flow.api.models = {"us-gov.anthropic.claude-haiku-5-5"}

    assert flow.run(ONE, "--model", "gov/haiku").result == "ok"


def test_a_bedrock_alias_waits_for_a_region_and_takes_the_aws_profiles(flow, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    flow.api.models = {"eu.anthropic.claude-opus-5-6"}
    flow.api.reply = working()

    out = flow.run(ONE, "--model", "bedrock/opus")
    (flow.home / ".aws").mkdir()
    (flow.home / ".aws" / "config").write_text("[default]\nregion = eu-west-1\n")

    assert (out.code, "AWS_REGION" in out.stderr) == (4, True)
    assert flow.cli("resume", "last").code == 4
    assert flow.cli("resume", "last").result == "done"
