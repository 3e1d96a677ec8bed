"""Ollama with no configuration. OLLAMA_HOST always names a port of the test's own."""

import socket

import pytest

from flowrun.definitions.providers import ollama_url
from tests.doubles.messages_api import hang_up, in_turn, text

TWO = "return await parallel(['a', 'b'].map(name => () => agent(name)))"


@pytest.fixture
def run(flow, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", flow.api.url.removeprefix("http://"))
    return lambda source=TWO, model="qwen3:8b": flow.run(source, "--model", f"all=ollama/{model}")


@pytest.fixture
def closed_port():
    """It is bound, so that nobody else has it, and does not listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_it_needs_no_table_and_gets_nothing_of_openais(flow, run, monkeypatch, closed_port):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "dummy-openai")
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://{closed_port}")

    assert run().result == ["ok", "ok"]
    assert "dummy" not in str(flow.api.requests[0].headers)


def test_a_table_wins_over_the_variable(flow, run, monkeypatch, closed_port):
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    flow.config(f'[providers.ollama]\nbase_url = "{flow.api.url}/v1"')

    assert run().result == ["ok", "ok"]


@pytest.mark.parametrize(
    ("model", "loaded", "said"),
    [
        ("qwen3:8b", {"other:1b": 131072, "qwen3:8b": 4096}, "has a context of 4,096 tokens"),
        ("qwen3:8b", {}, "may have Ollama's default context"),
        ("local-model", {"local-model:latest": 131072}, None),
    ],
)
def test_a_small_context_gets_one_warning(flow, run, model, loaded, said):
    flow.api.loaded = loaded

    out = run(model=model)

    assert out.stderr.count("OLLAMA_CONTEXT_LENGTH") == bool(said)
    assert said is None or said in str(flow.show()["log"])


def test_a_server_that_is_not_running_suspends_the_run_with_no_retry(flow, run, monkeypatch, closed_port):
    monkeypatch.setenv("OLLAMA_HOST", closed_port)

    out = run()

    assert (out.code, closed_port in out.stderr, "ollama serve" in out.stderr) == (4, True, True)
    monkeypatch.setenv("OLLAMA_HOST", flow.api.url)
    assert flow.cli("resume", "last").result == ["ok", "ok"]


def test_a_running_server_that_hangs_up_is_tried_again(flow, run):
    flow.api.reply = in_turn(hang_up(), text("ok"))

    assert run().result == ["ok", "ok"]


def test_a_model_that_is_not_there_is_to_be_pulled(run):
    assert "ollama pull" in run("return await agent('a').catch(error => error.message)", "none:1b").result


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":1234", "http://127.0.0.1:1234"),
        (' "box.example:1234" ', "http://box.example:1234"),
        ("::", "http://[::1]:11434"),
        ("[::1]:1234", "http://[::1]:1234"),
        ("http://box.example/", "http://box.example:80"),
        ("HTTPS://box.example/ollama", "https://box.example:443/ollama"),
        ("box.example:1234/v1/", "http://box.example:1234"),
        ("ollama.com", "https://ollama.com:443"),
    ],
)
def test_the_variable_is_read_as_ollama_reads_it(monkeypatch, given, address):
    monkeypatch.setenv("OLLAMA_HOST", given)

    assert ollama_url() == f"{address}/v1"


@pytest.mark.parametrize("given", ["{}9999", "ftp://{}", "http://me:secret@{}", "{} x"])
def test_a_variable_that_is_no_address_is_named(flow, run, monkeypatch, closed_port, given):
    monkeypatch.setenv("OLLAMA_HOST", given.format(closed_port))

    out = run()

    assert (out.code, "OLLAMA_HOST is not an address" in out.stderr, "secret" in out.stderr) == (
        4,
        True,
        False,
    )
