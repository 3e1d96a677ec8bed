"""The other tests prove nothing about what flowrun sends unless the double really refuses bad requests."""

import json
import urllib.error
import urllib.request

import pytest

from tests.doubles.messages_api import MessagesApi

HELLO = {"role": "user", "content": "hello"}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "x"}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}


@pytest.fixture(scope="module")
def api():
    with MessagesApi() as api:
        yield api


def post(api, key="dummy", **changes):
    body = {"model": "claude-sonnet-5-6", "max_tokens": 9, "stream": True, "messages": [HELLO], **changes}
    request = urllib.request.Request(f"{api.url}/v1/messages", json.dumps(body).encode(), {"x-api-key": key})
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def user(*content):
    return {"role": "user", "content": list(content)}


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"key": ""}, 401, "API key"),
        ({"model": "claude-none"}, 404, "claude-none"),
        ({"temperature": 0}, 400, "temperature"),
        ({"tool_choice": {"type": "any"}}, 400, "forced"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 400, "budget_tokens"),
        ({"model": "claude-haiku-4-5", "output_config": {"effort": "low"}}, 400, "effort"),
        ({"messages": [HELLO, {"role": "assistant", "content": "{"}]}, 400, "prefill"),
        ({"messages": [user()]}, 400, "non-empty"),
        ({"messages": [user({"type": "text", "text": " "})]}, 400, "non-whitespace"),
        ({"messages": [user({"type": "text", "text": "\ud83d"})]}, 400, "surrogates"),
        ({"messages": [HELLO, CALL, user(MARKED, RESULT)]}, 400, "without tool_result"),
        ({"messages": [user(RESULT)]}, 400, "must have one tool_use"),
        ({"messages": [user(*[MARKED] * 5)]}, 400, "maximum of 4"),
        ({"tools": [{"name": "t", "input_schema": {"type": "array"}}]}, 400, "object"),
        ({"tools": [{"name": "t", "input_schema": {"type": "object", "anyOf": []}}]}, 400, "top level"),
    ],
)
def test_it_refuses_what_the_api_refuses(api, changes, status, said):
    answered, body = post(api, **changes)

    assert (answered, said in body) == (status, True)


def test_a_thinking_block_holds_only_while_its_history_is_unchanged(api):
    signature = post(api)[1].split('"signature_delta", "signature": "')[1].split('"')[0]
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": signature}]}

    assert post(api, messages=[HELLO, thought, HELLO])[0] == 200
    assert post(api, messages=[HELLO, thought, HELLO], system="new")[0] == 400
    assert post(api, messages=[{**HELLO, "content": "edited"}, thought, HELLO])[0] == 400
