import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.authoring.cases.notation import Document, to_yaml
from tests.doubles.messages_api import error, result, text, tool


def written_case(flow, name="flow.test.yaml"):
    return yaml.safe_load((flow.workspace / name).read_text())["cases"][0]


def test_a_case_from_a_verify_run_replays_its_evidence_with_no_model(flow):
    line = "PORT = 8080  # where the server listens"
    flow.repo({"server.py": line + "\n", "unrelated.txt": "never read"})
    path = str(flow.workspace / "server.py")
    vote = {
        "outcome": "rejected",
        "reason": "It is 8080.",
        "evidence": [{"path": path, "line": 1, "quote": line}],
    }
    flow.api.reply = lambda request: result(vote) if request.turn else tool("Read", file_path=path)
    assert flow.cli("run", "verify", "The port is 80.").code == 5
    requests = len(flow.api.requests)

    out = flow.cli("test", "--from", "last")

    assert out.code == 0, out.stdout + out.stderr
    case = written_case(flow, "verify.test.yaml")
    assert case["workspace"]["files"] == {"server.py": line + "\n"}
    [vote, *_] = case["expect"]["includes"]["findings"][0]["votes"]
    assert (case["expect"]["status"], vote["evidence"][0]["checked"], "call" in vote) == (
        "rejected",
        True,
        False,
    )
    assert str(flow.workspace) not in str(case)
    (flow.workspace / "server.py").unlink()
    assert flow.cli("test").code == 0 and len(flow.api.requests) == requests


def test_a_written_case_keeps_order_losses_and_chance_and_catches_a_changed_script(flow):
    script = """
        const lost = await agent('REFUSE-ME')
        const check = one => agent(`check ${one}`, { label: 'check' })
        const done = await pipeline(['slow', 'fast'], one => agent(one), check)
        const list = await agent('list', { schema: { type: 'array' } })
        return { lost, done, list, chance: Math.random() }"""

    def reply(request):
        if request.prompt == "list":
            return result({"value": ["no", "1e3", "a\n b \n"]})
        return (
            error(400)
            if "REFUSE" in request.prompt
            else text(f"<{request.prompt}>", delay=0.2 * (request.prompt == "slow"))
        )

    flow.api.reply = reply
    assert flow.cli("run", flow.write("flow.js", script)).code == 3

    assert flow.cli("test", "--from", "last").code == 0
    assert written_case(flow)["expect"] == {"status": "partial", "result": flow.show()["result"]}
    flow.write("flow.js", script.replace("{ lost,", "{ lost: 0,"))
    assert flow.cli("test").code == 1


@pytest.mark.slow
def test_a_case_from_a_run_that_wrote_starts_from_the_files_as_they_were(flow):
    flow.repo({"a.txt": "one\n", "b.txt": "committed\n", ".env": "KEY=hush"})
    flow.write("b.txt", "dirty\n")
    turns = [
        tool("Read", file_path="b.txt"),
        tool("Edit", file_path="b.txt", old_string="dirty", new_string="edited"),
        tool("Bash", command="echo two >> a.txt; echo new >> c.txt"),
        text("done"),
    ]
    flow.api.reply = lambda request: turns[request.turn]
    script = flow.write("flow.js", "await agent('work'); return (await flow.exec('cat *.txt')).stdout")
    assert flow.cli("run", script, "--allow", "write").result == "one\ntwo\nedited\nnew\n"

    out = flow.cli("test", "--from", "last")

    assert out.code == 0, out.stdout
    case = written_case(flow)
    assert case["workspace"]["uncommitted"]["b.txt"] == "dirty\n" and "result" in case["expect"]
    assert "hush" not in str(case)
    assert (flow.workspace / "a.txt").read_text() == "one\ntwo\n"


def test_what_differs_between_runs_is_left_out_and_no_file_is_overwritten(flow):
    mine = flow.write("flow.test.yaml", "cases: [{ name: mine, expect: { status: completed } }]")
    flow.cli("run", flow.write("flow.js", "return { at: Date.now(), took: '0.01s', sum: 2 }"))

    out = flow.cli("test", "--from", "last")

    assert out.code == 0 and "not expected in full: result.at, result.took" in out.stdout
    assert written_case(flow, f"flow.{flow.show()['id']}.test.yaml")["expect"]["includes"] == {"sum": 2}
    assert "2 passed" in flow.cli("test", "flow.js").stdout
    assert flow.cli("test", "--from", "last").code == flow.cli("test", "--from", "last", mine).code == 2
    assert "name: mine" in mine.read_text()


def test_a_dry_run_gives_no_case(flow):
    flow.cli("run", flow.write("flow.js", "return agent('hi')"), "--dry-run")

    out = flow.cli("test", "--from", "last")

    assert out.code == 2 and "is a dry run" in out.stderr
    assert not list(flow.workspace.glob("*.yaml"))


def test_a_run_must_have_ended_and_its_answers_and_throw_are_kept(flow):
    flow.cli("run", flow.write("flow.js", "throw new Error(`told ${await flow.ask('Go?')}`)"))

    early = flow.cli("test", "--from", "last")
    flow.cli("resume", "last", "--answer", "no")

    assert early.code == 2 and "is suspended" in early.stderr
    assert flow.cli("test", "--from", "last").code == 0
    case = written_case(flow)
    assert case["answers"] == ["no"] and "told no" in case["expect"]["error"]["contains"]


_TEXT = st.text() | st.sampled_from(
    ["no", "1e3", "<<", "010", "~", "a\r\n", " a\n", "1:30", "a\n\n", "1\n", "\x85"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(value=_VALUES)
def test_any_json_value_is_read_back_as_it_was_written(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.yaml"
    path.write_bytes(to_yaml({"value": value}).encode())

    assert Document(path).value == {"value": value}
