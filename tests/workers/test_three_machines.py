"""verify and review on three workers, each in a network namespace of its own, with a bucket as the store."""

import json
import os
import signal

import pytest

from tests.doubles.messages_api import result, tool
from tests.harness import wait_for
from tests.workflows.shop import FAULTS, FAULTY, TAX, Shop, is_reviewer

pytestmark = pytest.mark.workers

CLAIMS = [{"claim": title} for title, *_ in FAULTS.values()]
WORKFLOWS = {name: (f"flowrun:{name}", "--read-only", "-a", "base=main") for name in ("review", "verify")}


@pytest.fixture(scope="module")
def three(make_cluster):
    with make_cluster(networked=True) as cluster:
        cluster.use_bucket()
        yield cluster


@pytest.fixture
def cluster(three, monkeypatch):
    while sum(one.popen.poll() is None for one in three.workers) < 3:
        three.start_worker("--concurrency", "1")
    for worker in three.workers:
        if worker.popen.poll() is None:
            worker.ready()
    for name, text in three.variables.items():
        monkeypatch.setenv(name, text)
    # The store's client wants some certificates, even for plain HTTP.
    monkeypatch.delenv("SSL_CERT_DIR")
    # So that every test's repository has the same commits.
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2026-01-01T00:00:00Z")
    return three


@pytest.fixture(scope="module")
def here():
    """What each workflow gave on one machine."""
    return {}


class SlowShop(Shop):
    """Its skeptics' commands take long enough to be caught at work, and they try again if told to."""

    def __init__(self, flow):
        super().__init__(flow)
        self.commit({"ship.py": FAULTY})
        flow.write("tax.py", TAX)
        flow.git("add", "tax.py")
        self.pause = 0

    def reply(self, request):
        known, prompt = request.conversation["tools"][-1]["input_schema"]["properties"], request.prompt
        if "claims" in known:
            return result({"claims": CLAIMS})
        if is_reviewer(request):
            return super().reply(request)
        if "Your angle" not in prompt:
            upheld = {"upheld": [1]} if "# Experiment 1" in prompt else {}
            return result({"reason": "It shows.", "outcome": "confirmed", **upheld})
        code = max(FAULTS, key=lambda code: prompt.rfind(FAULTS[code][0]))
        _, path, experiment = FAULTS[code]
        if request.turn == 0 or any(one.is_error for one in request.tool_results):
            return tool("Bash", command=f"sleep {self.pause}; cat {path}")
        vote = {"outcome": "confirmed", "reason": "Seen.", "severity": "P1", "taste": False, "other": False}
        vote |= {"evidence": [{"path": path, "quote": code}], "experiment": experiment}
        return result({name: one for name, one in vote.items() if name in known})


def comparable(value):
    """Without the numbers of calls, which follow the order in which others happened to end."""
    if isinstance(value, dict):
        return {key: comparable(one) for key, one in value.items() if key != "call"}
    return list(map(comparable, value)) if isinstance(value, list) else value


def kill_a_worker(flow, cluster, busy, runs):
    busy.kill()


def restart_the_server(flow, cluster, busy, runs):
    cluster.server.kill()
    cluster.server.start()


def kill_and_resume(flow, cluster, busy, runs):
    for name, run in runs.items():
        os.kill(run.pid, signal.SIGKILL)
        run.finish()
        runs[name] = cluster.enter_context(flow.fork("resume", ids(flow)[name]))


def ids(flow):
    """Of the latest run of each workflow."""
    return {one["name"]: one["id"] for one in reversed(flow.cli("runs", "--json").result)}


@pytest.mark.parametrize("mishap", [None, kill_a_worker, restart_the_server, kill_and_resume])
def test_verify_and_review_give_the_same_results_as_on_one_machine(flow, cluster, here, mishap):
    shop = SlowShop(flow)
    if not here:
        here.update({name: flow.cli(*words) for name, words in WORKFLOWS.items()})
        here.update(workspace=str(flow.workspace), turns=len(flow.api.requests))
    assert "experiment" in [one["basis"] for one in here["review"].result["findings"]]
    turns, shop.pause = len(flow.api.requests), 2.5 if mishap else 0

    runs = {
        name: cluster.enter_context(flow.fork(*words, *cluster.flags)) for name, words in WORKFLOWS.items()
    }
    if mishap:
        wait_for(lambda: all_began(flow), 120)
        wait_for(lambda: busy(cluster), 120)
        mishap(flow, cluster, busy(cluster), runs)
    wait_for(lambda: all(run.code is not None for run in runs.values()), 180)

    for name, run in runs.items():
        code, stdout, stderr = run.finish()
        assert code == here[name].code, stderr
        assert comparable(json.loads(stdout.replace(str(flow.workspace), here["workspace"]))) == comparable(
            here[name].result
        )
    calls = [call for id in ids(flow).values() for call in flow.show(id)["calls"]]
    ran = [call for call in calls if call["sandbox"] or call["kind"] == "experiment"]
    staying = {call["label"] for call in ran if not call["workers"]}
    assert staying == {"list the uncommitted work", "read the change"}
    used = {worker for call in calls for worker in call["workers"]}
    assert len(used) == 3
    assert used <= {one.name for one in cluster.workers}
    if mishap is kill_a_worker:
        assert any(len(call["workers"]) > 1 for call in calls)
    if mishap is not kill_and_resume:
        # The only further turns are those in which an agent hears that its worker was lost.
        usual = [
            one for one in flow.api.requests[turns:] if not any(told.is_error for told in one.tool_results)
        ]
        assert len(usual) == here["turns"]

    review, verify = ids(flow)["review"], ids(flow)["verify"]
    kept = cluster.bucket.names(verify)
    assert cluster.bucket.names(review) or kept
    assert flow.cli("rm", review).code == 0
    assert (cluster.bucket.names(review), cluster.bucket.names(verify)) == ([], kept)


def all_began(flow):
    runs = [flow.show(id)["calls"] for id in ids(flow).values()]
    return sum(any(call["kind"] == "agent" and call["workers"] for call in calls) for calls in runs) == 2


def busy(cluster):
    return next((one for one in cluster.workers if one.runs("sleep\x002.5")), None)
