"""Prints the benchmark table. Arguments name the measures to take; the default is all."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measures import MEASURES
from tests.benchmarks.rig import Rig

known = {measure.__name__: measure for measure in MEASURES}
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"no measure {', '.join(unknown)}. There are: {', '.join(known)}")

print("| Measure | Target | Measured | Met |\n|---|---|---|---|")
for name in sys.argv[1:] or known:
    with tempfile.TemporaryDirectory() as folder:
        for what, target, measured, met in known[name](Rig(Path(folder).resolve())):
            print(f"| {what} | {target} | {measured} | {'yes' if met else '**no**'} |", flush=True)
