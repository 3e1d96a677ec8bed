import json

import pytest

from tests.doubles.messages_api import in_turn, result, text, tool

SCHEMA = {
    "type": "object",
    "properties": {"real": {"type": "boolean"}, "lines": {"type": "array", "items": {"type": "integer"}}},
    "required": ["real", "lines"],
}
GOOD = {"real": True, "lines": [1, 2]}


def ask(flow, schema, *replies):
    flow.api.reply = in_turn(*replies)
    return flow.run(f"return await agent('judge', {{ schema: {json.dumps(schema)} }})")


def test_the_model_sees_the_schema_unchanged_whatever_the_tool_list_says(flow):
    flow.api.reply = lambda request: result({**GOOD, "extra": 1})
    out = flow.run(f"return await agent('judge', {{ tools: [], schema: {json.dumps(SCHEMA)} }})")
    assert out.result == {**GOOD, "extra": 1}
    [offered] = flow.api.requests[0].body["tools"]
    assert (offered["name"], offered["input_schema"]) == ("StructuredOutput", SCHEMA)


def test_an_invalid_result_is_answered_with_every_violation_and_kept(flow):
    bad = {"real": "yes", "lines": [1, "two"]}
    assert ask(flow, SCHEMA, result(bad), result(GOOD)).result == GOOD
    told = flow.api.requests[1].tool_results[0]
    assert "$.real" in told.text
    assert "$.lines[1]" in told.text
    assert [attempt["value"] for attempt in flow.show()["calls"][0]["rejected_attempts"]] == [bad]


@pytest.mark.parametrize(
    ("part", "value", "said"),
    [
        ({"maxLength": 500}, "x" * 612, "$.a: has 612 characters, and must have at most 500"),
        ({"minLength": 2}, "x", "$.a: has 1 character, and must have at least 2"),
        ({"maxItems": 25}, ["y"] * 31, "$.a: has 31 items, and must have at most 25"),
        ({"minProperties": 1}, {}, "$.a: has 0 properties, and must have at least 1"),
        ({"anyOf": [{"type": "null"}, {"type": "array", "minItems": 1}]}, [], "has 0 items"),
    ],
)
def test_a_refusal_gives_the_limit_and_the_size(flow, part, value, said):
    ask(flow, {"type": "object", "properties": {"a": part}}, result({"a": value}), result({}))
    assert said in flow.api.requests[1].tool_results[0].text


@pytest.mark.parametrize(
    "rest", ['</why>\n<parameter name="lines">[1]', "</why>\n<lines>[1]</lines>", '", "lines": [1]']
)
def test_a_refusal_names_the_field_that_swallowed_another(flow, rest):
    ask(flow, SCHEMA, result({"note": "Two lines.", "why": f"Fine.{rest}"}), result(GOOD))
    _, real, lines = flow.api.requests[1].tool_results[0].text.splitlines()
    assert 'swallowed by "why"' in lines and "swallowed" not in real


def test_the_summary_counts_results_that_were_accepted_only_after_refusals(flow):
    said = "1 accepted only after 2 refusals"
    flow.api.reply = lambda request: result({} if request.prompt == "b" and request.turn < 2 else GOOD)
    out = flow.run(f"for (const one of 'ab') await agent(one, {{ schema: {json.dumps(SCHEMA)} }})")
    assert said in out.stderr
    assert said in flow.resume()[0].stderr
    assert said in flow.cli("report", "--format", "md").stdout


def test_the_fifth_invalid_result_rejects(flow):
    out = ask(flow, SCHEMA, result({"real": 1}))
    assert (out.code, out.stdout, len(flow.api.requests)) == (1, "", 5)
    assert len(flow.show()["calls"][0]["rejected_attempts"]) == 5


def test_ending_twice_with_no_result_rejects(flow):
    out = ask(flow, SCHEMA, text("I think it is real."))
    assert (out.code, len(flow.api.requests)) == (1, 2)
    assert "I think it is real" in out.stderr


@pytest.mark.parametrize(
    ("reply", "repair"),
    [
        (result({"real": True, "lines": "[1, 2]"}), "$.lines"),
        (result({"real": "true", "lines": [1, 2]}), "$.real"),
        (result({"real": True, "lines": [1, "2"]}), "$.lines[1]"),
        (result({"result": GOOD}), "wrapper"),
        (result({"input": json.dumps(GOOD)}), "wrapper"),
        (text(json.dumps(GOOD)), "final text"),
        (text(f"```json\n{json.dumps(GOOD)}\n```"), "final text"),
    ],
)
def test_what_is_lossless_is_repaired_and_recorded(flow, reply, repair):
    assert (ask(flow, SCHEMA, reply).result, len(flow.api.requests)) == (GOOD, 1)
    assert repair in flow.show()["calls"][0]["repairs"][0]


@pytest.mark.parametrize(
    "reply",
    [
        result({"real": "True", "lines": []}),
        result({"real": True, "lines": ["12345678901234567890"]}),
        result({"real": True, "lines": ["1.0"]}),
        result({"result": GOOD, "note": "would be lost"}),
        text(f"Maybe {json.dumps(GOOD)}, or not."),
        text('{"real": true, "lines": [NaN]}'),
    ],
)
def test_nothing_else_is_repaired(flow, reply):
    assert ask(flow, SCHEMA, reply).code == 1


@pytest.mark.parametrize(
    ("schema", "bad", "good"),
    [
        ({"type": "array", "items": {"type": "string"}}, [1], ["a"]),
        ({"enum": ["yes", "no"]}, "maybe", "no"),
        ({"type": "string", "pattern": "^(?<id>\\p{Lu}\\d)$"}, "É1\n", "É1"),
        ({"type": "array", "items": [{"type": "integer"}]}, ["a"], [1, "a"]),
        ({"type": "array", "prefixItems": [{"type": "integer"}], "x-note": 1}, ["a"], [1, "a"]),
        ({"type": "array", "items": {"type": "string", "enum": ["a"], "nullable": True}}, [1], [None, "a"]),
        ({"type": "array", "items": {"type": "string", "format": "email"}}, [None], ["no mail"]),
        ({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}, [0.5], [5]),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "a", 3),
    ],
)
def test_any_root_in_either_draft_is_validated(flow, schema, bad, good):
    out = ask(flow, schema, tool("StructuredOutput", value=bad), tool("StructuredOutput", value=good))
    assert (out.result, len(flow.api.requests)) == (good, 2)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "object", "properties": {"a": {"type": "strnig"}}}, "strnig"),
        ({"properties": {"a": {"$ref": "https://schemas.invalid/a.json"}}}, "remote"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "not in the schema"),
        ({"type": "string", "pattern": "("}, "pattern"),
        ({"patternProperties": {"\\p{L}": {}}}, "pattern"),
        ({"properties": {"a": {"$dynamicRef": "#gone"}}}, "not in the schema"),
        ("object", "must be an object"),
    ],
)
def test_a_malformed_schema_rejects_before_any_request(flow, schema, cause):
    out = ask(flow, schema, text("unused"))
    assert (out.code, flow.api.requests) == (1, [])
    assert "flow.js:1" in out.stderr
    assert cause in out.stderr


def test_a_draft_7_tuple_is_sent_in_the_form_that_the_api_reads(flow):
    ask(flow, {"type": "object", "properties": {"items": {"type": "array", "items": [{}]}}}, result({}))
    sent = flow.api.requests[0].body["tools"][-1]["input_schema"]
    assert sent["properties"] == {"items": {"type": "array", "prefixItems": [{}]}}
