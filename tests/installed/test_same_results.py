"""What a script gets for an imperfect structured result, under the real Claude Code and under flowrun."""

import json

from tests.doubles.messages_api import result
from tests.installed.differential import compare

REFUSED = "refused"
INTEGER, NUMBER, BOOLEAN, STRING = ({"type": name} for name in ("integer", "number", "boolean", "string"))
LIST = {"type": "array", "items": INTEGER}
RECORD = {"type": "object", "properties": {"x": INTEGER}, "required": ["x"]}

# The schema of one field, what the model gives for it, and what the script gets.
SAME = [
    (INTEGER, "3", 3),
    (INTEGER, "-3", -3),
    (NUMBER, "3", 3),
    (NUMBER, "0.00001", 0.00001),
    (NUMBER, "1e-7", 1e-7),
    (NUMBER, "1e+21", 1e21),
    (BOOLEAN, "false", False),
    (BOOLEAN, " true\n", True),
    ({"type": ["integer", "null"]}, "3", 3),
    ({"type": ["integer", "string"]}, "3", "3"),
    ({"type": "integer", "enum": [1, 2]}, "2", 2),
    ({"anyOf": [INTEGER, {"type": "null"}]}, "3", 3),
    (LIST, "[1]", [1]),
    (LIST, "\ufeff[1]", [1]),
    (LIST, "\n [1]\n", [1]),
    (RECORD, '{"x": 1}', {"x": 1}),
    (STRING, "[1]", "[1]"),
    *((NUMBER, one, REFUSED) for one in ("1.10", "007", " 3", "+3", "1e3", "12345678901234567890", "")),
    *((LIST, one, REFUSED) for one in ("1", 1, "[1,]", "[1]</a>", '"[1]"', "```json\n[1]\n```")),
    *((BOOLEAN, one, REFUSED) for one in ("True", "yes", 1)),
    (INTEGER, "3.5", REFUSED),
    ({"type": "integer", "maximum": 2}, "3", REFUSED),
    ({"type": ["integer", "null"]}, "null", REFUSED),
    ({"type": "string", "enum": ["high"]}, "HIGH", REFUSED),
    ({"type": "string", "maxLength": 2}, "abc", REFUSED),
    (STRING, 3, REFUSED),
]
ONLY_FLOWRUN = [
    ({"oneOf": [BOOLEAN, LIST]}, "true", True),
    (LIST, ["1"], [1]),
    (RECORD, {"x": "1"}, {"x": 1}),
    ({"type": "array", "items": RECORD}, ['{"x": 1}'], [{"x": 1}]),
    (LIST, {"a": [1]}, [1]),
]


def results(tmp_path, cases):
    schemas = [{"type": "object", "properties": {"a": part}, "required": ["a"]} for part, _, _ in cases]
    script = f"""return Promise.all({json.dumps(schemas)}.map((schema, index) =>
      agent(`[[${{index}}]]`, {{ schema }}).then(({{ a }}) => a, () => '{REFUSED}')))"""
    steps = {str(index): [result({"a": given})] for index, (_, given, _) in enumerate(cases)}
    outcomes = compare(tmp_path, {}, script, steps=steps, flowrun_flags=("--concurrency", str(len(cases))))
    return [outcome.result for outcome in outcomes]


def test_flowrun_repairs_and_refuses_what_claude_code_does(tmp_path):
    claude, flowrun = results(tmp_path, SAME)
    assert claude == [wanted for _, _, wanted in SAME]
    assert flowrun == claude


def test_flowrun_also_repairs_nested_values_and_wrappers(tmp_path):
    claude, flowrun = results(tmp_path, ONLY_FLOWRUN)
    assert claude == [REFUSED] * len(ONLY_FLOWRUN)
    assert flowrun == [wanted for _, _, wanted in ONLY_FLOWRUN]
