import json
import random

import pytest

from flowrun.core.schemas import ResultSchema
from flowrun.models.simulated.invent import invent


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def array(items, **limits):
    return {"type": "array", "items": items, **limits}


STRING, NUMBER, INTEGER, BOOLEAN = ({"type": kind} for kind in ("string", "number", "integer", "boolean"))
SCHEMAS = {
    "anything": {},
    "bounds": record(
        a={**INTEGER, "minimum": 5000},
        b={**NUMBER, "exclusiveMinimum": 0, "exclusiveMaximum": 0.01},
        c={**INTEGER, "maximum": -3},
        d={**INTEGER, "exclusiveMinimum": 1, "exclusiveMaximum": 3},
        e={**NUMBER, "minimum": 0.25, "maximum": 0.25},
        f={**NUMBER, "minimum": -1e308, "maximum": 1e308},
        g={**NUMBER, "minimum": 1e-9, "maximum": 3e-9},
        h={**NUMBER, "minimum": 2.1, "maximum": 2.9, "description": "1-10"},
        i={**NUMBER, "minimum": 0.123, "maximum": 0.123},
    ),
    "multiples": record(
        a={**INTEGER, "multipleOf": 250},
        b={**NUMBER, "multipleOf": 0.1},
        c={**INTEGER, "multipleOf": 1.5},
        d={**INTEGER, "multipleOf": 64, "minimum": 100},
        e={**INTEGER, "multipleOf": 700, "minimum": 1, "maximum": 5000},
    ),
    "lengths": record(
        a={**STRING, "minLength": 400}, b={**STRING, "maxLength": 3}, c={"minLength": 7, "maxLength": 7}
    ),
    "patterns": record(
        a={"pattern": r"^[A-Z]{2,4}-\d+$"},
        b={"pattern": r"^(feat|fix)(\([a-z]+\))?: [^\n]+$", "minLength": 20},
        c={"pattern": r"^(?<x>\w)\W[^a-z]\S$"},
        d={"pattern": r"^\p{Lu}\p{L}+$"},
        e={"pattern": r"^(?!/)(?=.*\d)[\w./-]+\.py$"},
        f={"pattern": "^[0-9a-f]{40}$"},
    ),
    "choices": record(
        a={"const": {"x": [1]}},
        b={"type": "integer", "enum": ["no", 1, 2]},
        c={"type": ["string", "null"]},
        d={"enum": ["x", "y"], "nullable": True},
        e={"anyOf": [{"type": "null"}, array(INTEGER)]},
        f={**STRING, "enum": ["a", "b"], "not": {"const": "a"}},
    ),
    "one of": {
        "type": "object",
        "properties": {"path": STRING, "url": STRING, "command": STRING},
        "oneOf": [{"required": ["path"]}, {"required": ["url"]}, {"required": ["command"]}],
    },
    "all of": {
        "allOf": [
            {"properties": {"n": {**NUMBER, "minimum": 50}}, "required": ["n"]},
            {"properties": {"n": {**INTEGER, "maximum": 52}, "s": STRING}, "required": ["s"]},
        ]
    },
    "conditions": {
        "properties": {"ok": BOOLEAN, "why": STRING, "faults": array(STRING)},
        "required": ["ok"],
        "if": {"properties": {"ok": {"const": True}}},
        "then": {"properties": {"faults": {"maxItems": 0}}},
        "else": {"required": ["why"]},
    },
    "recursion": {
        "$ref": "#/$defs/node",
        "$defs": {
            "node": record(
                children=array({"$ref": "#/$defs/node"}),
                next={"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
            )
        },
    },
    "anchors": {
        **record(a={"$ref": "#n"}, b={"$ref": "#/properties/a"}),
        "$defs": {"x": {"$anchor": "n", **INTEGER}},
    },
    "arrays": record(
        a=array({"enum": ["x", "y", "z"]}, uniqueItems=True, minItems=3),
        b=array(INTEGER, uniqueItems=True, minItems=30),
        c={"prefixItems": [INTEGER, BOOLEAN], "items": False},
        d=array(STRING, maxItems=0),
        e=array(INTEGER, contains={"const": 77}),
    ),
    "draft 7 tuple": {
        "type": "array",
        "items": [STRING, {**INTEGER, "multipleOf": 2}],
        "additionalItems": False,
    },
    "maps": record(
        a={"type": "object", "additionalProperties": INTEGER, "minProperties": 4},
        b={"patternProperties": {"^x-[a-z]+$": BOOLEAN}, "additionalProperties": False},
        c={"type": "object", "propertyNames": {"pattern": "^[A-Z]+$"}},
        d={"type": "object", "required": ["undeclared"]},
    ),
}


def samples(schema, count=40):
    return [invent(schema, random.Random(seed)) for seed in range(count)]


@pytest.mark.parametrize("name", SCHEMAS)
def test_invented_values_fit_their_schema(name):
    schema = ResultSchema(SCHEMAS[name])

    assert [problem for value in samples(SCHEMAS[name], 20) for problem in schema.problems(value)] == []


@pytest.mark.parametrize(
    "schema",
    [{"not": {}}, record(a={"$ref": "#"}, b={"$ref": "#"}), array(STRING, minItems=10**9), {"$ref": "#"}],
)
def test_a_schema_that_nothing_fits_still_gets_a_small_answer(schema):
    assert len(json.dumps(invent(schema, random.Random(0)))) < 2_000_000


def test_values_vary_so_that_branches_are_taken_and_suit_their_names():
    schema = record(
        real=BOOLEAN,
        severity={"enum": ["low", "high"]},
        files=array(STRING),
        sourceUrl=STRING,
        confidence=NUMBER,
        score={**INTEGER, "description": "from 50 to 100"},
    )

    values = samples(schema)

    assert len({(value["real"], value["severity"]) for value in values}) == 4
    for value in values:
        assert value["files"][0].startswith("simulated/")
        assert value["sourceUrl"].startswith("https://example.com/simulated/")
        assert 0 <= value["confidence"] <= 1
        assert 50 <= value["score"] <= 100


def test_a_dry_run_is_free_repeatable_and_says_that_it_is_simulated(flow, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    source = """
        const vote = () => agent('vote', { schema: { type: 'boolean' } })
        return { votes: await parallel(Array(20).fill(vote)), text: await agent('x'.repeat(8000)) }
    """

    first, second = (flow.run(source, "--dry-run").result for _ in range(2))

    assert first == second
    assert set(first["votes"]) == {True, False}
    assert first["text"].startswith("Simulated")
    last = flow.show()["calls"][-1]
    assert (last["cost"], flow.api.count) == (0, 0)
    assert 2000 < last["usage"]["input_tokens"] < 4000


def test_a_dry_run_fits_a_recursive_schema_whose_root_is_no_object(flow):
    schema = {"type": "array", "items": {"anyOf": [INTEGER, {"$ref": "#"}]}, "minItems": 8}

    out = flow.run(f"return await agent('nest', {{ schema: {json.dumps(schema)} }})", "--dry-run")

    assert ResultSchema(schema).problems(out.result) == []
