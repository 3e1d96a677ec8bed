import re

import pytest

from flowrun.authoring.scaffold.plan import DECLARATIONS, TEMPLATES
from flowrun.core.folders import bundled
from flowrun.run.calls.options import OPTION_NAMES
from flowrun.script.loader import load


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def declared_in(interface):
    body = re.search(
        rf"interface {interface} {{\n(.*?)\n  }}\n", (TEMPLATES / DECLARATIONS).read_text(), re.DOTALL
    )
    return set(re.findall(r"^    (\w+)[?(:]", body[1], re.MULTILINE))


def test_a_path_puts_a_working_script_its_cases_and_declarations_there(flow):
    out = flow.cli("new", "my tools/triage.js")

    made = files_in(flow.workspace / "my tools")
    assert made.keys() == {"triage.js", "triage.test.yaml", "flowrun.d.ts"}
    assert made["triage.js"].startswith(b'/// <reference path="./flowrun.d.ts" />\n')
    assert load(flow.workspace / "my tools/triage.js").name == "triage"
    assert "flowrun test 'my tools/triage.js'" in out.stdout
    assert flow.cli("test", "my tools/triage.js").code == 0


def test_nothing_is_overwritten(flow):
    flow.write(".flowrun/workflows/one.test.yaml", "mine")
    flow.write(".flowrun/workflows/flowrun.d.ts", "mine too")
    before = files_in(flow.workspace)

    refused = flow.cli("new", "one")
    assert refused.code == 2 and "one.test.yaml exists already" in refused.stderr
    assert files_in(flow.workspace) == before

    assert "flowrun.d.ts was left as it is" in flow.cli("new", "two").stdout
    assert before.items() < files_in(flow.workspace).items()


@pytest.mark.parametrize("args", [[""], ["a b"], ["it's"], ["a:b"], [".."], ["x/"], ["x", "--from", "verfy"]])
def test_a_bad_name_or_source_is_refused_and_writes_nothing(flow, args):
    out = flow.cli("new", *args)

    assert out.code == 2 and re.search('cannot name a workflow|Did you mean "verify"', out.stderr)
    assert not list(flow.workspace.iterdir())


def test_a_copy_of_any_bundled_workflow_loads_under_its_own_name(flow):
    for original in bundled("workflows").glob("*.js"):
        name = f"my-{original.stem}"
        assert flow.cli("new", name, "--from", original.stem).code == 0
        assert load(flow.workspace / f".flowrun/workflows/{name}.js").name == name

    out = flow.cli("test", "my-root-cause", "-k", "dead adversaries")
    assert out.code == 0, out.stdout + out.stderr


def test_a_copy_brings_its_imports_agent_files_and_workspaces_along(flow):
    plugin = flow.home / "kit"
    sources = {
        "agents/reader.md": "---\nname: reader\ntools: Read\n---\nRead.",
        "agents/unused.md": "---\nname: unused\n---\nIdle.",
        "workflows/lib/words.js": "export { default as words } from './words.json'",
        "workflows/lib/words.json": '["é"]',
        "workflows/look.js": """import { words } from "./lib/words.js"
            export const meta = { name: "look" }
            return [words, await agent('look', { agentType: 'kit:reader' }), await flow.read('a.txt')]""",
        "workflows/look.test.yaml": """workflow: look.js\ncases:
            - name: a
              workspace: { copy: ../sample }
              replies: { look: seen }
              expect: { result: [[é], seen, text] }""",
        "sample/a.txt": "text",
    }
    for path, text in sources.items():
        flow.write(plugin / path, text)

    assert flow.cli("new", "mine", "--from", plugin / "workflows/look.js").code == 0
    plugin.rename(flow.home / "gone")

    out = flow.cli("test", "mine")
    assert out.code == 0, out.stdout + out.stderr
    assert files_in(flow.workspace / ".flowrun/agents").keys() == {"reader.md"}


def test_the_declarations_name_every_option_step_and_library_export(flow):
    declarations = (TEMPLATES / DECLARATIONS).read_text()
    script = "import * as library from 'flowrun'\nreturn [library, flow].map(Object.keys)"

    library, steps = flow.run(script).result

    assert declared_in("AgentOptions") == set(OPTION_NAMES)
    assert declared_in("Flow") == set(steps)
    assert set(re.findall(r"export (?:function|const) (\w+)", declarations)) == set(library)
