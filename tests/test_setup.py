"""bin/setup chooses a Python for which every dependency has a wheel."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from tests.harness import ROOT

# This Python under another version number. It says when it is asked for an environment, and makes none.
PYTHON = """#!/bin/sh
case $1 in
--version) echo Python 3.{minor}.0 ;;
-m) echo chose 3.{minor}; exit 9 ;;
*) exec {real} -c "import sys, sysconfig; sysconfig.get_config_vars(); sys.version_info = (3, {minor}, 0)
$2" ;;
esac
"""


def set_up(folder, pythons):
    shutil.copytree(ROOT / "bin", folder / "bin")
    shutil.copy(ROOT / "pyproject.toml", folder)
    for program in ("cat", "dirname"):
        (folder / "bin" / program).symlink_to(shutil.which(program))
    for name, minor in pythons.items():
        (folder / "bin" / name).write_text(PYTHON.format(minor=minor, real=sys.executable))
        (folder / "bin" / name).chmod(0o755)
    environment = {"PATH": str(folder / "bin")}
    return subprocess.run([folder / "bin/setup"], env=environment, capture_output=True, text=True).stderr


@pytest.mark.parametrize("minor", [10, 11, 14, 15])
def test_setup_takes_the_versions_that_pip_takes(tmp_path, minor):
    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    refusal = f"needs CPython 3.11 to 3.14, not free-threaded, and python3 is Python 3.{minor}.0"

    expected = f"chose 3.{minor}" if f"3.{minor}" in SpecifierSet(allowed) else refusal
    assert expected in set_up(tmp_path, {"python3": minor})


def test_setup_passes_over_a_python_that_is_too_new(tmp_path):
    assert "chose 3.13" in set_up(tmp_path, {"python3": 15, "python3.13": 13})
