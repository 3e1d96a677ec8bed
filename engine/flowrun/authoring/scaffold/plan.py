"""What `flowrun new` is to write. All of it is known before anything is written."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.errors import UsageError
from flowrun.core.folders import project_folders
from flowrun.definitions.workflows.syntax import shown_path
from flowrun.workspace.own_files import remember

TEMPLATES = Path(__file__).with_name("templates")
DECLARATIONS = "flowrun.d.ts"


@dataclass
class NewFiles:
    script: Path
    files: dict[Path, bytes | Path] = field(default_factory=dict)
    """Each with its content, or with the file to copy."""
    shared: dict[Path, bytes] = field(default_factory=dict)
    """Files that other workflows may have brought already. One that exists is left as it is."""
    remarks: list[str] = field(default_factory=list)

    def write(self) -> list[Path]:
        """Writes everything or nothing. Raises UsageError."""
        for path in self.files:
            if os.path.lexists(path):
                raise UsageError(
                    f"{shown_path(path)} exists already, and nothing was written. Choose another name"
                )
        wanted = self.files | {path: data for path, data in self.shared.items() if not os.path.lexists(path)}
        written: list[Path] = []
        try:
            for path, content in wanted.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    written.append(path)
                    file.write(content.read_bytes() if isinstance(content, Path) else content)
                if isinstance(content, Path) and os.access(content, os.X_OK):
                    path.chmod(path.stat().st_mode | 0o111)
        except OSError as error:
            for done in written:
                done.unlink()
            raise UsageError(
                f"cannot write {shown_path(path)}: {error.strerror}. Nothing was written"
            ) from None
        for path, data in self.shared.items():
            if path not in written and path.is_file() and path.read_bytes() != data:
                self.remarks.append(
                    f"{shown_path(path)} was left as it is, though it differs from what was to go there."
                )
        remember(written)
        return written


def script_path(name: str, workspace: Path) -> Path:
    """A plain name goes where the project's workflows are found. Anything else is a path."""
    suffixed = name.lower().endswith((".js", ".mjs"))
    file = name if suffixed else f"{name}.js"
    stem = file.rpartition("/")[2].rpartition(".")[0]
    if not re.fullmatch(r"\w[\w-]{0,99}", stem):
        raise UsageError(
            f'"{stem}" cannot name a workflow. Use letters, digits, - and _, as in: flowrun new check-docs'
        )
    folder = workspace if suffixed or "/" in name else project_folders(workspace, "workflows")[0]
    return Path(os.path.abspath(folder / os.path.expanduser(file)))
