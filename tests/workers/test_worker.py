"""A worker's set-up, its cores, its coming and going, and what a run does meanwhile."""

import json
import signal

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import wait_for
from tests.workers.cluster import free_port
from tests.workers.test_same_results import places

pytestmark = pytest.mark.workers

SETUP = """
grep -q broken deps.lock && { echo no such package >&2; exit 1; }
mkdir -p .venv/bin && touch .venv/pyvenv.cfg
printf '#!/bin/sh\\necho %s %s "%s"\\n' "$(cat deps.lock)" "$PWD" "$TOKEN$OTHER" > .venv/bin/tool
chmod +x .venv/bin/tool
"""


def words(out):
    return " ".join(out.stderr.split())


@pytest.mark.parametrize("sandbox", ["bubblewrap", "sandlock"])
def test_the_set_up_runs_once_for_each_set_of_lock_files(flow, cluster, monkeypatch, sandbox):
    flow.repo({".gitignore": ".venv\n", "deps.lock": "one\n"})
    flow.write(".venv/pyvenv.cfg", "")
    monkeypatch.setenv("PATH", f"{flow.workspace}/.venv/bin", prepend=":")
    variables = {"TOKEN": "given", "OTHER": "withheld", "FLOWRUN_SANDBOX": sandbox}
    worker = cluster.start_worker("--setup", SETUP, "--allow", "env=TOKEN", variables=variables).ready()
    source = """
        const run = options => flow.exec('tool; echo $TOKEN', options)
        const worktree = await flow.worktree()
        const ran = await Promise.all([run(), run(), run({ worktree })])
        await flow.exec('echo two > deps.lock', { grants: ['write'] })
        return [...ran, await run()].map(one => one.lacks[0] ?? one.stdout.replace(worktree.path, 'TREE'))"""

    printed = flow.run(source, "--allow", "write", *cluster.flags).result

    folders = (f"one {flow.workspace}", f"one {flow.workspace}", "one TREE", f"two {flow.workspace}")
    assert printed == [f"{one} given\n\n" for one in folders]
    assert flow.run("return (await flow.exec('tool')).code", *cluster.flags).result == 0
    assert worker.log.count("setting up") == 2

    flow.write("deps.lock", "broken\n")
    source = """
        import { check } from 'flowrun'
        const control = { edits: [{ path: 'deps.lock', old: 'broken', new: 'one' }] }
        const tried = flow.experiment({ command: 'grep one deps.lock', control })
        return [await tried.catch(one => one.message), await check('tool')]"""
    tried, vote = flow.run(source, *cluster.flags).result
    assert (vote["outcome"], "no such package" in vote["reason"]) == ("unverified", True)
    assert "set-up command failed" in tried


@pytest.mark.parametrize("sandbox", ["bubblewrap", "sandlock"])
def test_the_set_up_runs_again_when_a_file_that_it_read_changes(flow, cluster, sandbox):
    files = {"dev-deps.txt": "one\n", "patches/1": "a\n", "src/app": "", "deps.lock": sandbox}
    flow.repo({".gitignore": ".venv\n", **files})
    setup = "mkdir .venv; cat dev-deps.txt patches/* > .venv/all"
    worker = cluster.start_worker("--setup", setup, variables={"FLOWRUN_SANDBOX": sandbox}).ready()
    source = """
        const seen = []
        for (const change of args) {
          await flow.exec(change, { grants: ['write'] })
          seen.push((await flow.exec('echo $(cat .venv/all)')).stdout.trim())
        }
        return seen"""
    changes = ["true", "echo x | tee src/app src/new > new", "echo two > dev-deps.txt", "echo b > patches/2"]

    seen = flow.run(source, "--allow", "write", "--args", json.dumps(changes), *cluster.flags).result

    assert (seen, worker.log.count("setting up")) == (["one a", "one a", "two a", "two a b"], 3)
    flow.git("checkout", "dev-deps.txt")
    (flow.workspace / "patches/2").unlink()
    assert flow.run(source, "--allow", "write", "--args", '["true"]', *cluster.flags).result == ["one a"]
    assert worker.log.count("setting up") == 3


def test_the_set_up_runs_again_when_a_link_leads_to_another_file(flow, cluster):
    (flow.workspace / "deps.txt").symlink_to("cpu.txt")
    flow.repo({".gitignore": ".venv\n", "cpu.txt": "cpu", "gpu.txt": "gpu"})
    cluster.start_worker("--setup", "mkdir .venv; cat deps.txt > .venv/all").ready()
    source = """
        const installed = async () => (await flow.exec('cat .venv/all')).stdout
        const before = await installed()
        await flow.exec('ln -sf gpu.txt deps.txt', { grants: ['write'] })
        return [before, await installed()]"""
    assert flow.run(source, "--allow", "write", *cluster.flags).result == ["cpu", "gpu"]


def test_a_set_up_that_failed_is_tried_again_once_any_file_changes(flow, cluster):
    flow.repo({"deps.lock": "mended later\n"})
    worker = cluster.start_worker("--setup", "sh install.sh").ready()
    source = """
        const tried = () => flow.exec('true').then(one => one.code, () => 'failed')
        const before = [await tried(), await tried()]
        await flow.exec('touch install.sh', { grants: ['write'] })
        return [...before, await tried()]"""
    assert flow.run(source, "--allow", "write", *cluster.flags).result == ["failed", "failed", 0]
    assert worker.log.count("setting up") == 2


def test_packages_that_are_taken_from_under_a_command_void_its_result(flow, cluster):
    flow.repo({".gitignore": ".venv\n", "deps.lock": "one\n"})
    worker = cluster.start_worker("--setup", "mkdir .venv; cp deps.lock .venv", "--concurrency", "4").ready()
    # The worktree goes on having the old set-up.
    source = """
        await flow.exec('true', { worktree: await flow.worktree() })
        const slow = flow.exec('grep -q two deps.lock && exit; sleep 8.1; exit 7')
        while ((await flow.exec('cat deps.lock')).stdout !== 'two\\n');
        return (await slow).code"""
    with flow.fork("run", flow.script(source), "--allow", "write", *cluster.flags) as run:
        wait_for(lambda: worker.runs("sleep\x008.1"))
        flow.write("deps.lock", "two\n")
        assert json.loads(run.finish()[1]) == 0


def test_a_set_up_during_which_the_lock_files_change_is_not_kept(flow, cluster):
    flow.repo({".gitignore": ".venv\n", "deps.lock": "one\n"})
    setup = "sleep 3.1; mkdir .venv; cp deps.lock .venv"
    worker = cluster.start_worker("--setup", setup, "--concurrency", "4").ready()
    source = """
        const first = flow.exec('true')
        while (await flow.read('deps.lock') === 'one\\n');
        await Promise.all([first, flow.exec('true')])"""
    with flow.fork("run", flow.script(source), *cluster.flags) as run:
        wait_for(lambda: worker.runs("sleep\x003.1"))
        flow.write("deps.lock", "again\n")
        assert run.finish()[0] == 0
    flow.write("deps.lock", "one\n")
    assert (
        flow.run("return (await flow.exec('cat .venv/deps.lock')).stdout", *cluster.flags).result == "one\n"
    )


def test_a_run_says_what_it_waits_for_and_then_suspends(flow, cluster, monkeypatch):
    monkeypatch.setenv("FLOWRUN_OUTAGE_SECONDS", "1")
    source = "return (await flow.exec('echo ran')).stdout"
    address = f"127.0.0.1:{free_port()}"

    out = flow.run(source, "--temporal", address, "--store", cluster.store)
    assert (out.code, f"waiting for the Temporal server at {address}" in words(out)) == (4, True)
    assert flow.cli("resume", "last", "--temporal", "").result == "ran\n"

    out = flow.run(source, *cluster.flags)
    assert (out.code, "Start one: flowrun worker --temporal" in words(out)) == (4, True)

    other = "from flowrun.environment.remote import wire; wire.PROTOCOL = 0; import flowrun.__main__"
    cluster.start_worker(program=("-c", other)).ready()
    out = flow.cli("resume", "last")
    assert (out.code, "refuses, since it speaks protocol 0" in words(out)) == (4, True)

    monkeypatch.delenv("FLOWRUN_OUTAGE_SECONDS")
    with flow.fork("resume", "last") as resumed:
        cluster.start_worker()
        assert json.loads(resumed.finish()[1]) == "ran\n"


def test_a_worker_with_no_sandbox_refuses_to_serve(cluster):
    worker = cluster.start_worker(variables={"FLOWRUN_SANDBOX": "seatbelt"})
    assert (worker.popen.wait(60), "refuses to serve" in worker.log) == (1, True)


def test_a_worker_takes_as_many_commands_as_it_has_cores_and_drains(flow, cluster):
    first = cluster.start_worker("--concurrency", "2").ready()
    source = """return await Promise.all([1, 2, 3, 4].map(n =>
        flow.exec(`sleep 6.${n}; echo ${n}`).then(one => one.stdout.trim())))"""
    with flow.fork("run", flow.script(source), *cluster.flags) as run:
        wait_for(lambda: sum(first.runs(f"sleep\x006.{number}") for number in (1, 2, 3, 4)) == 2)
        assert sum(map(bool, places(flow))) == 2
        first.popen.send_signal(signal.SIGTERM)
        second = cluster.start_worker()
        assert json.loads(run.finish()[1]) == ["1", "2", "3", "4"]
    assert first.popen.wait(60) == 0
    assert sorted(places(flow)) == sorted([[first.name], [second.name]] * 2)
    assert list((first.home / ".local/state/flowrun/worker/copies").iterdir()) == []


def test_calls_go_on_elsewhere_when_their_worker_dies(flow, cluster):
    flow.repo({"n": "1\n"})
    first = cluster.start_worker("--concurrency", "4", variables={"USER": "first"}).ready()
    hang = "if [ $USER = first ]; then sleep 100.{}; fi"
    uses = ["echo mine > new.txt", hang.format(1), "cat new.txt; echo $USER"]
    flow.api.reply = lambda request: (
        tool("Bash", command=uses[request.turn]) if request.turn < 3 else text(request.tool_results[0].text)
    )
    source = f"""return await Promise.all([
        agent('work', {{ readOnly: true }}),
        flow.exec('{hang.format(2)}; echo $USER').then(one => one.stdout),
        flow.experiment({{ command: 'echo $USER; grep -q 1 n || {{ {hang.format(3)}; exit 1; }}',
          control: {{ edits: [{{ path: 'n', old: '1', new: '2' }}] }} }})])"""
    with flow.fork("run", flow.script(source), *cluster.flags) as run:
        wait_for(lambda: all(first.runs(f"sleep\x00100.{number}") for number in (1, 2, 3)))
        second = cluster.start_worker(variables={"USER": "second"}).ready()
        first.kill()
        wait_for(lambda: run.code is not None, 120)
        answer, printed, tried = json.loads(run.finish()[1])

    assert ("No such file" in answer, "second" in answer, printed) == (True, True, "second\n")
    assert [request.turn for request in flow.api.requests] == [0, 1, 2, 3]
    assert "throwaway files" in flow.api.requests[2].tool_results[0].text
    assert (tried["outcome"], tried["asIs"]["stdout"], tried["control"]["stdout"]) == (
        "passes",
        *["second\n"] * 2,
    )
    assert places(flow) == [[first.name, second.name]] * 3


def test_a_worker_that_has_another_store_suspends_the_run(flow, cluster):
    cluster.start_worker().ready()
    source = "import { check } from 'flowrun'; return await check('true')"
    out = flow.run(source, "--temporal", cluster.server.address, "--store", flow.home / "elsewhere")
    assert (out.code, "must name the same store" in words(out)) == (4, True)
    assert flow.cli("resume", "last", "--store", cluster.store).result["outcome"] == "confirmed"
    assert flow.cli("rm", "last").code == 0
    assert list((flow.home / "elsewhere/runs").iterdir()) == []
