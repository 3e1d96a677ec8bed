import json
import os
import re

import pytest

from tests.doubles.messages_api import default_reply, error, text, tool
from tests.views.samples import HOSTILE, HOSTILE_REVIEW, HOSTILE_SCRIPT, assert_harmless

MIXED = """
export const meta = { name: 'mixed', phases: [{ title: 'Find' }] }
phase('Find')
log('looking')
return await parallel([() => agent('one', { label: 'good' }), () => agent('REFUSE-ME', { label: 'bad' })])
"""


def summary_of(out):
    return out.stderr[re.search(r"^. Run \w+ ", out.stderr, re.MULTILINE).start() :]


def test_a_log_gets_plain_lines_and_the_result_stays_alone_on_stdout(flow):
    out = flow.run(MIXED)
    run = flow.show()
    assert out.result == ["ok", None]
    assert out.stderr.splitlines()[:3] == [f"Run {run['id']}: {run['workflow']}", "Phase: Find", "│ looking"]
    assert re.search(r"\[\d/2\] ✓ good", out.stderr)
    summary = summary_of(out)
    assert "partial" in summary
    assert re.search(r"#2 bad: .*the prompt was refused", summary)
    assert summary.endswith(f"flowrun resume {run['id']}\n")


def test_the_summary_gives_cost_tokens_and_the_next_commands(flow):
    flow.api.reply = lambda request: text("ok", input_tokens=1_000_000, output_tokens=50_000)
    summary = summary_of(flow.run("return await agent('one')"))
    assert "$2.50, 1M tokens in (0% cached), 50k out" in summary
    assert f"flowrun report {flow.show()['id']}" in summary


def test_an_unknown_price_is_never_shown_as_zero(flow):
    flow.api.models.add("claude-unpriced-1")
    out = flow.run("return await agent('one', { model: 'claude-unpriced-1' })")
    shown = [
        out.stderr,
        *(flow.cli(*command).stdout for command in (["show"], ["show", "last", "1"], ["runs"])),
    ]
    for output in [*shown, flow.cli("report", "--format", "md").stdout]:
        assert "unknown" in output
        assert "$0" not in output
    assert flow.show()["cost"] is None


def test_failed_calls_are_grouped_by_cause_even_under_a_confirmed_verdict(flow):
    out = flow.run("""
        await parallel([...Array(130).keys()].map(n => () => agent(n < 30 ? 'REFUSE-ME' : 'fine')))
        flow.verdict('confirmed', 'good enough')
    """)
    summary = summary_of(out)
    assert out.code == 0
    assert "passed. good enough" in summary
    assert "30 failed calls" in summary
    assert summary.count("the prompt was refused") == 1


@pytest.mark.slow
def test_a_long_run_does_not_get_a_line_for_every_call(flow):
    out = flow.run("await parallel([...Array(400).keys()].map(n => () => agent(`item ${n}`)))", "--dry-run")
    assert 100 <= out.stderr.count("✓ item") < 150
    assert "400 agents" in summary_of(out)


def test_a_script_error_is_shown_once_with_its_excerpt(flow):
    out = flow.run("const a = 1\nmissing(a)")
    assert out.stderr.count("missing(a)") == 1
    assert "flow.js:2:" in out.stderr


def test_the_summary_lists_refusals_and_kept_worktrees(flow):
    flow.repo({"a.txt": "a\n"})

    def reply(request):
        return text("done") if request.turn else tool("Write", file_path="b.txt", content="b\n")

    flow.api.reply = reply
    out = flow.run(
        """
        await agent('write', { isolation: 'worktree' })
        await agent('write', { label: 'judge', readOnly: true })
        """,
        *("--allow", "write"),
    )
    run = flow.show()
    [tree], [refusal] = run["worktrees"], run["calls"][1]["refusals"]
    assert f"{tree['branch']} at {tree['path']}" in summary_of(out)
    assert f"#2 judge: {refusal['cause']}" in summary_of(out)


def test_the_summary_counts_discarded_writes(flow):
    flow.use_tools([("Bash", {"command": "echo 1 > a; echo 2 > b"})], "--read-only")
    assert "writes to 2 files" in summary_of(flow.last)


def test_a_resume_says_what_was_replayed_and_why_the_rest_was_not(flow):
    flow.run(MIXED)
    flow.api.reply = lambda request: text("mended")
    assert "1 call replayed, 1 live: 1 because it failed before" in flow.cli("resume", "last").stderr


def test_quiet_prints_only_what_went_wrong(flow):
    assert flow.run("log('chatter'); return await agent('one')", "--quiet").stderr == ""
    out = flow.run(MIXED, "--quiet")
    assert "looking" not in out.stderr
    assert "the prompt was refused" in out.stderr
    assert "flowrun resume" in out.stderr
    assert "simulated" in flow.run("return await agent('one')", "--quiet", "--dry-run").stderr


def test_a_dry_run_ends_with_the_plan_at_the_users_prices(flow):
    flow.config("[prices.claude-opus-5-6]\ninput = 0\noutput = 1000\n")
    out = flow.run(
        """
        phase('Look')
        await parallel([1, 2, 3].map(n => () => agent(`look ${n}`, { model: 'opus', grants: [] })))
        phase('Fix')
        await agent('fix', { model: 'claude-unpriced-1', grants: ['write'] })
        """,
        "--dry-run",
    )
    assert re.search(r"Look +claude-opus-5-6 +3 +none", out.stderr)
    assert re.search(r"Fix +claude-unpriced-1 +1 +none; can ask for write", out.stderr)
    found = re.search(r"no price for claude-unpriced-1; \$([\d.]+) to \$([\d.]+) for the rest", out.stderr)
    written = sum(call["usage"]["output_tokens"] for call in flow.show()["calls"][:3])
    assert abs(float(found[1]) - written / 1000) < 0.01
    assert abs(float(found[2]) - (written + 3 * 12 * 600) / 1000) < 0.01
    for command in (["show"], ["show", "last", "1"], ["runs"], ["report", "--format", "md"]):
        assert "simulated" in flow.cli(*command).stdout.lower()


def test_events_are_one_json_object_a_line(flow):
    out = flow.run(MIXED, "--events", "jsonl", "--concurrency", "1")
    events = [json.loads(row) for row in out.stderr.splitlines()]
    calls = ["call_started", "call_finished"] * 2
    assert [event["type"] for event in events] == ["run_started", "phase", "log", *calls, "run_finished"]
    assert {event["run"] for event in events} == {flow.show()["id"]}
    assert (events[4]["label"], events[4]["status"]) == ("good", "completed")
    assert events[4]["cost"] == events[-1]["cost"] > 0
    assert (events[-1]["status"], events[-1]["exit_code"]) == ("partial", 3)
    assert [call["label"] for call in events[-1]["failed_calls"]] == ["bad"]

    flow.api.reply = lambda request: text("mended")
    resumed = map(json.loads, flow.cli("resume", "last", "--events", "jsonl").stderr.splitlines())
    finished = {event["label"]: event["replayed"] for event in resumed if event["type"] == "call_finished"}
    assert finished == {"good": True, "bad": False}

    flow.write("new.txt", "")
    out = flow.cli("resume", "last", "--events", "jsonl")
    stale = json.loads(out.stderr)
    assert (out.code, stale["type"], stale["status"]) == (4, "run_finished", "suspended")
    assert "--stale rerun" in stale["error"]


def test_hostile_text_acts_on_no_terminal_and_no_ci_runner(flow):
    flow.api.reply = lambda request: error(400, HOSTILE) if "REFUSE" in request.prompt else text(HOSTILE)
    out = flow.run(HOSTILE_SCRIPT)
    assert out.result == HOSTILE_REVIEW
    assert "[bold red]markup[/]" in out.stderr
    assert_harmless(out.stdout + out.stderr)
    for command in ("show", "show last 1", "show last 2", "show --json", "runs", "report --format md"):
        shown = flow.cli(*command.split())
        assert shown.code == 0
        assert_harmless(shown.stdout)
    flow.api.reply = default_reply
    events = flow.run(HOSTILE_SCRIPT, "--events", "jsonl").stderr
    assert_harmless(events)
    assert HOSTILE in [json.loads(row).get("text") for row in events.splitlines()]


def test_closed_pipes_do_not_break_a_run(flow):
    reader, writer = os.pipe()
    os.close(reader)
    process = flow.spawn("run", flow.script(MIXED), "--dry-run", stdout=writer, stderr=writer)
    os.close(writer)
    assert process.wait() == 0
    assert flow.show()["status"] == "completed"


def test_the_result_is_exact_on_a_stream_that_is_only_ascii(flow):
    script = flow.script("log('é😀'); return 'é😀'")
    process = flow.spawn("run", script, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert json.loads(process.communicate()[0]) == "é😀"
    assert process.returncode == 0
