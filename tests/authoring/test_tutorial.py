import re
import shlex
import subprocess

from tests.doubles.messages_api import result, tool
from tests.harness import ROOT

CLAIM = "The server listens on port 80."


def agree(request):
    if "List up to five" in request.prompt:
        return result({"claims": [CLAIM]})
    if not request.turn:
        return tool("Read", file_path="NOTES.md")
    evidence = [{"path": "NOTES.md", "line": 1, "quote": CLAIM}]
    return result({"outcome": "confirmed", "reason": "It says so.", "evidence": evidence})


def run_commands(flow, block):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
        if not command.startswith("flowrun "):
            subprocess.run(command, shell=True, check=True)
            continue
        out = flow.cli(*shlex.split(command)[1:])
        assert out.code == ("FAIL" in shown), f"{command}\n{out.stdout}{out.stderr}"
        assert set(shown.splitlines()) <= set(out.stdout.splitlines()), out.stdout


def test_the_tutorial_works_as_written(flow):
    flow.api.reply = agree
    tutorial = (ROOT / "docs/guide/tutorial.md").read_text()
    folder = flow.workspace / ".flowrun/workflows"
    script, cases = folder / "check-docs.js", folder / "check-docs.test.yaml"

    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL):
        if kind == "console":
            run_commands(flow, block)
        elif kind == "yaml":
            cases.write_text(cases.read_text() + block)
        else:
            lines = block.splitlines(keepends=True)
            old = "".join(line[1:] for line in lines if line[0] != "+")
            script.write_text(script.read_text().replace(old, "".join(line[1:] for line in lines)))

    assert "4 passed" in flow.cli("test").stdout
