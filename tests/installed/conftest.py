"""These tests run real coding agents, and so are collected only under bin/test-installed-agents."""

import os

import pytest

collect_ignore_glob = [] if "INSTALLED_AGENTS" in os.environ else ["test_*.py"]

MODELS = {"native": "sonnet", "claude-code": "claude-code/sonnet", "codex": "codex/gpt-5.5"}


@pytest.fixture
def through(flow, monkeypatch):
    """Sends every agent of the test's runs one way. Both programs are signed in to the double."""
    from tests.installed.programs import UniformApi

    def choose(way):
        flow.way = way
        monkeypatch.setenv("FLOWRUN_MODEL", f"all={MODELS[way]}")
        return flow

    with UniformApi() as flow.api:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", flow.api.url)
        (flow.home / ".codex").mkdir()
        (flow.home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "dummy-codex-login"}')
        (flow.home / ".codex/config.toml").write_text(f'openai_base_url = "{flow.api.url}/v1"\n')
        yield choose


@pytest.fixture(params=MODELS)
def any_way(request, through):
    return through(request.param)


@pytest.fixture(params=["claude-code", "codex"])
def program(request, through):
    return through(request.param)
