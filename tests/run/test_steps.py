import json
import os
import pty
import select

import pytest

from tests.doubles.messages_api import quota


def test_exec_gives_output_and_a_code_and_a_failing_code_is_no_failed_call(flow):
    flow.write("sub/a.txt", "alpha")
    out = flow.run("return await flow.exec('cat a.txt; echo oops >&2; exit 3', { cwd: 'sub' })")
    expected = {"code": 3, "stdout": "alpha", "stderr": "oops\n", "truncated": False, "timedOut": False}
    assert (out.code, out.result, flow.api.requests) == (0, expected, [])


def test_arguments_and_standard_input_arrive_byte_for_byte(flow):
    awkward = "a b; $(touch x) `y` 'z' \"q\" \\n *\r\n\té😀\n\n"
    out = flow.run(
        "const one = await flow.exec(['printf', '%s', args])\n"
        "const two = await flow.exec(['cat'], { stdin: args.repeat(5000) })\n"
        "return [one.stdout, two.stdout === args.repeat(5000)]",
        *("--args", json.dumps(awkward)),
    )
    assert out.result == [awkward, True]


def test_exec_changes_nothing_unless_it_asks_for_write(flow):
    script = "await flow.exec('echo 1 > a'); await flow.exec('echo 2 >> b', { grants: ['write'] })"
    assert flow.run(script).code == 4
    assert flow.cli("resume", "last", "--allow", "write").code == 0
    assert flow.cli("resume", "last").code == 0
    assert {path.name: path.read_text() for path in flow.workspace.iterdir()} == {"b": "2\n"}


def test_exec_times_out(flow):
    assert flow.run("return (await flow.exec('sleep 60', { timeoutMs: 200 })).timedOut").result is True


def test_read_and_glob_obey_the_policy_and_replay(flow):
    flow.repo({"src/b.py": "b", "src/a.py": "\ufeffone\r\ntwo\r\n", ".gitignore": ".env\nbuild/\n"})
    flow.write(".env", "TOKEN=1")
    flow.write("build/c.py", "")
    (flow.home / "elsewhere").write_text("private")
    out = flow.run(
        "const paths = ['.env', '../home/elsewhere', 'missing']\n"
        "const tried = await Promise.allSettled(paths.map((path) => flow.read(path)))\n"
        "return [await flow.glob('**/*.py'), await flow.read('src/a.py'), tried.map((one) => one.status)]"
    )
    assert out.result == [["src/a.py", "src/b.py"], "one\ntwo\n", ["rejected"] * 3]
    flow.write("src/a.py", "changed")
    assert flow.cli("resume", "last", "--stale", "keep").result == out.result


def test_fetch_asks_for_its_host_and_replays(flow, site):
    pages = {"/": "<h1>Title</h1>"}
    url = site(pages) + "/"
    script = f"const page = await flow.fetch('{url}'); return [page.status, page.text.trim()]"
    assert flow.run(script, "--deny", "web").code == 1
    assert flow.run(script, "--allow", "web=127.0.0.1").result == [200, "# Title"]
    site({"/": "changed"})
    assert flow.cli("resume", "last").result == [200, "# Title"]


def test_need_suspends_once_for_all_its_grants_and_follows_the_latest_flags(flow):
    out = flow.run("return await flow.need('write', 'web')")
    assert out.code == 4
    assert "--allow write --allow web" in out.stderr
    assert flow.cli("resume", "last", "--deny", "web").result is False
    assert flow.cli("resume", "last", "--allow", "write,web").result is True
    assert flow.cli("resume", "last", "--read-only").result is False


ASK = "return [await flow.ask('Ship it?', { choices: ['Ship', 'Hold'] }), await flow.ask('Why?')]"


def test_ask_never_answers_itself(flow):
    out = flow.run(ASK)
    assert (out.code, "Ship it? (Ship / Hold)" in out.stderr) == (4, True)
    assert flow.cli("resume", "last").code == 4
    assert flow.cli("resume", "last", "--answer", "maybe").code == 2
    assert flow.cli("resume", "last", "--answer", "hold", "--answer", "unasked").code == 2
    assert "Why?" in flow.cli("resume", "last", "--answer", "hold").stderr
    assert flow.cli("resume", "last", "--answer", "too red").result == ["Hold", "too red"]
    assert flow.cli("resume", "last").result == ["Hold", "too red"]


def test_ask_takes_its_answer_from_a_plain_terminal(flow, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    ours, theirs = pty.openpty()
    process = flow.spawn(flow.script(ASK), stdin=theirs, stderr=theirs)
    for prompt, answer in (
        (b"[Ship/Hold] > ", b"what\n"),
        (b"[Ship/Hold] > ", b"s\n"),
        (b"Why?\r\n> ", b"green\n"),
    ):
        seen = b""
        while prompt not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        os.write(ours, answer)
    assert json.loads(process.communicate(timeout=60)[0]) == ["Ship", "green"]
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(("outcome", "code"), [("confirmed", 0), ("rejected", 5), ("unverified", 6)])
def test_a_verdict_sets_the_exit_code_although_a_call_failed(flow, outcome, code):
    out = flow.run(
        f"await agent('REFUSE-ME', {{ label: 'lost' }}); flow.verdict('{outcome}', 'why'); return 1"
    )
    assert (out.code, out.result, "lost" in out.stderr) == (code, 1, True)


def test_a_throw_or_a_suspension_outranks_a_verdict_and_a_childs_verdict_does_not_count(flow):
    assert flow.run("flow.verdict('confirmed'); throw new Error('no')").code == 1
    flow.write(".claude/workflows/child.js", "flow.verdict('rejected', 'no')")
    assert flow.run("await workflow('child')").code == 0
    flow.api.reply = lambda request: quota()
    assert flow.run("flow.verdict('confirmed'); await agent('x')").code == 4


def test_a_dry_run_needs_no_key_changes_nothing_and_reports_only_faults(flow, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    flow.write("a.txt", "real")
    script = """
        const schema = { type: 'object', required: ['real'], properties: { real: { type: 'boolean' } } }
        const votes = await parallel([...Array(20).keys()].map((n) => () => agent(`vote ${n}`, { schema })))
        const tree = await flow.worktree()
        await agent('build', { worktree: tree }); await agent('try', { isolation: 'worktree' })
        await tree.apply(); await flow.ask('Sure?'); await new Promise((go) => setTimeout(go, 3_600_000))
        const ran = await flow.exec('rm a.txt', { grants: ['write'] })
        flow.verdict('rejected', 'simulated')
        return [new Set(votes.map((v) => v.real)).size, await flow.need('commit'),
                await flow.read('a.txt'), ran.stdout, votes]"""
    out = flow.run(script, "--dry-run")
    assert (out.code, out.result[:4]) == (0, [2, True, "real", "(simulated exec)\n"])
    assert (flow.api.requests, os.listdir(flow.workspace)) == ([], ["a.txt"])
    assert "simulated" in out.stderr.lower()
    assert flow.run(script, "--dry-run").result == out.result


@pytest.mark.slow
def test_a_dry_run_stops_a_script_that_would_never_end(flow):
    out = flow.run("while (budget.remaining() > 0) await agent('more')", "--dry-run")
    assert (out.code, "may never end" in out.stderr) == (4, True)


def test_a_child_workflow_that_throws_is_a_failed_call(flow):
    flow.write(".claude/workflows/child.js", "throw new Error('boom')")
    out = flow.run("return await parallel([() => workflow('child')])")
    assert (out.code, out.result) == (3, [None])
    assert "boom" in flow.show()["calls"][0]["error"]


def test_a_script_saved_in_the_home_folder_does_not_open_it_to_agents(flow):
    (flow.home / "diary.txt").write_text("private")
    script = flow.home / "go.js"
    script.write_text(
        "return [await flow.read(args).catch(() => 'refused'), (await flow.exec(['cat', args])).stdout]"
    )
    assert flow.cli(script, flow.home / "diary.txt").result == ["refused", ""]
