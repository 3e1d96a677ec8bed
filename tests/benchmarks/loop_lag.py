"""Runs a workflow, and prints the longest time for which its event loop could serve no stream."""

import asyncio
import sys
import time

import flowrun


async def main(script):
    measuring = asyncio.Event()

    def on_event(event):
        if event["type"] == "phase":
            measuring.set()

    run = asyncio.create_task(flowrun.run_workflow_async(script, on_event=on_event))
    await measuring.wait()
    longest = 0
    while not run.done():
        before = time.perf_counter()
        await asyncio.sleep(0.002)
        longest = max(longest, time.perf_counter() - before - 0.002)
    assert run.result().status == "completed", run.result()
    print(longest)


asyncio.run(main(sys.argv[1]))
