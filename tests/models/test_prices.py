"""Prices from the catalogue of genai-prices."""

import genai_prices
import pytest

from flowrun.core.messages import Usage
from flowrun.core.prices import ALIASES, Price, cost_of
from tests.doubles.messages_api import text

THOUSANDS = Usage(input_tokens=1000, output_tokens=1000)
LOCAL = {"base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize("model", ALIASES.values())
@pytest.mark.parametrize(
    ("prefix", "seller"), [("", "anthropic"), ("vertex/", "google"), ("foundry/", "azure")]
)
@pytest.mark.parametrize("fresh", [1000, 50_000, 50_001, 500_000])
def test_the_usual_models_cost_what_the_catalogue_says(model, prefix, seller, fresh):
    rest = {"output_tokens": 700, "cache_read_tokens": 30_000, "cache_write_tokens": 20_000}
    theirs = genai_prices.Usage(input_tokens=fresh + 50_000, **rest)
    listed = genai_prices.calc_price(theirs, model, provider_id=seller).total_price

    assert cost_of(prefix + model, Usage(input_tokens=fresh, **rest), {}) == pytest.approx(float(listed))


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("claude-opus-4-8", THOUSANDS, 0.03),
        ("claude-opus-4-8", Usage(cache_read_tokens=1000, cache_write_tokens=1000, web_searches=1), 0.01675),
        ("claude-code/Sonnet[1m]", THOUSANDS, 0.012),
        ("claude-code/best", THOUSANDS, 0.024),
        ("claude-code/claude-opus-4-8", THOUSANDS, 0.03),
        ("codex/gpt-5.5", THOUSANDS, 0.035),
        ("openai/gpt-5.5", Usage(input_tokens=1000, cache_read_tokens=100_000), 0.055),
        ("openai/gpt-5.5", Usage(input_tokens=1_000_000), 10),
        ("bedrock/global.anthropic.claude-sonnet-5-6", THOUSANDS, 0.012),
        ("bedrock/eu.anthropic.claude-sonnet-5-6", THOUSANDS, 0.0132),
        ("ollama/gpt-oss:120b", THOUSANDS, 0),
        ("ollama/gpt-oss:120b-cloud", THOUSANDS, None),
        ("anthropic/gpt-5.5", THOUSANDS, None),
    ],
)
def test_a_model_costs_its_providers_list_price(model, usage, dollars):
    assert cost_of(model, usage, {}) == (pytest.approx(dollars) if dollars else dollars)


@pytest.mark.parametrize(
    ("model", "table", "priced"),
    [
        ("work/gpt-5.5", {"base_url": "https://api.openai.com/v1"}, True),
        ("any/deepseek-chat", {"base_url": "https://api.deepseek.com/anthropic", "type": "anthropic"}, True),
        ("gemini/gemini-2.5-pro", LOCAL, True),
        ("local/gpt-5.5", LOCAL, False),
        ("local/claude-sonnet-5-6", LOCAL, False),
        ("my-openai/gpt-5.5", LOCAL, False),
        ("codex/gpt-5.5", LOCAL, False),
    ],
)
def test_a_provider_is_known_by_its_address_or_its_exact_name(model, table, priced):
    assert (cost_of(model, THOUSANDS, {}, {model.partition("/")[0]: table}) is not None) == priced


def test_the_users_price_wins_over_the_catalogue():
    assert cost_of("openai/gpt-5.5", THOUSANDS, {"gpt-5.5": Price(input=1, output=1)}) == 0.002


def test_a_cap_holds_for_a_model_that_only_the_catalogue_knows(flow):
    flow.api.models.add("claude-opus-4-8")
    flow.api.reply = lambda request: text("x", input_tokens=200_000, output_tokens=0)
    out = flow.run("for (;;) await agent('x')", "--model", "claude-opus-4-8", "--max-cost", "1.5")

    assert (out.code, flow.api.count, flow.show()["cost"]) == (4, 2, pytest.approx(2))


def test_a_dry_run_estimates_by_the_catalogue(flow):
    flow.config('[providers.work]\nbase_url = "https://api.openai.com/v1"')
    out = flow.run("return await agent('x')", "--model", "work/gpt-5.5", "--dry-run")

    assert "Rough cost of a real run: $" in out.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("model", "loaded"), [("sonnet", False), ("claude-opus-4-8", True)])
def test_the_catalogue_is_loaded_only_by_a_run_that_needs_it(flow, monkeypatch, model, loaded):
    flow.api.models.add(model)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run = flow.spawn("run", flow.script("return await agent('x')"), "--model", model)

    assert ("genai_prices" in run.communicate()[1], run.returncode) == (loaded, 0)
