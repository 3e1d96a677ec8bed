"""Names that lead to an installed program or to a gateway."""

import pytest

from flowrun.models.names import Names
from tests.doubles.messages_api import text


@pytest.mark.parametrize(
    ("name", "resolved", "program"),
    [
        ("claude-code/sonnet", "claude-code/sonnet", "claude-code"),
        ("Claude-Code/Opus[1m]", "claude-code/Opus[1m]", "claude-code"),
        ("CODEX/gpt-5.5", "codex/gpt-5.5", "codex"),
        ("opus", "claude-opus-5-6", None),
        ("openai/codex/x", "openai/codex/x", None),
    ],
)
def test_a_program_gets_its_model_as_it_was_given(name, resolved, program):
    names = Names("haiku", {}, [], [])

    assert (names.resolve(name), names.program(resolved)) == (resolved, program)


@pytest.mark.parametrize(
    ("providers", "own"), [(["codex"], []), (["Codex"], []), ([], ["codex/x"]), ([], ["all"])]
)
def test_the_users_own_provider_or_model_wins_over_a_program(providers, own):
    names = Names("haiku", {}, providers, own)

    assert names.program(names.resolve("codex/x")) is None


def sent(flow, name, *flags):
    """The id that the server gets for an agent that names this model."""
    out = flow.run(f"return await agent('x', {{ model: {name!r} }})", *flags)
    assert out.code == 0, out.stderr
    return flow.api.requests[-1].model


@pytest.mark.parametrize("name", ["GLM-5", "moonshot/kimi-k3", "qwen3:8b", "sonnet-4.5"])
def test_a_gateway_gets_an_unknown_name_as_it_is(flow, name):
    flow.api.models.add(name)

    assert sent(flow, name) == name


def test_a_base_url_in_the_config_is_a_gateway_too(flow, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    flow.config(f'[providers.anthropic]\nbase_url = "{flow.api.url}"')
    flow.api.models.add("glm-5")

    assert sent(flow, "inherit", "--model", "glm-5") == "glm-5"


def test_anthropics_own_address_is_no_gateway(flow, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://api.anthropic.com/")

    assert flow.run("return 1", "--model", "glm-5", "--dry-run").code == 2


def test_a_slip_that_the_gateway_refuses_comes_with_a_hint(flow):
    out = flow.run("return await agent('x', { model: 'sonet' })")

    assert (out.code, flow.api.count) == (1, 1)
    assert 'Did you mean "sonnet"' in out.stderr


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("Opus", "OPUS"),
        ("haiku", "HAIKU"),
        ("inherit", "SONNET"),
        ("opusplan", "SONNET"),
        ("best", "OPUS"),
        ("anthropic/fable", "FABLE"),
    ],
)
@pytest.mark.parametrize("chosen", ["anthropic/claude-4.5", "openai/gpt-5"])
def test_a_variable_sets_what_an_alias_stands_for(flow, monkeypatch, name, variable, chosen):
    monkeypatch.setenv(f"ANTHROPIC_DEFAULT_{variable}_MODEL", f"{chosen}[1m]")
    flow.api.models.add(chosen)

    assert sent(flow, name) == chosen


def test_the_users_alias_wins_over_a_variable(flow, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", "glm-5")

    assert sent(flow, "opusplan", "--model", "sonnet=haiku") == "claude-haiku-5-5"


def test_a_variable_for_a_cloud_is_used_only_on_that_cloud(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("ANTHROPIC_DEFAULT_OPUS_MODEL", "eu.anthropic.claude-opus-4-8")
    names = Names("haiku", {}, [], [])

    assert names.resolve("opus") == "claude-opus-5-6"
    assert names.resolve("bedrock/opus") == "bedrock/eu.anthropic.claude-opus-4-8"


def test_a_resume_keeps_the_model_though_the_variable_has_changed(flow, monkeypatch):
    flow.api.models.add("glm-5")
    flow.api.reply = lambda request: text(request.model)
    monkeypatch.setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", "glm-5")
    assert flow.run("return [await agent('one'), await agent('two')]", "--max-agents", "1").code == 4

    monkeypatch.delenv("ANTHROPIC_DEFAULT_SONNET_MODEL")
    out, prompts = flow.resume("--max-agents", "2")

    assert (out.result, prompts) == (["glm-5", "glm-5"], ["two"])
