import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.core.errors import UsageError
from flowrun.definitions.workflows.syntax import LoadError
from flowrun.script.loader import load


def test_meta_may_stand_anywhere_and_is_visible(flow):
    out = flow.run("""#!/usr/bin/env flowrun
        export const NAME = 'late'
        export function twice(n) { return 2 * n }
        const first = 1
        export { first }
        ;[first].forEach(twice)
        export const meta = { name: NAME + '-meta', description: `by ${NAME}` }
        return [meta, twice(first)]
    """)
    assert out.result == [{"name": "late-meta", "description": "by late"}, 2]
    assert load(flow.workspace.parent / "scripts" / "flow.js").name == "late-meta"


@pytest.mark.parametrize(
    "script",
    [
        "export default async function (given) { return given + suffix }\n[1].length\nconst suffix = '!'",
        "export default function main(given) { return given + '!' }",
        "export default (given) => `${given}!`",
        "const main = async (given) => given + '!'\nexport { main as default }",
    ],
)
def test_a_default_function_is_called_with_args(flow, script):
    assert flow.run(script, "hello").result == "hello!"


def test_imports_work_as_in_modules_and_see_the_api(flow):
    flow.script(
        "export let count = 0\nexport const ask = () => (count++, agent(args))\nexport default 'd'", "a/b.mjs"
    )
    flow.script("export * from './a/b.mjs'\nexport { default as named } from './a/b.mjs'", "index.js")
    flow.script('{"n": [1]}', "data.json")
    out = flow.run(
        """const answer = await ask()
        import { ask, count as asked } from './index.js'
        import fallback, * as all from './a/b.mjs'
        import * as index from './index.js'
        import data from './data.json' with { type: 'json' }
        import { majority } from 'flowrun'
        return [answer, asked, fallback, Object.keys(all), index.named, data, typeof majority]""",
        "a prompt",
    )
    assert out.result == ["ok", 1, "d", ["ask", "count", "default"], "d", {"n": [1]}, "function"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("import '../outside.js'", "outside the workflow's own folder"),
        ("import './link.js'", "outside the workflow's own folder"),
        ("import './escapes.js'", "escapes.js:1:15  cannot import '../outside.js'"),
        ("import fs from 'node:fs'", "only 'flowrun' and files in its own folder"),
        ("import './lib'", 'no such file. Did you mean "lib.js"'),
        ("import './flow.js'", "cannot import the workflow itself"),
        ("import './notes.txt'", "only .js, .mjs and .json"),
        ("import { halper } from './lib.js'", 'does not export "halper". Did you mean "helper"'),
        ("import bad from './bad.json'", "bad.json:2:1  invalid JSON"),
        ("import './broken.js'", "broken.js:2:5  SyntaxError"),
    ],
)
def test_a_bad_import_does_not_load(flow, statement, cause):
    outside = flow.script("export default 1", "../outside.js")
    flow.script("export const helper = 1", "lib.js").with_name("link.js").symlink_to(outside)
    flow.script("export * from '../outside.js'", "escapes.js")
    flow.script("let a\nlet a", "broken.js")
    flow.script('{"a": 1,\nb}', "bad.json")
    flow.script("notes", "notes.txt")
    out = flow.run(f"{statement}\nawait agent('x')")
    assert (out.code, flow.api.requests) == (2, [])
    assert cause in out.stderr


@pytest.mark.parametrize(
    ("script", "report"),
    [
        ("export const meta = { name: 'a' description: 'b' }", "1:33  SyntaxError"),
        ("const a = 1\nconst a = 2", '2:7  SyntaxError: "a" is already declared'),
        ("export const meta = {}\nif (true) {\n}}\nreturn 1", "3:2  SyntaxError: this '}' closes nothing"),
        ("export const meta = {}\nconst p = `open\nreturn p", "2:11  SyntaxError"),
        ("function f() {\n  await agent('x')\n}", "2:3  SyntaxError: unexpected 'await'"),
        ("\nconst r = /(/", "2:11  SyntaxError"),
        ("\nexport const meta = { name: String(1) }", "2:29  meta is read without running"),
        ("export const meta = { phases: 'One' }", "1:21  meta.phases must be an array"),
        pytest.param("return " + "[" * 9000 + "]" * 9000, "1:1  the code is nested too deeply", id="deep"),
    ],
)
def test_a_script_that_does_not_load_exits_2_with_its_place(flow, script, report):
    out = flow.run(script)
    assert out.code == 2
    assert f"flow.js:{report}" in out.stderr
    assert f"\n  {report.partition(':')[0]} | " in out.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_script_saved_on_windows_gives_the_same_result(flow, encoding):
    flow.script("export const word = `é\r\n`\r\n".encode(encoding), "lib.js")
    script = "export const meta = {}\r\nimport { word } from './lib.js'\r\nreturn `${word}😀\r\n`\r\n"
    assert flow.run(script.encode(encoding)).result == "é\n😀\n"


@pytest.mark.slow
def test_a_script_may_have_8_mib_and_no_more(flow):
    script = "return '" + "x" * ((8 << 20) - 16) + "'.length"
    assert flow.run(script).result == (8 << 20) - 16
    out = flow.run(script + " ")
    assert out.code == 2
    assert "larger than the limit of 8 MiB" in out.stderr


@pytest.fixture(scope="module")
def load_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")
    (folder / "lib.js").write_text("export const one = 1")

    def load_text(text):
        (folder / "flow.js").write_bytes(text.encode())
        return load(folder / "flow.js")

    return load_text


seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)
scalars = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9) | st.text()
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
statements = st.sampled_from(
    [
        "// export const meta = { name: 'decoy' }",
        "/* import x from 'y'\nexport default 1 */",
        "log(`😀\nexport const meta = 1\nimport fs from 'fs'`)",
        "log(/export {'/.source)",
        "import './lib.js'",
        "export {\n}",
        "export * from './lib.js'",
        "await agent('é')",
        "",
    ]
)
tokens = st.sampled_from(
    [
        *(
            "export",
            "default",
            "import",
            "from",
            "const",
            "meta",
            "=",
            "{",
            "}",
            "(",
            ")",
            "[",
            "]",
            "`",
            "${",
        ),
        *(
            "'./lib.js'",
            "'",
            "\\",
            "\n",
            "*",
            "as",
            "function",
            "class",
            "name:",
            ",",
            "...",
            "-",
            "1",
            "é",
            "/",
        ),
        *("export const meta = {", "export default", "import { one }", "\0", ";"),
    ]
)


@pytest.mark.slow
@seeded
@given(st.text(), values, st.booleans(), st.lists(statements, max_size=4))
def test_meta_is_read_as_it_was_written(load_text, description, value, ascii_only, before):
    meta = json.dumps({"description": description, "args": {"default": value}}, ensure_ascii=ascii_only)
    loaded = load_text("\n".join([*before, f"export const meta = {meta}", "return 1"])).meta
    assert (loaded.description, loaded.args) == (description, {"default": value})


@seeded
@given(st.lists(statements, max_size=6), st.lists(statements, max_size=3))
def test_a_syntax_error_keeps_its_line_whatever_surrounds_it(load_text, before, after):
    head = "\n".join([*before, "let twice", ""])
    with pytest.raises(LoadError) as raised:
        load_text("\n".join([head + "let twice", *after]))
    assert raised.value.place.line == head.count("\n") + 1


@settings(seeded, max_examples=400)
@given(st.lists(tokens, max_size=12))
def test_any_text_loads_or_gives_an_error_with_a_place_in_it(load_text, words):
    text = " ".join(words)
    try:
        assert load_text(text).source == text
    except UsageError as error:
        assert 1 <= error.place.line <= text.count("\n") + 1


def test_valid_code_that_the_grammar_misreads_still_runs_untouched(flow):
    out = flow.run(
        "export const meta = { name: 'odd' }\n"
        "let using = 1; using\n[0]\n"
        "export default () => [meta.name, '\0', String.raw`C:\\users`, `\nexport const kept`]"
    )
    assert out.result == ["odd", "\0", r"C:\users", "\nexport const kept"]


def test_an_empty_script_is_an_error_and_no_pass(flow):
    out = flow.run("\n")
    assert (out.code, out.stdout) == (2, "")
    assert "the file is empty" in out.stderr


def test_a_file_is_imported_as_text_and_never_run_or_checked(flow):
    flow.script("\ufeff# Rules\r\nUse `Date.now()` ${never} /(/\r\n", "rules.md")
    source = "import rules from './rules.md' with { type: 'text' }\nreturn rules"

    assert flow.run(source).result == "# Rules\nUse `Date.now()` ${never} /(/\n"
    assert flow.cli("check", flow.script(source)).code == 0


@pytest.mark.parametrize("name", [".env", "lib.js"])
def test_other_files_are_not_imported_as_text(flow, name):
    flow.script("KEY=1", name)

    out = flow.run(f"import text from './{name}' with {{ type: 'text' }}\nreturn text")

    assert (out.code, "only .md, .txt" in out.stderr) == (2, True)
