import sqlite3
from contextlib import closing

import pytest

from tests.doubles.messages_api import error


def record_of(flow):
    return flow.state / "runs" / f"{flow.show()['id']}.sqlite"


def test_the_record_is_one_private_file_with_a_version_and_no_key(flow):
    flow.api.reply = lambda request: error(400, f"bad request from {request.key}")
    flow.run("await agent('x')")
    path = record_of(flow)
    assert list(flow.workspace.iterdir()) == []
    assert path.parent.stat().st_mode & 0o077 == 0
    assert not any(b"dummy-key" in file.read_bytes() for file in flow.state.rglob("*") if file.is_file())
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.mark.slow
def test_the_record_grows_linearly_with_an_agents_turns(flow):
    flow.write("a.txt", "a line of the file\n" * 100)
    sizes = []
    for turns in (10, 20, 40):
        flow.use_tools([("Read", {"file_path": "a.txt"})] * turns)
        sizes.append(record_of(flow).stat().st_size)
    assert sizes[2] - sizes[1] < 2.4 * (sizes[1] - sizes[0])


def test_a_run_is_named_by_its_id_a_unique_prefix_or_last(flow):
    flow.run("return 1")
    first = flow.show()["id"]
    flow.run("return 2")
    assert [flow.show(name)["result"] for name in (first, first[:7].upper(), "last")] == [1, 1, 2]
    assert flow.cli("show", "zzz").code == 2
    flow.cli("resume", first)
    assert flow.show()["id"] == first


def test_a_record_from_a_later_version_is_left_alone(flow):
    flow.run("return 1")
    path = record_of(flow)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    out = flow.cli("resume", "last")
    assert (out.code, "Upgrade flowrun" in out.stderr, path.read_bytes()) == (1, True, before)


def test_rm_removes_a_run_with_its_temp_folder_even_if_it_is_damaged(flow):
    flow.use_tools([("Bash", {"command": "echo x > /tmp/note"})], "--allow", "write")
    record_of(flow).write_bytes(b"not a database")
    assert flow.cli("show", "last").code == 1
    assert flow.cli("rm", "last").code == 0
    assert [path.parent.name for path in flow.state.rglob("*") if not path.is_dir()] == ["ledger"]


def test_rm_keeps_a_worktree_with_changes_unless_forced(flow):
    flow.repo({"a.txt": "a"})
    write = ("Write", {"file_path": "b.txt", "content": "work"})
    flow.use_tools([write], "--allow", "write", options={"isolation": "worktree"})
    assert flow.cli("rm", "last").code == 2
    assert flow.cli("rm", "last", "--force").code == 0
    assert (flow.git("branch").split(), len(flow.git("worktree", "list").splitlines())) == (["*", "main"], 1)
