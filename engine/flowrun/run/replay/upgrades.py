"""An upgrade of flowrun replaces the bundled workflows under the runs that use them."""

from pathlib import Path

from flowrun.core.folders import bundled
from flowrun.record import events as e
from flowrun.record.store import Record
from flowrun.run.calls.plans import digest_of
from flowrun.script.loader import IMPORTABLE, is_bundled


def script_path(recorded: str) -> Path:
    path = Path(recorded)
    # A bundled workflow moves when flowrun is installed again.
    if not path.exists() and path.parent.parts[-2:] == ("flowrun", "workflows"):
        return bundled("workflows") / path.name
    return path


def bundled_digest() -> str:
    """Of them all, since many prompts lie in the modules that they share."""
    paths = (path for path in sorted(bundled("workflows").rglob("*")) if path.suffix in IMPORTABLE)
    return digest_of(*(path.read_text("utf-8") for path in paths))


def bundled_children(record: Record) -> list[str]:
    """The names of those that the run has called."""
    paths = (script_path(child.files[0]) for child in record.all(e.ChildLoaded))
    return sorted({path.stem for path in paths if is_bundled(path)})
