"""Prints the benchmark tables. Arguments name the measures; the default is the main table and `tools`.

`tools` is the table of agents that use tools. Its programs and sizes can be named too: `tools sandlock 2000`.
`workers` is the table on workers.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measures import MAIN, ON_REQUEST
from tests.benchmarks.peer.table import PROGRAMS, SIZES, print_table
from tests.benchmarks.rig import Rig
from tests.harness import ROOT

known = {measure.__name__: measure for measure in (*MAIN, *ON_REQUEST)}
of_tools = ("tools", *PROGRAMS, *map(str, SIZES))
asked = sys.argv[1:] or [*(measure.__name__ for measure in MAIN), "tools"]
if unknown := set(asked) - {*known, "workers", *of_tools}:
    sys.exit(f"no measure {', '.join(unknown)}. There are: {', '.join([*known, 'workers', *of_tools])}")

if names := [name for name in asked if name in known]:
    print("| Measure | Target | Measured | Met |\n|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for what, target, measured, met in known[name](Rig(Path(folder).resolve())):
                print(f"| {what} | {target} | {measured} | {'yes' if met else '**no**'} |", flush=True)
    print()
if "workers" in asked:
    sys.stdout.flush()
    subprocess.run([ROOT / "bin/setup-servers"], check=True)
    subprocess.run(
        [ROOT / "bin/in-own-network", sys.executable, "-m", "tests.benchmarks.workers"], check=True
    )
    print()
if set(asked).intersection(of_tools):
    print_table(
        [one for one in PROGRAMS if one in asked] or PROGRAMS,
        [one for one in SIZES if str(one) in asked] or SIZES,
    )
