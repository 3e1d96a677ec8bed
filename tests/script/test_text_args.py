"""TEXT that is JSON, or that stands for standard input."""

import subprocess

import pytest

NAMED = "export const meta = { args: { properties: { folder: { type: 'string' } } } }\n"


def piped(flow, data, *args):
    process = flow.spawn(*args, stdin=subprocess.PIPE, text=False)
    stdout, stderr = process.communicate(data, timeout=120)
    return process.returncode, stdout.decode(), stderr.decode()


@pytest.mark.parametrize(
    ("meta", "given"), [("", '{"folder":"src"}'), ("", "[1]"), (NAMED, '{"folder":"src"}')]
)
def test_json_given_as_text_draws_a_warning_that_names_the_option(flow, meta, given):
    out = flow.run(f"{meta}return args.folder ?? args", given)
    assert (out.code, out.result) == (0, given)
    assert "use --args" in " ".join(out.stderr.split())


@pytest.mark.parametrize(
    ("meta", "given"),
    [("", ["42"]), ("", ["[draft] notes"]), ("", ["--args", "{}"]), (NAMED, ['{"other":1}'])],
)
def test_other_text_draws_no_warning(flow, meta, given):
    assert "warning" not in flow.run(f"{meta}return args", *given).stderr


def test_verify_reads_standard_input_and_a_resume_needs_none(flow, any_back_end):
    table = "claim,check,expect\r\nIt is café.,echo café,café\r\n".encode("utf-16")
    assert piped(flow, table, "verify.js", "-")[0] == 0
    out, asked = flow.resume()
    assert (out.code, [one["title"] for one in out.result["findings"]], asked) == (0, ["It is café."], [])


@pytest.mark.parametrize(
    ("data", "words", "code", "said"),
    [
        (b"", ["-"], 6, "Nothing to verify"),
        (b"PK\x03\x04\x14\x00\x00\x00", ["-"], 2, "not text"),
        (b"x" * (8 << 20) + b"x", ["-"], 2, "8 MiB"),
        (b"A claim.", ["-", "-"], 2, "only once"),
    ],
    ids=["empty", "binary", "large", "twice"],
)
def test_standard_input_with_no_claims_never_passes(flow, data, words, code, said):
    found, _, stderr = piped(flow, data, "verify.js", *words)
    assert (found, said in stderr, flow.api.requests) == (code, True, [])


def test_flowruns_own_warnings_are_shown_when_quiet_and_by_wait(flow):
    flow.write(".claude/settings.json", '{"permissions": {"deny": ["Raed(.env)"]}}')
    quiet = flow.run("console.warn('chatter'); log('chatter')", '{"folder": "src"}', "-q")
    for out in (quiet, flow.cli("wait", "last")):
        said = " ".join(out.stderr.split())
        assert "use --args" in said and "Raed(.env) has no effect" in said
        assert "chatter" not in said
