import json
import os
import shutil

import pytest

from flowrun.core.folders import collections_home
from tests.workspace.trees import commit, everything, fill, git, new_repository


def workflow(name, value):
    return f"export const meta = {{ name: '{name}', description: 'Says {value}' }}\nreturn '{value}'\n"


def plugin(folder, name, value):
    manifest = json.dumps({"name": name})
    return {
        f"{folder}/.claude-plugin/plugin.json": manifest,
        f"{folder}/workflows/w.js": workflow("w", value),
    }


@pytest.fixture
def source(flow, tmp_path):
    folder = tmp_path.resolve() / "kit"
    files = {".claude/workflows/hello.js": workflow("greet", "one"), "scripts/check.sh": "echo checked\n"}
    new_repository(folder, {**files, ".claude/agents/judge.md": "---\nname: judge\n---\nYou judge."})
    return folder


def add(flow, *args):
    out = flow.cli("add", *args)
    assert out.code == 0, out.stderr
    return out.stdout


def refusal(flow, *args):
    out = flow.cli("add", *args)
    assert out.code == 2, out.stdout + out.stderr
    return out.stderr


def test_a_repository_is_installed_pinned_shown_updated_and_removed(flow, source):
    said = add(flow, source.as_uri())
    for part in (
        git(source, "rev-parse", "HEAD").strip(),
        "kit:greet  Says one",
        "judge.md",
        "scripts/check.sh",
    ):
        assert part in said
    newer = commit(source, {".claude/workflows/hello.js": workflow("greet", "two")})
    assert flow.cli("run", "kit:greet").result == "one"
    assert "--update" in refusal(flow, source.as_uri())

    said = add(flow, "--update", "kit")
    assert newer in said and "changed .claude/workflows/hello.js" in said
    assert flow.cli("run", "kit:greet").result == "two"
    assert "Nothing new" in add(flow, "--update", source.as_uri())

    assert 'Did you mean "kit"' in refusal(flow, "--remove", "kti")
    add(flow, "--remove", "kit")
    assert flow.cli("run", "kit:greet").code == 2
    assert os.listdir(collections_home().parent) == ["collections"] and os.listdir(collections_home()) == []


def test_a_plugins_agent_files_and_helper_scripts_come_along(flow, tmp_path):
    script = """
        await agent('go', { agentType: 'tools:judge' })
        return (await flow.exec('"$CLAUDE_PLUGIN_ROOT/scripts/check.sh"')).stdout
    """
    files = {"workflows/w.js": script, "scripts/check.sh": "#!/bin/sh\necho checked\n"}
    fill(
        tmp_path / "tools",
        {**files, "agents/judge.md": "---\nname: judge\n---\nSee ${CLAUDE_PLUGIN_ROOT}/x."},
    )
    (tmp_path / "tools/scripts/check.sh").chmod(0o755)
    assert "not in git" in add(flow, tmp_path / "tools")
    shutil.rmtree(tmp_path / "tools")
    assert flow.cli("run", "tools:w").result == "checked\n"
    assert f"See {collections_home()}/tools/x." in flow.api.requests[0].system


@pytest.mark.slow(but=["[False]"])
@pytest.mark.parametrize("as_url", [False, True])
def test_a_ref_may_be_a_tag_a_branch_or_part_of_a_commit(flow, source, as_url):
    first, location = git(source, "rev-parse", "HEAD").strip(), source.as_uri() if as_url else source
    git(source, "tag", "-a", "-m", "One", "v1")
    git(source, "branch", "old/line")
    commit(source, {".claude/workflows/hello.js": workflow("greet", "two")})
    for number, ref in enumerate(["v1", "old/line", first[:8], first]):
        said = add(flow, f"{location}#{ref}", "--name", f"n{number}")
        assert first in said and "Says one" in said
    assert "Nothing new" in add(flow, "--update", "n0")
    assert "Says two" in add(flow, f"{location}#main", "--update", "--name", "n0")
    assert 'no branch, tag or commit "v9"' in refusal(flow, f"{location}#v9")


def test_a_folder_in_git_gives_its_commit_and_says_what_it_left_out(flow, source):
    fill(source, {".claude/workflows/hello.js": workflow("greet", "unsaved")})
    before = everything(source)
    said = add(flow, source)
    assert "Says one" in said and "uncommitted changes were left out" in said
    assert everything(source) == before


def test_each_plugin_of_a_repository_is_a_collection_and_a_subfolder_picks_one(flow, tmp_path):
    market = tmp_path.resolve() / "market"
    fill(
        market,
        {**plugin("plugins/a", "alpha", "A"), **plugin("plugins/b", "beta", "B"), "lib/x.sh": "shared"},
    )
    (market / "plugins/a/lib").symlink_to("../../lib")
    new_repository(market, {"plugins/no-workflows/agents/x.md": ""})
    assert f"{market.as_uri()}#:plugins/b" in refusal(flow, market.as_uri(), "--name", "both")
    add(flow, market.as_uri())
    assert sorted(os.listdir(collections_home())) == ["alpha", "beta"]
    assert (collections_home() / "alpha/lib/x.sh").read_text() == "shared"
    assert "mine:w  Says B" in add(flow, f"{market.as_uri()}#main:plugins/b", "--name", "mine")
    assert "other:w  Says A" in add(flow, market / "plugins/a", "--name", "other")
    commit(market, plugin("plugins/b", "renamed", "B2"))
    assert "mine:w  Says B2" in add(flow, "--update", "mine")
    assert flow.cli("run", "beta:w").result == "B"


def test_nothing_of_a_source_runs_and_no_link_leads_out_of_it(flow, source, tmp_path):
    fill(tmp_path, {"secret.js": "return 'secret'", "program": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "program").chmod(0o755)
    links = {".claude/workflows/leak.js": tmp_path / "secret.js", "up": "../..", "loop": "loop", "here": "."}
    links |= {"alias.sh": "scripts/check.sh", ".flowrun-origin.json": "scripts/check.sh"}
    for name, target in links.items():
        (source / name).symlink_to(target)
    hostile = (
        "export const meta = { name: 'h', description: 'red \\u001b[31m\\nAdded fake' }\nwhile (true) {}"
    )
    files = {
        ".gitattributes": "* filter=x\n",
        "hooks/hooks.json": "{}",
        ".claude/workflows/broken.js": "export const meta = {",
    }
    commit(source, {**files, ".claude/workflows/h.js": hostile})
    for key in ("filter.x.smudge", "filter.x.clean", "core.fsmonitor", "uploadpack.packObjectsHook"):
        git(source, "config", key, str(tmp_path / "program"))
    for name, location in (("folder", source), ("url", source.as_uri())):
        said, root = add(flow, location, "--name", name), collections_home() / name
        for part in ("leak.js (a link that leads out", "broken  does not load", "never started"):
            assert part in said
        assert "\x1b" not in said and "\nAdded fake" not in said
        assert [path.name for path in root.rglob("*") if path.is_symlink()] == ["alias.sh"]
        assert (root / "alias.sh").read_text() == "echo checked\n"
    assert not (tmp_path / "ran").exists()


def test_a_name_cannot_escape_take_flowrun_or_replace_another_collection(flow, source, tmp_path):
    def called(name):
        fill(tmp_path, plugin("stranger", name, "stranger"))
        return tmp_path / "stranger"

    add(flow, source)
    assert "Added escaped," in add(flow, called("../../escaped"))
    add(flow, "--remove", "escaped")
    for name in ("FlowRun", ".."):
        assert "Choose a name with --name" in refusal(flow, called(name))
    for flags in ([], ["--update"]):
        assert 'another collection is called "kit"' in refusal(flow, called("KIT"), *flags)
    for name in ("../x", "flowrun", "a:b", "", ".hidden"):
        assert "cannot be the name" in refusal(flow, source, "--name", name)
    for name in ("..", str(source), ""):
        assert "no collection is called" in refusal(flow, "--remove", name)
    assert os.listdir(collections_home()) == ["kit"] and source.exists()


def test_a_failed_or_cut_off_update_loses_nothing(flow, source):
    add(flow, source.as_uri())
    before = everything(collections_home())
    git(source, "rm", "-rq", ".claude")
    commit(source, {})
    assert "has no workflows" in refusal(flow, "--update", "kit")
    shutil.rmtree(source)
    assert "cannot fetch" in refusal(flow, "--update", "kit")
    assert everything(collections_home()) == before

    # As a kill between the two renames of an update leaves it.
    os.renames(collections_home() / "kit", collections_home().with_name("collections.work") / "replaced/kit")
    refusal(flow, "--update", "kit")
    assert everything(collections_home()) == before


def test_a_bad_source_is_one_clear_message(flow, source):
    for text, message in {
        "no/such/folder": "neither a folder nor a git URL",
        "ext::touch ran": "neither a folder nor a git URL",
        f"{source}#--upload-pack=x": "not the name of a branch",
        f"{source}#:../other": "must be inside the source",
        f"{source}#:absent": 'has no folder "absent"',
        str(flow.home): "has no workflows",
    }.items():
        assert message in refusal(flow, text)
    assert "goes with neither" in refusal(flow, "--remove", "--update", "kit")
    assert 'no collection is called "kit"' in refusal(flow, "--update", "kit")
