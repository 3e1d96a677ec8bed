"""Runs flowrun_draft.py with some modules' names at hand. Arguments are pairs of a folder and a module."""

import importlib
import runpy
import sys
import traceback
from collections.abc import Callable

TEST = "flowrun_draft.py"
# For a false assertion of the test itself. No interpreter uses it for a crash.
FALSE = 42


def raises(kind: type, call: Callable[[], object]) -> bool:
    try:
        call()
    except kind:
        return True
    return False


names = {"raises": raises}
for folder, name in zip(sys.argv[1::2], sys.argv[2::2]):  # noqa: B905  The project's Python may be old.
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(name)
    except Exception as error:
        print(f"Cannot import {name}: {error}", file=sys.stderr)
        continue
    own = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    names = {name.split(".")[-1]: module, **own, **names}
del sys.argv[1:]
try:
    runpy.run_path(TEST, names, "__main__")
except Exception as error:
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([frame for frame in frames if frame.filename == TEST])
    print(*lines, *traceback.format_exception_only(type(error), error), sep="", file=sys.stderr)
    sys.exit(FALSE if isinstance(error, AssertionError) and frames[-1].filename == TEST else 1)
