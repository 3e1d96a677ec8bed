from flowrun.core import folders


def put(folder, file, returns, name=None):
    folder.mkdir(parents=True, exist_ok=True)
    meta = f"export const meta = {{ name: '{name}', description: 'About {name}' }}\n" if name else ""
    (folder / file).write_text(f"{meta}return {returns}")
    return folder / file


def test_a_name_is_looked_up_in_the_project_then_the_users_folders_then_collections(flow):
    shelves = [
        *folders.project_folders(flow.workspace, "workflows"),
        *folders.user_folders("workflows"),
        folders.collections_home() / "kit" / ".claude" / "workflows",
    ]
    paths = [put(shelf, "file.js", rank, "audit-it") for rank, shelf in enumerate(shelves)]
    assert flow.cli("run", "kit:audit-it").result == 4
    assert flow.cli("run", "file.js").result == 0
    assert flow.cli("run", "audit-it", "--no-project").result == 2
    for rank, path in enumerate(paths):
        assert flow.cli("run", "audit-it").result == rank
        path.unlink()


def test_a_bundled_workflow_is_found_from_any_folder_and_its_prefix_cannot_be_shadowed(flow):
    bundled = str(folders.bundled("workflows") / "verify.js")
    assert bundled in flow.cli("verify.js", "--help").stdout
    assert bundled in flow.cli("run", "verify", "--help").stdout
    put(flow.workspace / ".claude/workflows", "verify.js", "'mine'")
    put(flow.workspace / ".claude/workflows", "other.js", "'mine'", "flowrun:verify")
    put(flow.workspace, "flowrun:verify", "'mine'")
    assert flow.cli("run", "verify").result == "mine"
    assert bundled in flow.cli("flowrun:verify", "--help").stdout


def test_a_broken_file_spoils_only_itself(flow):
    flow.write(".claude/workflows/a-broken.js", "export const meta = { name: good( }")
    flow.write(".claude/workflows/b-binary.js", bytes(range(256)))
    flow.write(".claude/workflows/c-computed.js", "export const meta = { name: good() }")
    put(flow.workspace / ".claude/workflows", "z.js", 1, "good")
    assert flow.cli("run", "good").result == 1
    assert "a-broken.js:1:" in flow.cli("run", "a-broken").stderr
    listing = flow.cli("list").stdout
    assert "does not load: line 1" in listing and "About good" in listing


def test_a_missing_workflow_suggests_near_names(flow):
    put(flow.workspace / "flows", "deploy.js", 1)
    for name, near in (
        ("verfy", "verify"),
        ("verfy.js", "verify.js"),
        ("flows/deplyo.js", "flows/deploy.js"),
    ):
        out = flow.cli("run", name)
        assert out.code == 2
        assert f'"{name}" not found. Did you mean "{near}"' in out.stderr


def test_a_plugins_workflow_finds_its_siblings_before_the_projects(flow):
    plugin = flow.workspace.parent / "checkout"
    put(plugin / "workflows", "inner.js", "'sibling'", "inner")
    put(flow.workspace / ".claude/workflows", "inner.js", "'project'")
    outer = put(plugin / "workflows", "outer.js", "[await workflow('inner'), await workflow('kit:inner')]")
    (plugin / ".claude-plugin").mkdir()
    (plugin / ".claude-plugin/plugin.json").write_text('{"name": "kit"}')
    assert flow.cli("run", outer).result == ["sibling", "sibling"]


def test_list_shows_workflows_by_origin_and_no_libraries(flow):
    put(flow.workspace / "app/.claude/workflows", "mine.js", 1, "verify")
    put(flow.workspace / "app/.claude/workflows/lib", "inner.js", 1)
    flow.write("app/.claude/workflows/helpers.js", "export const help = async () => { await agent('x') }")
    put(folders.collections_home() / "kit/workflows", "scan.js", 1)
    rows = [
        (row["name"], row["origin"], row["shadowed"])
        for row in flow.cli("list", "-C", "app", "--json").result
    ]
    assert rows[:2] == [("verify", "project", False), ("kit:scan", "collection", False)]
    assert ("verify", "bundled", True) in rows
    assert {origin for _, origin, _ in rows[2:]} == {"bundled"}
    assert flow.cli("list", "-C", "app", "--no-project", "--json").result[0]["name"] == "kit:scan"


def test_list_shows_agent_types_and_keeps_their_text_inert(flow):
    flow.write(
        ".claude/agents/a.md", "---\nname: security\ndescription: Red \x1b[31m\ntools: Read\n---\nLook."
    )
    types = {row["name"]: row for row in flow.cli("list", "--agents", "--json").result}
    assert (types["security"]["readOnly"], types["general-purpose"]["readOnly"]) == (True, False)
    assert r"Red \x1b[31m" in flow.cli("list", "--agents").stdout
