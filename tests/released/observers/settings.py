"""Each setting, by what it does to a run, from each place that can give it."""

import asyncio
import json
import os
from unittest import mock

import flowrun
from tests.doubles.messages_api import error, in_turn, text
from tests.released.frozen import SCRIPTS

_SCRIPT = SCRIPTS / "settings.js"
_MODEL = "claude-haiku-4-5"
_TOGETHER = {
    "model": _MODEL,
    "concurrency": 1,
    "token_budget": 5000,
    "allow": ["web=a.example"],
    "deny": ["web=b.example"],
    "read_only": True,
    "no_project": True,
}
"""These show side by side in one run. Each of the others decides how a run goes."""
_ALONE = {"max_cost": 0, "max_agents": 0, "dry_run": True}
_OTHERS = {
    "via": "api",
    "wait_for_quota": True,
    "require_shell": False,
    "command_memory_mb": 4000,
    "command_processes": 100,
}
"""These show only with a program, a failure or a long wait. That they are read is all that is observed."""


def config_keys(flow):
    def give(values, script):
        flow.config(_toml(values))
        return flow.cli("run", script).code

    return _effects(flow, give) | _time_limits(flow, give)


def variables(flow):
    def give(values, script):
        named = {f"FLOWRUN_{key.upper()}": _word(value) for key, value in values.items()}
        with mock.patch.dict(os.environ, named):
            return flow.cli("run", script).code

    return _effects(flow, give) | _time_limits(flow, give)


def flags(flow):
    def give(values, script):
        words = [f"--{key.replace('_', '-')}={_word(value)}" for key, value in values.items()]
        return flow.cli("run", script, *(word.removesuffix("=true") for word in words)).code

    return _effects(flow, give)


def python_options(flow):
    return _effects(flow, lambda values, script: flowrun.run_workflow(script, **values).exit_code)


def other_keys(flow):
    script = flow.script("return 1")

    def under(key, value):
        with mock.patch.dict(os.environ, {f"FLOWRUN_{key.upper()}": _word(value)}):
            return flow.cli("run", script).code

    found = {f"FLOWRUN_{key.upper()}=nonsense": under(key, "nonsense") for key in _OTHERS}
    # No server is named beside the store, so nothing is reached.
    flow.config(_toml(_OTHERS | {"temporal": "", "store": str(flow.home)}))
    return found | {f"in config.toml: {', '.join(_OTHERS)}, temporal, store": flow.cli("run", script).code}


def project_keys(flow):
    def effect(values):
        flow.write("flowrun.toml", _toml(values))
        return _effect(flow, lambda _, script: flow.cli("run", script, "--deny=web,write").code, {})

    lowered = {"model": "small", "aliases": {"small": _MODEL}, "concurrency": 1, "token_budget": 5000}
    return {
        ", ".join(lowered): effect(lowered),
        **{key: effect({key: 0}) for key in ("max_cost", "max_agents")},
    }


def _effects(flow, give):
    return {", ".join(_TOGETHER): _effect(flow, give, _TOGETHER)} | {
        key: _effect(flow, give, {key: value, "deny": ["web", "write"]}) for key, value in _ALONE.items()
    }


def _effect(flow, give, values):
    flow.write("CLAUDE.md", "PROJECT-RULES")
    flow.api.requests.clear()
    flow.api.peak, flow.api.latency = 0, 0.03
    code, run = give(values, _SCRIPT), flow.show()
    effect = {"exit": code, "simulated": run["simulated"], "requests": len(flow.api.requests)}
    for request in flow.api.requests[:1]:
        effect |= {"model": request.model, "at once": flow.api.peak, "result": run["result"]}
        effect["reads the project"] = "PROJECT-RULES" in request.system
    return effect


def _time_limits(flow, give):
    """Left at its default, each limit lets its run end well, or much later."""
    once = flow.script("return await agent('hello')")
    overloaded = error(529, headers={"retry-after-ms": "10"}, delay=0.1)
    flow.api.reply = in_turn(*[overloaded] * 4, text("ok"))
    found = {"outage_seconds": {"exit": give({"outage_seconds": 0.05}, once)}}
    flow.api.reply = lambda request: text("ok", delay=5)
    found["stall_seconds"] = {"exit": give({"stall_seconds": 0.05, "outage_seconds": 0.01}, once)}
    found["spin_seconds"] = {"exit": give({"spin_seconds": 0.1}, flow.script("for (;;);"))}
    found["spin_seconds"]["stops early"] = flow.show()["seconds"] < 25
    return found


def config_tables(flow):
    provider = {"type": "anthropic", "base_url": flow.api.url, "api_key_env": "OWN_KEY", "max_tokens": 777}
    price = {"input": 1, "output": 2, "cache_read": 3, "cache_write": 4}
    tables = {
        "aliases": {"cheap": "own/claude-haiku-4-5"},
        "providers": {"own": provider, "cloud": {"type": "vertex", "region": "global", "project": "one"}},
        "prices": {"own/claude-haiku-4-5": price},
    }
    flow.config(_toml(tables))
    cached = {"cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 1000}
    flow.api.reply = lambda request: text("ok", input_tokens=10**6, output_tokens=10**5, usage=cached)
    with mock.patch.dict(os.environ, OWN_KEY="dummy-own-key"):
        out = flow.run("return await agent('hello', { model: 'cheap' })")
    sent = [
        {"model": one.model, "key": one.key, "max_tokens": one.body["max_tokens"]}
        for one in flow.api.requests
    ]
    return {"exit": out.code, "requests": sent, "cost": round(flow.show()["cost"], 6)}


def defaults(flow):
    class Counting:
        active = peak = count = 0
        filled = False

        async def complete(self, request, progress):
            self.count, self.active = self.count + 1, self.active + 1
            self.peak = max(self.peak, self.active)
            # The first ones wait until no more arrive, so that every slot fills.
            seen = None
            while not self.filled and seen != self.count:
                seen = self.count
                await asyncio.sleep(0.5)
            self.filled = True
            self.active -= 1
            return flowrun.Reply(content=[{"type": "text", "text": "ok"}])

    model = Counting()
    many = flow.script("await parallel(Array.from({ length: 1100 }, (_, n) => () => agent(`task ${n}`)))")
    flowrun.run_workflow(many, models={"all": model})

    total = flow.run("await agent('a'); await agent('b', { model: 'sonnet' }); return budget.total").result
    is_sonnet = len({request.model for request in flow.api.requests}) == 1

    flow.config(_toml({"prices": {"claude-haiku-4-5": {"input": 0, "output": 1000}}}))
    spent = iter([49_990, 10, 10])
    flow.api.reply = lambda request: text("ok", output_tokens=next(spent))
    flow.run("for (const task of 'abc') await agent(task, { model: 'claude-haiku-4-5' })")
    return {
        "model is sonnet": is_sonnet,
        "concurrency": model.peak,
        "max_agents": model.count,
        "max_cost": round(flow.show()["cost"], 2),
        "token_budget": total,
    }


def machine_variables(flow):
    def under(name, value, *args):
        with mock.patch.dict(os.environ, {name: str(value)}):
            return flow.cli(*args)

    under("FLOWRUN_HOME", flow.home / "records", "run", flow.script("return 1"))
    with mock.patch.dict(os.environ, COMP_WORDS="flowrun resu", COMP_CWORD="1"):
        completed = under("_FLOWRUN_COMPLETE", "bash_complete").stdout
    with mock.patch.dict(os.environ, FLOWRUN_SANDBOX="nonsense"):
        doctor = under("FLOWRUN_CHROMIUM", "/no/such/browser", "doctor")
    return {
        "FLOWRUN_HOME": {"records in runs/": len(list(flow.home.glob("records/runs/*.sqlite")))},
        "FLOWRUN_SANDBOX": {"doctor's exit with no such sandbox": doctor.code},
        "FLOWRUN_CHROMIUM": {"doctor names it": "/no/such/browser" in doctor.stdout},
        "_FLOWRUN_COMPLETE": {"completes a command": "resume" in completed},
    }


def _word(value):
    return ",".join(value) if isinstance(value, list) else json.dumps(value).strip('"')


def _toml(values, above=""):
    lines = (
        _toml(value, f'{above}"{key}".')
        if isinstance(value, dict)
        else f'{above}"{key}" = {json.dumps(value)}\n'
        for key, value in values.items()
    )
    return "".join(lines)
