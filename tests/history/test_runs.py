"""The table of `flowrun runs`, and its filters."""

import os
import shutil

from flowrun.views.terminal import cells
from tests.history.records import DAY, age, edit, listed, made, record_of


def test_a_row_has_the_project_and_the_size(flow):
    run = made(flow, name="look")
    small = flow.cli("runs", "--json").result[0]["size"]
    (temp := flow.state / "work" / run / "tmp").mkdir(parents=True, exist_ok=True)
    (temp / "big").write_bytes(os.urandom(3 << 20))
    os.link(temp / "big", temp / "again")
    (temp / "outside").symlink_to(flow.write("big", os.urandom(1 << 20)).parent)

    titles, row = (one.split() for one in flow.cli("runs").stdout.splitlines())

    assert titles == ["RUN", "STARTED", "STATUS", "WORKFLOW", "PROJECT", "AGENTS", "COST", "TIME", "SIZE"]
    assert [row[0], *row[2:6]] == [run, "completed", "look", "workspace", "1"]
    assert row[-1] in ("3.0M", "3.1M")
    assert (
        0 < small < 200_000 and 3 << 20 <= flow.cli("runs", "--json").result[0]["size"] - small < 3.1 * 2**20
    )


def test_the_widest_rows_fit_80_columns(flow):
    folder = flow.write("とても長いプロジェクトの名前\x1b[2J" * 2 + "/a", "").parent
    run = age(flow, made(flow, "return agent('a')", "-C", folder, name="a-workflow-" * 8), 40 * DAY)
    ending = "json_set(data, '$.status', 'interrupted', '$.cost', 1234.5, '$.list_prices', json('true'))"
    edit(flow, run, f"UPDATE events SET data = {ending} WHERE type = 'attempt_ended'")
    made(flow, "return 1", "--dry-run")

    for command in (["runs"], ["cost"], ["diff", run, run]):
        shown = flow.cli(*command).stdout
        assert max(map(cells, shown.splitlines())) <= 80 and "\x1b" not in shown, shown
    assert all(word in flow.cli("runs").stdout for word in ("$1,234.50*", "a-workfl", "とても", "simulated"))


def test_filters_combine_and_come_before_the_limit(flow):
    old = age(flow, made(flow, "return 1", name="one"), 9 * DAY)
    (elsewhere := flow.workspace.with_name("workspace-2")).mkdir()
    gone = made(flow, "return 1", "-C", elsewhere, name="one")
    shutil.rmtree(elsewhere)
    below = made(flow, "throw 1", "-C", flow.write("pkg/a", "").parent, name="two")
    record_of(flow, "deadbeef").write_text("no record")

    for name in ("One", "flows/one.js", "pack:one"):
        assert listed(flow, "--workflow", name) == [gone, old]
    assert listed(flow, "--project", ".") == [below, old]
    assert listed(flow, "--project", elsewhere) == listed(flow, "--project", "workspace-2") == [gone]
    assert set(listed(flow, "--status", "failed", "--status", "unreadable")) == {below, "deadbeef"}
    assert listed(flow, "--since", "1w", "--workflow", "one") == [gone]
    assert listed(flow, "--status", "completed", "--project", ".", "-n", 1) == [old]
    assert flow.cli("runs", "--workflow", "three").stderr == "No run fits these filters.\n"
    assert flow.cli("runs", "--status", "nonsense").code == 2
