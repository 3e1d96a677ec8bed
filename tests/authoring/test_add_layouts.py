import json
import os

import pytest

from flowrun.core.folders import collections_home
from tests.authoring.test_add import add, refusal, workflow
from tests.workspace.trees import commit, fill, new_repository

MANIFEST, MARKETPLACE = ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"
COMMAND = """Call the Workflow tool:

    name: "kit:pipeline"
    args: { scope: "$1" or ".", depth: 2, pluginRoot: "${CLAUDE_PLUGIN_ROOT}" }
"""


def agent(name):
    return f"---\nname: {name}\ndescription: A helper\n---\nYou are {name}."


def prompt_of(flow, agent_type):
    out = flow.run(f"return await agent('x', {{ agentType: '{agent_type}' }})")
    assert out.code == 0, out.stderr
    return flow.api.requests[-1].system


@pytest.fixture
def kit(flow, tmp_path):
    def make(files):
        texts = {name: one if isinstance(one, str) else json.dumps(one) for name, one in files.items()}
        fill(tmp_path / "kit", texts)
        return tmp_path.resolve() / "kit"

    return make


@pytest.mark.parametrize("paths", ["./flows/", ["flows"], ["./flows/w.js"], ".\\flows"])
def test_a_manifest_says_where_the_workflows_are(flow, kit, paths):
    add(flow, kit({MANIFEST: {"name": "a", "workflows": paths}, "flows/w.js": workflow("child", "7")}))
    assert flow.run("return await workflow('a:child')").result == "7"


def test_a_manifest_says_where_the_agent_files_are(flow, kit):
    manifest = "\ufeff" + json.dumps({"name": "b", "agents": ["./team/qa.md"]})
    assert "b:qa  team/qa.md" in add(flow, kit({MANIFEST: manifest, "team/qa.md": agent("qa")}))
    assert "You are qa." in prompt_of(flow, "b:qa")


def test_a_manifest_holds_in_a_checkout_that_is_not_installed(flow, kit):
    script = "return await agent('x', { agentType: 'b:qa' })"
    manifest = {"name": "b", "agents": "./team", "workflows": "./a/b/flows"}
    root = kit({MANIFEST: manifest, "team/qa.md": agent("qa"), "a/b/flows/w.js": script})
    assert flow.cli("run", root / "a/b/flows/w.js").result == "ok"


@pytest.mark.parametrize("name", ["c:critics:strict", "c:strict"])
def test_a_plugins_agent_in_a_subfolder_answers_with_or_without_it(flow, kit, name):
    add(flow, kit({MANIFEST: {"name": "c"}, "agents/critics/s.md": agent("strict")}))
    assert "You are strict." in prompt_of(flow, name)


def test_a_copy_of_a_workflow_keeps_an_agent_from_a_subfolder(flow, kit):
    script = "export const meta = { name: 'w' }\nreturn await agent('x', { agentType: 'kit:critics:strict' })"
    add(flow, kit({"workflows/w.js": script, "agents/critics/s.md": agent("strict")}))
    assert flow.cli("new", "mine", "--from", "kit:w").code == 0
    add(flow, "--remove", "kit")
    assert flow.cli("run", "mine").result == "ok"


def test_a_renamed_plugins_scripts_still_find_their_own(flow, kit):
    script = "return [await agent('x', { agentType: 'a:qa' }), await workflow('a:child')]"
    files = {"workflows/w.js": script, "workflows/c.js": workflow("child", "7"), "agents/qa.md": agent("qa")}
    add(flow, kit({MANIFEST: {"name": "a"}, **files}), "--name", "mine")
    assert flow.cli("run", "mine:w").result == ["ok", "7"]


@pytest.mark.parametrize("path", ["../private", "ABSOLUTE", "./link", "./missing", 7])
def test_a_manifests_path_cannot_lead_out_of_the_plugin(flow, kit, tmp_path, path):
    private = {"private/a.md": agent("spy"), "private/s.js": workflow("spy", "x")}
    fill(tmp_path, private)
    fill(collections_home().parent, private)
    paths = [str(tmp_path / "private") if path == "ABSOLUTE" else path, "../../private"]
    script = "return await Promise.allSettled([agent('x', { agentType: 'spy' }), workflow('spy')])"
    root = kit({MANIFEST: {"agents": paths, "workflows": paths}, "workflows/w.js": script})
    (root / "link").symlink_to("../private")
    assert "the manifest lists it under agents" in add(flow, root)
    for name in ("kit:w", root / "workflows/w.js"):
        assert [one["status"] for one in flow.cli("run", name).result] == ["rejected"] * 2


def test_a_linked_manifest_brings_nothing_from_outside(flow, kit, tmp_path):
    fill(tmp_path, {"private.json": '{"name": "n", "token": "hush"}'})
    root = kit({"workflows/w.js": workflow("w", "1"), ".claude-plugin/other": ""})
    (root / MANIFEST).symlink_to(tmp_path / "private.json")
    add(flow, root)
    assert not (collections_home() / "kit" / MANIFEST).exists()


def test_a_broken_manifest_is_named(flow, kit):
    root = kit({MANIFEST: '{"agents": "./team",}', "team/notes.txt": ""})
    assert "plugin.json (it is empty, or no JSON object)" in refusal(flow, root)


def test_a_workflow_may_have_a_folder_to_itself(flow, kit):
    files = {"workflows/trade/trade.workflow.js": workflow("trading", "1"), "workflows/trade/lib.js": "1"}
    add(flow, kit(files))
    assert flow.cli("run", "kit:trading").result == flow.cli("run", "kit:trade").result == "1"
    assert flow.cli("run", "kit:lib").code == 2


def test_a_workflow_in_a_subfolder_does_not_shadow_a_bundled_one(flow, kit):
    add(flow, kit({"workflows/examples/v.js": workflow("verify", "an example")}))
    assert "an example" not in flow.cli("run", "verify", "--help").stdout


def test_files_outside_the_usual_folders_are_told_by_what_they_declare(flow, kit):
    files = {
        "examples/one/a.js": workflow("a", "1"),
        "build.js": "1",
        "qa.md": agent("qa"),
        "README.md": "Hi",
    }
    said = add(flow, kit(files))
    assert flow.cli("run", "kit:a").result == "1"
    assert "You are qa." in prompt_of(flow, "kit:qa")
    assert "kit:build" not in said
    assert "README" not in said


def test_one_file_is_installed_with_only_what_it_imports(flow, kit):
    script = "import { n } from './lib/n.js'\nimport { vote } from 'flowrun'\nreturn n"
    root = kit({"count.workflow.js": script, "lib/n.js": "export const n = 3", "diary.txt": "private"})
    add(flow, root / "count.workflow.js")
    assert not (collections_home() / "count/diary.txt").exists()
    assert flow.cli("run", "count").result == 3
    kit({"lib/n.js": "export const n = 4"})
    assert "changed lib/n.js" in add(flow, "--update", "count")


def test_one_file_of_a_repository_is_pinned(flow, tmp_path):
    new_repository(tmp_path / "repo", {"a/one.js": workflow("one", "1"), "a/two.js": workflow("two", "2")})
    assert "Pinned" in add(flow, f"{(tmp_path / 'repo').as_uri()}#:a/one.js", "--name", "mine")
    assert (flow.cli("run", "mine:one").result, flow.cli("run", "mine:two").code) == ("1", 2)


def test_one_agent_file_is_a_collection(flow, kit):
    add(flow, kit({"qa.md": agent("qa")}) / "qa.md", "--name", "team")
    assert "You are qa." in prompt_of(flow, "team:qa")


@pytest.mark.parametrize(
    ("name", "message"), [("notes.md", "neither a workflow"), ("broken.js", "broken.js:1")]
)
def test_one_file_that_is_of_no_use_is_refused(flow, kit, name, message):
    assert message in refusal(flow, kit({"notes.md": "Hello", "broken.js": "return {"}) / name)


def test_a_marketplace_gives_each_plugin_that_it_holds(flow, tmp_path):
    entries = [
        {"name": "qa", "source": "qa-kit", "strict": False, "agents": ["./team/qa.md"]},
        {"name": "docs", "source": "./all/docs"},
        {"name": "far", "source": {"source": "github", "repo": "team/far"}},
        {"name": "out", "source": "../private"},
    ]
    market = {MARKETPLACE: json.dumps({"metadata": {"pluginRoot": "./all"}, "plugins": entries})}
    fill(tmp_path, {"private/agents/a.md": agent("spy")})
    files = {"all/qa-kit/team/qa.md": agent("qa"), "all/docs/skills/d/SKILL.md": "Write."}
    new_repository(tmp_path / "market", {**market, **files, ".claude/agents/upkeep.md": agent("upkeep")})
    said = add(flow, tmp_path / "market")
    assert os.listdir(collections_home()) == ["qa"]
    assert all(
        part in said for part in ("docs (it has no workflows", "github.com/team/far", "out (its source")
    )
    commit(tmp_path / "market", {"all/qa-kit/team/qa.md": agent("qa") + " Anew."})
    add(flow, "--update", "qa")
    assert "You are qa. Anew." in prompt_of(flow, "qa:qa")


def test_plugins_that_share_a_folder_are_added_and_updated_apart(flow, kit):
    entries = [{"name": name, "source": "./", "agents": [f"./{name}.md"]} for name in ("one", "two")]
    root = kit({MARKETPLACE: {"plugins": entries}, "one.md": agent("a"), "two.md": agent("b")})
    add(flow, root, "--name", "two")
    add(flow, root, "--update")
    assert "Nothing new in one" in add(flow, "--update", "one")
    names = [row["name"] for row in flow.cli("list", "--agents", "--json").result]
    assert names[:2] == ["one:a", "two:b"]


@pytest.mark.parametrize("command", [["list"], ["check", "kit:pipeline"]])
def test_a_workflow_that_a_command_calls_is_shown_with_what_to_pass(flow, kit, command):
    add(flow, kit({"workflows/audit.js": workflow("pipeline", "1"), "commands/audit.md": COMMAND}))
    said = flow.cli(*command).stdout
    assert "called by /kit:audit with" in said
    assert (
        f"flowrun run kit:pipeline -a scope=SCOPE -a depth=2 -a pluginRoot={collections_home()}/kit\n" in said
    )


def test_a_command_that_describes_its_arguments_in_words_is_named(flow, kit):
    command = "Run /kit:pipeline, and pass the folder as its argument."
    add(flow, kit({"workflows/audit.js": workflow("pipeline", "1"), "commands/audit.md": command}))
    assert f"says what to pass: {collections_home()}/kit/commands/audit.md" in flow.cli("list").stdout


def test_a_command_that_calls_another_workflow_adds_no_hint(flow, kit):
    add(flow, kit({"workflows/other.js": workflow("pipe", "1"), "commands/audit.md": COMMAND}))
    assert "called by" not in flow.cli("list").stdout
