"""Plans a copy of a workflow that works in its new place: with its imports, cases and agent files."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tree_sitter import Node

from flowrun.authoring.cases.file import case_files_of, load_cases
from flowrun.authoring.cases.notation import Document, to_yaml
from flowrun.authoring.cases.workspace import files_of
from flowrun.authoring.scaffold.plan import DECLARATIONS, TEMPLATES, NewFiles
from flowrun.core.folders import project_folders
from flowrun.core.text import read_text
from flowrun.definitions.agent_types import AgentTypes
from flowrun.definitions.plugins import plugin_of
from flowrun.definitions.workflows.meta import meta_node
from flowrun.definitions.workflows.statements import imports_of
from flowrun.definitions.workflows.syntax import Source, parts_of, text_of, walk
from flowrun.script.loader import Module, Workflow, load, module_name

_REFERENCE = f'/// <reference path="./{DECLARATIONS}" />\n'
_PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"


async def plan_copy(original: Path, script: Path, workspace: Path) -> NewFiles:
    workflow, plan = load(original), NewFiles(script)
    places = _places(workflow, script)
    unprefixed = _plan_agents(plan, workflow, places, workspace)
    for name, path in places.items():
        module = workflow.modules[name]
        edits = [*_import_edits(module, path, places), *_agent_edits(module.source, unprefixed)]
        if path == script:
            edits += _name_edits(module.source, script.stem)
        code = _edited(module.source, edits)
        plan.files[path] = _with_reference(code) if path == script else code
    for path in case_files_of(workflow.path):
        await _plan_cases(plan, path, ending=path.name.removeprefix(workflow.path.stem))
    plan.shared[script.with_name(DECLARATIONS)] = (TEMPLATES / DECLARATIONS).read_bytes()
    if (plugin := plugin_of(original)) and _PLUGIN_ROOT in workflow.source:
        plan.remarks.append(
            f"The script uses {_PLUGIN_ROOT}, which was {plugin.root}. Copy what it needs from there."
        )
    return plan


def _places(workflow: Workflow, script: Path) -> dict[str, Path]:
    """Where each module goes. Imports get a folder of the copy's name, so two copies share nothing."""
    places = {module_name(workflow.path): script}
    waiting = list(places)
    while waiting:
        for specifier, name in workflow.modules[waiting.pop()].imports.items():
            if specifier != "flowrun" and name not in places:
                relative = Path(os.path.relpath(workflow.modules[name].source.path, workflow.path.parent))
                places[name] = script.with_suffix("").joinpath(
                    *(part for part in relative.parts if part != "..")
                )
                waiting.append(name)
    return places


def _import_edits(module: Module, path: Path, places: dict[str, Path]) -> Iterator[tuple[Node, str]]:
    for found in imports_of(module.source) if module.imports else ():
        if found.specifier != "flowrun":
            relative = os.path.relpath(places[module.imports[found.specifier]], path.parent)
            yield found.specifier_node, relative if relative.startswith("../") else f"./{relative}"


def _name_edits(source: Source, name: str) -> Iterator[tuple[Node, str]]:
    """With its old name the copy would hide the original."""
    for pair in parts_of(meta_node(source)):
        value = pair.child_by_field_name("value")
        if value and text_of(pair.child_by_field_name("key")).strip("'\"") == "name":
            yield value, name


def _agent_edits(source: Source, unprefixed: dict[str, str]) -> Iterator[tuple[Node, str]]:
    for node in walk(source.root) if unprefixed else ():
        if node.type in ("string", "template_string") and (name := unprefixed.get(text_of(node)[1:-1])):
            yield node, name


def _edited(source: Source, edits: Iterable[tuple[Node, str]]) -> bytes:
    """Each edit puts a string literal in a node's place."""
    data = bytearray(source.data)
    for node, text in sorted(dict(edits).items(), key=lambda edit: -edit[0].start_byte):
        data[node.start_byte : node.end_byte] = repr(text).encode()
    return bytes(data)


def _with_reference(code: bytes) -> bytes:
    if _REFERENCE.encode() in code:
        return code
    start = code.find(b"\n") + 1 if code.startswith(b"#!") else 0
    return code[:start] + _REFERENCE.encode() + code[start:]


def _plan_agents(
    plan: NewFiles, workflow: Workflow, modules: Iterable[str], workspace: Path
) -> dict[str, str]:
    """Adds the agent files that only the original can find. Gives the names that lose their prefix."""
    plugin = plugin_of(workflow.path)
    if plugin is None or plugin.name == "flowrun":
        return {}
    folders = project_folders(workspace, "agents")
    code = "\n".join(workflow.modules[name].source.text for name in modules)
    unprefixed: dict[str, str] = {}
    for name, agent in AgentTypes(workspace, no_project=True).all(workflow.path).items():
        if agent.path is None or agent.plugin_root != str(plugin.root):
            continue
        path = Path(agent.path)
        if re.search(rf"['\"`:]{re.escape(agent.name)}['\"`]", code) and not any(
            map(path.is_relative_to, folders)
        ):
            plan.shared[folders[0] / path.name] = read_text(path).encode()
            unprefixed |= {name: agent.name} if name != agent.name else {}
    return unprefixed


async def _plan_cases(plan: NewFiles, original: Path, *, ending: str) -> None:
    target = plan.script.with_name(plan.script.stem + ending)
    load_cases(original)
    document = Document(original).value
    specs: list[dict[str, Any]] = [document.get("defaults", {}), *document["cases"]]
    spaces = [spec["workspace"] for spec in specs if "copy" in spec.get("workspace", {})]
    if not spaces:
        # As text, so that its comments and anchors stay.
        plan.files[target] = re.sub(r"(?m)^workflow:.*\n?", "", read_text(original)).encode()
        return
    homes: dict[Path, Path] = {}
    for space in spaces:
        folder = (original.parent / space["copy"]).resolve()
        if not folder.is_dir():
            plan.remarks.append(f"{original.name} was left out, since it needs the folder {folder}.")
            return
        home = plan.script.with_suffix("") / "workspaces" / f"{target.name.split('.')[-3]}-{len(homes) + 1}"
        space["copy"] = os.path.relpath(homes.setdefault(folder, home), target.parent)
    for folder, home in homes.items():
        plan.files |= {
            home / path: folder / path for path in await files_of(folder) if (folder / path).is_file()
        }
    document.pop("workflow", None)
    plan.files[target] = to_yaml(document).encode()
