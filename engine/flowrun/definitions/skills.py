"""Skills: folders with a SKILL.md, whose instructions an agent loads when it needs them."""

from dataclasses import dataclass
from pathlib import Path

from flowrun.core import folders
from flowrun.core.errors import UsageError
from flowrun.core.text import read_text
from flowrun.definitions.front_matter import split_front_matter


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str
    listed: bool
    """False if only an agent file may load it."""

    @property
    def text(self) -> str:
        return f"Skill {self.name}. Its files are in {self.folder}\n\n{self.body}"


def find_skills(workspace: Path, plugin_root: Path | None, *, no_project: bool) -> dict[str, Skill]:
    project = folders.project_folders(workspace, "skills")
    # A stranger's link must not make a folder elsewhere readable, so each place has a boundary.
    places = [(folder, workspace) for folder in project if not no_project]
    if plugin_root:
        beside = (plugin_root / "skills", *folders.project_folders(plugin_root, "skills"))
        places += [(folder, plugin_root) for folder in beside if folder not in project]
    places += [(folder, Path("/")) for folder in folders.user_folders("skills")]
    skills: dict[str, Skill] = {}
    for folder, boundary in places:
        for path in sorted(folder.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
            if _is_markdown_within(path, boundary) and (skill := _load(path, plugin_root)):
                skills.setdefault(skill.name, skill)
    return skills


def _is_markdown_within(path: Path, boundary: Path) -> bool:
    real = path.resolve()
    inside = real.is_relative_to(boundary) and path.parent.resolve().is_relative_to(boundary)
    return inside and real.suffix.lower() == ".md" and real.is_file()


def _load(path: Path, plugin_root: Path | None) -> Skill | None:
    try:
        keys, body = split_front_matter(read_text(path))
    except UsageError:
        return None
    keys, folder = keys or {}, path.parent.resolve()
    body = body.replace("${CLAUDE_SKILL_DIR}", str(folder))
    return Skill(
        name=str(keys.get("name") or path.parent.name),
        description=str(keys.get("description") or body.partition("\n")[0]),
        folder=folder,
        body=body.replace("${CLAUDE_PLUGIN_ROOT}", str(plugin_root)) if plugin_root else body,
        listed=str(keys.get("disablemodelinvocation")).lower() != "true",
    )


def skill_named(skills: dict[str, Skill], name: str) -> Skill | None:
    """Also by `/name`, `plugin:name` or its folder's name, in any letter case."""
    wanted = name.strip().lstrip("/").rpartition(":")[2].lower()
    matches = (one for one in skills.values() if wanted in (one.name.lower(), one.folder.name.lower()))
    return skills.get(name) or next(matches, None)
