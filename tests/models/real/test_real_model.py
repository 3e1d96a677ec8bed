"""Plumbing only: a model this small judges claims at chance."""

import re

import pytest

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]

CLAIM = "add() in calc.py returns the sum of its two arguments"


@pytest.fixture(autouse=True)
def local_model(flow, llama_server):
    flow.config(f"""
        stall_seconds = 900

        [providers.llama]
        base_url = "{llama_server}"
        max_tokens = 300

        [prices."llama/smollm2"]
        input = 0
        output = 0
    """)


def test_verify_runs_end_to_end_on_a_local_model(flow):
    flow.repo({"calc.py": "def add(a, b):\n    return a + b\n"})

    # The server has one slot, and agents that take turns would have it read their prompts again each time.
    out = flow.cli("run", "flowrun:verify", CLAIM, "--model", "all=llama/smollm2", "--concurrency", "1")

    assert out.code in (0, 5, 6), out.stderr
    [finding] = out.result["findings"]
    assert (finding["title"], len(finding["votes"])) == (CLAIM, 3)
    calls = [call for call in flow.show()["calls"] if call["model"] and "examiner" not in call["label"]]
    assert [call["model"] for call in calls] == ["llama/smollm2"] * 3
    assert all(call["usage"]["output_tokens"] > 0 and call["cost"] == 0 for call in calls)
    # It may ramble or miss the schema, but the server must take every request.
    own_faults = "truncated|without calling|do not fit the schema|context is full"
    assert all(call["result"] or re.search(own_faults, call["error"]) for call in calls), out.stderr
    assert flow.api.count == 0


def test_the_server_enforces_a_schema_for_a_model_that_calls_no_tool(flow):
    source = """
        const schema = { type: 'object', properties: { sky: { enum: ['blue', 'green'] } }, required: ['sky'] }
        for (let tries = 0; tries < 5; tries++) {
          const prompt = `Question ${tries + 1}. In one word, what colour is the sky?`
          const answer = await agent(prompt, { schema, tools: [] }).catch(() => null)
          if (answer) return answer
        }
    """

    out = flow.run(source, "--model", "llama/smollm2")

    assert out.result["sky"] in ("blue", "green")


def test_a_prompt_beyond_the_servers_context_fails_its_call_as_such(flow):
    out = flow.run("return await agent('one two '.repeat(9000))", "--model", "llama/smollm2")

    assert out.code == 3
    assert "context is full" in flow.show()["calls"][0]["error"]
