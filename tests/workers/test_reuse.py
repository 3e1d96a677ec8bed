"""--reuse checks an agent's commands on the workers, and pays for nothing that still stands."""

import pytest

from tests.background import live as live
from tests.doubles.messages_api import text, tool

pytestmark = pytest.mark.workers

LOOK = "return await agent('look', { readOnly: true, timeoutMs: 600_000 })"


@pytest.fixture
def script(flow):
    flow.repo({"a.txt": "one\n"})
    uses = [tool("Bash", command="cat a.txt > copy.txt; pwd; echo $USER"), tool("Read", file_path="copy.txt")]
    flow.api.reply = lambda request: uses[request.turn] if request.turn < 2 else text("seen")
    return flow.script(LOOK)


def test_an_answer_stands_until_a_worker_prints_something_else(flow, script, cluster):
    def reuse(*flags):
        """Gives how many requests it made, and where the agent's commands ran."""
        before = len(flow.api.requests)
        assert flow.cli("run", script, "--reuse", "last", *flags).result == "seen"
        return len(flow.api.requests) - before, set(flow.show()["calls"][0]["workers"])

    first = cluster.start_worker(variables={"USER": "first"}).ready()
    flow.cli("run", script, *cluster.flags)

    assert reuse(*cluster.flags) == (0, set())
    (flow.workspace / "a.txt").touch()
    assert reuse(*cluster.flags) == (0, {first.name})

    cluster.stop_workers()
    second = cluster.start_worker(variables={"USER": "second"}).ready()
    (flow.workspace / "a.txt").touch()
    assert reuse(*cluster.flags) == (3, {second.name})
    assert reuse() == (3, set())


def test_waiting_for_a_worker_costs_no_answer(flow, script, cluster, live):
    _, address, _, store = cluster.flags
    flow.config(f'temporal = "{address}"\nstore = "{store}"')
    cluster.start_worker().ready()
    flow.cli("run", script)
    cluster.stop_workers()
    (flow.workspace / "a.txt").touch()

    live.in_thread(LOOK, reuse="last")
    live.until(lambda state: any("waiting for" in one.text for one in state.log))
    live.pass_time(700)
    cluster.start_worker().ready()

    assert live.wait().result == "seen"
    assert (flow.show()["calls"][0]["why_not_reused"], len(flow.api.requests)) == (None, 3)
