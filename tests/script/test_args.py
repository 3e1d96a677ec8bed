import json

import pytest

PROPERTIES = {
    "claims": {"type": "array", "items": {"type": "string"}, "description": "What to check."},
    "rounds": {"type": "integer", "minimum": 1, "default": 3},
    "strict": {"type": "boolean"},
    "version": {"type": "string"},
    "ports": {"type": "array", "items": {"type": "integer"}},
}


def declaring(schema):
    return f"export const meta = {json.dumps({'name': 'demo', 'args': schema})}\nreturn args"


TYPED = declaring({"type": "object", "properties": PROPERTIES, "required": ["claims"]})


@pytest.mark.parametrize(
    ("words", "args"),
    [
        (["two", "words"], "two words"),
        (['{"stays": "text"}'], '{"stays": "text"}'),
        (["--args", '[1, null, "a"]'], [1, None, "a"]),
        (["--args", "null"], None),
        (
            ["--args", '{"n": 1, "kept": 1}', "-a", "n=2", "-a", "on=true", "-a", "v=1.10", "-a", "q=a=b"],
            {"n": 2, "kept": 1, "on": True, "v": "1.10", "q": "a=b"},
        ),
    ],
)
def test_args_reach_a_script_that_declares_none(flow, words, args):
    assert flow.run("return { args }", *words).result == {"args": args}


def test_meta_args_types_values_and_fills_defaults(flow):
    pairs = ["-a", "strict=yes", "-a", "version=2", "-a", "ports=80,443", "-a", "ports=8080"]
    assert flow.run(TYPED, "a, b", "[c]", *pairs).result == {
        "claims": ["a, b", "[c]"],
        "rounds": 3,
        "strict": True,
        "version": "2",
        "ports": [80, 443, 8080],
    }


def test_commas_divide_a_list_only_if_its_items_cannot_hold_them(flow):
    names = {"type": "array", "items": {"type": "string", "pattern": "^[^,]+$"}}
    script = declaring({"properties": {**PROPERTIES, "names": names}})
    args = flow.run(script, "-a", "claims=a, b", "-a", "names=a, b").result
    assert (args["claims"], args["names"]) == (["a, b"], ["a", "b"])


def test_text_is_joined_when_the_first_property_is_no_array(flow):
    script = declaring({"properties": {"topic": {"type": "string", "default": "none"}}})
    assert flow.run(script, "two", "words").result == {"topic": "two words"}
    assert flow.run(script).result == {"topic": "none"}


def test_a_childs_args_are_checked_too(flow):
    flow.script(TYPED, "demo.js")
    out = flow.run(
        "return [await workflow('demo', 'one'), await workflow('demo', {}).catch((e) => e.message)]"
    )
    assert out.result[0] == {"claims": ["one"], "rounds": 3}
    assert "'claims' is a required property" in out.result[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_args_file_is_read_as_people_save_it(flow, encoding):
    flow.write("args.json", '{\r\n"word": "é\\ud83d"\r\n}\r\n'.encode(encoding))
    assert flow.run("return args", "--args", "@args.json").result == {"word": "é�"}


def test_an_at_sign_names_a_file_only_for_an_object(flow):
    script = declaring({"properties": {"since": {"type": "object"}, "user": {"type": "string"}}})
    flow.write("a.json", '{"n": 1}\r\n'.encode("utf-16"))
    flow.write("empty.json", "")
    out = flow.run(script, "-a", "since=@a.json", "-a", "user=@a.json")
    assert out.result == {"since": {"n": 1}, "user": "@a.json"}
    for name, cause in (("empty.json", "it is empty"), ("none.json", "cannot read none.json")):
        out = flow.run(script, "-a", f"since=@{name}")
        assert (out.code, cause in out.stderr) == (2, True)


@pytest.mark.parametrize(
    ("script", "words", "cause"),
    [
        ("return args", ["--args", "{n: 1}"], "not valid JSON"),
        ("return args", ["--args", "NaN"], "not valid JSON"),
        ("return args", ["--args", "[" * 200 + "]" * 200], "nested more than 100 levels"),
        ("return args", ["--args", "@missing.json"], "cannot read missing.json"),
        ("return args", ["-a", "novalue"], "KEY=VALUE"),
        ("return args", ["--args", "[]", "-a", "n=1"], "--args is not an object"),
        ("return args", ["text", "-a", "n=1"], "not both"),
        (TYPED, [], "'claims' is a required property"),
        (TYPED, ["x", "-a", "rounds=many"], "args.rounds: 'many' is not of type 'integer'"),
        (TYPED, ["x", "-a", "round=2"], 'Did you mean "rounds"'),
        (TYPED, ["x", "-a", "claims=y"], "also given by name"),
        (declaring({"type": "strnig"}), [], "meta.args: invalid schema"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_bad_args_exit_2_and_start_no_run(flow, script, words, cause):
    out = flow.run(script, *words)
    assert out.code == 2
    assert cause in out.stderr
    assert flow.cli("runs", "--json").result == []


def test_help_shows_a_workflows_arguments(flow):
    out = flow.run(TYPED, "--help")
    assert out.code == 0
    assert "claims  list of string; required; TEXT fills it\n      What to check." in out.stdout
    assert "rounds  integer; default 3" in out.stdout
