"""Schemas that a script may well have, and that a provider refuses as they stand."""

import json

import pytest

from tests.doubles.messages_api import in_turn, result


def answer(flow, properties, given, *flags):
    flow.api.reply = in_turn(result(given))
    schema = {"type": "object", "properties": properties}
    return flow.run(f"return await agent('go', {{ schema: {json.dumps(schema)} }})", *flags).result


@pytest.mark.parametrize("name", ["判定", "next step", "$id"])
def test_a_results_property_may_have_any_name(flow, name):
    assert answer(flow, {name: {"type": "string"}}, {"value": {name: "x"}}) == {name: "x"}


@pytest.mark.parametrize("model", ["openai/gpt-5.6-sol", "mine/gpt-4.1"])
def test_an_array_need_not_say_what_it_holds(flow, monkeypatch, model):
    flow.config(f'[providers.mine]\nbase_url = "{flow.api.url}/v1"')
    monkeypatch.setenv("OPENAI_BASE_URL", f"{flow.api.url}/v1")
    properties = {"type": {"type": "array"}, "rows": {"type": "array", "items": {"type": "array"}}}

    assert answer(flow, properties, {"rows": [[1, "a"]]}, "--model", model) == {"rows": [[1, "a"]]}
