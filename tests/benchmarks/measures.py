"""Each measure gives rows of: what, the target, what was measured, and whether that meets it."""

import json
import statistics
import subprocess
from pathlib import Path

from tests.benchmarks.peer.table import cpu, one_agent

HERE = Path(__file__).parent
UNCAPPED = ("--max-agents", 100_000, "--max-cost", 100_000)
FAN_OUT = """
const schema = { type: 'object', required: ['real', 'reason'], properties: {
  real: { type: 'boolean' }, reason: { type: 'string' },
  lines: { type: 'array', items: { type: 'integer' } } } }
const pad = 'Grüße aus Köln, 東京 und 😀. '.repeat(Math.ceil((args.bytes ?? 0) / 36))
const all = await parallel(Array.from({ length: args.agents }, (_, n) => () =>
  agent(`Judge finding ${n}. ${pad}`, { schema, label: `judge:${n}` })))
return all.filter(Boolean).length
"""


def fan_out(rig, agents, concurrency=16, prompt_bytes=0, **server):
    args = json.dumps({"agents": agents, "bytes": prompt_bytes})
    run = rig.flowrun(rig.script(FAN_OUT), "--args", args, "--concurrency", concurrency, *UNCAPPED, **server)
    assert json.loads(run.stdout) == agents, "agents were lost"
    return run


def baseline(rig, like, agents, concurrency=16, **server):
    return rig.python(HERE / "baseline.py", like.server["sample"], agents, concurrency, **server)


def latency(rig):
    run = fan_out(rig, 2000, 256, latency=1)
    ours, theirs = (
        one.server["last"] - one.server["first"] for one in (run, baseline(rig, run, 2000, 256, latency=1))
    )
    yield (
        "2,000 agents, 1 s latency, 256 at once: first request to last reply",
        "at most 1.1 × a bare SDK loop",
        f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} ×",
        ours <= 1.1 * theirs,
    )


def scale(rig):
    small, large = fan_out(rig, 2000), fan_out(rig, 20_000)
    ratio = large.seconds / small.seconds
    yield (
        "20,000 agents against 2,000",
        "at most 11 × the time; under 300 MB in all",
        f"{large.seconds:.1f} s against {small.seconds:.1f} s: {ratio:.1f} ×; {large.megabytes:.0f} MB",
        ratio <= 11 and large.megabytes < 300,
    )


def resume(rig):
    live, again = fan_out(rig, 10_000), rig.flowrun("resume", "last")
    assert (again.stdout, again.server["requests"]) == (live.stdout, 0)
    yield (
        "Resuming a run of 10,000 finished calls",
        "at most 0.2 × the live run",
        f"{again.seconds:.1f} s against {live.seconds:.1f} s: {again.seconds / live.seconds:.2f} ×",
        again.seconds <= live.seconds / 5,
    )


def long_prompts(rig):
    rounds = [[fan_out(rig, n, prompt_bytes=50_000) for n in (2500, 5000, 10_000)] for _ in range(3)]
    runs = [min(size, key=lambda run: run.seconds) for size in zip(*rounds, strict=True)]
    growth = (runs[2].seconds - runs[1].seconds) / (runs[1].seconds - runs[0].seconds) / 2
    yield (
        "2,500, 5,000 and 10,000 agents with 50 kB prompts that are not ASCII",
        "linear time: under 1.3 ×",
        f"{', '.join(f'{run.seconds:.1f}' for run in runs)} s: {growth:.2f} ×; {runs[2].megabytes:.0f} MB",
        growth < 1.3,
    )


def commands(rig):
    def seconds(*args):
        return statistics.median(rig.python(*args).seconds for _ in range(5))

    script = rig.script("return await agent('x')")
    sdk = seconds("-c", "import anthropic")
    taken = {
        name: seconds("-m", "flowrun", *args)
        for name, args in {
            "a dry run": (script, "--dry-run"),
            "`--help`": ("--help",),
            "`runs`": ("runs",),
            "`show`": ("show", "last"),
            "`list`": ("list",),
            "`check`": ("check", script),
        }.items()
    }
    slowest = max(taken, key=taken.get)
    ours = taken[slowest]
    yield (
        "Start-up: the slowest of six commands",
        "at most 0.25 × `import anthropic`",
        f"{ours:.2f} s ({slowest}) against {sdk:.2f} s: {ours / sdk:.2f} ×",
        ours <= sdk / 4,
    )


def grep(rig):
    for number in range(50_000):
        path = rig.workspace / f"pkg{number % 500}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"def function_{number}():\n    return {number}\n" * 20)
    subprocess.run(["git", "init", "-q"], cwd=rig.workspace, env=rig.environment, check=True)
    script = rig.script("""
        await agent('The SDK is imported before the measuring starts.')
        phase('Grep')
        await parallel(Array.from({ length: 16 }, (_, n) => () =>
          agent('USE ' + JSON.stringify([1, 'Grep',
            { pattern: `function_${n}\\\\d*7\\\\(`, output_mode: 'content' }]))))""")
    # One run's figure is much a matter of luck.
    lags = [float(rig.python(HERE / "loop_lag.py", script).stdout) * 1000 for _ in range(10)]
    measured = f"{max(lags):.0f} ms in the worst of ten runs; median {statistics.median(lags):.0f} ms"
    yield (
        "Grep over 50,000 files by 16 agents: longest hold-up of the loop",
        "at most 50 ms",
        measured,
        max(lags) <= 50,
    )


def throttling(rig):
    rig.environment["FLOWRUN_STALL_SECONDS"] = "1"
    run = fan_out(rig, 842, fail=0.2, at_once=3)
    measured = (
        f"{json.loads(run.stdout)} finished, in {run.server['requests']:,} requests and {run.seconds:.0f} s"
    )
    yield (
        "842 agents; the server allows 3 at once and fails 20%",
        "none is lost",
        measured,
        json.loads(run.stdout) == 842,
    )


MAIN = (cpu, one_agent, commands, scale, resume, latency, throttling)
ON_REQUEST = (long_prompts, grep)
