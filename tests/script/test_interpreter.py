"""The interpreter process: what it can reach, when it ends, and how it takes large runs."""

import asyncio
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import pytest

from flowrun.core.errors import ScriptError
from flowrun.script.args import ABSENT
from flowrun.script.interpreter import Interpreter
from flowrun.script.loader import load
from flowrun.script.messages import Requested, Returned, Settlement, Tick
from tests.harness import descendants, is_alive, wait_for

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def drive(path, answer, *, spin_seconds=120):
    """Answers every request in the next tick."""

    async def run():
        interpreter = await Interpreter.start(spin_seconds=spin_seconds)
        try:
            messages = interpreter.begin(load(path), ABSENT, seed=1, budget=None, tick=Tick(0, 0))
            while True:
                settled = []
                async for message in messages:
                    if isinstance(message, Returned):
                        return message.value
                    if isinstance(message, Requested):
                        settled.append(Settlement(message.id, answer(message)))
                assert settled
                messages = interpreter.advance(Tick(0, 0, settled))
        finally:
            await interpreter.close()

    return asyncio.run(run())


def test_a_script_reaches_no_file_and_no_part_of_the_host(flow):
    secret = flow.script("export default 'secret'", "secret.js")
    out = flow.run(
        """
        const ways = [
          (name) => import(name),
          (name) => eval('import(name)'),
          (name) => Function('name', 'return import(name)')(name),
        ]
        const names = [args, './secret.js', 'fs', 'flowrun:host.js', './host.js', 'workflow']
        const tries = await Promise.allSettled(ways.flatMap((way) => names.map(way)))
        await agent('a tick later')
        const globals = ['call_python', 'dukpy', 'process', 'require', 'connect', 'std', 'os']
        Error.prepareStackTrace = (_, frames) => frames
        return [
          tries.map((one) => one.status),
          globals.map((name) => Function(`return typeof ${name}`)()),
          typeof new Error().stack,
        ]""",
        secret,
    )
    assert out.result == [["rejected"] * 18, ["undefined"] * 7, "string"]


def spin_in_a_process(flow):
    process = flow.spawn("run", flow.script("log('spinning'); for (;;) {}"), start_new_session=True)
    assert any("spinning" in line for line in process.stderr)
    _, worker = descendants(process.pid)
    return process, worker


@on_linux
def test_the_worker_has_no_environment_and_dies_with_its_parent_while_spinning(flow):
    process, worker = spin_in_a_process(flow)
    environment = Path(f"/proc/{worker}/environ").read_bytes()
    process.kill()
    process.communicate()
    assert environment == b""
    wait_for(lambda: not is_alive(worker), seconds=15)


@on_linux
def test_ctrl_c_interrupts_a_spinning_script_through_the_host(flow):
    process, worker = spin_in_a_process(flow)
    os.killpg(process.pid, signal.SIGINT)
    stderr = process.communicate()[1]
    assert process.returncode == 130, stderr
    assert "Traceback" not in stderr
    assert not is_alive(worker)


@pytest.mark.slow
def test_prompts_are_held_by_neither_side(flow):
    """Together they are larger than the interpreter's memory."""
    path = flow.script("""
        const text = 'é€' + 'x'.repeat(100_000)
        const sizes = await parallel(Array.from({ length: 3000 }, (_, i) => () => agent(text + i)))
        return sizes.filter((size) => size > 100_000).length
    """)
    tracemalloc.start()
    try:
        assert drive(path, lambda request: len(request.payload["prompt"])) == 3000
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_batch_of_large_results_is_delivered_piece_by_piece(flow):
    """Together they are larger than the interpreter's memory."""
    path = flow.script("""
        const sizes = await pipeline(new Array(300).fill(1), () => agent('x'), (text) => text.length)
        return sizes.reduce((a, b) => a + b)
    """)
    large = "€" + "x" * 999_999
    assert drive(path, lambda request: large) == 300_000_000


def test_a_loop_that_issues_calls_without_end_is_stopped(flow):
    with pytest.raises(ScriptError, match=r"flow\.js:2:1  the script ran for 0\.3 s"):
        drive(flow.script("\nfor (;;) agent('more')"), lambda request: None, spin_seconds=0.3)
