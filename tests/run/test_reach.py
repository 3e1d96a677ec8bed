"""A model that cannot be reached is reported before anything is spent."""

import pytest

LOCAL = ("--model", "local/local-model")
EARLY = "const first = await agent('early')\n"


@pytest.fixture(autouse=True)
def keyless(flow, monkeypatch, tmp_path):
    """Only a local model can be reached. Gives the one folder on PATH."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    flow.config(f'require_shell = false\n[providers.local]\nbase_url = "{flow.api.url}/v1"')
    flow.write(".claude/agents/judge.md", "---\nmodel: opus\n---\nJudge.")
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        ("return await agent('late', { model: 'opus' })", "ANTHROPIC_API_KEY"),
        ("const BIG = { model: 'opus' }\nconst x = await agent('late', { ...BIG })", "ANTHROPIC_API_KEY"),
        ("return { late: await agent('late', { agentType: 'judge' }) }", "ANTHROPIC_API_KEY"),
        ("return agent('late', { model: 'openai/gpt-5' })", "OPENAI_API_KEY"),
        ("await agent('late', { model: 'gemini' })", 'unknown model "gemini"'),
        ("await agent('late', { model: 'codex/gpt-5.5' })", "not on PATH"),
    ],
)
def test_a_call_that_is_sure_to_come_stops_the_run_before_it_spends(flow, late, cause):
    out = flow.run(EARLY + late, *LOCAL)

    assert (out.code, flow.api.count) == (4, 0)
    assert cause in out.stderr
    assert "--model all=local/local-model" in out.stderr
    assert flow.resume("--model", "all=local/local-model")[1] == ["early", "late"]


def test_no_sibling_spends_while_the_first_agent_finds_that_it_has_no_key(flow):
    out = flow.run("await parallel([() => agent('a', { model: 'opus' }), () => agent('b')])", *LOCAL)

    assert (out.code, flow.api.count) == (4, 0)


def test_the_runs_own_model_is_checked_too(flow):
    out = flow.run("await agent('early', { model: 'local/local-model' })\nawait agent('late')")

    assert (out.code, flow.api.count) == (4, 0)


@pytest.mark.parametrize(
    "late",
    [
        "if (!first) await agent('late', { model: 'opus' })",
        "if (first) return 1\nawait agent('late', { model: 'opus' })",
        "first || await agent('late', { agentType: 'judge' })",
        "await pipeline([], () => agent('late', { model: 'opus' }))",
        "await agent('late', { model: first ? 'inherit' : 'opus' })",
        "await agent('late', { model: 'gemini' }).catch(() => null)",
        "try { await agent('late', { model: 'gemini' }) } catch {}",
        "const ask = options => first || agent('late', options)\nask({ model: 'opus' })",
        "if (!first) await agent('late', { model: args.judge })",
        "import { late } from './lib.js'",
    ],
)
def test_a_call_that_may_never_come_draws_a_warning(flow, late):
    flow.script("export const late = () => agent('late', { model: 'opus' })", "lib.js")
    out = flow.run(f"{EARLY}{late}\nreturn 1", *LOCAL, "--args", '{"judge": "opus"}')

    assert (out.result, "--model all=local/local-model" in out.stderr) == (1, True)


def test_the_warning_is_recorded_before_the_first_request(flow):
    out = flow.run(EARLY + "if (first) await agent('late', { model: 'opus' })", *LOCAL, "--events", "jsonl")

    assert out.stderr.index("cannot be reached") < out.stderr.index('"call_started"')


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("return { model: 'opus' }", ()),
        (EARLY + "return { model: 'Beetle' }", LOCAL),
        ("import { panel } from 'flowrun'\n" + EARLY, LOCAL),
        (EARLY + "await agent('late', { agentType: 'judge', model: 'inherit' })", LOCAL),
        (EARLY + "await agent('late', { model: args.judge ?? 'opus' })", (*LOCAL, "-a", "judge=inherit")),
        (EARLY + "await agent('late', { model: 'opus' })", (*LOCAL, "--dry-run")),
        (EARLY + "await agent('late', { model: 'codex/gpt-5.5' })", (*LOCAL, "--dry-run")),
        (EARLY + "await agent('late', { model: 'gemini' })", ("--model", "all=local/local-model")),
    ],
)
def test_a_run_that_needs_no_such_model_hears_nothing_of_it(flow, script, flags):
    out = flow.run(script, *flags)

    assert (out.code, "cannot be reached" in out.stderr) == (0, False), out.stderr


def test_a_resume_needs_no_key_for_what_is_done(flow, monkeypatch):
    with monkeypatch.context() as keyed:
        keyed.setenv("ANTHROPIC_API_KEY", "dummy-key")
        keyed.setenv("ANTHROPIC_BASE_URL", flow.api.url)
        flow.run("await agent('one', { model: 'opus' })\nawait agent('two')", *LOCAL, "--max-agents", "1")

    out, prompts = flow.resume("--max-agents", "2")

    assert (out.code, prompts) == (0, ["two"])


WAYS = {"claude": "--via claude-code", "codex": "all=codex/MODEL", "ollama": "all=ollama/MODEL"}


@pytest.mark.parametrize("program", WAYS)
@pytest.mark.parametrize("command", ["run", "doctor"])
def test_with_no_key_an_installed_program_is_named_and_not_run(flow, keyless, program, command):
    (keyless / program).write_text(f"#!/bin/sh\n: >{keyless}/ran\n")
    (keyless / program).chmod(0o755)

    said = flow.run(EARLY).stderr if command == "run" else flow.cli("doctor").stdout

    assert [one for one, way in WAYS.items() if way in said] == [program]
    assert "--dry-run" in said
    assert not (keyless / "ran").exists()


def test_with_no_key_the_providers_that_are_set_up_are_named(flow, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("OLLAMA_HOST", flow.api.url)

    said = flow.run(EARLY).stderr

    named = [name for name in ("openai", "ollama", "local", "bedrock") if f"all={name}/MODEL" in said]
    assert named == ["openai", "ollama", "local"]


def test_a_model_that_is_an_arguments_default_draws_a_warning(flow):
    meta = "{ name: 'w', args: { type: 'object', properties: { judge: { default: 'opus' } } } }"
    script = f"export const meta = {meta}\n{EARLY}if (!first) await agent('late', {{ model: args.judge }})"

    assert 'needs the model "opus"' in flow.run(script, *LOCAL).stderr


def test_via_needs_its_program_and_no_key(flow, keyless):
    script = EARLY + "if (!first) await agent('late', { model: 'opus' })"
    without = flow.run(script, *LOCAL, "--via", "claude-code")
    (keyless / "claude").touch(mode=0o755)
    installed = flow.run(script, *LOCAL, "--via", "claude-code")

    assert '"claude" is not on PATH' in without.stderr
    assert (installed.code, "cannot be reached" in installed.stderr) == (0, False)
