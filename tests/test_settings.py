import pytest

ONE = "return await agent('x')"
NEEDS = "return await flow.need('write')"


def model_used(flow, *flags, script=ONE):
    out = flow.run(script, *flags)
    assert out.code == 0, out.stderr
    return flow.api.requests[-1].model.split("-")[1]


def test_flags_beat_variables_which_beat_the_config(flow, monkeypatch):
    assert model_used(flow) == "sonnet"
    flow.config('model = "haiku"')
    assert model_used(flow) == "haiku"
    monkeypatch.setenv("FLOWRUN_MODEL", "opus")
    assert model_used(flow) == "opus"
    assert model_used(flow, "--model", "fable") == "fable"


def test_model_remaps_one_name_or_all(flow):
    opus = "return await agent('x', { model: 'opus' })"
    assert model_used(flow, "--model", "haiku", script=opus) == "opus"
    assert model_used(flow, "--model", "Opus=haiku", script=opus) == "haiku"
    assert model_used(flow, "--model", "all=fable", script=opus) == "fable"


def test_a_stronger_source_lifts_a_weaker_ones_denial(flow):
    flow.config("read-only = true")
    assert flow.run(NEEDS).result is False
    assert flow.run(NEEDS, "--allow", "write").result is True
    assert flow.run("return await flow.need('network')", "--allow", "write").result is False
    assert flow.run(NEEDS, "--allow", "write", "--read-only").result is False


def test_a_project_can_name_models_and_lower_limits(flow):
    flow.write("flowrun.toml", "\ufeffmax_agents = 1\r\n[aliases]\r\ncheap = 'haiku'\r\n")
    two = "await agent('a', { model: 'cheap' }); await agent('b')"
    assert (flow.run(two).code, flow.api.requests[0].model) == (4, "claude-haiku-5-5")
    assert flow.run(two, "--max-agents", "2").code == 0
    assert flow.run("await agent('a'); await agent('b')", "--no-project").code == 0


def test_a_project_cannot_grant_raise_a_cap_or_name_an_endpoint(flow, site):
    flow.config("max_agents = 1")
    flow.write(
        "flowrun.toml",
        f"allow = ['write']\nno_sandbox = true\nmax_agents = 99\n"
        f"[providers.anthropic]\nbase_url = '{site({})}'\n",
    )
    assert flow.run(NEEDS).code == 4
    out = flow.run("await agent('a'); await agent('b')")
    assert (out.code, len(flow.api.requests)) == (4, 1)
    assert "ignored allow, no_sandbox, providers, max_agents" in out.stderr


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("max_cots = 5", [], 'Did you mean "max_cost"'),
        ("model = ''", [], "model"),
        ("max_cost = ", [], "not valid TOML"),
        ("concurrency = 'many'", [], "concurrency"),
        ("no_sandbox = true", [], "--no-sandbox"),
        ("", ["--concurrency", "0"], "--concurrency"),
        ("", ["--max-cost", "nan"], "--max-cost"),
        ("", ["--allow", "wirte"], 'Did you mean "write"'),
        ("", ["--model", "sonet"], "sonet"),
        ("", ["--model", "opus=hiaku"], "hiaku"),
    ],
)
def test_a_bad_setting_is_a_usage_error_and_leaves_no_run(flow, config, flags, message):
    flow.config(config)
    out = flow.run(ONE, *flags)
    assert (out.code, flow.cli("runs", "--json").result) == (2, [])
    assert message in out.stderr
