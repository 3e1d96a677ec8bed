"""Runs a project's test suite outside the sandbox and inside each back end, and compares counts and times.

    .venv/bin/python -m tests.benchmarks.suite FOLDER COMMAND [ROUNDS]

Prints a row of a Markdown table. Exits with 1 if a count or an exit code differs.
"""

import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

BACK_ENDS = ("bubblewrap", "sandlock")
# As pytest, cargo, node --test, go test -v and ctest sum up.
COUNTS = (
    r"[0-9]+ (passed|failed|skipped|xfailed|ignored|errors?)\b|^# (pass|fail|skipped) [0-9]+"
    r"|--- (PASS|FAIL|SKIP)|[0-9]+ tests failed out of [0-9]+"
)
SCRIPT = """
const { code, stdout } = await flow.exec(args.command, { timeoutMs: 3_600_000 })
return [code, stdout]"""


def outside(folder, command):
    done = subprocess.run(["bash", "-c", command], cwd=folder, input="", capture_output=True, text=True)
    return done.returncode, done.stdout


def inside(folder, command, back_end, scratch):
    script = scratch / "scripts/suite.js"
    script.parent.mkdir(exist_ok=True)
    script.write_text(SCRIPT)
    arguments = ["run", script, "--read-only", "--args", json.dumps({"command": command})]
    env = os.environ | {"FLOWRUN_SANDBOX": back_end, "FLOWRUN_HOME": str(scratch / "state")}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "flowrun", *arguments],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"flowrun failed with {back_end}:\n{done.stderr}")
    return tuple(json.loads(done.stdout))


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def summary(code, output):
    lines = Counter(output.splitlines()).items()
    return ", ".join([*(line + f" x{times}" * (times > 1) for line, times in sorted(lines)), f"exit {code}"])


def main(folder, suite, rounds="3"):
    command = f"({suite}) 2>&1 | grep -aEo {shlex.quote(COUNTS)}; exit ${{PIPESTATUS[0]}}"
    # This first run also fills the caches that a user's checkout would have.
    code, output = outside(folder, command)
    if not output:
        sys.exit(f"found no counts in the output of: {suite}")
    expected, differences = summary(code, output), []
    times = {place: [] for place in ("outside", *BACK_ENDS)}
    with tempfile.TemporaryDirectory() as scratch:
        for place in [*times] * int(rounds):
            wall, cpu = time.monotonic(), cpu_seconds()
            ran = (
                outside(folder, command)
                if place == "outside"
                else inside(folder, command, place, Path(scratch))
            )
            times[place].append((time.monotonic() - wall, cpu_seconds() - cpu))
            if summary(*ran) != expected:
                differences.append(f"{place} differs: {summary(*ran)}")
    (wall, cpu), *others = (map(statistics.median, zip(*taken, strict=True)) for taken in times.values())
    ratios = [f"{its_wall / wall:.2f} ({its_cpu / cpu:.2f})" for its_wall, its_cpu in others]
    print(
        "|", " | ".join([Path(folder).resolve().name, expected, f"{wall:.1f} s ({cpu:.1f} s)", *ratios]), "|"
    )
    sys.exit("\n".join(differences) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
