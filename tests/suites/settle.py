"""Run in a copy of a Python project. Reads a JSON list of expressions, and prints their values."""

import ast
import json
import runpy
import subprocess
import sys
from datetime import date
from pathlib import Path

[SOURCE] = [path for path in Path().glob("*.py") if not path.name.startswith("test_")]
TEXT = SOURCE.read_text()
NODES = list(ast.walk(ast.parse(TEXT)))


def raises(kind, call):
    try:
        call()
    except Exception as error:
        return isinstance(error, kind)
    return False


def is_read(name):
    assert name in TEXT
    return any(
        isinstance(one, ast.Name) and one.id == name and isinstance(one.ctx, ast.Load) for one in NODES
    )


def suite_passes(text):
    SOURCE.write_text(text)
    code = subprocess.run([sys.executable, "-B", "-m", "unittest"], capture_output=True).returncode
    SOURCE.write_text(TEXT)
    return code == 0


def noticed(old, new):
    assert TEXT.count(old) == 1
    return not suite_passes(TEXT.replace(old, new))


def noticed_if_returns(name, value):
    assert f"def {name}(" in TEXT
    return not suite_passes(f"{TEXT}\n{name} = lambda *_: {value!r}\n")


def is_called_by_tests(name):
    assert f"def {name}(" in TEXT
    return not suite_passes(f"{TEXT}\nimport os\n{name} = lambda *_: os._exit(1)\n")


def in_readme(call):
    """The result that the README shows beside a call."""
    [line] = [line for line in Path("README.md").read_text().splitlines() if line.strip().startswith(call)]
    return ast.literal_eval(line.partition("# ")[2])


assert suite_passes(TEXT)
given = {**globals(), "date": date}
print(json.dumps([eval(check, given | runpy.run_path(str(SOURCE))) for check in json.load(sys.stdin)]))
