"""The rules of the engine's layout that import-linter cannot check."""

import ast
import re
from collections import Counter

from tests.harness import ROOT

ENGINE = ROOT / "engine/flowrun"
PACKAGES = sorted(file.parent for file in ENGINE.rglob("__init__.py"))


def test_no_package_holds_more_than_twenty_files():
    sizes = {folder: sum(one.is_file() for one in folder.iterdir()) for folder in PACKAGES}
    assert {folder: size for folder, size in sizes.items() if size > 20} == {}


def test_no_two_public_classes_share_a_name():
    statements = (one for file in ENGINE.rglob("*.py") for one in ast.parse(file.read_bytes()).body)
    names = Counter(one.name for one in statements if isinstance(one, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []


def test_the_architecture_page_gives_every_package_its_job():
    listed = re.findall(r"^\| `([\w/]+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(str(folder.relative_to(ENGINE)) for folder in PACKAGES[1:])
