"""Prints the table on workers, and the paragraph that follows from it. It needs a network of its own."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import textwrap
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import flowrun
from tests.harness import descendants
from tests.workers.cluster import Cluster

SLOTS, WAIT, ROUNDS, FILES, MANY, CORES = 2, 5, 5, 20_000, 100, 8
AT_ONCE = f"""
const batch = (n, command) => Promise.all(Array.from({{ length: n }}, () => flow.exec(command)))
await batch(args, 'sleep 2')
log('warm')
if ((await batch(args * {ROUNDS}, 'sleep {WAIT}')).some(one => one.code)) throw new Error('a command failed')
log('done')
"""
IN_TURN = "for (let n = 0; n < 41; n++) { await flow.exec('true'); log('ran') }"
ONE_LINE = """
const look = async () => (await flow.exec('tail -1 src/7/7.py')).stdout
log('cold')
await look()
await flow.exec(['sh', '-c', 'echo "$0" >> src/7/7.py', args], { grants: ['write'] })
log('changed')
if ((await look()).trim() !== args) throw new Error('the worker has the old file')
log('seen')
await look()
log('again')
"""


class Reading(NamedTuple):
    seconds: float
    bytes: int
    engine: float
    server: float
    workers: float


def cpu(*pids):
    """In seconds, with that of their children which have ended."""
    ticks = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def readings(cluster, source, args=None, *, remote=True, **options):
    """One for each line that the script logs. The bytes are those of the store and of this whole network."""
    taken, script = [], cluster.folder / "scripts/bench.js"
    script.parent.mkdir(exist_ok=True)
    script.write_text(source)

    # What the readings themselves have taken: seconds, and seconds of CPU.
    own = [0, 0]

    def read(event):
        if event["type"] == "log" and event["level"] == "info":
            now, used = time.monotonic(), time.process_time()
            stored = sum(one.stat().st_size for one in Path(cluster.store).glob("runs/*/*"))
            carried = int(Path("/proc/self/net/dev").read_text().partition("lo:")[2].split()[0])
            workers = [pid for one in cluster.workers for pid in (one.popen.pid, *descendants(one.popen.pid))]
            server = cpu(cluster.server.popen.pid)
            taken.append(Reading(now - own[0], stored + carried, used - own[1], server, cpu(*workers)))
            own[0] += time.monotonic() - now
            own[1] += time.process_time() - used

    options |= {"temporal": cluster.server.address, "store": cluster.store} if remote else {}
    outcome = flowrun.run_workflow(script, args, workspace=cluster.folder / "tree", on_event=read, **options)
    assert outcome.status == "completed", outcome
    return taken


def between(first, last):
    return Reading(*(after - before for before, after in zip(first, last, strict=True)))


def git(tree, *words):
    subprocess.run(
        ["git", "-c", "user.name=B", "-c", "user.email=b@example.com", *words], cwd=tree, check=True
    )


def fill(tree):
    for number in range(FILES):
        (file := tree / f"src/{number % 200}/{number}.py").parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{number}_{line} = {number * line}\n" for line in range(40)))
    git(tree, "add", "-A")
    git(tree, "-c", "gc.auto=0", "commit", "-qm", "Fill")
    git(tree, "gc", "-q")


def row(what, measured, target="", met=None):
    print(
        f"| {what} | {target} | {measured} | {({True: 'yes', False: '**no**', None: ''})[met]} |", flush=True
    )


def measure(cluster):
    (tree := cluster.folder / "tree").mkdir()
    git(tree, "init", "-q")
    print("| Measure | Target | Measured | Met |\n|---|---|---|---|")
    rates = {}
    for count in (1, 2, 4):
        for worker in [
            cluster.start_worker("--concurrency", SLOTS) for _ in range(count - len(cluster.workers))
        ]:
            worker.ready()
        rates[count] = count * SLOTS * ROUNDS / between(*readings(cluster, AT_ONCE, count * SLOTS)).seconds
        times = rates[count] / rates[1]
        goal = ("3.5 ×", times >= 3.5) if count == 4 else ()
        what = f"`sleep {WAIT}` on {count} worker{'s' * (count > 1)} taking {SLOTS} at once"
        row(what, f"{rates[count] * 60:.1f} a minute: {times:.2f} ×", *goal)

    cluster.stop_workers()
    cluster.start_worker().ready()
    here, there = (readings(cluster, IN_TURN, remote=remote) for remote in (False, True))
    near, far = (statistics.median(between(*pair).seconds for pair in pairwise(one)) for one in (here, there))
    each = Reading(*(1000 * total / (len(there) - 1) for total in between(there[0], there[-1])))
    row(
        "`flow.exec('true')`, median",
        f"{far * 1000:.0f} ms against {near * 1000:.0f} ms here: {(far - near) * 1000:.0f} ms more",
    )
    row(
        "Its CPU time",
        f"the run's process {each.engine:.0f} ms, the server {each.server:.0f} ms, "
        f"the worker {each.workers:.0f} ms",
    )

    fill(tree)
    first, second = (readings(cluster, ONE_LINE, line, allow=["write"]) for line in ("x = 1", "x = 2"))
    cold, changed, same, warm = (*(between(*pair) for pair in pairwise(first)), between(*second[:2]))
    row(
        f"A first command on {FILES:,} files and their history",
        f"{cold.bytes / 1e6:.1f} MB, {cold.seconds:.1f} s",
    )
    for what, one in (("The next, after a one-line change", changed), ("The next, with no change", same)):
        row(what, f"{one.bytes / 1e3:.0f} kB, {one.seconds:.2f} s")
    row("The first command of a second run", f"{warm.bytes / 1e3:.0f} kB, {warm.seconds:.1f} s")
    print(f"\n{textwrap.fill(conclusion(each, cold), 120)}")


def conclusion(each, cold):
    slots = MANY * CORES
    return (
        f"{MANY} workers with {CORES} cores each can run {slots} commands at once. What binds first is "
        f"`--concurrency`, which is 16 unless you raise it, and then the model's rate limit. Of the "
        f"machinery, it is the run's own process, which has one event loop: at {each.engine:.0f} ms a "
        f"command it can hand out {1000 / each.engine:.0f} a second, which keeps all cores busy only if "
        f"a command takes {slots * each.engine / 1000:.0f} s or more. At that rate the server needs "
        f"{each.server / each.engine:.1f} cores, and it can have more. With one-minute suites the rate is "
        f"{slots / 60:.0f} a second, or {slots / 60 * each.engine / 10:.0f}% of what the process can do. The "
        f"store matters only at the start, when workers that have never seen this tree read up to "
        f"{MANY * cold.bytes / 1e9:.1f} GB between them. This is worked out, and was not run."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder).resolve()) as cluster:
        kept = {"PATH": os.environ["PATH"], "HOME": f"{cluster.folder}/home"}
        os.environ.clear()
        os.environ.update(kept)
        measure(cluster)
