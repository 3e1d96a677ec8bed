import pytest

from flowrun.core.errors import CallRejected
from flowrun.core.messages import Usage
from flowrun.core.prices import Price, cost_of
from flowrun.models.names import Names

HAIKU, SONNET, OPUS = "claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6"


@pytest.mark.parametrize(
    ("name", "aliases", "resolved"),
    [
        (None, {}, HAIKU),
        ("Inherit", {}, HAIKU),
        (" OPUS ", {}, OPUS),
        ("sonnet[1m]", {}, SONNET),
        ("claude-opus-4-8[1M]", {}, "claude-opus-4-8"),
        ("anthropic/opus", {}, OPUS),
        ("vertex/sonnet", {}, f"vertex/{SONNET}"),
        ("ollama/Qwen/Qwen3:8b", {}, "ollama/Qwen/Qwen3:8b"),
        ("opus[1m]", {"opus": "haiku"}, HAIKU),
        ("opus", {"opus": "inherit"}, HAIKU),
        ("opus", {"opus": "sonnet", "sonnet": "ollama/big"}, "ollama/big"),
        ("opus", {"opus": "sonnet", "sonnet": "opus"}, SONNET),
        ("sonnet", {"opus": "sonnet", "sonnet": "opus"}, OPUS),
        ("gemini", {"all": "small", "small": "ollama/tiny"}, "ollama/tiny"),
        ("opus", {"all": "haiku", "opus": "ollama/big"}, HAIKU),
        (None, {"all": "opus"}, OPUS),
    ],
)
def test_a_name_resolves_to_one_id(name, aliases, resolved):
    assert Names("haiku", aliases, ["ollama"], []).resolve(name) == resolved


@pytest.mark.parametrize(
    ("name", "said"),
    [("sonet", 'Did you mean "sonnet"'), ("olama/x", 'Did you mean "ollama"'), ("ollama/", "PROVIDER/MODEL")],
)
def test_an_unknown_name_is_rejected_with_a_hint(name, said):
    with pytest.raises(CallRejected, match=f'unknown model "{name}".*{said}'):
        Names("haiku", {}, ["ollama"], []).resolve(name)


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_an_unknown_model_is_never_replaced_by_another(flow, monkeypatch, flags):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    out = flow.run("return await agent('one', { model: 'gemini' })", *flags)

    assert (out.code, flow.api.count) == (1, 0)
    assert 'unknown model "gemini"' in out.stderr


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        (SONNET, Usage(input_tokens=1000, output_tokens=100), 0.003),
        (OPUS, Usage(cache_read_tokens=1_000_000, cache_write_tokens=1_000_000), 5.2),
        (SONNET, Usage(web_searches=2), 0.02),
        (HAIKU, Usage(input_tokens=100_000), 0.01),
        (HAIKU, Usage(input_tokens=100_000, cache_read_tokens=100_000, output_tokens=1000), 0.0575),
        (f"bedrock/us.anthropic.{SONNET}-v1:0", Usage(input_tokens=1000), 0.0022),
        ("claude-sonnet-5-60", Usage(input_tokens=1000), None),
        ("vllm/other", Usage(), None),
        ("ollama/free", Usage(input_tokens=1000), 0),
        ("claude-fable-5-2", Usage(cache_read_tokens=1_000_000, cache_write_tokens=1_000_000), 2.25),
    ],
)
def test_a_request_costs_its_price_and_an_unknown_price_is_not_zero(model, usage, dollars):
    prices = {"ollama/free": Price(input=0, output=0), "fable": Price(input=1, output=1)}

    assert cost_of(model, usage, prices) == (dollars if dollars is None else pytest.approx(dollars))
