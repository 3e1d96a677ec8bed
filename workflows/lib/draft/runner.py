"""Runs flowrun_draft.py with some modules' names at hand. Arguments are pairs of a folder and a module."""

import ast
import importlib
import sys
import traceback
from collections.abc import Callable

TEST = "flowrun_draft.py"
# For a false assertion of the test itself. No interpreter uses it for a crash.
FALSE = 42
# Plus the number of the module.
NOT_IMPORTED = 50


def raises(kind: type, call: Callable[[], object]) -> bool:
    try:
        call()
    except kind:
        return True
    return False


modules, names, unclear = {}, {}, set()
for folder, name in zip(sys.argv[1::2], sys.argv[2::2]):  # noqa: B905  The project's Python may be old.
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        print(f"Cannot import {name}: {error!r}", file=sys.stderr)
        sys.exit(NOT_IMPORTED + len(modules))
    modules[name] = module
    own = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    unclear |= {key for key, value in own.items() if names.setdefault(key, value) is not value}
del sys.argv[1:]

reached = set()
scope = {name.split(".")[-1]: module for name, module in modules.items()}
scope.update({key: value for key, value in names.items() if key not in unclear})
scope.update(raises=raises, __name__="__main__", __file__=TEST, __reached__=reached.add)
try:
    with open(TEST, "rb") as file:
        tree = ast.parse(file.read(), TEST)
    # `assert False` marks a place that must not be reached.
    asserts = [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]
    asserts = [node for node in asserts if not isinstance(node.test, ast.Constant)]
    for number, node in enumerate(asserts):
        noting = ast.Call(ast.Name("__reached__", ast.Load()), [ast.Constant(number)], [])
        node.test = ast.BoolOp(ast.Or(), [noting, node.test])
    exec(compile(ast.fix_missing_locations(tree), TEST, "exec", optimize=0), scope)
# Code that exits with 0 has not passed the test.
except BaseException as error:
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([frame for frame in frames if frame.filename == TEST])
    print(*lines, *traceback.format_exception_only(type(error), error), sep="", file=sys.stderr)
    if isinstance(error, NameError) and unclear:
        print(f"Several modules have these, so name the module: {sorted(unclear)}", file=sys.stderr)
    sys.exit(FALSE if isinstance(error, AssertionError) and frames[-1].filename == TEST else 1)
if len(reached) < len(asserts):
    sys.exit("The test did not reach all its assertions, so it checks too little.")
