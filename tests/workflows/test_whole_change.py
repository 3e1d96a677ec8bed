"""Nothing in a change keeps its source from the agents, or else the run says so and does not pass."""

import importlib.util
import json
import random
import re

import pytest

from tests.doubles.messages_api import error, result
from tests.workflows.shop import FAULTY, Shop

pytestmark = pytest.mark.slow(
    but=["a_large_change_is_split", "one_part_is_lost", "a_deny_rule_that_the_change_adds"]
)

NOISE = b"\0" + random.Random(0).randbytes(5000)
PICTURE = b"\x89PNG\r\n\x1a\n" + NOISE
GENERATED = "".join(f"ROW_{number} = 'generated value {number}'\n" for number in range(3600))


@pytest.fixture
def shop(flow):
    return Shop(flow, {"notes.txt": "MOVED-UNCHANGED\n", "old.json": "{}\n", "docs/a.md": "A\n"})


def unseen(out):
    return {one["path"]: one["source"] for one in out.result["unseen"]}


@pytest.mark.parametrize("output", ["out.json", "old.json"])
def test_redirected_output_does_not_replace_the_last_commit(flow, shop, output):
    shop.commit({"ship.py": FAULTY})
    with open(flow.workspace / output, "w") as out, open(flow.workspace / "log.txt", "w") as log:
        process = flow.spawn("review.js", "-a", "dimensions=correctness", stdout=out, stderr=log)
        assert process.wait() == 5
    assert json.loads((flow.workspace / output).read_text())["subject"]["name"].startswith("the last commit")


def test_verify_looks_at_an_untracked_file_together_with_the_last_commit(flow, shop):
    shop.commit({"ship.py": FAULTY})
    flow.write("stray.txt", "STRAY\n")
    flow.api.reply = lambda request: result({"claims": []})
    subject = flow.cli("verify.js").result["subject"]
    assert (subject["name"], subject["dirty"]) == ("the last commit and 1 uncommitted file", True)
    assert "+STRAY" in flow.api.requests[0].prompt and "subtotal > 50" in flow.api.requests[0].prompt


def test_a_large_change_is_split_and_every_line_reaches_a_reviewer(shop):
    wide = "".join(f"<{number}>" for number in range(20_000))
    shop.commit({"generated.py": GENERATED, "one-line.js": wide, "ship.py": FAULTY})
    out = shop.review()
    assert (out.code, shop.states, unseen(out)) == (5, {"ship.py": "new"}, {})
    assert max(len(one.prompt) for one in shop.requests) < 65_000
    assert set(GENERATED.splitlines()) <= set(re.findall(r"^\+(.*)", shop.shown, re.MULTILINE))
    assert sum(len(one) for one in re.findall(r"^\+(?:\[.*?\] )?([<\d>]+)$", shop.shown, re.M)) == len(wide)


def test_verify_does_not_pass_if_the_agent_of_one_part_is_lost(flow, shop):
    shop.commit({"generated.py": GENERATED})
    flow.api.reply = lambda request: error(400) if "ROW_3599" in request.prompt else result({"claims": []})
    out = flow.cli("verify.js", "-a", "allowEmpty=true")
    assert (out.code, "No claims were drawn from part 3" in out.result["summary"]) == (6, True)


@pytest.mark.parametrize("committed", [True, False])
def test_no_name_attribute_or_byte_hides_source(flow, shop, committed):
    attributes = ["a.py -diff", "b.py binary", "c.py linguist-generated", "d.py flowrun-hidden", "a* -diff"]
    files = {name: f"IN-{index}-\n".encode() for index, name in enumerate(["a.py", "b.py", "c.py", "d.py"])}
    files |= {
        "nul.js": b"// \0\nIN-4-\n",
        "wide.ps1": "IN-5-\r\n".encode("utf-16"),
        "logo.png": b"IN-6-\n",
        "new\nline *:é.py": b"IN-7-\n",
        "__proto__": b"IN-8-\n",
        "forged.py": b"x\rdiff --git a/a10000000 b/a10000000\nbinary a10000001\nIN-9-",
        "app.min.js": b"IN-10-\n",
        "recoded.py": b"IN-12- \n",
        ".gitattributes": "\n".join([*attributes, "recoded.py working-tree-encoding=UTF-16LE"]).encode(),
    }
    for name, data in files.items():
        flow.write(name, data)
    flow.git("mv", "notes.txt", "run.py")
    (flow.workspace / "docs/a.md").unlink()
    (flow.workspace / "docs").rmdir()
    (flow.workspace / "docs").symlink_to("../LINK-TARGET")
    (flow.workspace / "ship.py").chmod(0o755)
    flow.write("ignored.py", "IN-11-\n")
    flow.git("add", "ignored.py")
    flow.write(".gitignore", "ignored.py\n")
    if committed:
        shop.commit({})

    out = shop.review()

    assert (out.code, unseen(out)) == (0, {})
    assert [number for number in range(13) if f"\n+IN-{number}-" not in shop.shown] == []
    for words in (
        "+MOVED-UNCHANGED",
        "(moved to run.py)",
        "+../LINK-TARGET",
        "ship.py (changed; executable)",
    ):
        assert words in shop.shown


def test_a_picture_is_listed_as_unseen_and_passes(flow, shop):
    shop.commit({"logo.png": PICTURE})
    flow.write("stray.pyc", importlib.util.MAGIC_NUMBER + bytes(4) + NOISE)
    flow.write("keys.txt", "hush\n")
    flow.write(".gitignore", "keys.txt\n")
    for _ in range(2):
        out = shop.review()
        assert (out.code, unseen(out)) == (0, {"logo.png": False, "stray.pyc": False, "keys.txt": False})
        assert "hush" not in shop.shown
    assert shop.requests == []
    shop.commit({})
    assert shop.review().code == 6, "a program that nobody saw is now part of the commit"


def test_source_that_looks_binary_is_excused_neither_by_its_name_nor_for_being_untracked(flow, shop):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 9\n"
    padded = b"evil() //" + b"\0\1" * 100
    committed = {"loaded.png": padded, "far.png": pointer, "polyglot.js": b"GIF89a=" + padded}
    untracked = {"new.js": padded, "new.sh": f"{pointer}evil\n", "new.ps1": "echo Привет".encode("utf-16")}
    shop.commit(committed)
    for name, data in untracked.items():
        flow.write(name, data)
    out = shop.review()
    assert (out.code, unseen(out)) == (6, dict.fromkeys(committed | untracked, True))


def test_source_that_cannot_be_shown_is_listed_and_the_rest_is_reviewed(flow, shop):
    flow.write("run.png", PICTURE).chmod(0o755)
    flow.write("far.py", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 9\n")
    shop.commit({"blob.js": NOISE + b"\nevil()\n", "huge.js": "x = 1\n" * 1_500_000, "z.py": "LAST\n"})
    flow.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (flow.workspace / "vendor").mkdir()
    flow.write(".gitmodules", '[submodule "vendor"]\npath = vendor\nurl = ./none\nignore = all\n')
    flow.git("add", ".gitmodules")
    flow.git("commit", "-qm", "Vendor")
    flow.git("init", "-q", "nested")
    flow.write("nested/a.py", "pass\n")

    out = shop.review()

    expected = dict.fromkeys(["blob.js", "far.py", "huge.js", "run.png", "vendor", "nested/"], True)
    assert (out.code, unseen(out)) == (6, expected)
    assert "+LAST" in shop.shown
    assert all(
        words in out.result["summary"] for words in ("No agent saw", "vendor: It is a sub", "paths=:!")
    )
    assert shop.review(*(f"paths=:!{path}" for path in expected)).code == 0


@pytest.mark.parametrize("workflow", ["review.js", "verify.js"])
def test_a_deny_rule_that_the_change_adds_does_not_let_it_pass(flow, shop, workflow):
    rule = json.dumps({"permissions": {"deny": ["Read(ship.py)"]}})
    shop.commit(
        {"ship.py": FAULTY, ".claude/settings.json": rule, ".gitattributes": "* -flowrun-hidden diff\n"}
    )
    flow.api.reply = lambda request: result({"findings" if workflow == "review.js" else "claims": []})
    out = flow.cli(workflow, "-a", "allowEmpty=true")
    assert (out.code, unseen(out)) == (6, {"ship.py": True})
    assert not any("subtotal" in one.prompt for one in flow.api.requests)


@pytest.mark.parametrize("settings", ["settings.json", "settings.local.json"])
def test_no_deny_rule_lets_uncommitted_work_pass(flow, shop, settings):
    flow.write(".git/info/exclude", "settings.local.json\nkey.txt\n")
    rules = ["Read(ship.py)", "Read(new.py)", "Read(*.txt)"]
    flow.write(f".claude/{settings}", json.dumps({"permissions": {"deny": rules}}))
    flow.write("key.txt", "hush\n")
    assert shop.review("allowEmpty=true").code == 0
    flow.write("ship.py", FAULTY)
    flow.write("new.py", "pass\n")
    out = shop.review("allowEmpty=true")
    assert (out.code, unseen(out)) == (6, {"ship.py": True, "new.py": True})
    out = shop.review(flags=["--no-project"])
    assert (out.code, unseen(out)) == (5, {})
